"""The patterns of independent binary features, grouped by the ratio α of their mass in class B to that in class A.

The Bayes error is the sum over all patterns of the lesser mass. A pattern that only one class can produce causes no
error whatever is added to it, so such patterns are left out throughout.
"""

import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitnear.work import Progress

Floats = NDArray[np.float64]
Outcome = tuple[float, float]
"""The mass of one value of a feature in class A and in class B."""

_TIE = 1e-12  # for each feature, how far apart rounding may put two equal values of ln α
_WIDEST_TIE = 10
_MAX_EXACT_GROUPS = 2**20
_MAX_EXACT_WORK = 2**25  # groups handled, over all features
_BLURRED_GROUPS = 2**12
_NEGLIGIBLE = 1e-30  # a grid sets lesser masses aside


def outcomes(p_a: float, p_b: float) -> list[Outcome]:
    """The values 1 and 0 of a feature. Complements are taken in decimal, where 1 − 0.99999 is exact."""
    return [(p_a, p_b), (float(1 - Decimal(repr(p_a))), float(1 - Decimal(repr(p_b))))]


def _log_ratio(outcome: Outcome) -> float:
    return math.log(outcome[1]) - math.log(outcome[0])


def _weakest_first(features: Sequence[list[Outcome]], progress: Progress | None) -> Iterator[list[Outcome]]:
    """The outcomes that both classes can produce, in the order that keeps the span of ratios narrow for longest."""
    shared = ([outcome for outcome in feature if min(outcome) > 0] for feature in features)
    for done, feature in enumerate(sorted(shared, key=lambda feature: np.ptp(list(map(_log_ratio, feature)) or 0))):
        if progress:
            progress(done, len(features))
        yield feature


class Masses(NamedTuple):
    """The mass of each group of patterns in each class, and the error of the patterns that were set aside."""

    a: Floats
    b: Floats
    aside: float = 0.0

    def errors(self, p_a: Floats, p_b: Floats) -> Floats:
        """The Bayes error after adding each of these features alone; (1, 1) adds nothing."""
        shared = np.minimum(self.a, self.b) > 0
        a, b = self.a[shared], self.b[shared]
        log_ratios = np.log(b) - np.log(a)
        order = np.argsort(log_ratios, kind="stable")
        # Below a cut, class A wins and B's mass is the error; from the cut on, A's mass is.
        b_below = np.append(0, np.cumsum(b[order]))
        a_from = np.append(np.cumsum(a[order][::-1])[::-1], 0)
        s, t = np.stack([p_a, 1 - p_a]), np.stack([p_b, 1 - p_b])
        with np.errstate(divide="ignore", invalid="ignore"):
            cuts = np.searchsorted(log_ratios[order], np.log(s) - np.log(t))
        return np.asarray((t * b_below[cuts] + s * a_from[cuts]).sum(axis=0) + self.aside)


