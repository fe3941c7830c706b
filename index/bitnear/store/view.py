"""A view: one generation of a collection. It never changes, and reads nothing that a writer touches."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np

from bitnear.errors import NotFound
from bitnear.formats import Batch, decode_vectors, encode_hex
from bitnear.limits import Limits
from bitnear.measures.measure import Measure
from bitnear.options import MeasureOptions
from bitnear.packing import Packed, byte_length
from bitnear.results import Distances, Health, Hit, Info, Integers, Metadata, Record
from bitnear.search.corpus import Corpus, Part
from bitnear.search.searchers import Searchers
from bitnear.store.entries import parse_id
from bitnear.store.filters import Predicate
from bitnear.store.layer import Layer, due_merges
from bitnear.store.records import parse_records
from bitnear.store.table import Clock, Settings
from bitnear.work import Progress

_FEW_KEYS = 48  # below this, NumPy's cost a call outweighs Python's cost a key
_PIECE_KEYS = 16_384
_MEASURE_OPTIONS = MeasureOptions.__optional_keys__


class View:
    """Rows go by their keys, which rise in write order. Only keys of this view's live rows may be passed to it."""

    def __init__(
        self, name: str, settings: Settings, clock: Clock, layers: Sequence[Layer], limits: Limits, searchers: Searchers
    ) -> None:
        self.name, self.settings, self.clock, self.limits, self.searchers = name, settings, clock, limits, searchers
        self.layers = tuple(layers)
        self._count = sum(layer.count for layer in layers)
        self._firsts = [layer.segment.first for layer in layers]
        self._default_measure = Measure.parse(settings.measure, settings.beta)
        self.whole = searchers.adopt(name, settings.bits, [Part(layer.segment.tiles, layer.live) for layer in layers])

    def __len__(self) -> int:
        return self._count

    def info(self) -> Info:
        own = self.settings
        return Info(self.name, own.bits, own.measure, own.beta, own.bit_order, own.fingerprint, len(self))

    def health(self) -> Health:
        layers = self.layers
        return Health(len(layers), sum(layer.deleted for layer in layers), sum(map(len, due_merges(layers))))

    def measure(self, options: MeasureOptions) -> Measure:
        """The one that the options choose, with the collection's defaults for what they leave out."""
        if _MEASURE_OPTIONS.isdisjoint(options):
            return self._default_measure
        return Measure.of(options, self.settings.measure, self.settings.beta)

    def decode(self, vectors: object, name: str = "vectors") -> Packed:
        """An array, or a list of vectors in any forms."""
        settings = self.settings
        if isinstance(vectors, list):
            self.limits.check("max_batch", len(vectors), f"the number of {name}")
        most = self.limits.max_decoded_bytes
        rows = decode_vectors(vectors, settings.bits, settings.input_order, name, settings.fingerprint, most)
        self.limits.check("max_batch", len(rows), f"the number of {name}")
        return rows

    def filter(self, document: object) -> Predicate | None:
        return document if document is None or isinstance(document, Predicate) else Predicate(document, self.limits)

    def corpus(self, filter: object = None, leave_out: int | None = None, progress: Progress | None = None) -> Corpus:
        """The rows that match, but for one key, ready to search. `progress` can stop a first filter's reading."""
        if filter is None and leave_out is None:
            return self.whole
        predicate, parts = self.filter(filter), []
        for layer in self.layers:
            if predicate and progress:
                layer.segment.indexes.fetch(predicate.fields, progress)
            layer = layer if leave_out is None else layer.without(np.array([leave_out]))
            parts.append(Part(layer.segment.tiles, layer.mask(predicate)))
        return self.searchers.corpus(self.settings.bits, parts)

    def keys(self, filter: object = None, least: int = 0) -> Iterator[Integers]:
        """The keys of the rows that match, from one on, ascending and in pieces."""
        parsed = self.filter(filter)
        return (layer.segment.keys[rows] for layer in self.layers for rows in layer.rows(parsed, least))

    def key_of(self, id: object) -> int:
        text = parse_id(id)
        for layer in self.layers:
            if (key := layer.find(text)) is not None:
                return key
        raise NotFound(f"collection {self.name!r} has no row with the id {text!r}")

    def ids(self, keys: Integers) -> list[str]:
        return list(chain.from_iterable(ids for ids, _ in self._pieces(keys)))

    def values(self, field: str, keys: Integers) -> list[Any]:
        """One metadata field of each row; None where a row lacks it."""
        return [row.get(field) for _, metadata in self._pieces(keys) for row in metadata]

    def hits(self, keys: Integers, distances: Distances, progress: Progress | None = None) -> list[Hit]:
        if len(keys) > _PIECE_KEYS:
            hits: list[Hit] = []
            for start in range(0, len(keys), _PIECE_KEYS):
                hits += self.hits(keys[start : start + _PIECE_KEYS], distances[start : start + _PIECE_KEYS])
                if progress:
                    progress(len(hits), len(keys))
            return hits
        ids, metadata = self._fetch(keys)
        return list(map(tuple.__new__, repeat(Hit), zip(ids, distances.tolist(), metadata, strict=True)))

    def records(self, keys: Integers) -> list[Record]:
        vectors = (encode_hex(row.tobytes(), self.settings.bit_order) for row in self.vectors(keys))
        ids, metadata = self._fetch(keys)
        return list(map(Record, ids, vectors, metadata))

    def vectors(self, keys: Integers) -> Packed:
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

    def _pieces(self, keys: Integers) -> Iterator[tuple[list[str], list[Metadata]]]:
        return (self._fetch(keys[start : start + _PIECE_KEYS]) for start in range(0, len(keys), _PIECE_KEYS))

    def _fetch(self, keys: Integers) -> tuple[list[str], list[Metadata]]:
        if len(keys) < _FEW_KEYS:
            layers, firsts = self.layers, self._firsts
            return parse_records([layers[bisect_right(firsts, key) - 1].line(key) for key in keys.tolist()])
        order = np.argsort(keys)
        lines = list(chain.from_iterable(layer.lines(rows) for layer, rows, _ in self._split(keys[order])))
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        return parse_records(map(lines.__getitem__, places.tolist()))

    def _split(self, keys: Integers) -> Iterator[tuple[Layer, Integers, slice]]:
        """For ascending keys: each layer that holds some, their rows in it, and their span among the keys."""
        bounds = [*keys.searchsorted(self._firsts).tolist(), len(keys)]
        for layer, start, end in zip(self.layers, bounds, bounds[1:], strict=False):
            if start < end:
                yield layer, layer.segment.rows_of(keys[start:end]), slice(start, end)
