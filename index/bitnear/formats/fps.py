"""chemfp's FPS: `#key=value` lines, then `hex TAB id` with the low bit of each byte first.

In our own exports a third column holds the metadata, and a fourth an id that the second cannot, both as JSON.
"""

import re
import reprlib
from collections.abc import Iterable, Iterator
from itertools import chain

import orjson

from bitnear.arguments import parse_json
from bitnear.errors import InvalidInput
from bitnear.formats.fingerprint_types import MAX_TYPE_LENGTH
from bitnear.formats.model import Batch, Header
from bitnear.formats.numbers import typed
from bitnear.formats.reader import Reader, Row
from bitnear.formats.source import Source, split_lines
from bitnear.formats.tables import as_id, as_metadata
from bitnear.formats.vectors import from_hex, from_hex_rows, without_0x
from bitnear.packing import byte_length

_SOFTWARE = "bitnear"
_HEADER_LINE = re.compile(r"#\s*(num_bits|type|software)\s*=(.*)", re.IGNORECASE)
_BREAKS = re.compile(r"[\x00-\x1f\x85\u2028\u2029]")


def read_fps(reader: Reader, source: Source) -> Iterator[Batch]:
    blocks = ((start, split_lines(block)) for start, block in source.blocks())
    fields: dict[str, str] = {}
    for start, lines in blocks:
        for i, line in enumerate(lines):
            if not _is_record(line):
                fields |= _header_fields(line)
                continue
            stated = _stated(fields)
            if stated.bits is None and reader.expected.bits is None:
                stated = stated._replace(bits=_length_of(line, start + i))
            reader.settle(stated)
            return _batches(reader, chain([(start + i, lines[i:])], blocks), fields.get("software") == _SOFTWARE)
    reader.settle(_stated(fields))
    return iter(())


def write_fps(header: Header, count: int, batches: Iterable[Batch], stamped: bool) -> Iterator[bytes]:
    kind = f"#type={header.fingerprint}\n" if header.fingerprint else ""
    yield f"#FPS1\n#num_bits={header.bits}\n{kind}#software={_SOFTWARE}\n".encode()
    for batch in batches:
        lines = []
        for digits, id, metadata in batch.as_text(Header(bit_order="little")):
            if id is not None and (not id or id != id.strip(" ") or _BREAKS.search(id)):
                columns = [_BREAKS.sub(" ", id) or " ", orjson.dumps(metadata).decode(), orjson.dumps(id).decode()]
            else:
                columns = [id or ""] if not metadata else [id or "", orjson.dumps(metadata).decode()]
            lines.append("\t".join([str(digits), *columns]) + "\n")
        yield "".join(lines).encode()


def _batches(reader: Reader, blocks: Iterable[tuple[int, list[str]]], ours: bool) -> Iterator[Batch]:
    def records(start: int, lines: list[str]) -> Iterator[tuple[int, str]]:
        nonlocal ours
        for number, line in enumerate(lines, start):
            if _is_record(line):
                yield number, line
            elif fields := _header_fields(line):  # files joined end to end
                ours = ours or fields.get("software") == _SOFTWARE
                try:
                    reader.check(_stated(fields), reader.header)
                except InvalidInput as error:
                    raise InvalidInput(f"line {number}: {error}") from None

    for start, lines in blocks:
        if batch := _plain_batch(lines, start, reader.bits):
            yield reader.whole(batch)
        else:
            yield reader.one_by_one(records(start, lines), lambda line: _parse(line, reader.bits, ours))


def _plain_batch(lines: list[str], start: int, bits: int) -> Batch | None:
    """All the lines at once, if each is a sound `hex TAB id` and no more."""
    digits = 2 * byte_length(bits)
    ids = [line[digits + 1 :].strip(" ") for line in lines if line[digits : digits + 1] == "\t"]
    if len(ids) < len(lines) or not all(ids) or "\t" in "".join(ids):
        return None
    rows = from_hex_rows([line[:digits] for line in lines], bits, "little")
    return None if rows is None else Batch(rows, ids, None, range(start, start + len(lines)))


def _parse(line: str, bits: int, ours: bool) -> Row:
    digits, *columns = line.split("\t") if "\t" in line else line.split(maxsplit=1)
    vector = from_hex(digits.strip(), bits, "little", "the fingerprint")
    id = columns[0].strip(" ") or None if columns else None
    if len(columns) < 2:
        return vector, id, None
    if ours and columns[1].startswith(("{", "null")):
        return (
            vector,
            as_id(parse_json("the id", columns[2])) if columns[2:] else id,
            as_metadata(parse_json("metadata", columns[1])),
        )
    return vector, id, {f"column_{i}": typed(cell) for i, cell in enumerate(columns[1:], 3) if cell.strip()} or None


def _is_record(line: str) -> bool:
    return line.lstrip().lstrip("\ufeff")[:1] not in ("", "#")


def _header_fields(line: str) -> dict[str, str]:
    field = _HEADER_LINE.match(line.strip())
    return {field[1].lower(): " ".join(field[2].split())} if field else {}


def _stated(fields: dict[str, str]) -> Header:
    bits = fields.get("num_bits")
    if bits is not None and not re.fullmatch("[0-9]{1,9}", bits):
        raise InvalidInput(f"num_bits must be a whole number, not {reprlib.repr(bits)}")
    if len(fields.get("type", "")) > MAX_TYPE_LENGTH:
        raise InvalidInput(f"the fingerprint's type is longer than the limit of {MAX_TYPE_LENGTH:,} characters")
    return Header(int(bits) if bits else None, "little", fields.get("type") or None)


def _length_of(line: str, number: int) -> int:
    digits = without_0x(line.split()[0])
    if not re.fullmatch("(?:[0-9a-fA-F]{2})+", digits):
        raise InvalidInput(f"line {number}: an FPS record starts with hex bytes, not {reprlib.repr(digits)}")
    return 4 * len(digits)
