"""How a file would be read, found without writing anything."""

from itertools import islice
from typing import Unpack

from bitnear.arguments import json_text, parse_json
from bitnear.errors import InvalidInput
from bitnear.formats.files import begin_file, check_options
from bitnear.formats.model import Header
from bitnear.formats.reader import Reader
from bitnear.formats.repeats import Repeats
from bitnear.options import ReadOptions, checked
from bitnear.results import Inspection, Record
from bitnear.work import FilePath

SHOWN_ROWS = 5

_MOST_BATCHES = 10  # that are read in search of sound rows


def inspect_file(path: FilePath, **options: Unpack[ReadOptions]) -> Inspection:
    """A file's columns, the choices made or still open, and its first rows as a new collection would hold them.

    Only the start of the file is read. What would refuse it there is the answer's `problem`, and is not raised.
    """
    check_options(checked(options, ReadOptions))
    reader = Reader(options | {"max_skipped": SHOWN_ROWS}, Header(), preview=True)
    header, rows, problem = Header(), [], None
    try:
        with begin_file(reader, path, None):
            header = reader.header
            rows = _first_rows(reader)
    except InvalidInput as error:
        problem = str(error)
    if reader.skipped and not problem and not options.get("skip_invalid"):
        problem = f"{reader.skipped[0]}: mend the bad rows, or give `skip_invalid`"
    found = reader.columns, reader.choices, rows, reader.skipped, reader.notes
    return Inspection(
        reader.format or None,
        header.bits,
        header.fingerprint,
        *found,
        problem,
        header.bits if header.precision else None,
    )


def _first_rows(reader: Reader) -> list[Record]:
    rows: list[Record] = []
    ids: list[str | None] = []
    for batch in islice(reader, _MOST_BATCHES):
        for number, (vector, id, metadata) in zip(
            batch.numbers[:SHOWN_ROWS], batch.as_text(reader.header), strict=False
        ):
            ids.append(id)
            rows.append(Record(str(number), vector, parse_json("metadata", json_text("metadata", metadata or {}))))
        if len(rows) >= SHOWN_ROWS:
            break
    kept = Repeats(reader.repeated_ids).settle(ids[:SHOWN_ROWS])
    return [rows[row] if id is None else rows[row]._replace(id=id) for row, id in kept.items()]
