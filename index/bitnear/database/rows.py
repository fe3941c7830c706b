"""Writing, reading, deleting and exporting a collection's rows."""

from collections.abc import Iterator

import numpy as np
import orjson

from bitnear.arguments import whole_number
from bitnear.errors import InvalidInput
from bitnear.formats.files import export_format, write_file
from bitnear.formats.model import Batch
from bitnear.results import Page, Record
from bitnear.store.entries import as_list, encode_metadata, make_entries, parse_id
from bitnear.store.view import View
from bitnear.store.write import Write
from bitnear.work import Progress


def upsert(write: Write, vectors: object, ids: object, metadata: object) -> list[str]:
    rows = write.view.decode(vectors)
    names = None if ids is None else as_list("ids", ids)
    fields = None if metadata is None else as_list("metadata", metadata)
    entries = make_entries(Batch(rows, names, fields, range(len(rows))), "items[{}]", write.view.limits)
    write.insert(entries)
    return entries.ids


def set_metadata(write: Write, id: object, metadata: object) -> Record:
    text, record = encode_metadata(metadata, write.view.limits), get(write.view, id)
    write.edit(write.view.key_of(id), record.id, text)
    return record._replace(metadata=orjson.loads(text))


def delete(write: Write, ids: object, filter: object) -> int:
    if (ids is None) == (filter is None):
        raise InvalidInput("give either ids or filter, to say which rows to delete")
    if isinstance(filter, dict) and not filter:
        raise InvalidInput('filter is empty: to delete every row, drop the collection or give {"$and": []}')
    if ids is not None:
        names = as_list("ids", ids)
        write.view.limits.check("max_batch", len(names), "the number of ids")
        write.delete_ids([parse_id(id, f"ids[{i}]") for i, id in enumerate(names)])
    else:
        for keys in write.view.keys(filter):
            write.delete(keys)
    return write.removed


def get(view: View, id: object) -> Record:
    return view.records(np.array([view.key_of(id)]))[0]


def page(view: View, cursor: str | None, limit: int, filter: object) -> Page:
    limit = whole_number("limit", limit, 1)
    view.limits.check("max_k", limit, "limit")
    if cursor is not None and not (isinstance(cursor, str) and cursor.isdecimal() and len(cursor) < 19):
        raise InvalidInput(f"cursor must be that of an earlier page, not {cursor!r}")
    keys: list[int] = []
    for piece in view.keys(filter, int(cursor or 0)):
        keys += piece[: limit + 1 - len(keys)].tolist()
        if len(keys) > limit:
            break
    return Page(view.records(np.array(keys[:limit], np.int64)), str(keys[limit]) if len(keys) > limit else None)


def export(view: View, format: str, progress: Progress | None) -> Iterator[bytes]:
    def batches() -> Iterator[Batch]:
        done = 0
        for batch in view.batches():
            yield batch
            done += len(batch.vectors)
            if progress:
                progress(done, len(view))

    return write_file(export_format(None, format), view.settings.header, len(view), batches())
