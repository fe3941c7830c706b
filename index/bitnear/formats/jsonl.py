"""JSON Lines: an object a line, as `{"id", "vector", "metadata"}` or with its fields beside the vector."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import orjson

from bitnear.arguments import parse_json
from bitnear.errors import InvalidInput
from bitnear.formats.columns import ColumnChooser
from bitnear.formats.forms import SAMPLE_ROWS, settle_form
from bitnear.formats.json_fields import as_id, as_metadata, merged
from bitnear.formats.model import STAMP, Batch, Header, check_stamp, read_stamp, write_stamp
from bitnear.formats.reader import Reader, Row

_MAX_SAMPLE_KEYS = 5000


def read_jsonl(reader: Reader) -> Iterator[Batch]:
    lines = (record for record in enumerate(reader.source.lines(), 1) if not record[1].isspace())
    head = list(islice(lines, SAMPLE_ROWS))
    objects = []
    for _, line in head:
        with suppress(InvalidInput):
            objects.append(_as_object(line))
    if head and (not objects or head[0][1].strip() in ("[", "{")):
        number, line = head[0]
        try:
            _as_object(line)
        except InvalidInput as error:
            raise InvalidInput(f"line {number}: {error}; JSON Lines has one whole object on each line") from None
    if not objects:
        reader.settle(Header())
        return iter(())

    keys = list(islice(dict.fromkeys(chain.from_iterable(objects)), _MAX_SAMPLE_KEYS))
    columns = ColumnChooser(keys, [[row.get(key) for key in keys] for row in objects], reader.options)
    vector, nested = columns.vector(), columns.named("metadata")
    id = columns.id(vector)
    vector_keys = [keys[i] for i in vector]
    id_key = keys[id] if id is not None else "id" if reader.options.get("id_column") is None else None
    metadata_key = "metadata" if nested is None else keys[nested]
    stamp = objects[0].get(STAMP)

    def take_vector(row: dict[str, Any]) -> Any:
        values = [row.pop(key, None) for key in vector_keys]
        return values[0] if len(values) == 1 else values

    sample = [take_vector(row) for row in objects]
    decode = settle_form(reader, sample, columns.form(vector), read_stamp(stamp) if stamp else Header())

    def parse(line: str) -> Row:
        row = _as_object(line)
        check_stamp(row.pop(STAMP, None), stamp)
        packed, id = decode(take_vector(row)), None if id_key is None else as_id(row.pop(id_key, None))
        return packed, id, merged(as_metadata(row.pop(metadata_key, None)), row)

    return reader.batch(chain(head, lines), parse)


def write_jsonl(header: Header, count: int, batches: Iterable[Batch], stamped: bool) -> Iterator[bytes]:
    stamp = {STAMP: write_stamp(header)} if stamped else {}
    for batch in batches:
        yield b"".join(
            orjson.dumps({"id": id, "vector": digits, "metadata": metadata, **stamp}, option=orjson.OPT_APPEND_NEWLINE)
            for digits, id, metadata in batch.as_text(header.bit_order or "big")
        )


def _as_object(line: str) -> dict[str, Any]:
    """A line's object; a line that is only a vector stands for one."""
    value = parse_json("the line", line)
    if isinstance(value, list) and value and isinstance(value[0], dict):
        raise InvalidInput("the line holds a list of objects")
    return value if isinstance(value, dict) else {"vector": value}
