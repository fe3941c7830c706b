"""SD files: a molfile and its fields for each row."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain

from bitnear.errors import LimitExceeded
from bitnear.formats.model import Batch
from bitnear.formats.reader import Reader
from bitnear.formats.sheets import RecordRows, Sheet
from bitnear.formats.source import MAX_LINE, Source, with_lf
from bitnear.formats.tables import read_sheet
from bitnear.results import Metadata

_MOLFILE = "\n"  # no field can have this name
_TITLE = "title"
_END = re.compile(r"\n\$\$\$\$.*(?=\n)")
_FIELD = re.compile(r"\n>[^<\n]*<([^\n]*)>[^>\n]*((?:\n[^\S\n]*\S[^\n]*)*)")
# Empty lines between records must go, but a molfile's three header lines may be empty too.
_SPARE_LINES = re.compile(r"(?:[^\S\n]*\n)+?(?=(?:.*\n){3}.*V[23]000[^\S\n]*\n)")


def read_sdf(reader: Reader, source: Source) -> Iterator[Batch]:
    return read_sheet(reader, Sheet(partial(_pieces, source), source, delimiter="", molfile=_MOLFILE, title=_TITLE))


def _pieces(source: Source) -> Iterator[RecordRows]:
    """Each record's text starts with the line break before it."""
    line, rest = 1, "\n"
    for block in chain((with_lf(block) for _, block in source.blocks()), ["$$$$\n"]):
        *texts, rest = _END.split(rest + block)
        lines, records = [], []
        for text in texts:
            if text.strip():
                spare = found[0] if (found := _SPARE_LINES.match(text, 1)) else ""
                lines.append(line + spare.count("\n"))
                records.append(_record(text[1 + len(spare) :] + "\n"))
            line += text.count("\n") + 1
        if len(rest) > MAX_LINE:
            raise LimitExceeded(f"line {line}: the record is longer than the limit of {MAX_LINE:,} characters")
        yield RecordRows(lines, records, empty="")


def _record(text: str) -> Metadata:
    molfile, end, data = text.partition("\nM  END")
    fields = {name: value.strip() for name, value in _FIELD.findall(data) if value}
    if title := text.partition("\n")[0].strip():
        if fields.get(_TITLE, title) != title:
            fields[f"{_TITLE}#2"] = fields[_TITLE]
        fields = {_TITLE: title} | fields | {_TITLE: title}
    return fields | {_MOLFILE: f"{molfile}{end}\n"}
