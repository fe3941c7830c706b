"""The property table: which axioms each measure obeys, what Zhang and Srihari found, and what the planner makes of it.

The axioms are stated for vectors of every length. docs/measures.md has the reasons.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple, Unpack

from bitnear.arguments import whole_number
from bitnear.measures.measure import Measure
from bitnear.options import Beta, TiiOptions, Weights, checked
from bitnear.packing import MAX_BITS

Triple = tuple[str, str, str]


@dataclass(frozen=True)
class Published:
    """Table 2 of Zhang and Srihari: whether the measure is a metric, and when it has TII."""

    metric: str
    tii: str


@dataclass(frozen=True)
class Counterexample:
    """Three vectors, as bits, whose distances break the triangle inequality: xz > xy + yz."""

    x: str
    y: str
    z: str
    xz: float
    xy: float
    yz: float


@dataclass(frozen=True)
class Properties:
    """One row of the table, for one β or pair of weights.

    `identity` says that the distance is 0 for equal vectors and for no others. A partial metric may put a vector at a
    distance from itself, and obeys D(x,z) ≤ D(x,y) + D(y,z) − D(y,y); every metric is one. `tii`, triangle-inequality
    invariance, says that no distance is more than twice any other among vectors of `bits` bits with at most
    `max_ones` set and `max_overlap` shared.
    """

    measure: str
    beta: float
    formula: str
    uses_beta: bool
    symmetric: bool
    identity: bool
    triangle_inequality: bool
    partial_metric: bool
    metric: bool
    tii: bool | None
    bits: int | None
    max_ones: int | None
    max_overlap: int | None
    strategy: Literal["pivot", "scan"]
    reason: str
    counterexample: Counterexample | None
    published: Published | None


class _Limits(NamedTuple):
    """Vectors of n bits with at most `ones` set, no two of which share more than `overlap`."""

    n: int
    ones: int
    overlap: int

    @property
    def least_shared_zeros(self) -> int:
        return max(0, self.n - 2 * self.ones)


def _tii_if_all_zero(_: Fraction, limits: _Limits) -> bool:
    """Equal vectors are at 0, so all must be."""
    return limits.ones == 0


def _tii_up_to_half(_: Fraction, limits: _Limits) -> bool:
    return 2 * limits.overlap <= limits.n


def _tii_sokal_michener(beta: Fraction, limits: _Limits) -> bool:
    n, _, overlap = limits
    return beta * (2 * n - 2 * overlap - limits.least_shared_zeros) <= n - 2 * overlap


def _tii_rogers_tanimoto_a(beta: Fraction, limits: _Limits) -> bool:
    n, _, overlap = limits
    zeros = beta * limits.least_shared_zeros
    return (1 - beta) * (n - overlap) * (3 * n - zeros) >= n * (n - zeros)


def _always(_: Measure) -> bool:
    return True


def _never(_: Measure) -> bool:
    return False


def _at_beta_one(measure: Measure) -> bool:
    return measure.beta == 1


def _tversky_triangle(measure: Measure) -> bool:
    """The harmonic mean of the weights is at least 1."""
    first, second = measure.weights
    return 0 < first + second <= 2 * first * second


class _Row(NamedTuple):
    formula: str
    published: Published | None = None
    uses_beta: bool = False
    identity: Callable[[Measure], bool] = _always
    triangle: Callable[[Measure], bool] = _always
    tii: Callable[[Fraction, _Limits], bool] = _tii_if_all_zero
    breaks_at: Triple = ("10", "11", "01")  # where `triangle` is false


_TABLE = {
    "jaccard": _Row("(S10 + S01) / (S11 + S10 + S01)", Published("unknown", "no")),
    "dice": _Row("(S10 + S01) / (2·S11 + S10 + S01)", Published("no", "no"), triangle=_never),
    "correlation": _Row(
        "1/2 − (β·S11·S00 − S10·S01) / (2·√((S11 + S10)(S11 + S01)(β·S00 + S10)(β·S00 + S01)))",
        Published("no", "no"),
        uses_beta=True,
        triangle=lambda measure: measure.beta == 0,
        breaks_at=("100", "110", "010"),
    ),
    "yule": _Row(
        "S10·S01 / (β·S11·S00 + S10·S01)",
        Published("no", "no"),
        uses_beta=True,
        identity=_never,
        triangle=_never,
        breaks_at=("100", "110", "010"),
    ),
    "russell_rao": _Row("(N − S11) / N", Published("no", "M ≤ N/2"), identity=_never, tii=_tii_up_to_half),
    "sokal_michener": _Row(
        "(N − S11 − β·S00) / N",
        Published("β = 1", "β ≤ 1 / (1 + 2λ / (N − 2M))"),
        uses_beta=True,
        identity=_at_beta_one,
        tii=_tii_sokal_michener,
    ),
    "rogers_tanimoto": _Row("2·(S10 + S01) / (S11 + β·S00 + 2·(S10 + S01))", Published("β = 1", "no"), uses_beta=True),
    "rogers_tanimoto_a": _Row(
        "2·(N − S11 − β·S00) / (2·N − S11 − β·S00)",
        Published("β = 1", "yes, within bounds on β"),
        uses_beta=True,
        identity=_at_beta_one,
        tii=_tii_rogers_tanimoto_a,
    ),
    "kulzinsky": _Row(
        "(N + S10 + S01 − S11) / (N + S10 + S01)", Published("unknown", "no"), identity=_never, tii=_tii_up_to_half
    ),
    "hamming": _Row("S10 + S01"),
    "cosine": _Row("1 − S11 / √((S11 + S10)(S11 + S01))", triangle=_never),
    "tversky": _Row(
        "1 − S11 / (S11 + w₁·S10 + w₂·S01)",
        identity=lambda measure: all(measure.weights),
        triangle=_tversky_triangle,
    ),
}
_LONGEST_COUNTEREXAMPLE = 64  # bits


def properties(
    measure: str | Measure = "jaccard", beta: Beta = None, weights: Weights = None, **options: Unpack[TiiOptions]
) -> Properties:
    """What the table says of a measure. A `Measure` brings its own β and weights.

    `tii` is for vectors of `bits` bits (N) with at most `max_ones` set (λ) and at most `max_overlap` shared (M), and
    None without the first two. M is λ by default, since a vector shares all its ones with itself.
    """
    if not isinstance(measure, Measure):
        measure = Measure.of({"measure": measure, "weights": weights}, beta=1.0 if beta is None else beta)
    row = _TABLE[measure.name]
    limits = _limits(**checked(options, TiiOptions))
    identity, triangle = row.identity(measure), row.triangle(measure)
    partial_metric = triangle and measure.symmetric
    metric = partial_metric and identity
    tii = None if limits is None else row.tii(measure.beta, limits)
    counterexample = None if triangle else _counterexample(measure, row.breaks_at)
    pivots = triangle and measure.name != "tversky"

    if counterexample:
        ground = _breach(counterexample)
    elif not pivots:
        ground = "is always scanned, since it obeys the triangle inequality only for some weights"
    elif metric:
        ground = "is a metric"
    elif limits and tii:
        ground = "has triangle-inequality invariance (TII) on this data: N = {}, λ = {}, M = {}".format(*limits)
    else:
        ground = "is a partial metric: it obeys the triangle inequality, but a vector need not be at 0 from itself"
    subject = f"{measure.name} at β = {float(measure.beta):g}" if row.uses_beta else measure.name
    return Properties(
        measure=measure.name,
        beta=float(measure.beta),
        formula=row.formula,
        uses_beta=row.uses_beta,
        symmetric=measure.symmetric,
        identity=identity,
        triangle_inequality=triangle,
        partial_metric=partial_metric,
        metric=metric,
        tii=tii,
        bits=limits.n if limits else None,
        max_ones=limits.ones if limits else None,
        max_overlap=limits.overlap if limits else None,
        strategy="pivot" if pivots else "scan",
        reason=f"{subject} {ground}",
        counterexample=counterexample,
        published=row.published,
    )


def uses_beta(name: str) -> bool:
    """Whether the measure of that name, as `Measure.name` spells it, counts 0-0 matches with the weight β."""
    return _TABLE[name].uses_beta


def _limits(bits: int | None = None, max_ones: int | None = None, max_overlap: int | None = None) -> _Limits | None:
    n = MAX_BITS if bits is None else whole_number("bits", bits, 1, MAX_BITS)
    ones = n if max_ones is None else whole_number("max_ones", max_ones, 0, n)
    overlap = ones if max_overlap is None else whole_number("max_overlap", max_overlap, 0, ones)
    return None if bits is None or max_ones is None else _Limits(n, ones, overlap)


def _counterexample(measure: Measure, triple: Triple) -> Counterexample | None:
    first, second = measure.weights
    if measure.name == "tversky" and first * second >= 1:
        # Such weights fail only once the three vectors share enough further ones.
        reciprocals = 1 / first + 1 / second
        shared = math.floor((first + second - reciprocals) / (reciprocals - 2)) + 1
        if shared + 2 > _LONGEST_COUNTEREXAMPLE:
            return None
        triple = triple[0] + "1" * shared, triple[1] + "1" * shared, triple[2] + "1" * shared
    x, y, z = triple
    return Counterexample(x, y, z, _between(measure, x, z), _between(measure, x, y), _between(measure, y, z))


def _between(measure: Measure, x: str, y: str) -> float:
    pairs = [first + second for first, second in zip(x, y, strict=True)]
    return measure.distance(*(pairs.count(pair) for pair in ("11", "10", "01", "00")))


def _breach(case: Counterexample) -> str:
    return (
        f"breaks the triangle inequality: for the counterexample x, y, z = {case.x}, {case.y}, {case.z}, "
        f"D(x,z) = {case.xz:.4g} > {case.xy:.4g} + {case.yz:.4g}"
    )
