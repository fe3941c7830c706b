"""Adding the rows that are near no other, each in its turn, as one write.

Whether a row is kept out depends on the rows before it. So the rows go in blocks: one search finds each one's nearest
among the rows whose fate is known, and another its neighbours within the block, which are then settled one by one.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import orjson
from numpy.typing import NDArray

from bitnear.database import rows, searches
from bitnear.database.answers import Answer
from bitnear.database.inquiry import BitsInquiry
from bitnear.kernel.building import build_tiles
from bitnear.kernel.tiles import Tiles, slot_mask
from bitnear.options import CountOptions, MaxDistance, SearchOptions
from bitnear.results import Addition, Hit, Integers, Matches, Rows, hit_type
from bitnear.search.corpus import Corpus, Part
from bitnear.search.planner import needed
from bitnear.store.entries import Entries
from bitnear.store.field_index import FieldIndexes
from bitnear.store.filters import Predicate
from bitnear.store.records import Records
from bitnear.store.stored_rows import Edit
from bitnear.store.view import View
from bitnear.store.write import Write

_BLOCK = 256
_NONE = -1


def add_unless_near(
    view: View, vectors: object, ids: object, metadata: object, max_distance: MaxDistance, options: CountOptions
) -> Callable[[Write], Rows[Addition]]:
    asked = searches.threshold_options(max_distance, options)
    entries = rows.checked_entries(view, vectors, ids, metadata)
    needed(BitsInquiry(view, entries.vectors, asked).radius)
    view.corpus(asked.get("filter"), None, asked.get("progress"))  # makes its indexes before others must wait for that

    def work(write: Write) -> Rows[Addition]:
        rows.check_unchanged(view, write)
        matches = _Sieve(write.view, entries, asked).matches()
        write.insert(entries.only([row for row, match in enumerate(matches) if match is None]))
        return Rows(Addition, (Addition(id, hit is None, hit) for id, hit in zip(entries.ids, matches, strict=True)))

    return work


class _Sieve:
    """The *rivals* are the new rows, and the stored rows of the same ids, which count until they are replaced.

    New rows get the keys from `_first` on, so that keys order all rows as they are written.
    """

    def __init__(self, view: View, entries: Entries, options: SearchOptions) -> None:
        self._view, self._entries, self._first = view, entries, view.clock.next_key
        count, filter = len(entries.ids), view.filter(options.get("filter"))
        held = view.keys_of(entries.ids) if count > 1 else {}
        self._replaces = np.array([held.get(id, _NONE) for id in entries.ids], np.int64)
        old = np.sort(self._replaces[self._replaces != _NONE])
        self._inquiry = BitsInquiry(
            view, entries.vectors, options, old if len(old) else None, max(count, 2 * _BLOCK**2)
        )
        self._stored = self._inquiry.nearest(self._inquiry.corpus(filter), 1, slice(None), self._inquiry.radius)
        self._keys, self._distances = np.full(count, _NONE), np.full(count, np.inf)  # of each row's match so far
        self._note(self._stored, 0)
        if count > 1:
            self._sift(old, filter, options)

    def matches(self) -> list[Hit | None]:
        keys, first, entries = self._keys, self._first, self._entries
        hits: list[Hit | None] = [None] * len(keys)
        stored = np.flatnonzero((keys != _NONE) & (keys < first))
        found = self._stored._replace(rows=keys[stored], distances=self._distances[stored])
        for row, hit in zip(stored.tolist(), Answer(self._view, found).hits() if len(stored) else (), strict=True):
            hits[row] = hit
        kind = hit_type(found.plan.measure)
        for row in np.flatnonzero(keys >= first).tolist():
            other = keys[row] - first
            hits[row] = kind(entries.ids[other], float(self._distances[row]), orjson.loads(entries.metadata[other]))
        return hits

    def _sift(self, old: Integers, filter: Predicate | None, options: SearchOptions) -> None:
        view, count, search = self._view, len(self._keys), self._inquiry.nearest
        keys = np.append(old, self._first + np.arange(count))
        vectors = np.concatenate([view.vectors(old), self._entries.vectors])
        passes, present = self._passing(old, filter), np.arange(len(keys)) < len(old)
        tiles = build_tiles(vectors, view.settings.bits, keys)
        by_slot = keys.searchsorted(tiles.keys)
        for start in range(0, count, _BLOCK):
            if progress := options.get("progress"):
                progress(start, count)
            span = slice(start, min(start + _BLOCK, count))
            replaces = self._replaces[span]
            leaving = old.searchsorted(replaces[replaces != _NONE])
            settled = present & passes
            settled[leaving] = False
            self._note(search(_corpus(tiles, settled[by_slot]), 1, span, self._inquiry.radius), start)
            changing = np.append(leaving, len(old) + np.arange(span.start, span.stop))
            changing = np.sort(changing[passes[changing]])
            block = build_tiles(vectors[changing], view.settings.bits, changing)
            near = search(_corpus(block), None, span, self._inquiry.radius)
            self._take_turns(start, near, keys, present, len(old))

    def _take_turns(self, start: int, near: Matches, keys: Integers, present: NDArray[np.bool_], old: int) -> None:
        """The hits of `near` are places among the rivals, whose `keys` begin with so many `old` ones."""
        for row, (first, end) in enumerate(pairwise(near.offsets.tolist()), start):
            if first < end and present[near.rows[hit := first + int(present[near.rows[first:end]].argmax())]]:
                nearest = near.distances[hit], keys[near.rows[hit]]
                self._distances[row], self._keys[row] = min(nearest, (self._distances[row], self._keys[row]))
            if self._keys[row] == _NONE:
                present[old + row] = True
                if self._replaces[row] != _NONE:
                    present[keys.searchsorted(self._replaces[row])] = False

    def _note(self, found: Matches, start: int) -> None:
        """Keep those hits, at most one for each row from `start` on, that come before the matches so far."""
        if len(found.rows):
            places = start + np.flatnonzero(np.diff(found.offsets))
            distances, keys = self._distances[places], self._keys[places]
            better = (found.distances < distances) | ((found.distances == distances) & (found.rows < keys))
            self._keys[places[better]], self._distances[places[better]] = found.rows[better], found.distances[better]

    def _passing(self, old: Integers, filter: Predicate | None) -> NDArray[np.bool_]:
        """Which of the rivals pass the filter."""
        count = len(old) + len(self._keys)
        if filter is None:
            return np.ones(count, bool)
        ids, metadata = self._view.fetch(old)
        texts = [*map(orjson.dumps, metadata), *map(str.encode, self._entries.metadata)]
        edits = [Edit.of(id.encode(), text, 0) for id, text in zip(ids + self._entries.ids, texts, strict=True)]
        mask = filter.test(FieldIndexes(Records.of(edits), np.arange(count, dtype=np.int32), count // 64 + 1))
        return np.unpackbits(mask.view(np.uint8), count=count, bitorder="little").view(bool)


def _corpus(tiles: Tiles, allowed: NDArray[np.bool_] | None = None) -> Corpus:
    return Corpus(tiles.bits, [Part(tiles, None if allowed is None else slot_mask(allowed))])
