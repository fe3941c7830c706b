"""A view: one generation of a collection. It never changes, and reads nothing that a writer touches."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import orjson

from bitnear.errors import InvalidInput, NotFound
from bitnear.formats import Batch, decode_vector, decode_vectors
from bitnear.formats.reals import as_reals, decode_real, decode_reals
from bitnear.formats.vectors import decode_masks
from bitnear.limits import Limits
from bitnear.measures.measure import Measure
from bitnear.options import MeasureOptions, Precision
from bitnear.packing import Packed
from bitnear.results import Health, Info, Integers, Metadata, Record, ShownVector
from bitnear.search.corpus import Corpus, Part
from bitnear.search.embeddings import Embeddings
from bitnear.search.searchers import Searchers
from bitnear.store.entries import parse_id
from bitnear.store.field_values import GAP, value_at
from bitnear.store.filters import Predicate
from bitnear.store.layer import Layer, due_merges
from bitnear.store.records import RecordText, id_of, parse_records
from bitnear.store.segment import distinct, hashes_of
from bitnear.store.state import Clock, Settings
from bitnear.store.weaving import Strand, Woven, chosen, weave
from bitnear.work import Progress

_FEW_KEYS = 28  # below this, NumPy's cost a call outweighs Python's cost a key
_PIECE_KEYS = 16_384
PIECE_BYTES = 1 << 20
_RUN_BYTES = 16 << 20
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

    def successor(self, settings: Settings, clock: Clock, layers: Sequence[Layer]) -> View:
        """Another generation of the same collection."""
        return View(self.name, settings, clock, layers, self.limits, self.searchers)

    def info(self) -> Info:
        own = self.settings
        reals = own.bits if own.precision else None, own.precision
        return Info(self.name, own.bits, own.measure, own.beta, own.bit_order, own.fingerprint, len(self), "ok", *reals)

    def health(self) -> Health:
        layers = self.layers
        return Health(len(layers), sum(layer.deleted for layer in layers), sum(map(len, due_merges(layers))))

    def measure(self, options: MeasureOptions) -> Measure:
        """The one that the options choose, with the collection's defaults for what they leave out."""
        if _MEASURE_OPTIONS.isdisjoint(options):
            return self._default_measure
        return Measure.of(options, self.settings.measure, self.settings.beta)

    def need_bits(self, call: str) -> View:
        if self.settings.precision:
            raise InvalidInput(f"{call} works on bits, but collection {self.name!r} holds embeddings")
        return self

    def decode(self, vectors: object, name: str = "vectors", precision: Precision | None = None) -> Packed:
        """An array, or a list of vectors in any forms, as they are stored; or embeddings in another precision."""
        settings, most = self.settings, self.limits.max_decoded_bytes
        if settings.precision:
            rows = decode_reals(vectors, settings.bits, precision or settings.precision, name)
        else:
            rows = decode_vectors(vectors, settings.bits, settings.input_order, name, settings.fingerprint, most)
        self.limits.check("max_batch", len(rows), f"the number of {name}")
        return rows

    def decode_queries(self, vectors: object, name: str = "vectors") -> Packed:
        """Queries for embeddings are always float32."""
        return self.decode(vectors, name, "float32")

    def decode_query(self, vector: object) -> Packed:
        settings = self.settings
        if settings.precision:
            return decode_real(vector, settings.bits, "float32", "vector")
        row = decode_vector(vector, settings.bits, settings.input_order, "vector", settings.fingerprint)
        return np.ndarray((1, len(row)), np.uint8, bytearray(row))

    def queries_of(self, keys: Integers) -> Packed:
        vectors, precision = self.vectors(keys), self.settings.precision
        return as_reals(vectors, precision).astype(np.float32).view(np.uint8) if precision else vectors

    def decode_masks(self, mask: object, queries: int) -> Packed:
        return decode_masks(mask, self.settings.bits, self.settings.input_order, queries)

    def filter(self, document: object) -> Predicate | None:
        return document if document is None or isinstance(document, Predicate) else Predicate(document, self.limits)

    def corpus(
        self, filter: object = None, leave_out: Integers | None = None, progress: Progress | None = None
    ) -> Corpus:
        """The rows that match, but for some ascending keys. `progress` can stop a first filter's reading."""
        if filter is None and leave_out is None:
            return self.whole
        return self.searchers.corpus(self.settings.bits, self.parts(filter, leave_out, progress))

    def embeddings(
        self, filter: object = None, leave_out: Integers | None = None, progress: Progress | None = None
    ) -> Embeddings:
        """As `corpus`, for a collection of embeddings."""
        if filter is None and leave_out is None:
            return self._all_embeddings
        return self._embeddings(self.parts(filter, leave_out, progress))

    def parts(self, filter: object, leave_out: Integers | None, progress: Progress | None) -> list[Part]:
        """As `corpus`, as a part for each layer."""
        predicate, parts = self.filter(filter), []
        for layer in self.layers:
            if predicate and progress:
                layer.segment.indexes.fetch(predicate.fields, progress)
            layer = layer if leave_out is None else layer.without(leave_out)
            parts.append(Part(layer.segment.tiles, layer.mask(predicate)))
        return parts

    def keys(self, filter: object = None, least: int = 0) -> Iterator[Integers]:
        """The keys of the rows that match, from one on, ascending and in pieces."""
        parsed = self.filter(filter)
        return (layer.segment.keys[rows] for layer in self.layers for rows in layer.rows(parsed, least))

    def find(self, id: object) -> int | None:
        """The key of the row with this id."""
        text = parse_id(id)
        for layer in self.layers:
            if (key := layer.find(text)) is not None:
                return key
        return None

    def key_of(self, id: object) -> int:
        if (key := self.find(id)) is None:
            raise NotFound(f"collection {self.name!r} has no row with the id {parse_id(id)!r}")
        return key

    def keys_of(self, ids: Sequence[str]) -> dict[str, int]:
        """The key of each of the ids that exists."""
        hashes = distinct(hashes_of(list(map(str.encode, ids))))
        keys = np.concatenate([np.empty(0, np.int64), *(layer.with_hashes(hashes)[1] for layer in self.layers)])
        found = dict(zip(self.ids(keys), keys.tolist(), strict=True))
        return {id: found[id] for id in ids if id in found}

    def ids(self, keys: Integers) -> list[str]:
        """No metadata is read for them."""
        if len(keys) < _FEW_KEYS:
            return [id_of(line) for line in self._lines(keys)]
        ids: list[str] = []
        for start in range(0, len(keys), _PIECE_KEYS):
            some = keys[start : start + _PIECE_KEYS]
            ids += orjson.loads(b"".join((b"[", weave(len(some), [self._strands(some)[0]]).text, b"0]")))[:-1]
        return ids

    def values(self, field: str, keys: Integers) -> list[Any]:
        """One metadata field of each row; None where a row lacks it."""
        rows = (row for span in self.pieces(keys) for row in self.fetch(keys[span])[1])
        if "." not in field:
            return [row.get(field) for row in rows]
        return [None if (value := value_at(row, field)) is GAP else value for row in rows]

    def fetch(self, keys: Integers, fields: list[str] | None = None) -> tuple[list[str], list[Metadata]]:
        """The rows' ids, and their metadata or some fields of it."""
        if fields == []:
            return self.ids(keys), [{} for _ in range(len(keys))]
        lines = self._lines(keys) if len(keys) < _FEW_KEYS else [weave(len(keys), [*self._strands(keys), b","]).text]
        ids, metadata = parse_records(lines)
        if fields:
            metadata = [
                {name: value for name in fields if (value := value_at(row, name)) is not GAP} for row in metadata
            ]
        return ids, metadata

    def records(self, keys: Integers) -> list[Record]:
        ids, metadata = self.fetch(keys)
        return list(map(Record, ids, self.shown_vectors(keys), metadata, strict=True))

    def objects(self, keys: Integers, fields: Sequence[bytes], choices: Integers, bare: bool = False) -> Woven:
        """Each row as a JSON object and a comma: its id, its choice of `fields`, and its metadata unless `bare`."""
        ids, metadata = self._strands(keys)
        middles = chosen([field + b'"metadata":' for field in fields], choices)
        return weave(len(keys), [b'{"id":', ids, middles, b"{}" if bare else metadata, b"},"])

    def text_size(self, keys: Integers) -> int:
        """The bytes of a few rows' ids and metadata."""
        return sum(map(len, self._lines(keys)))

    def pieces(self, keys: Integers, extra: int = 0) -> Iterator[slice]:
        """Runs of the keys whose records, with `extra` bytes each, come to about a megabyte."""
        for first in range(0, len(keys), _PIECE_KEYS):
            some = keys[first : first + _PIECE_KEYS]
            cuts = [0, len(some)]
            if (self.longest_record + extra) * len(some) > PIECE_BYTES:
                ids, metadata = self._strands(some)
                sizes = metadata.ends - ids.starts + extra
                cuts[1:1] = (np.flatnonzero(np.diff(sizes.cumsum() // PIECE_BYTES)) + 1).tolist()
            yield from (slice(first + start, first + end) for start, end in pairwise(cuts))

    def vectors(self, keys: Integers) -> Packed:
        vectors = np.empty((len(keys), self.settings.width), np.uint8)
        for layer, rows, places in self.split(keys):
            vectors[places] = layer.segment.stored_vectors(rows)
        return vectors

    def shown_vectors(self, keys: Integers) -> Sequence[ShownVector]:
        return self.settings.header.shown(self.vectors(keys))

    def batches(self, keys: Iterable[Integers], labelled: bool = True) -> Iterator[Batch]:
        """The rows of some pieces of keys: with their ids and metadata, or their vectors alone."""
        for run in _runs(keys, max(_RUN_BYTES // self.settings.width, 1)):
            vectors = self.vectors(run)  # far quicker for many rows at once, since neighbours lie far apart
            for span in self.pieces(run, self.settings.width):
                yield Batch(vectors[span], *self.fetch(run[span])) if labelled else Batch(vectors[span])

    @cached_property
    def longest_record(self) -> int:
        return max((layer.longest_record for layer in self.layers), default=0)

    @cached_property
    def _all_embeddings(self) -> Embeddings:
        return self._embeddings(self.parts(None, None, None))

    def _embeddings(self, parts: list[Part]) -> Embeddings:
        bits, precision = self.settings.bits, self.settings.precision or "float32"
        corpora = (self.searchers.corpus(bits, [part]) for part in parts)
        return Embeddings(
            [layer.segment.shelf(precision, each) for layer, each in zip(self.layers, corpora, strict=True)]
        )

    def _lines(self, keys: Integers) -> list[RecordText]:
        layers, firsts = self.layers, self._firsts
        return [layers[bisect_right(firsts, key) - 1].line(key) for key in keys.tolist()]

    def _strands(self, keys: Integers) -> tuple[Strand, Strand]:
        """The rows' ids, each with its comma, and their metadata."""
        marks = np.empty((3, len(keys)), np.int64)
        owners = [layer.locate(rows, places, marks) for layer, rows, places in self.split(keys)]
        return Strand(marks[0], marks[1], owners), Strand(marks[1], marks[2], owners)

    def split(self, keys: Integers) -> Iterator[tuple[Layer, Integers, Integers]]:
        """Each layer that holds some of the keys, their rows in it, and their places among the keys."""
        if len(self.layers) == 1:
            yield self.layers[0], self.layers[0].segment.rows_of(keys), np.arange(len(keys))
            return
        numbers = np.searchsorted(self._firsts, keys, "right") - 1
        for number in np.flatnonzero(np.bincount(numbers)).tolist():
            places = np.flatnonzero(numbers == number)
            yield self.layers[number], self.layers[number].segment.rows_of(keys[places]), places


def _runs(pieces: Iterable[Integers], least: int) -> Iterator[Integers]:
    """The same keys in runs of about this length."""
    held, count = [], 0
    for piece in pieces:
        held.append(piece)
        if (count := count + len(piece)) >= least:
            yield from np.array_split(np.concatenate(held), count // least)
            held, count = [], 0
    if held:
        yield np.concatenate(held)
