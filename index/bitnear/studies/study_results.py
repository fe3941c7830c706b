"""What the studies of measures and bits give back. Field names are the keys of the HTTP replies."""

from collections.abc import Iterator
from dataclasses import dataclass

from bitnear.results import Plan

Label = str | bool | int | float


@dataclass(frozen=True)
class Entropy:
    """How distances are spread, and the entropy of that in nats.

    `histogram[i]` is the share of the pairs whose distance is at least i and less than i + 1 times `bin_width`. It has
    `bins + 1` entries: the last holds the greatest distance alone. `pairs` counts the stored pairs that were compared,
    and is None for the whole space.
    """

    measure: str
    beta: float
    bits: int
    pairs: int | None
    entropy: float
    bins: int
    bin_width: float
    histogram: list[float]


@dataclass(frozen=True)
class Curve:
    """The entropy of one measure, in nats, at each β."""

    measure: str
    betas: list[float]
    entropies: list[float]


@dataclass(frozen=True)
class Curves:
    """One curve a measure. `pairs` is None for the whole space."""

    bits: int
    pairs: int | None
    bins: int
    curves: list[Curve]


@dataclass(frozen=True)
class Vote:
    label: Label
    count: int


@dataclass(frozen=True)
class Voter:
    """A neighbour of the query. `id` is a collection's id, or an index's row number."""

    id: str | int
    distance: float
    label: Label


@dataclass(frozen=True)
class Ballot:
    """The vote on one query: the winner first in `votes`, the nearest first in `neighbours`."""

    label: Label
    votes: list[Vote]
    neighbours: list[Voter]


@dataclass(frozen=True)
class Classification:
    """The winning label of each query, and the ballot behind it."""

    labels: list[Label]
    results: list[Ballot]
    plan: Plan


@dataclass(frozen=True)
class Score:
    """The accuracy of one setting, with Wilson's 95% confidence interval from `low` to `high`."""

    measure: str
    beta: float
    correct: int
    total: int
    accuracy: float
    low: float
    high: float


@dataclass(frozen=True)
class Evaluation:
    """A score for each measure at each β; iterating gives them. `best` has the most correct answers."""

    k: int
    leave_one_out: bool
    best: Score
    scores: list[Score]

    def __iter__(self) -> Iterator[Score]:
        return iter(self.scores)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, position: int) -> Score:
        return self.scores[position]


@dataclass(frozen=True)
class Candidate:
    """Whether adding one feature lowers the Bayes error, and by how much.

    `helps` is None only beside a set too large to be exact, for a feature too weak to be settled.
    """

    helps: bool | None
    gain: float


@dataclass(frozen=True)
class BayesError:
    """Bounds on the Bayes error, which are equal if it is `exact`, and at most 0.0001 apart otherwise.

    `alpha_l` and `alpha_s` are the probability ratios of class B to class A that lie nearest to 1 from below and from
    above (None for infinity): a feature helps unless both its own ratios lie between them. For identically
    distributed features, `n_star` is equation (7) of Duin et al.: one more copy helps unless it is an integer, at
    most −1, or at least the number of copies.
    """

    lower: float
    upper: float
    exact: bool
    alpha_l: float
    alpha_s: float | None
    n_star: float | None
    candidates: list[Candidate]


@dataclass(frozen=True)
class Bit:
    """A bit's position, its probability of being set in each class, and the Bayes error of that bit alone."""

    bit: int
    p_a: float
    p_b: float
    bayes_error: float


@dataclass(frozen=True)
class Subset:
    """Some bits, their Bayes error if they were independent, and their error on rows that were held out."""

    bits: list[int]
    bayes_error: float
    held_out_error: float


@dataclass(frozen=True)
class Features:
    """Which bits tell class A from class B, which is None for all the other classes.

    `prior` is A's share of the two. `chosen` lists its bits in the order chosen, `best_single` is as many from the top
    of `ranked`, and `add_nothing` are the other bits that would not lower the Bayes error of `chosen`.
    """

    class_a: Label
    class_b: Label | None
    prior: float
    trained_on: int
    held_out: int
    chosen: Subset
    best_single: Subset
    add_nothing: list[int]
    ranked: list[Bit]