class Patterns:
    """Every pattern of some features, in groups of equal α while they are few enough.

    Past that, neighbouring groups merge and `exact` is false. Even then each group runs from one true value of ln α
    to another with no gap inside wider than `_blur`, which is all that it takes to say whether a feature helps.
    """

    def __init__(self, features: Sequence[list[Outcome]], progress: Progress | None = None) -> None:
        self._tie = self._blur = _TIE * (len(features) + 1)
        self._low = self._high = np.zeros(1)
        self.masses = Masses(np.ones(1), np.ones(1))
        self.exact = True
        work = 0
        for feature in _weakest_first(features, progress):
            work += len(feature) * len(self._low)
            self._add(feature, _MAX_EXACT_GROUPS if self.exact and work <= _MAX_EXACT_WORK else _BLURRED_GROUPS)

    def _add(self, feature: list[Outcome], most_groups: int) -> None:
        shifts = [_log_ratio(outcome) for outcome in feature]
        low = np.add.outer(shifts, self._low).ravel()
        order = np.argsort(low, kind="stable")
        low, high = low[order], np.maximum.accumulate(np.add.outer(shifts, self._high).ravel()[order])
        gaps = low - np.append(-np.inf, high)[:-1]
        if np.count_nonzero(gaps > self._blur) > most_groups:
            self._blur = float(np.partition(gaps, -_BLURRED_GROUPS)[-_BLURRED_GROUPS])
        starts = np.flatnonzero(gaps > self._blur)
        self._low, self._high = low[starts], np.maximum.reduceat(high, starts)
        # Ties alone can widen a group too: the ratios of many very weak features form an unbroken chain of them.
        self.exact &= self._blur == self._tie and bool(np.all(self._high - self._low <= _WIDEST_TIE * self._tie))
        a = np.outer([s for s, _ in feature], self.masses.a).ravel()
        b = np.outer([t for _, t in feature], self.masses.b).ravel()
        self.masses = Masses(np.add.reduceat(a[order], starts), np.add.reduceat(b[order], starts))

    def nearest_to_one(self) -> tuple[float, float]:
        """ln α_L and ln α_S: the greatest ln α up to 0, and the least from 0 on. Both are 0 inside a group."""
        below = float(self._high[self._low <= self._tie].max(initial=-np.inf))
        above = float(self._low[self._high >= -self._tie].min(initial=np.inf))
        return (0.0, 0.0) if below >= -self._tie else (below, above)

    def helped_by(self, p_a: float, p_b: float) -> bool | None:
        """Whether some α lies strictly between the feature's two ratios; None if merging has hidden the answer."""
        if p_a == p_b:
            return False
        with np.errstate(divide="ignore"):
            low, high = sorted(np.log(s) - np.log(t) for s, t in outcomes(p_a, p_b))
        low, high = low + self._tie, high - self._tie
        first = np.searchsorted(self._high, low, side="right")
        if first == len(self._low) or self._low[first] >= high:
            return False
        holds_an_end = self._low[first] > low or self._high[first] < high
        return True if self.exact or holds_an_end or high - low > self._blur else None


class Grid:
    """Patterns gathered in cells `step` wide in ln α, whose Bayes error bounds the true one from above or below.

    From above, each outcome goes to its nearest cell: that merges patterns, which cannot lower the error. From below,
    it is split in two parts whose ratios lie on the grid: the true feature is a merge of those, so it does no better.
    """

    def __init__(
        self, step: float, features: Sequence[list[Outcome]], *, from_above: bool, progress: Progress | None = None
    ) -> None:
        self._step = step
        self._from_above = from_above
        self.masses = Masses(np.ones(1), np.ones(1))
        self.work = 0
        for feature in _weakest_first(features, progress):
            self.add(feature)

    def add(self, feature: list[Outcome]) -> None:
        old_a, old_b, aside = self.masses
        taps = [tap for outcome in feature if min(outcome) > _NEGLIGIBLE for tap in self._taps(outcome)]
        shifts = [shift for shift, _, _ in taps] or [0]
        a, b = np.zeros((2, len(old_a) + max(shifts) - min(shifts)))
        for shift, s, t in taps:
            cells = slice(shift - min(shifts), shift - min(shifts) + len(old_a))
            a[cells] += s * old_a
            b[cells] += t * old_b
        self.work += len(a)

        kept = np.minimum(a, b) > _NEGLIGIBLE
        cells = slice(int(kept.argmax()), len(a) - int(kept[::-1].argmax())) if kept.any() else slice(0)
        if self._from_above:
            aside += _NEGLIGIBLE * (len(a) - len(a[cells]) + len(feature))
        self.masses = Masses(a[cells], b[cells], aside)

    def _taps(self, outcome: Outcome) -> list[tuple[int, float, float]]:
        """How many cells each part of an outcome moves a pattern, and its masses."""
        s, t = outcome
        position = _log_ratio(outcome) / self._step
        if self._from_above:
            return [(round(position), s, t)]
        cell = math.floor(position)
        upper = s * math.expm1((position - cell) * self._step) / math.expm1(self._step)
        return [(at, mass, mass * math.exp(at * self._step)) for at, mass in ((cell, s - upper), (cell + 1, upper))]
