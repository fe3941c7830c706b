"""Writing, reading, deleting and exporting a collection's rows."""

import reprlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bitnear.arguments import whole_number
from bitnear.errors import Conflict, InvalidInput
from bitnear.formats.files import export_format, write_file
from bitnear.formats.fingerprints import SMILES_FIELD
from bitnear.formats.model import Batch
from bitnear.formats.objects import plain_vectors
from bitnear.formats.vectors import smiles_of
from bitnear.results import Integers, Page, Record
from bitnear.store.entries import Entries, as_list, encode_metadata, make_entries, parse_id
from bitnear.store.filters import Predicate
from bitnear.store.view import View
from bitnear.store.write import Write
from bitnear.work import Progress

_PIECE_IDS = 16_384


def upsert(view: View, vectors: object, ids: object, metadata: object) -> Callable[[Write], list[str]]:
    """Check the rows now, on the caller's own time, and give the work that writes them."""
    entries = checked_entries(view, vectors, ids, metadata)

    def work(write: Write) -> list[str]:
        check_unchanged(view, write)
        write.insert(entries)
        return entries.ids

    return work


def checked_entries(view: View, vectors: object, ids: object, metadata: object) -> Entries:
    many = plain_vectors(vectors) if view.settings.fingerprint else None
    rows = view.decode(vectors if many is None else many)
    names = None if ids is None else as_list("ids", ids)
    fields = None if metadata is None else as_list("metadata", metadata)
    if isinstance(many, list) and len(many) == len(rows):
        fields = _with_smiles([smiles_of(vector, view.settings.bits) for vector in many], fields)
    entries = make_entries(Batch(rows, names, fields, range(len(rows))), "items[{}]", view.limits)
    _check_distinct(entries.ids)
    return entries


def check_unchanged(view: View, write: Write) -> None:
    """Vectors were decoded for the view, before the write began."""
    if write.settings.header != view.settings.header:
        raise Conflict(f"the length or bit order of collection {view.name!r} changed during this write: try again")


def _with_smiles(molecules: list[str | None], metadata: list[Any] | None) -> list[Any] | None:
    """A molecule keeps its SMILES, unless its metadata has one."""
    if not any(molecules) or (metadata is not None and len(metadata) != len(molecules)):
        return metadata
    return [
        {SMILES_FIELD: smiles} | (fields or {}) if smiles and isinstance(fields, dict | None) else fields
        for smiles, fields in zip(molecules, metadata or [None] * len(molecules), strict=True)
    ]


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


def update_metadata(view: View, id: object, fields: object) -> Callable[[Write], Record]:
    if not isinstance(fields, dict):
        raise InvalidInput(f"fields must be an object, not {reprlib.repr(fields)}")
    return lambda write: set_metadata(view, id, get(write.view, id).metadata | fields)(write)


def delete(view: View, ids: object, filter: object) -> Callable[[Write], int]:
    if (ids is None) == (filter is None):
        raise InvalidInput("give either ids or filter, to say which rows to delete")
    if isinstance(filter, dict) and not filter:
        raise InvalidInput('filter is empty: to delete every row, drop the collection or give {"$and": []}')
    names, predicate = [] if ids is None else _names(view, ids), view.filter(filter)

    def work(write: Write) -> int:
        view, deleted = write.view, 0
        for keys in _keys_of(view, names) if predicate is None else view.keys(predicate):
            write.delete(keys)
            deleted = len(view) - write.count
        return deleted

    return work


def _names(view: View, ids: object) -> list[str]:
    given = as_list("ids", ids)
    view.limits.check("max_batch", len(given), "the number of ids")
    return [parse_id(id, f"ids[{i}]") for i, id in enumerate(given)]


def _keys_of(view: View, ids: list[str]) -> Iterator[Integers]:
    for start in range(0, len(ids), _PIECE_IDS):
        yield np.sort(np.fromiter(view.keys_of(ids[start : start + _PIECE_IDS]).values(), np.int64))


def get(view: View, id: object) -> Record:
    return view.records(np.array([view.key_of(id)]))[0]


def get_many(view: View, ids: object) -> Iterator[list[Record | None]]:
    """In pieces. The ids are checked at once."""
    names = _names(view, ids)

    def pieces() -> Iterator[list[Record | None]]:
        for start in range(0, len(names), _PIECE_IDS):
            some = names[start : start + _PIECE_IDS]
            known = view.keys_of(some)
            places = [place for place, id in enumerate(some) if id in known]
            keys, done = np.array([known[some[place]] for place in places], np.int64), 0
            for span in view.pieces(keys, view.settings.shown_width):
                records = dict(zip(places[span], view.records(keys[span]), strict=True))
                first, done = done, max(records, default=done - 1) + 1
                yield [records.get(place) for place in range(first, done)]
            yield [None] * (len(some) - done)

    return pieces()


def count(view: View, filter: object) -> int:
    return len(view) if filter is None else len(view.corpus(filter))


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


def export(view: View, format: str, filter: object, progress: Progress | None) -> Iterator[bytes]:
    format, filter = export_format(None, format), view.filter(filter)
    total = count(view, filter)
    if format.startswith(("smi", "sdf")):
        lacking = Predicate({"$not": {SMILES_FIELD: {"$gt": ""}}}, view.limits).within(filter)
        for id in view.ids(next(view.keys(lacking), np.empty(0, np.int64))[:1]):
            raise InvalidInput(f"the row {id!r} has no field {SMILES_FIELD}, so it cannot be written as a molecule")

    def batches() -> Iterator[Batch]:
        done = 0
        for batch in view.batches(view.keys(filter), labelled=not format.startswith("npy")):
            yield batch
            done += len(batch.vectors)
            if progress:
                progress(done, total)

    return write_file(format, view.settings.header, total, batches())
