"""A measure as users name it: its name, β and weights, and the thresholds that go with it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache

from bitnear.arguments import nearest_fraction, real_number
from bitnear.errors import InvalidInput
from bitnear.measures import formulas
from bitnear.options import MeasureOptions

_CODES = {
    "jaccard": formulas.JACCARD,
    "dice": formulas.DICE,
    "correlation": formulas.CORRELATION,
    "yule": formulas.YULE,
    "russell_rao": formulas.RUSSELL_RAO,
    "sokal_michener": formulas.SOKAL_MICHENER,
    "rogers_tanimoto": formulas.ROGERS_TANIMOTO,
    "rogers_tanimoto_a": formulas.ROGERS_TANIMOTO_A,
    "kulzinsky": formulas.KULZINSKY,
    "hamming": formulas.HAMMING,
    "cosine": formulas.COSINE,
    "tversky": formulas.TVERSKY,
}
MEASURES = tuple(_CODES)
_SPELLINGS = {name.replace("_", ""): name for name in MEASURES} | {"tanimoto": "jaccard"}

SLACK = 1e-12  # added to a threshold, for the caller's rounding
MAX_WEIGHT = 100
_MAX_COMMON_DENOMINATOR = 10**9  # times MAX_WEIGHT and 65,536 bits, this stays below 2**53


@dataclass(frozen=True, eq=False)
class Measure:
    """One of the twelve measures with its parameters. `Measure.parse` makes one from user input."""

    name: str
    beta: Fraction
    weights: tuple[Fraction, Fraction]

    @staticmethod
    def parse(name: str = "jaccard", beta: float | Fraction = 1.0, weights: Sequence[float] | None = None) -> Measure:
        """Check the three and settle their spelling. Equal arguments give the same object, quickly."""
        try:
            return _parse(name, beta) if weights is None else _parse(name, beta, tuple(weights))
        except TypeError:
            raise InvalidInput("measure must be a name, beta a number, and weights a pair of numbers") from None

    @staticmethod
    def of(options: MeasureOptions, name: str = "jaccard", beta: float = 1.0) -> Measure:
        """The measure that some options choose, with this name and β for what they leave out."""
        own_name, own_beta = options.get("measure"), options.get("beta")
        measure = Measure.parse(
            name if own_name is None else own_name, beta if own_beta is None else own_beta, options.get("weights")
        )
        if measure.name == "tversky" and own_beta not in (None, 1) and options.get("weights") is None:
            raise InvalidInput(
                f"beta does not apply to tversky: give its α and β as `weights`, such as {1 - measure.beta * 1.0:g},"
                f"{float(measure.beta):g}"
            )
        return measure

    @cached_property
    def terms(self) -> formulas.Terms:
        """What `formulas.distance` takes."""
        first, second = self.weights if self.name == "tversky" else (self.beta, self.beta)
        common = math.lcm(first.denominator, second.denominator)
        return _CODES[self.name], int(first * common), int(second * common), common

    @property
    def symmetric(self) -> bool:
        return self.weights[0] == self.weights[1]

    def distance(self, s11: int, s10: int, s01: int, s00: int) -> float:
        """The distance of two vectors with these four counts; `s10` counts the bits that only the query has."""
        return formulas.distance(self.terms, s11, s10, s01, s00)

    def radius(self, max_distance: float | None, min_similarity: float | None) -> float | None:
        """The greatest distance that a threshold admits, slack included; None if there is no threshold."""
        if min_similarity is not None:
            if max_distance is not None:
                raise InvalidInput("give max_distance or min_similarity, not both")
            if self.name == "hamming":
                raise InvalidInput(
                    "min_similarity does not apply to hamming, which counts differing bits: "
                    "give max_distance in bits, or choose a measure such as jaccard"
                )
            return 1 - real_number("min_similarity", min_similarity, 0, 1) + SLACK
        if max_distance is None:
            return None
        radius = real_number("max_distance", max_distance, 0)
        if radius > 1 + SLACK and self.name != "hamming":
            raise InvalidInput(
                f"max_distance is {radius:g}, but {self.name} distances lie between 0 and 1: "
                "for a number of differing bits, choose the measure hamming"
            )
        return radius + SLACK


@lru_cache(maxsize=1024, typed=True)
def _parse(spelling: str, beta: object, weights: tuple[object, ...] | None = None) -> Measure:
    name = _SPELLINGS.get(str(spelling).lower().replace("-", "").replace("_", ""))
    if name is None:
        raise InvalidInput(f"measure {spelling!r} is unknown: choose from {', '.join(MEASURES)}")
    if weights is not None and name != "tversky":
        raise InvalidInput(f"weights apply only to the measure tversky, not to {name}")
    return Measure(name, nearest_fraction("beta", beta, 1), _weights((1, 1) if weights is None else weights))


def _weights(weights: tuple[object, ...]) -> tuple[Fraction, Fraction]:
    if len(weights) != 2:
        raise InvalidInput(f"weights must be two numbers, not {len(weights)}")
    first, second = (nearest_fraction("weights", weight, MAX_WEIGHT) for weight in weights)
    if math.lcm(first.denominator, second.denominator) > _MAX_COMMON_DENOMINATOR:
        return round(first, 9), round(second, 9)
    return first, second
