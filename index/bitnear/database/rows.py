"""Writing, reading, deleting and exporting a collection's rows."""

from collections.abc import Callable, Iterator

import numpy as np

from bitnear.arguments import whole_number
from bitnear.errors import Conflict, InvalidInput
from bitnear.formats.files import export_format, write_file
from bitnear.formats.model import Batch
from bitnear.results import Integers, Page, Record
from bitnear.store.entries import as_list, encode_metadata, make_entries, parse_id
from bitnear.store.view import View
from bitnear.store.write import Write
from bitnear.work import Progress

_PIECE_IDS = 16_384


def upsert(view: View, vectors: object, ids: object, metadata: object) -> Callable[[Write], list[str]]:
    """Check the rows now, on the caller's own time, and give the work that writes them."""
    rows = view.decode(vectors)
    names = None if ids is None else as_list("ids", ids)
    fields = None if metadata is None else as_list("metadata", metadata)
    entries = make_entries(Batch(rows, names, fields, range(len(rows))), "items[{}]", view.limits)
    _check_distinct(entries.ids)

    def work(write: Write) -> list[str]:
        if write.settings.header != view.settings.header:
            raise Conflict(f"the length or bit order of collection {view.name!r} changed during this write: try again")
        write.insert(entries)
        return entries.ids

    return work


def _check_distinct(ids: list[str]) -> None:
    firsts: dict[str, int] = {}
    for i, id in enumerate(ids):
        if firsts.setdefault(id, i) != i:
            raise InvalidInput(f"the id {id!r} is given twice: at items[{firsts[id]}] and at items[{i}]")


def set_metadata(view: View, id: object, metadata: object) -> Callable[[Write], Record]:
    text = encode_metadata(metadata, view.limits)

    def work(write: Write) -> Record:
        write.edit(write.view.key_of(id), text)
        return get(write.view, id)

    return work


def delete(view: View, ids: object, filter: object) -> Callable[[Write], int]:
    if (ids is None) == (filter is None):
        raise InvalidInput("give either ids or filter, to say which rows to delete")
    if isinstance(filter, dict) and not filter:
        raise InvalidInput('filter is empty: to delete every row, drop the collection or give {"$and": []}')
    given = [] if ids is None else as_list("ids", ids)
    view.limits.check("max_batch", len(given), "the number of ids")
    names, predicate = [parse_id(id, f"ids[{i}]") for i, id in enumerate(given)], view.filter(filter)

    def work(write: Write) -> int:
        view, deleted = write.view, 0
        for keys in _keys_of(view, names) if predicate is None else view.keys(predicate):
            write.delete(keys)
            deleted = len(view) - write.count
        return deleted

    return work


def _keys_of(view: View, ids: list[str]) -> Iterator[Integers]:
    for start in range(0, len(ids), _PIECE_IDS):
        yield np.sort(np.fromiter(view.keys_of(ids[start : start + _PIECE_IDS]).values(), np.int64))


def get(view: View, id: object) -> Record:
    return view.records(np.array([view.key_of(id)]))[0]


def page(view: View, cursor: str | None, limit: int, filter: object) -> Page:
    keys, following = page_keys(view, cursor, limit, filter)
    return Page([record for span in view.pieces(keys) for record in view.records(keys[span])], following)


def page_keys(view: View, cursor: str | None, limit: int, filter: object) -> tuple[Integers, str | None]:
    """The keys of a page, and the cursor of the next."""
    limit = whole_number("limit", limit, 1)
    view.limits.check("max_k", limit, "limit")
    if cursor is not None and not (isinstance(cursor, str) and cursor.isdecimal() and len(cursor) < 19):
        raise InvalidInput(f"cursor must be that of an earlier page, not {cursor!r}")
    keys: list[int] = []
    for piece in view.keys(filter, int(cursor or 0)):
        keys += piece[: limit + 1 - len(keys)].tolist()
        if len(keys) > limit:
            break
    return np.array(keys[:limit], np.int64), str(keys[limit]) if len(keys) > limit else None


def export(view: View, format: str, progress: Progress | None) -> Iterator[bytes]:
    format = export_format(None, format)

    def batches() -> Iterator[Batch]:
        done = 0
        for batch in view.batches(view.keys(), labelled=not format.startswith("npy")):
            yield batch
            done += len(batch.vectors)
            if progress:
                progress(done, len(view))

    return write_file(format, view.settings.header, len(view), batches())
