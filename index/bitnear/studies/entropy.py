"""The entropy of a measure's distances, which Zhang and Srihari propose as its power to discriminate."""

from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from bitnear.arguments import whole_number
from bitnear.errors import InvalidInput, LimitExceeded
from bitnear.measures.measure import Measure
from bitnear.options import CurveOptions, EntropyOptions, HistogramOptions, checked, given
from bitnear.packing import MAX_BITS
from bitnear.search.corpus import Corpus
from bitnear.search.index import Index
from bitnear.studies.histograms import count_pairs, weigh_space
from bitnear.studies.samples import chunks, random_source, some
from bitnear.studies.study_results import Curve, Curves, Entropy
from bitnear.studies.sweeps import same_distances, sweep
from bitnear.work import Progress

MAX_BINS = 1_000
MAX_SAMPLED_PAIRS = 1_000_000
MAX_SPACE_WORK = 2**22  # distinct settings × bits

_SAMPLED_ROWS = 10_000  # pairs are drawn among these, since reading a row costs far more than comparing two


class Population:
    """The pairs whose distances are counted: every ordered pair of a space, or a sample of the stored ones."""

    def __init__(self, source: Corpus | int, options: HistogramOptions) -> None:
        chosen = {"bins": 100, "pairs": 100_000, "seed": 0} | given(options)
        self._bins = whole_number("bins", chosen["bins"], 1, MAX_BINS)
        if isinstance(source, int):
            self._bits, self._counts = source, None
        else:
            self._bits = source.bits
            pairs = whole_number("pairs", chosen["pairs"], 1, MAX_SAMPLED_PAIRS)
            self._counts = _sample_counts(source, pairs, random_source(chosen["seed"]))
        self._pairs = None if self._counts is None else len(self._counts)

    def entropy(self, measure: Measure) -> Entropy:
        greatest = self._bits if measure.name == "hamming" else 1
        histogram = np.zeros(self._bins + 1)
        if self._counts is None:
            weigh_space(measure.terms, self._bins / greatest, self._bits, histogram)
        else:
            count_pairs(measure.terms, self._bins / greatest, self._counts, histogram)
        histogram /= histogram.sum()
        shares = histogram[histogram > 0]
        return Entropy(
            measure=measure.name,
            beta=float(measure.beta),
            bits=self._bits,
            pairs=self._pairs,
            entropy=abs(float(shares @ np.log(shares))),
            bins=self._bins,
            bin_width=greatest / self._bins,
            histogram=histogram.tolist(),
        )

    def curves(self, settings: list[list[Measure]], progress: Progress | None = None) -> Curves:
        """A curve for each row of a sweep."""
        distinct = dict.fromkeys((same_distances(measure) for row in settings for measure in row), 0.0)
        if self._counts is None and len(distinct) * self._bits > MAX_SPACE_WORK:
            raise LimitExceeded(
                f"the sweep has {len(distinct):,} distinct settings, but the limit at {self._bits:,} bits is "
                f"{MAX_SPACE_WORK // self._bits:,}: give fewer measures or betas"
            )
        for done, measure in enumerate(distinct):
            if progress:
                progress(done, len(distinct))
            distinct[measure] = self.entropy(measure).entropy
        betas = [float(measure.beta) for measure in settings[0]]
        curves = [Curve(row[0].name, betas, [distinct[same_distances(measure)] for measure in row]) for row in settings]
        return Curves(self._bits, self._pairs, self._bins, curves)


def entropy(index: Index | None = None, *, bits: int | None = None, **options: Unpack[EntropyOptions]) -> Entropy:
    """The histogram of a measure's distances, and its entropy in nats.

    Given `bits`, it covers all ordered pairs of the vectors of that length. Given an index, it covers the ordered pairs
    of two different rows: all of them if they are at most `pairs`, and otherwise a seeded sample of that many.
    """
    source = _source(index, bits)
    measure = (Measure.of if index is None else index.choose_measure)(checked(options, EntropyOptions))
    return Population(source, options).entropy(measure)


def entropy_curves(index: Index | None = None, *, bits: int | None = None, **options: Unpack[CurveOptions]) -> Curves:
    """`entropy` for each measure at each β: by default every measure, and β from 0 to 1 in tenths."""
    settings = sweep(checked(options, CurveOptions))
    return Population(_source(index, bits), options).curves(settings, options.get("progress"))


def _source(index: Index | None, bits: int | None) -> Corpus | int:
    if isinstance(index, Index) and bits is None:
        return index.corpus
    if index is None and bits is not None:
        return whole_number("bits", bits, 1, MAX_BITS)
    raise InvalidInput("give either an Index, for its rows, or bits, for the whole space of that length")


def _sample_counts(corpus: Corpus, pairs: int, random: np.random.Generator) -> NDArray[np.int64]:
    """S11, S10, S01 and S00 of each sampled pair."""
    if len(corpus) < 2:
        raise InvalidInput(f"the entropy of stored vectors needs at least two of them, and there are {len(corpus)}")
    rows = corpus.vectors(some(corpus.keys(), _SAMPLED_ROWS, random))
    words = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 8))).view(np.uint64)
    others = len(rows) - 1
    left, offset = np.divmod(random.choice(len(rows) * others, min(pairs, len(rows) * others), replace=False), others)
    right = (left + 1 + offset) % len(rows)

    ones = np.bitwise_count(words).sum(axis=1, dtype=np.int64)
    shared = np.empty(len(left), np.int64)
    for chunk in chunks(len(left), rows.shape[1]):
        shared[chunk] = np.bitwise_count(words[left[chunk]] & words[right[chunk]]).sum(axis=1)
    only_left, only_right = ones[left] - shared, ones[right] - shared
    return np.column_stack([shared, only_left, only_right, corpus.bits - shared - only_left - only_right])
