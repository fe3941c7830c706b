"""The Bayes error of independent binary features, after Duin, van Haersma Buma and Roosma."""

import math
import sys
from collections.abc import Iterable

import numpy as np

from bitnear.arguments import real_number
from bitnear.errors import InvalidInput, LimitExceeded
from bitnear.studies.patterns import Floats, Grid, Outcome, Patterns, outcomes
from bitnear.studies.study_results import BayesError, Candidate
from bitnear.work import Progress

Feature = tuple[float, float]
"""The probability of a 1 in class A and in class B."""

MAX_FEATURES = 5_000  # and as many candidates
MAX_GAP = 1e-4

_FIRST_STEP = 0.004
_REFINEMENT = 4
_MAX_GRID_WORK = 10**9  # cells, over all features
_MAX_GRID_CELLS = 2 * 10**7
_ROUNDING = 1e-9  # relative; every sum has terms of one sign


def bayes_error(
    features: Iterable[Iterable[float]],
    prior: float = 0.5,
    candidates: Iterable[Iterable[float]] = (),
    *,
    progress: Progress | None = None,
) -> BayesError:
    """The least error that any classifier can have on these features, and what each candidate would add to them.

    A feature is a pair: its probability of being 1 in class A and in class B. `prior` is the probability of class A.
    The answer is exact for up to 20 features, and for any number of identically distributed ones. `progress` counts the
    features of each of several passes.
    """
    known, offered = read_features("features", features), read_features("candidates", candidates)
    prior = real_number("prior", prior, 0, 1)
    factors = [[(prior, 1 - prior)], *(outcomes(*feature) for feature in known)]
    p_a, p_b = np.array([(1.0, 1.0), *offered]).T  # the first adds nothing, and so gives the error of the set itself

    patterns = Patterns(factors, progress)
    lower, upper = (patterns.masses.errors(p_a, p_b),) * 2 if patterns.exact else _bounds(factors, p_a, p_b, progress)
    middle = (lower + upper) / 2
    verdicts = [patterns.helped_by(*feature) for feature in offered]
    log_below, log_above = patterns.nearest_to_one()
    return BayesError(
        lower=float(lower[0]),
        upper=float(upper[0]),
        exact=patterns.exact,
        alpha_l=math.exp(log_below),
        alpha_s=math.exp(log_above) if log_above < math.log(sys.float_info.max) else None,
        n_star=_n_star(known, prior),
        candidates=[
            Candidate(helps, 0.0 if helps is False else max(0.0, float(middle[0] - error)))
            for helps, error in zip(verdicts, middle[1:], strict=True)
        ],
    )


def read_features(name: str, features: Iterable[Iterable[float]]) -> list[Feature]:
    """Pairs of probabilities, checked. Errors call the argument `name`."""
    try:
        pairs = [tuple(feature) for feature in features]
    except TypeError:
        raise InvalidInput(f"{name} must be a list of pairs [p_a, p_b]") from None
    if len(pairs) > MAX_FEATURES:
        raise LimitExceeded(f"{name} has {len(pairs):,} entries, but the limit is {MAX_FEATURES:,}")
    checked = []
    for position, pair in enumerate(pairs):
        if len(pair) != 2:
            raise InvalidInput(f"{name}[{position}] must be two probabilities, [p_a, p_b], not {len(pair)}")
        p_a, p_b = (real_number(f"the probability {name}[{position}][{side}]", pair[side], 0, 1) for side in (0, 1))
        checked.append((p_a, p_b))
    return checked


def _bounds(factors: list[list[Outcome]], p_a: Floats, p_b: Floats, progress: Progress | None) -> tuple[Floats, Floats]:
    """Bounds on the error with each of the added features, on ever finer grids until all are close enough."""
    step = _FIRST_STEP
    while True:
        below, above = (Grid(step, factors, from_above=side, progress=progress) for side in (False, True))
        lower = below.masses.errors(p_a, p_b) * (1 - _ROUNDING)
        upper = above.masses.errors(p_a, p_b) * (1 + _ROUNDING)
        if (upper - lower).max() <= MAX_GAP:
            return lower, upper
        if _REFINEMENT * below.work > _MAX_GRID_WORK or _REFINEMENT * len(below.masses.a) > _MAX_GRID_CELLS:
            raise LimitExceeded(
                f"the Bayes error of these features lies between {lower[0]:.6g} and {upper[0]:.6g}, and bounds "
                f"{MAX_GAP:g} apart pass the limit on work: leave out the features whose two probabilities are closest"
            )
        step /= _REFINEMENT


def _n_star(features: list[Feature], prior: float) -> float | None:
    """Equation (7) with its signs corrected: one more copy helps the patterns with between N* and N* + 1 ones."""
    if len(set(features)) != 1:
        return None
    p_a, p_b = features[0]
    if not all(0 < probability < 1 for probability in (p_a, p_b, prior)):
        return None
    u, v = (math.log(s) - math.log(t) for s, t in outcomes(p_a, p_b))
    if u == v:
        return None
    return round((math.log(prior / (1 - prior)) + u + len(features) * v) / (v - u), 9) + 0.0  # never −0.0
