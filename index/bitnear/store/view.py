"""A view: one generation of a collection. It never changes, and reads nothing that a writer touches."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np

from bitnear.errors import NotFound
from bitnear.formats import Batch, decode_vectors, encode_hex
from bitnear.measures.measure import Measure
from bitnear.packing import Packed, byte_length
from bitnear.search.corpus import Corpus, Part
from bitnear.search.results import Distances, Rows
from bitnear.store.entries import parse_id
from bitnear.store.filters import Filter
from bitnear.store.layer import Layer
from bitnear.store.limits import Limits
from bitnear.store.records import parse_records
from bitnear.store.results import Hit, Metadata, Record
from bitnear.store.settings import Settings
from bitnear.store.table import Clock
from bitnear.store.workers import Workers

_FEW_KEYS = 48  # below this, NumPy's cost a call outweighs Python's cost a key
_PIECE_KEYS = 16_384


class View:
    """Rows go by their keys, which rise in write order. Only keys of this view's live rows may be passed to it."""

    def __init__(
        self, name: str, settings: Settings, clock: Clock, layers: Sequence[Layer], limits: Limits, workers: Workers
    ) -> None:
        self.name, self.settings, self.clock, self.limits, self.workers = name, settings, clock, limits, workers
        self.layers = tuple(layers)
        self._count = sum(layer.count for layer in layers)
        self._firsts = [layer.segment.first for layer in layers]
        self._default_measure = Measure.parse(settings.measure, settings.beta)
        self.whole = workers.adopt(name, settings.bits, [Part(layer.segment.tiles, layer.live) for layer in layers])

    def __len__(self) -> int:
        return self._count

    def measure(
        self, name: str | None = None, beta: float | None = None, weights: Sequence[float] | None = None
    ) -> Measure:
        """The measure, with the collection's defaults for what is not given."""
        if name is None and beta is None and weights is None:
            return self._default_measure
        settings = self.settings
        return Measure.parse(
            settings.measure if name is None else name, settings.beta if beta is None else beta, weights
        )

    def decode(self, vectors: object, name: str = "vectors") -> Packed:
        """An array, or a list of vectors in any forms."""
        settings = self.settings
        rows = decode_vectors(vectors, settings.bits, settings.bit_order, name, settings.fingerprint)
        self.limits.check("max_batch", len(rows), f"the number of {name}")
        return rows

    def filter(self, document: object) -> Filter | None:
        return document if document is None or isinstance(document, Filter) else Filter(document, self.limits)

    def corpus(self, filter: object = None, leave_out: int | None = None) -> Corpus:
        """The rows that match, but for one key, ready to search."""
        if leave_out is not None:
            return self._corpus([layer.without(np.array([leave_out])) for layer in self.layers], self.filter(filter))
        return self.whole if filter is None else self._corpus(self.layers, self.filter(filter))

    def keys(self, filter: object = None, least: int = 0) -> Iterator[Rows]:
        """The keys of the rows that match, from one on, ascending and in pieces."""
        parsed = self.filter(filter)
        return (layer.segment.keys[rows] for layer in self.layers for rows in layer.rows(parsed, least))

    def key_of(self, id: object) -> int:
        text = parse_id(id)
        for layer in self.layers:
            if (key := layer.find(text)) is not None:
                return key
        raise NotFound(f"collection {self.name!r} has no row with the id {text!r}")

    def ids(self, keys: Rows) -> list[str]:
        return list(chain.from_iterable(ids for ids, _ in self._pieces(keys)))

    def values(self, field: str, keys: Rows) -> list[Any]:
        """One metadata field of each row; None where a row lacks it."""
        return [row.get(field) for _, metadata in self._pieces(keys) for row in metadata]

    def hits(self, keys: Rows, distances: Distances) -> list[Hit]:
        ids, metadata = self._fetch(keys)
        return list(map(tuple.__new__, repeat(Hit), zip(ids, distances.tolist(), metadata, strict=True)))

    def records(self, keys: Rows) -> list[Record]:
        vectors = (encode_hex(row.tobytes(), self.settings.bit_order) for row in self.vectors(keys))
        ids, metadata = self._fetch(keys)
        return list(map(Record, ids, vectors, metadata))

    def vectors(self, keys: Rows) -> Packed:
        vectors = np.empty((len(keys), byte_length(self.settings.bits)), np.uint8)
        order = np.argsort(keys)
        for layer, rows, span in self._split(keys[order]):
            vectors[order[span]] = layer.segment.tiles.vectors(layer.segment.slots[rows].astype(np.int64))
        return vectors

    def batches(self) -> Iterator[Batch]:
        """Every row, in write order."""
        for layer in self.layers:
            vectors = layer.segment.tiles.vectors()  # far quicker in slot order than piece by piece
            for rows in layer.rows():
                yield Batch(vectors[layer.segment.slots[rows]], *parse_records(layer.lines(rows)))

    def _corpus(self, layers: Sequence[Layer], filter: Filter | None) -> Corpus:
        parts = [Part(layer.segment.tiles, layer.mask(filter)) for layer in layers]
        return self.workers.corpus(self.settings.bits, parts)

    def _pieces(self, keys: Rows) -> Iterator[tuple[list[str], list[Metadata]]]:
        return (self._fetch(keys[start : start + _PIECE_KEYS]) for start in range(0, len(keys), _PIECE_KEYS))

    def _fetch(self, keys: Rows) -> tuple[list[str], list[Metadata]]:
        if len(keys) < _FEW_KEYS:
            layers, firsts = self.layers, self._firsts
            return parse_records([layers[bisect_right(firsts, key) - 1].line(key) for key in keys.tolist()])
        order = np.argsort(keys)
        lines = list(chain.from_iterable(layer.lines(rows) for layer, rows, _ in self._split(keys[order])))
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        return parse_records(map(lines.__getitem__, places.tolist()))

    def _split(self, keys: Rows) -> Iterator[tuple[Layer, Rows, slice]]:
        """For ascending keys: each layer that holds some, their rows in it, and their span among the keys."""
        bounds = [*keys.searchsorted(self._firsts).tolist(), len(keys)]
        for layer, start, end in zip(self.layers, bounds, bounds[1:], strict=False):
            if start < end:
                yield layer, layer.segment.rows_of(keys[start:end]), slice(start, end)
