"""JSON as a table: an object on each line, a list of objects, or one object that holds the rows."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

import orjson

from bitnear.arguments import parse_json
from bitnear.errors import InvalidInput, LimitExceeded
from bitnear.formats.columns import is_packed, is_structure
from bitnear.formats.model import STAMP, Batch, Header, write_stamp
from bitnear.formats.names import is_heading, names_a_vector
from bitnear.formats.reader import BATCH_ROWS, Reader
from bitnear.formats.sheets import RecordRows, Sheet
from bitnear.formats.source import MAX_LINE, Source, split_lines
from bitnear.formats.tables import read_sheet
from bitnear.results import Metadata

MAX_DOCUMENT = 1 << 26
"""Characters of one object that holds all the rows. Lines and lists are streamed, and have no limit."""

_LIST_OF_ROWS = re.compile(r'\[\s*[\[{"\]]')
_BETWEEN_ITEMS = re.compile(r"\s*([\[,\]])\s*")
_DIGITS = bytes.maketrans(b"123456789 \t[,-", b"000000000:::::")
_LONG_INTEGER = b":" + b"0" * 19
_DECODER = json.JSONDecoder()


def read_json(reader: Reader, source: Source) -> Iterator[Batch]:
    with source.looking_ahead():
        start = next(source.text(), "").lstrip()
        first, _, rest = start.partition("\n")
        # JSON Lines has a whole value on its first line or, should that be a bad row, on its second.
        lines = any(line[:1] in ("{", "[", '"') and _is_json(line) for line in (first, rest.partition("\n")[0]))
        listed = _LIST_OF_ROWS.match(start) or (
            start[:1] == "[" and reader.format == "json" and not (lines and rest.strip())
        )
        if listed:
            reader.unit, pieces = "item", partial(_list_pieces, source)
        elif start[:1] != "{" or (lines and rest.strip()) or (reader.format == "jsonl" and first.strip() != "{"):
            pieces = partial(_line_pieces, source)
        else:
            reader.unit, pieces = "item", partial(_record_pieces, _rows_of(_document(source), reader))
    return read_sheet(reader, Sheet(pieces, source))


def write_jsonl(header: Header, count: int, batches: Iterable[Batch], stamped: bool) -> Iterator[bytes]:
    stamp = {STAMP: write_stamp(header)} if stamped else {}
    for batch in batches:
        yield b"".join(
            orjson.dumps({"id": id, "vector": vector, "metadata": metadata, **stamp}, option=orjson.OPT_APPEND_NEWLINE)
            for vector, id, metadata in batch.as_text(header)
        )


def _is_json(text: str) -> bool:
    try:
        parse_json("", text)
    except InvalidInput:
        return False
    return True


def _parse_quickly(name: str, text: str) -> Any:
    """For text without an integer that orjson would round."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return parse_json(name, text)


def _as_record(value: object) -> Metadata:
    """A row that is only a vector stands for an object."""
    return value if isinstance(value, dict) else {"vector": value}


def _line_pieces(source: Source) -> Iterator[RecordRows]:
    for start, block in source.blocks():
        lines, records, faults = [], [], {}
        parse = parse_json if _LONG_INTEGER in block.encode(errors="replace").translate(_DIGITS) else _parse_quickly
        for line, text in enumerate(split_lines(block), start):
            if text and not text.isspace():
                lines.append(line)
                try:
                    records.append(_as_record(parse("the line", text)))
                except InvalidInput as error:
                    records.append({})
                    faults[line] = str(error)
        yield RecordRows(lines, records, faults)


def _list_pieces(source: Source) -> Iterator[RecordRows]:
    """The items of the list that is the whole file, numbered from 0."""
    text, count, ended = "", 0, False
    for piece in chain(source.text(), [None]):
        text, position, records = text + (piece or ""), 0, []
        while not ended and (gap := _BETWEEN_ITEMS.match(text, position)):
            if gap[1] == "]" or (gap[1] == "[" and text[gap.end() : gap.end() + 1] == "]"):
                position, ended = gap.end() + (gap[1] == "["), True
                break
            try:
                value, end = _DECODER.raw_decode(text, gap.end())
            except ValueError, RecursionError:
                break  # the next piece may complete the item
            if not _BETWEEN_ITEMS.match(text, end):
                break
            position = end
            records.append(_as_record(value))
        yield RecordRows(range(count, count := count + len(records)), records)
        text = text[position:]
        if (ended and text.strip()) or len(text) > MAX_LINE or (piece is None and not ended):
            raise InvalidInput(f"item {count} of the list is not valid JSON, or is cut short: {text.strip()[:60]!r}")
        text = "" if ended else text


def _document(source: Source) -> Any:
    pieces, size = [], 0
    for piece in source.text():
        pieces.append(piece)
        if (size := size + len(piece)) > MAX_DOCUMENT:
            raise LimitExceeded(
                f"one JSON object may have up to {MAX_DOCUMENT:,} characters: save the rows as a list, or as JSON Lines"
            )
    return parse_json("the file", "".join(pieces))


def _rows_of(document: Metadata, reader: Reader) -> list[Any]:
    """The rows of an object, in any of the ways in which programs save a table as one."""
    values = list(document.values())
    if isinstance(names := document.get("columns"), list) and _is_list_of(document.get("data"), list):  # pandas' split
        return [dict(zip(map(str, names), row, strict=False)) for row in document["data"]]
    if any(map(is_heading, document)) and len(values) > 1:
        if _is_list_of(values, list) and len(set(map(len, values))) == 1:  # a list for each column
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
        if _is_list_of(values, dict) and all(column.keys() == values[0].keys() for column in values):  # pandas' default
            return [{name: column[row] for name, column in document.items()} for row in values[0]]
    wrapped = [key for key, value in document.items() if _is_list_of(value, dict)]
    if len(wrapped) == 1 and "vector" not in document:
        if len(document) > 1:
            reader.notes.append(f"the rows are read from {wrapped[0]!r}, and the keys beside it are left out")
        return list(document[wrapped[0]])
    if len(values) == 1 and isinstance(values[0], dict) and any(_is_list_of(each, dict) for each in values[0].values()):
        return _rows_of(values[0], reader)
    wanted = reader.options.get("vector_column")
    by_name = not any(map(names_a_vector, islice(document, 50))) and all(
        isinstance(value, dict) or is_packed(value) or is_structure(value) for value in values[:2]
    )
    if wanted in document or (not by_name and any(map(is_heading, islice(document, 50)))):
        return [document]
    return [{"name": key} | _as_record(value) for key, value in document.items()]


def _is_list_of(value: object, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)


def _record_pieces(rows: list[Any]) -> Iterator[RecordRows]:
    for start in range(0, len(rows), BATCH_ROWS):
        some = rows[start : start + BATCH_ROWS]
        yield RecordRows(range(start, start + len(some)), some)
