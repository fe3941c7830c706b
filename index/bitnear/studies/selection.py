"""Which bits tell two classes apart, judged by the Bayes error that they would have if they were independent."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bitnear.arguments import real_number, whole_number
from bitnear.errors import InvalidInput
from bitnear.options import FeatureOptions, checked, given
from bitnear.results import Integers
from bitnear.search.corpus import Corpus
from bitnear.search.index import Index, corpus_of
from bitnear.studies.bayes import bayes_error
from bitnear.studies.patterns import Floats, Grid, Masses, Outcome, Patterns, outcomes
from bitnear.studies.samples import Classes, as_json, chunks, random_source, read_labels, some
from bitnear.studies.study_results import Bit, Features, Label, Subset
from bitnear.work import Progress

MAX_CHOSEN = 100

_ROWS_A_CLASS = 50_000  # enough to know each probability to about 0.002
_GRID_STEP = 0.001
_DIGITS = 12  # errors that agree this far are equal


class _Model(NamedTuple):
    """The share of class A, and each bit's probability of being set in either class."""

    prior: float
    p_a: Floats
    p_b: Floats

    def pairs(self, bits: Sequence[int]) -> list[tuple[float, float]]:
        return [(float(self.p_a[bit]), float(self.p_b[bit])) for bit in bits]

    def factors(self, bits: Sequence[int]) -> list[list[Outcome]]:
        return [[(self.prior, 1 - self.prior)], *(outcomes(*pair) for pair in self.pairs(bits))]

    def ranking(self, masses: Masses, error: float) -> tuple[Integers, Floats]:
        """The bits from best to worst as an addition to patterns with this error, and the share of it that each leaves.

        Where one class is rare, no single bit may lower the error. Ties therefore go to the bit whose two
        distributions overlap least (Bhattacharyya's coefficient), which is the one most likely to help in company.
        """
        left = np.round(masses.errors(self.p_a, self.p_b) / error, _DIGITS)
        overlap = np.sqrt(self.p_a * self.p_b) + np.sqrt((1 - self.p_a) * (1 - self.p_b))
        return np.lexsort((overlap, left)), left

    def says_a(self, rows: NDArray[np.uint8], bits: Sequence[int]) -> NDArray[np.bool_]:
        """Bayes' rule on some bits of unpacked rows."""
        p_a, p_b = self.p_a[bits], self.p_b[bits]
        evidence = np.where(rows[:, bits], np.log(p_a / p_b), np.log((1 - p_a) / (1 - p_b))).sum(axis=1)
        return np.asarray(evidence >= np.log((1 - self.prior) / self.prior))


def features(
    index: Index, labels: ArrayLike, classes: Sequence[Label] | None = None, **options: Unpack[FeatureOptions]
) -> Features:
    """Rank the bits, and choose up to `n` that together tell two classes apart best; `labels` has one label a row.

    `classes` names two labels, or one to set against all the others: by default the only two, or else the commonest.
    A share `holdout` of each is kept for testing. `smoothing` is added to the count of ones and to that of zeros.
    """
    corpus = corpus_of(index)
    known = Classes(read_labels("labels", labels, len(corpus)))
    return select(corpus, known, classes, **given(checked(options, FeatureOptions)))


