"""Choosing a measure, a β or a set of bits for a collection's own rows.

`label` names a metadata field. Only rows where it is a string, a number or a boolean take part.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from bitnear.analysis import selection, voting
from bitnear.analysis.entropy import Population
from bitnear.analysis.findings import Classification, Curves, Entropy, Evaluation, Features, Label
from bitnear.analysis.labels import Classes
from bitnear.analysis.sweeps import sweep
from bitnear.errors import InvalidInput
from bitnear.measures.properties import Properties, properties
from bitnear.search.corpus import Corpus
from bitnear.store.base import CollectionBase
from bitnear.store.view import View
from bitnear.work import Progress


class StudyMethods(CollectionBase):
    """Where `measure` or `beta` is left out, the collection's own applies."""

    def properties(
        self, measure: str | None = None, beta: float | None = None, weights: Sequence[float] | None = None
    ) -> Properties:
        """The measure's row of the property table, with TII for the stored vectors."""
        view = self.view()
        corpus = view.corpus()
        return properties(view.measure(measure, beta, weights), bits=corpus.bits, max_ones=corpus.max_ones)

    def entropy(
        self,
        measure: str | None = None,
        beta: float | None = None,
        weights: Sequence[float] | None = None,
        *,
        bins: int = 100,
        pairs: int = 100_000,
        seed: int = 0,
    ) -> Entropy:
        """The histogram of the distances of a seeded sample of pairs of rows, and its entropy."""
        view = self.view()
        parsed = view.measure(measure, beta, weights)
        return Population(view.corpus(), bins, pairs, seed).entropy(parsed)

    def entropy_curves(
        self,
        measures: Iterable[str] | None = None,
        betas: Iterable[float] | None = None,
        weights: Sequence[float] | None = None,
        *,
        bins: int = 100,
        pairs: int = 100_000,
        seed: int = 0,
        progress: Progress | None = None,
    ) -> Curves:
        """`entropy` for each measure at each β: by default every measure, and β from 0 to 1 in tenths."""
        settings = sweep(measures, betas, weights)
        view = self.view()
        return Population(view.corpus(), bins, pairs, seed).curves(settings, progress)

    def classify(
        self,
        vectors: object,
        label: str,
        *,
        k: int = 1,
        measure: str | None = None,
        beta: float | None = None,
        weights: Sequence[float] | None = None,
        filter: dict[str, Any] | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Classification:
        """Label each vector by a vote of its k nearest rows. A tie goes to the label with the nearest neighbour."""
        view = self.view()
        parsed, queries = view.measure(measure, beta, weights), view.decode(vectors)
        corpus = _labelled(view, label, filter)
        found = voting.find_voters(corpus, queries, parsed, k, view.limits.max_hits, threads, progress)
        return voting.count_votes(found, view.ids(found.rows), view.values(label, found.rows))

    def evaluate(
        self,
        label: str,
        vectors: object = None,
        labels: Sequence[Label] | None = None,
        *,
        measures: Iterable[str] | None = None,
        betas: Iterable[float] | None = None,
        k: int = 1,
        weights: Sequence[float] | None = None,
        filter: dict[str, Any] | None = None,
        sample: int = 1_000,
        seed: int = 0,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Evaluation:
        """The accuracy of `classify` for each measure at each β: by default every measure, and β in tenths.

        The test is on `vectors`, whose true labels are `labels`. Without them it is on a seeded `sample` of the rows,
        each left out of its own vote.
        """
        settings = sweep(measures, betas, weights)
        view = self.view()
        queries = None if vectors is None else view.decode(vectors)
        corpus = _labelled(view, label, filter)
        classes = Classes(view.values(label, corpus.keys()))
        trial = voting.plan_trial(corpus, classes, queries, labels, sample, seed, names=("vectors", "labels"))
        return voting.score(corpus, classes, trial, settings, k, threads, progress)

    def features(
        self,
        label: str,
        classes: Sequence[Label] | None = None,
        *,
        n: int = 10,
        smoothing: float = 1.0,
        holdout: float = 0.25,
        filter: dict[str, Any] | None = None,
        seed: int = 0,
        progress: Progress | None = None,
    ) -> Features:
        """Rank the bits, and choose up to `n` that together tell two classes apart best, as `bitnear.features` does."""
        view = self.view()
        corpus = _labelled(view, label, filter)
        known = Classes(view.values(label, corpus.keys()))
        return selection.select(corpus, known, classes, n, smoothing, holdout, seed, progress)


def _labelled(view: View, label: str, filter: dict[str, Any] | None) -> Corpus:
    """The rows that pass the filter and have a label."""
    if not isinstance(label, str) or label.startswith("$"):
        raise InvalidInput(f"label must be the name of a metadata field, not {label!r}")
    # A comparison holds only within one JSON type, so these four admit every string, number and boolean.
    kinds = [{"$gte": ""}, {"$gte": 0}, {"$lt": 0}, {"$in": [True, False]}]
    has_label = {"$or": [{label: kind} for kind in kinds]}
    view.filter(filter)  # alone first, so that an error names the place in the caller's own filter
    corpus = view.corpus(has_label if filter is None else {"$and": [filter, has_label]})
    if not len(corpus):
        rows = "no row" if filter is None else "no row that passes the filter"
        raise InvalidInput(f"label is {label!r}, but {rows} has a string, a number or a boolean in that metadata field")
    return corpus
