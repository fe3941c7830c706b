"""Sweeps over measures and β, and which of their settings need computing only once."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

from bitnear.errors import InvalidInput, LimitExceeded
from bitnear.measures.measure import MEASURES, Measure
from bitnear.measures.properties import uses_beta
from bitnear.options import SweepOptions

DEFAULT_BETAS = tuple(tenths / 10 for tenths in range(11))
MAX_BETAS = 101

_SIMPLER_AT_THE_ENDS = {
    ("sokal_michener", 0): "russell_rao",
    ("sokal_michener", 1): "hamming",
    ("rogers_tanimoto", 0): "jaccard",
    ("rogers_tanimoto", 1): "hamming",
}


def sweep(options: SweepOptions) -> list[list[Measure]]:
    """For each measure, that measure at each β, in the order given and without repeats. Weights are Tversky's."""
    measures, betas, weights = options.get("measures"), options.get("betas"), options.get("weights")
    names = dict.fromkeys(Measure.parse(name).name for name in _listed("measures", measures, MEASURES))
    fractions = dict.fromkeys(Measure.parse(beta=beta).beta for beta in _listed("betas", betas, DEFAULT_BETAS))
    if len(fractions) > MAX_BETAS:
        raise LimitExceeded(f"betas has {len(fractions):,} values, but a sweep takes at most {MAX_BETAS}")
    if weights is not None and "tversky" not in names:
        raise InvalidInput("weights apply only to the measure tversky, which is not among the measures")
    return [[Measure.parse(name, beta, weights if name == "tversky" else None) for beta in fractions] for name in names]


def same_distances(measure: Measure) -> Measure:
    """The one object that stands for this measure at every β that gives the same distances."""
    if measure.name == "tversky":
        return Measure.parse("tversky", Fraction(1), [float(weight) for weight in measure.weights])
    return Measure.parse(measure.name, measure.beta if uses_beta(measure.name) else Fraction(1))


def same_order(measure: Measure, bits: int) -> Measure:
    """The one object that stands for every setting that puts rows of this length in the same order, ties included."""
    name, beta = measure.name, measure.beta
    if name == "dice" or (name == "tversky" and measure.symmetric and measure.weights[0]):
        name = "jaccard"
    elif name == "rogers_tanimoto_a":
        name = "sokal_michener"
    elif name == "yule" and bits**4 < beta * 2**57:  # past that, rounding may merge two distances at one β only
        beta = Fraction(1)
    name = _SIMPLER_AT_THE_ENDS.get((name, int(beta)), name) if beta.denominator == 1 else name
    return same_distances(measure if name == "tversky" else Measure.parse(name, beta))


def _listed(name: str, values: Iterable[object] | None, default: Sequence[object]) -> list[Any]:
    if values is None:
        return list(default)
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    if not listed:
        raise InvalidInput(f"{name} is empty: give at least one, or leave it out")
    return listed