def select(
    corpus: Corpus,
    known: Classes,
    classes: Sequence[Label] | None,
    n: int = 10,
    smoothing: float = 1.0,
    holdout: float = 0.25,
    seed: int = 0,
    progress: Progress | None = None,
) -> Features:
    """`features` for a corpus; `known` follows its keys."""
    n = whole_number("n", n, 1, MAX_CHOSEN)
    smoothing = real_number("smoothing", smoothing, 1e-6, 1e6)
    holdout = real_number("holdout", holdout, 0.01, 0.9)
    random = random_source(seed)
    class_a, class_b, sides = _two_sides(corpus.keys(), known, classes)
    (train_a, test_a), (train_b, test_b) = (_split(keys, holdout, random) for keys in sides)

    def probabilities(keys: Integers) -> Floats:
        ones = sum(rows.sum(axis=0, dtype=np.int32) for rows in _unpacked(corpus, keys, progress))
        return np.asarray((ones + smoothing) / (len(keys) + 2 * smoothing))

    model = _Model(len(sides[0]) / sum(map(len, sides)), probabilities(train_a), probabilities(train_b))
    blind_error = min(model.prior, 1 - model.prior)
    ranked, left = model.ranking(Patterns(model.factors([])).masses, blind_error)
    chosen = _choose(model, n)
    subsets = [chosen, ranked[: len(chosen) or n].tolist()]

    def share_called_a(keys: Integers) -> Floats:
        calls = [[model.says_a(rows, bits).sum() for bits in subsets] for rows in _unpacked(corpus, keys, progress)]
        return np.asarray(np.sum(calls, axis=0) / len(keys))

    held_out_errors = model.prior * (1 - share_called_a(test_a)) + (1 - model.prior) * share_called_a(test_b)
    greedy, best_single = (
        Subset(bits, bayes_error(model.pairs(bits), model.prior).upper, float(error))
        for bits, error in zip(subsets, held_out_errors, strict=True)
    )
    patterns, every_pair = Patterns(model.factors(chosen)), model.pairs(range(corpus.bits))
    return Features(
        class_a=class_a,
        class_b=class_b,
        prior=model.prior,
        trained_on=len(train_a) + len(train_b),
        held_out=len(test_a) + len(test_b),
        chosen=greedy,
        best_single=best_single,
        add_nothing=[
            bit for bit, pair in enumerate(every_pair) if bit not in chosen and patterns.helped_by(*pair) is False
        ],
        ranked=[Bit(int(bit), *every_pair[int(bit)], float(left[bit] * blind_error)) for bit in ranked],
    )


def _two_sides(
    keys: Integers, known: Classes, classes: Sequence[Label] | None
) -> tuple[Label, Label | None, tuple[Integers, Integers]]:
    """The labels of class A and class B, and the keys of each."""
    known.need_two()
    if classes is None:
        classes = known.labels if len(known.labels) == 2 else [known.labels[np.bincount(known.of_rows).argmax()]]
    wanted = read_labels("classes", classes)
    if len(wanted) not in (1, 2):
        raise InvalidInput(f"classes must name two labels, or one to set against the rest: the rows have {known}")
    numbers = known.numbers(wanted).tolist()
    if -1 in numbers:
        raise InvalidInput(f"classes names {as_json(wanted[numbers.index(-1)])}, but the rows have {known}")
    if len(set(numbers)) < len(numbers):
        raise InvalidInput(f"classes names {as_json(wanted[0])} twice")
    in_a = known.of_rows == numbers[0]
    sides = keys[in_a], keys[known.of_rows == numbers[1] if len(numbers) == 2 else ~in_a]
    if min(map(len, sides)) < 2:
        raise InvalidInput(
            "each class needs two rows, one to learn from and one to hold out, "
            f"but they have {len(sides[0]):,} and {len(sides[1]):,}"
        )
    return known.labels[numbers[0]], known.labels[numbers[1]] if len(numbers) == 2 else None, sides


def _split(keys: Integers, holdout: float, random: np.random.Generator) -> tuple[Integers, Integers]:
    """Keys to learn from, and keys to test on: at least one of each."""
    used = some(keys, _ROWS_A_CLASS, random)
    test = some(used, min(max(round(holdout * len(used)), 1), len(used) - 1), random)
    return np.setdiff1d(used, test), test


def _unpacked(corpus: Corpus, keys: Integers, progress: Progress | None) -> Iterator[NDArray[np.uint8]]:
    rows = corpus.vectors(keys)
    for chunk in chunks(len(keys), corpus.bits):
        if progress:
            progress(chunk.start, len(keys))
        yield np.unpackbits(rows[chunk], axis=1, count=corpus.bits)


def _choose(model: _Model, n: int) -> list[int]:
    """Add the best bit, n times over, and then drop those that came after the last fall in the error."""
    grid = Grid(_GRID_STEP, model.factors([]), from_above=True)
    chosen: list[int] = []
    useful = 0
    while len(chosen) < min(n, len(model.p_a)) and (error := float(np.minimum(*grid.masses[:2]).sum())) > 1e-15:
        ranked, left = model.ranking(grid.masses, error)
        chosen.append(next(bit for bit in ranked.tolist() if bit not in chosen))
        grid.add(model.factors(chosen[-1:])[1])
        if left[chosen[-1]] < 1:
            useful = len(chosen)
    return chosen[:useful]
