"""Choosing a measure and bits: `evaluate` against scikit-learn, and the times of entropy and the Bayes error."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

import bitnear
from benchmarks.datasets import Data
from benchmarks.harness import Row, duration, faster, timed

# Ours, scikit-learn's name, the array type that it is fastest on, and as many queries as it answers in a few seconds.
SHARED_MEASURES = [
    ("jaccard", "jaccard", bool, 200),
    ("dice", "dice", bool, 200),
    ("russell_rao", "russellrao", bool, 200),
    ("rogers_tanimoto", "rogerstanimoto", bool, 200),
    ("yule", "yule", bool, 200),
    ("hamming", "hamming", bool, 200),
    ("correlation", "correlation", np.float64, 200),
    ("cosine", "cosine", np.float32, 2000),
]
THEIR_SCALE = {"yule": 2, "correlation": 2, "hamming": 1 / 784}


def accuracy(data: Data) -> Iterator[Row]:
    """1-NN accuracy of one setting, on one thread."""
    rows, queries, bits = data.load("mnist784")
    labels = data.labels("mnist784")
    row_labels, query_labels = labels[: len(rows)], labels[-len(queries) :]
    index = bitnear.Index(rows, bits)
    bitnear.warm_up()
    for measure, metric, kind, most in SHARED_MEASURES:
        tests, truth = queries[:most], query_labels[:most]
        model = KNeighborsClassifier(1, algorithm="brute", metric=metric)
        model.fit(np.unpackbits(rows, axis=1).astype(kind), row_labels)
        unpacked = np.unpackbits(tests, axis=1).astype(kind)
        # Accuracies may differ, since scikit-learn breaks ties in no stated order; the nearest distances may not.
        distances = index.search(tests[:10], 1, measure).distances * THEIR_SCALE.get(measure, 1)
        np.testing.assert_allclose(distances, model.kneighbors(unpacked[:10])[0], atol=1e-5)
        theirs, _ = timed(model.score, unpacked, truth)
        ours, _ = timed(
            partial(bitnear.evaluate, measures=[measure], betas=[1], threads=1), index, row_labels, tests, truth
        )
        yield faster(f"{data.label('mnist784')}, {measure}, {len(tests):,} queries", ours, "scikit-learn", theirs)


def theory(_: Data) -> Iterator[Row]:
    """Entropy of the whole space, and the Bayes error."""
    bitnear.entropy(bits=1)
    for bits in (2048, 65_536):
        slowest = max(timed(partial(bitnear.entropy, bits=bits, measure=name))[0] for name in bitnear.MEASURES)
        yield Row(f"entropy at {bits:,} bits, the slowest measure", duration(slowest))
    features = [(0.3 + 0.4 * j / 499, 0.35 + 0.3 * (7 * j % 500) / 499) for j in range(500)]
    seconds, found = timed(bitnear.bayes_error, features)
    yield Row(f"Bayes error of 500 features, bounds {found.upper - found.lower:.1g} apart", duration(seconds))


TABLES = [accuracy, theory]
