"""SMILES and SD files, whose molecules become fingerprints."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from operator import itemgetter

from bitnear.errors import InvalidInput, LimitExceeded
from bitnear.formats.columns import ColumnChooser, fold
from bitnear.formats.fingerprints import compute_all
from bitnear.formats.forms import SAMPLE_ROWS
from bitnear.formats.model import Batch
from bitnear.formats.numbers import typed
from bitnear.formats.reader import Raw, Reader, Row
from bitnear.formats.source import MAX_LINE
from bitnear.results import Metadata

Labels = tuple[str | None, Metadata | None]

_SMILES_LINE = re.compile(r"(\S+(?: \|[^|]*\|(?=\s|$))?)(.*)")  # with a CXSMILES extension, if any
_FIELD = re.compile(r"^>[^<\n]*<([^\n]*)>[^>\n]*\n((?:[^\S\n]*\S[^\n]*\n)*)", re.MULTILINE)
_MOLFILE_END = re.compile(r"^M  END.*\n", re.MULTILINE)


def batch_molecules(
    reader: Reader,
    records: Iterable[tuple[int, Raw]],
    notation: str,
    text_of: Callable[[Raw], str],
    labels_of: Callable[[Raw], Labels],
) -> Iterator[Batch]:
    """As `Reader.batch`, for records that each hold a molecule."""

    def parse(computed: tuple[Raw, bytes | str]) -> Row:
        record, outcome = computed
        if isinstance(outcome, str):
            raise InvalidInput(outcome)
        return outcome, *labels_of(record)

    fingerprint = reader.header.fingerprint or ""
    with closing(compute_all(records, lambda record: text_of(record[1]), notation, fingerprint, reader.bits)) as done:
        yield from reader.batch(((line, (record, outcome)) for (line, record), outcome in done), parse)


def read_smi(reader: Reader) -> Iterator[Batch]:
    """A SMILES and its name on each line. Tabs, or a header that starts with "smiles", set further columns apart."""
    reader.settle_molecules()
    lines = ((number, line.strip()) for number, line in enumerate(reader.source.lines(), 1) if not line.isspace())
    head = list(islice(lines, SAMPLE_ROWS))
    headers = (
        i
        for i, (_, line) in enumerate(head[:20])
        if fold(line.lstrip("# ").split("\t")[0].split(" ")[0]).endswith("smiles")
    )
    start = next((i for i in headers if i == 0 or all(line.startswith("#") for _, line in head[:i])), None)
    header = None if start is None else head[start][1]
    names = ["smiles", "name"] if header is None else _smi_cells(header.lstrip("# "), -1)
    records = (
        (number, _smi_cells(line, len(names) - 2))
        for number, line in chain(head, lines)
        if not line.startswith("#") and line != header
    )
    id_column: int | None = 1
    if reader.options.get("id_column") is not None or "id" in map(fold, names):
        id_column = ColumnChooser(names, [], reader.options).id([0])

    def labels(cells: list[str]) -> Labels:
        id = cells[id_column] if id_column is not None and id_column < len(cells) else None
        fields = {
            names[i] if i < len(names) else f"column_{i + 1}": typed(cell)
            for i, cell in enumerate(cells)
            if i not in (0, id_column) and cell
        }
        return id or None, {"smiles": cells[0], **fields}

    return batch_molecules(reader, records, "SMILES", itemgetter(0), labels)


def read_sdf(reader: Reader) -> Iterator[Batch]:
    """The id is the field that `id_column` names, or else the title, or else a field named id. Fields are metadata."""
    reader.settle_molecules()
    wanted = reader.options.get("id_column")

    def labels(record: tuple[str, str]) -> Labels:
        molfile, data = record
        fields = {name: value.strip() for name, value in _FIELD.findall(data)}
        id = title = molfile.partition("\n")[0].strip()
        if wanted is not None:
            name = next((name for name in fields if fold(name) == fold(wanted)), None)
            if wanted and name is None:
                raise InvalidInput(f"id_column is {wanted!r}, but the molecule's fields are {list(fields)[:10]}")
            id = fields.pop(name) if wanted and name is not None else ""
            fields = {"title": title} | fields
        elif not title:
            id = next((fields.pop(name) for name in list(fields) if fold(name) == "id"), "")
        return id or None, {name: typed(value) for name, value in fields.items() if value} or None

    return batch_molecules(reader, _sdf_records(reader.source.lines()), "molfile", itemgetter(0), labels)


def _smi_cells(line: str, splits: int) -> list[str]:
    """The SMILES and what follows, cut at tabs, or else at the first `splits` gaps."""
    smiles, rest = _SMILES_LINE.findall(line)[0] if line else ("", "")
    cells = rest.lstrip(" ").removeprefix("\t").split("\t") if "\t" in rest else rest.split(maxsplit=splits)
    return [smiles, *map(str.strip, cells)]


def _sdf_records(lines: Iterable[str]) -> Iterator[tuple[int, tuple[str, str]]]:
    """Each record's first line, its molfile and its data."""
    record: list[str] = []
    start, size = 1, 0
    for number, line in enumerate(chain(lines, ["$$$$"]), 1):
        if not line.startswith("$$$$"):
            record.append(line.rstrip("\r\n") + "\n")
            size += len(line)
            if size > MAX_LINE:
                raise LimitExceeded(f"line {start}: the record is longer than the limit of {MAX_LINE:,} characters")
            continue
        # Empty lines between records must go, but a molfile's three header lines may be empty too.
        counts = next((i for i, text in enumerate(record) if text.rstrip().endswith(("V2000", "V3000"))), 3)
        extra = counts - 3 if counts > 3 and "".join(record[: counts - 3]).isspace() else 0
        text = "".join(record[extra:])
        if text.strip():
            end = _MOLFILE_END.search(text)
            cut = end.end() if end else len(text)
            yield start + extra, (text[:cut], text[cut:])
        record, start, size = [], number + 1, 0
