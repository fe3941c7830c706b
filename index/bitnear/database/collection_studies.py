"""Studies of a view's labelled rows: those whose field `label` is a string, a number or a boolean."""

from collections.abc import Sequence

from bitnear.arguments import field_name
from bitnear.errors import InvalidInput
from bitnear.options import ClassifyOptions, EvaluateOptions, FeatureOptions, given
from bitnear.search.corpus import Corpus
from bitnear.store.filters import Predicate
from bitnear.store.view import View
from bitnear.studies import selection, voting
from bitnear.studies.samples import Classes
from bitnear.studies.study_results import Classification, Evaluation, Features, Label


def classify(view: View, filter: object, label: str, vectors: object, options: ClassifyOptions) -> Classification:
    measure, queries = view.measure(options), view.decode(vectors)
    found = voting.find_voters(_labelled(view, label, filter), queries, measure, view.limits.max_hits, options)
    return voting.count_votes(found, view.ids(found.rows), view.values(label, found.rows))


def evaluate(
    view: View, filter: object, label: str, vectors: object, labels: Sequence[Label] | None, options: EvaluateOptions
) -> Evaluation:
    queries = None if vectors is None else view.decode(vectors)
    corpus = _labelled(view, label, filter)
    classes = Classes(view.values(label, corpus.keys()))
    trial = voting.plan_trial(corpus, classes, queries, labels, options, names=("vectors", "labels"))
    return voting.score(corpus, classes, trial, options)


def features(
    view: View, filter: object, label: str, classes: Sequence[Label] | None, options: FeatureOptions
) -> Features:
    corpus = _labelled(view, label, filter)
    return selection.select(corpus, Classes(view.values(label, corpus.keys())), classes, **given(options))


def _labelled(view: View, label: str, filter: object) -> Corpus:
    """The rows that pass the filter and have a label."""
    corpus = view.corpus(Predicate.with_labels(field_name("label", label)).within(view.filter(filter)))
    if not len(corpus):
        rows = "no row" if filter is None else "no row that passes the filter"
        raise InvalidInput(f"label is {label!r}, but {rows} has a string, a number or a boolean in that metadata field")
    return corpus
