"""k-nearest-neighbour votes, and their accuracy for each measure and β.

The label with the most of the k nearest rows wins. Of tied labels, the one with the nearest neighbour does.
"""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from bitnear.arguments import whole_number
from bitnear.errors import InvalidInput, LimitExceeded
from bitnear.measures.measure import Measure
from bitnear.options import ClassifyOptions, EvaluateOptions, VoteOptions, checked, given
from bitnear.packing import Packed
from bitnear.results import Integers, Matches
from bitnear.search.corpus import Corpus
from bitnear.search.index import MAX_HITS, Index, corpus_of
from bitnear.studies.samples import Classes, as_json, random_source, read_labels, some
from bitnear.studies.study_results import Ballot, Classification, Evaluation, Label, Score, Vote, Voter
from bitnear.studies.sweeps import same_order, sweep

MAX_VOTERS = 1_000
MAX_SWEEP_HITS = 50_000_000  # distinct orders × test vectors × k
MAX_SWEEP_COMPARISONS = 10**14  # distinct orders × test vectors × rows × bits

_QUERIES_A_STEP = 2_048
_Z_95 = 1.959963984540054


class Trial(NamedTuple):
    """Test vectors and their class numbers. With `own_keys` they are stored rows, which may not vote on themselves."""

    queries: Packed
    truth: Integers
    own_keys: Integers | None


def classify(index: Index, labels: ArrayLike, queries: ArrayLike, **options: Unpack[ClassifyOptions]) -> Classification:
    """Label each query by a vote of its k nearest rows; `labels` has one label a row."""
    corpus = corpus_of(index)
    known = read_labels("labels", labels, len(corpus))
    found = find_voters(
        corpus, index.pack(queries), index.choose_measure(checked(options, ClassifyOptions)), MAX_HITS, options
    )
    rows = found.rows.tolist()
    return count_votes(found, rows, [known[row] for row in rows])


def find_voters(corpus: Corpus, queries: Packed, measure: Measure, max_hits: int, options: VoteOptions) -> Matches:
    planned = corpus.plan(measure, _voter_count(options))
    if not len(corpus):
        raise InvalidInput("there are no labelled rows to vote")
    return corpus.search(queries, planned, options, max_hits)


def _voter_count(options: VoteOptions) -> int:
    return whole_number("k", given(options).get("k", 1), 1, MAX_VOTERS)


def count_votes(found: Matches, ids: Sequence[str | int], labels: Sequence[Label]) -> Classification:
    """The ballots of a search, given the id and the label of each hit."""
    classes = Classes(labels)
    numbers = classes.of_rows.tolist()
    voters = [Voter(*voter) for voter in zip(ids, found.distances.tolist(), labels, strict=True)]
    ballots = []
    for start, stop in itertools.pairwise(found.offsets.tolist()):
        # `most_common` keeps equal counts in order of appearance, which is that of distance.
        votes = [Vote(classes.labels[number], count) for number, count in Counter(numbers[start:stop]).most_common()]
        ballots.append(Ballot(votes[0].label, votes, voters[start:stop]))
    return Classification([ballot.label for ballot in ballots], ballots, found.plan)


def evaluate(
    index: Index,
    labels: ArrayLike,
    queries: ArrayLike | None = None,
    query_labels: ArrayLike | None = None,
    **options: Unpack[EvaluateOptions],
) -> Evaluation:
    """The accuracy of a k-NN vote for each measure at each β: by default every measure, and β from 0 to 1 in tenths.

    The test is on `queries`, whose true labels are `query_labels`. Without them it is on a seeded `sample` of the rows,
    each left out of its own vote.
    """
    corpus, options = corpus_of(index), checked(options, EvaluateOptions)
    classes = Classes(read_labels("labels", labels, len(corpus)))
    packed = None if queries is None else index.pack(queries)
    trial = plan_trial(corpus, classes, packed, query_labels, options, names=("queries", "query_labels"))
    return score(corpus, classes, trial, options)


