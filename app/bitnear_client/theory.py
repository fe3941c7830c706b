"""The studies that need no collection, under the names that they have in `bitnear`."""

from collections.abc import Iterable, Sequence

from bitnear import BayesError, Curves, Entropy, Measure, Properties
from bitnear_client.connection import Connection
from bitnear_client.encoding import build, given
from bitnear_client.studies import query


class Theory:
    _connection: Connection

    def measures(self, beta: float = 1.0) -> list[Properties]:
        """The property table."""
        return build(list[Properties], self._connection.call("GET", "/measures", query=query(beta=beta))["measures"])

    def properties(
        self,
        measure: str = "jaccard",
        beta: float = 1.0,
        weights: Sequence[float] | None = None,
        *,
        bits: int | None = None,
        max_ones: int | None = None,
        max_overlap: int | None = None,
    ) -> Properties:
        """What the table says of a measure; `tii` needs `bits` and `max_ones`."""
        options = query(beta=beta, weights=weights, bits=bits, max_ones=max_ones, max_overlap=max_overlap)
        return build(Properties, self._connection.call("GET", f"{_path(measure)}/properties", query=options))

    def entropy(
        self,
        *,
        bits: int,
        measure: str = "jaccard",
        beta: float = 1.0,
        weights: Sequence[float] | None = None,
        bins: int | None = None,
    ) -> Entropy:
        """The histogram of the distances of all ordered pairs of vectors of that length, and its entropy."""
        options = query(bits=bits, beta=beta, weights=weights, bins=bins)
        return build(Entropy, self._connection.call("GET", f"{_path(measure)}/entropy", query=options))

    def entropy_curves(
        self,
        *,
        bits: int,
        measures: Iterable[str] | None = None,
        betas: Iterable[float] | None = None,
        weights: Sequence[float] | None = None,
        bins: int | None = None,
    ) -> Curves:
        """`entropy` for each measure at each β."""
        options = query(bits=bits, measures=measures, betas=betas, weights=weights, bins=bins)
        return build(Curves, self._connection.call("GET", "/entropy", query=options))

    def bayes_error(
        self, features: Iterable[Iterable[float]], prior: float = 0.5, candidates: Iterable[Iterable[float]] = ()
    ) -> BayesError:
        """The least error of any classifier on independent features, and what each candidate would add to them."""
        body = given(features=features, prior=prior, candidates=candidates)
        return build(BayesError, self._connection.call("POST", "/bayes-error", body))


def _path(measure: str) -> str:
    return f"/measures/{Measure.parse(measure).name}"
