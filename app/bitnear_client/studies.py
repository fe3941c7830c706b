"""Choosing a measure, a β or a set of bits. As in searching, `threads` and `progress` have no effect."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any

from bitnear import Classification, Curves, Entropy, Evaluation, Features, Label, Progress, Properties
from bitnear_client.base import Remote
from bitnear_client.encoding import build, given


def query(**arguments: Any) -> dict[str, str]:
    """Arguments as query parameters, lists with commas."""

    def text(value: Any) -> str:
        if isinstance(value, Iterable) and not isinstance(value, str):
            return ",".join(map(text, value))
        return str(float(value) if isinstance(value, Fraction) else value)

    return {name: text(value) for name, value in given(**arguments).items()}


class Studies(Remote):
    def properties(
        self, measure: str | None = None, beta: float | None = None, weights: Sequence[float] | None = None
    ) -> Properties:
        """The measure's row of the property table, with TII for the stored vectors."""
        return build(Properties, self._get("properties", measure=measure, beta=beta, weights=weights))

    def entropy(
        self,
        measure: str | None = None,
        beta: float | None = None,
        weights: Sequence[float] | None = None,
        *,
        bins: int | None = None,
        pairs: int | None = None,
        seed: int | None = None,
    ) -> Entropy:
        """The histogram of the distances of a seeded sample of pairs of rows, and its entropy."""
        reply = self._get("entropy", measure=measure, beta=beta, weights=weights, bins=bins, pairs=pairs, seed=seed)
        return build(Entropy, reply)

    def entropy_curves(
        self,
        measures: Iterable[str] | None = None,
        betas: Iterable[float] | None = None,
        weights: Sequence[float] | None = None,
        *,
        bins: int | None = None,
        pairs: int | None = None,
        seed: int | None = None,
        progress: Progress | None = None,
    ) -> Curves:
        """`entropy` for each measure at each β."""
        reply = self._get(
            "entropy/curves", measures=measures, betas=betas, weights=weights, bins=bins, pairs=pairs, seed=seed
        )
        return build(Curves, reply)

    def classify(
        self,
        vectors: Any,
        label: str,
        *,
        k: int | None = None,
        measure: str | None = None,
        beta: float | None = None,
        weights: Sequence[float] | None = None,
        filter: Mapping[str, Any] | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Classification:
        """Label each vector by a vote of its k nearest rows on the metadata field `label`."""
        reply = self._post(
            "classify", vectors=vectors, label=label, k=k, measure=measure, beta=beta, weights=weights, filter=filter
        )
        return build(Classification, reply)

    def evaluate(
        self,
        label: str,
        vectors: Any = None,
        labels: Sequence[Label] | None = None,
        *,
        measures: Iterable[str] | None = None,
        betas: Iterable[float] | None = None,
        k: int | None = None,
        weights: Sequence[float] | None = None,
        filter: Mapping[str, Any] | None = None,
        sample: int | None = None,
        seed: int | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Evaluation:
        """The accuracy of `classify` for each measure at each β, on test vectors or by leave-one-out."""
        settings = {
            "measures": [measures] if isinstance(measures, str) else measures,
            "betas": betas,
            "weights": weights,
        }
        reply = self._post(
            "evaluate",
            label=label,
            vectors=vectors,
            labels=labels,
            k=k,
            filter=filter,
            sample=sample,
            seed=seed,
            **settings,
        )
        return build(Evaluation, reply)

    def features(
        self,
        label: str,
        classes: Sequence[Label] | None = None,
        *,
        n: int | None = None,
        smoothing: float | None = None,
        holdout: float | None = None,
        filter: Mapping[str, Any] | None = None,
        seed: int | None = None,
        progress: Progress | None = None,
    ) -> Features:
        """Rank the bits, and choose up to `n` that together tell two classes apart best."""
        reply = self._post(
            "features",
            label=label,
            classes=classes,
            n=n,
            smoothing=smoothing,
            holdout=holdout,
            filter=filter,
            seed=seed,
        )
        return build(Features, reply)

    def _get(self, route: str, **arguments: Any) -> Any:
        return self._connection.call("GET", f"{self._path}/{route}", query=query(**arguments))