def plan_trial(
    corpus: Corpus,
    classes: Classes,
    queries: Packed | None,
    labels: ArrayLike | None,
    options: EvaluateOptions,
    names: tuple[str, str],
) -> Trial:
    """The given test, or leave-one-out. `classes` follows the corpus's keys; errors give the two arguments `names`."""
    classes.need_two()
    if queries is None and labels is None:
        sample = whole_number("sample", given(options).get("sample", 1_000), 1)
        chosen = some(np.arange(len(corpus)), sample, random_source(given(options).get("seed", 0)))
        keys = corpus.keys()[chosen]
        return Trial(corpus.vectors(keys), classes.of_rows[chosen], keys)
    if queries is None or labels is None or not len(queries):
        raise InvalidInput("give both {} and {}, with at least one of each, or neither".format(*names))
    stated = read_labels(names[1], labels, len(queries))
    truth = classes.numbers(stated)
    if truth.max() < 0:
        raise InvalidInput(f"no row has any of the {names[1]}, such as {as_json(stated[0])}: the rows have {classes}")
    return Trial(queries, truth, None)


def score(corpus: Corpus, classes: Classes, trial: Trial, options: EvaluateOptions) -> Evaluation:
    """Run a trial for every setting of a sweep, searching once for all the settings that order rows alike."""
    k, threads, progress = _voter_count(options), options.get("threads"), options.get("progress")
    order_of = {measure: same_order(measure, corpus.bits) for row in sweep(options) for measure in row}
    correct = dict.fromkeys(order_of.values(), 0)
    total, keys = len(trial.queries), corpus.keys()
    _check_size(len(correct), total, k, corpus)

    steps = list(itertools.product(correct, range(0, total, _QUERIES_A_STEP)))
    for done, (measure, start) in enumerate(steps):
        if progress:
            progress(done, len(steps))
        part = slice(start, start + _QUERIES_A_STEP)
        own_keys = None if trial.own_keys is None else trial.own_keys[part]
        voters = _voters(corpus, trial.queries[part], own_keys, measure, k, threads)
        winners = _winners(classes.of_rows[np.searchsorted(keys, voters)])
        correct[measure] += int(np.count_nonzero(winners == trial.truth[part]))

    scores = [_score(measure, correct[order], total) for measure, order in order_of.items()]
    best = max(scores, key=lambda score: (score.correct, score.beta))
    return Evaluation(k, trial.own_keys is not None, best, scores)


def _check_size(orders: int, tests: int, k: int, corpus: Corpus) -> None:
    most = min(MAX_SWEEP_HITS // k, MAX_SWEEP_COMPARISONS // (len(corpus) * corpus.bits))
    if orders * tests > most:
        raise LimitExceeded(
            f"the sweep takes {orders * tests:,} searches ({orders:,} distinct settings × {tests:,} test vectors), but "
            f"the limit for k = {k} among {len(corpus):,} rows of {corpus.bits:,} bits is {most:,}: "
            "give fewer measures, betas or test vectors"
        )


def _voters(
    corpus: Corpus, queries: Packed, own_keys: Integers | None, measure: Measure, k: int, threads: int | None
) -> Integers:
    """The keys that vote on each query, nearest first."""
    wanted = k if own_keys is None else k + 1
    nearest = corpus.search(queries, corpus.plan(measure, wanted), {"threads": threads}).rows.reshape(len(queries), -1)
    if own_keys is None:
        return nearest
    # Earlier rows at the same distance can crowd a row out of its own list, which then has one too many.
    dropped = nearest == own_keys[:, None]
    dropped[:, -1] |= ~dropped.any(axis=1)
    return np.reshape(nearest[~dropped], (len(queries), -1))


def _winners(votes: Integers) -> Integers:
    """The commonest class number of each row, and of several the one that comes first."""
    rows = np.arange(len(votes))
    _, group, sizes = np.unique(votes * len(votes) + rows[:, None], return_inverse=True, return_counts=True)
    return np.asarray(votes[rows, sizes[group].reshape(votes.shape).argmax(axis=1)])


def _score(measure: Measure, correct: int, total: int) -> Score:
    accuracy = correct / total
    centre = (correct + _Z_95**2 / 2) / (total + _Z_95**2)
    reach = _Z_95 * math.sqrt(correct * (1 - accuracy) + _Z_95**2 / 4) / (total + _Z_95**2)
    low, high = centre - reach if correct else 0.0, centre + reach if correct < total else 1.0
    return Score(measure.name, float(measure.beta), correct, total, accuracy, low, high)
