"""bitnear as a step of a scikit-learn pipeline, with the `sklearn` extra."""

from typing import Any, Literal, Self

import numpy as np

from bitnear.arguments import one_of, real_number, whole_number
from bitnear.errors import InvalidInput, MissingExtra
from bitnear.formats.arrays import holds_bits, pack
from bitnear.measures.measure import Measure
from bitnear.options import Weights
from bitnear.packing import Packed
from bitnear.search.index import MAX_HITS, Index, hit_matrix

try:
    from scipy.sparse import issparse
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils import gen_batches
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise MissingExtra("the transformer needs scikit-learn: run `pip install 'bitnear[sklearn]'`") from error

__all__ = ["NeighborsTransformer"]

_BATCH_VALUES = 1 << 22  # of the input, made dense at a time


class NeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns samples into a sparse graph of their nearest fitted samples, for estimators with `metric="precomputed"`.

    It stands in for `KNeighborsTransformer`: in the mode `distance` a row has `n_neighbors + 1` entries, since a fitted
    sample finds itself, and in `connectivity` it has `n_neighbors` ones. `max_distance` leaves out farther entries;
    with `n_neighbors=None` it alone decides. Distances are bitnear's, so `hamming` counts bits.

    Each feature is a bit, 0 or 1 (or -1 or +1), or becomes one by being above `binarize`. With `bits`, the features
    are instead the packed bytes of a vector of that length.
    """

    def __init__(
        self,
        *,
        mode: Literal["distance", "connectivity"] = "distance",
        n_neighbors: int | None = 5,
        max_distance: float | None = None,
        measure: str = "jaccard",
        beta: float = 1.0,
        weights: Weights = None,
        binarize: float | None = None,
        bits: int | None = None,
        threads: int | None = None,
    ) -> None:
        self.mode, self.n_neighbors, self.max_distance = mode, n_neighbors, max_distance
        self.measure, self.beta, self.weights = measure, beta, weights
        self.binarize, self.bits, self.threads = binarize, bits, threads

    def fit(self, X: Any, y: object = None) -> Self:  # noqa: N803
        """Index the samples."""
        measure = self._question()[0]
        rows = self._packed(X, reset=True)
        self.index_ = Index(rows, self.bits or self.n_features_in_, measure=measure.name)
        self.n_samples_fit_ = self._n_features_out = len(rows)
        return self

    def transform(self, X: Any) -> Any:  # noqa: N803
        """A CSR matrix with a column for each fitted sample. Rows are sorted by distance, and zeros are stored."""
        check_is_fitted(self)
        measure, k, radius = self._question()
        corpus, queries = self.index_.corpus, self._packed(X, reset=False)
        planned = corpus.plan(measure, k, radius)
        offsets, rows, distances, _ = corpus.search(queries, planned, {"threads": self.threads}, MAX_HITS)
        return hit_matrix(offsets, rows, distances if self.mode == "distance" else np.ones(len(rows)), len(self.index_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _question(self) -> tuple[Measure, int | None, float | None]:
        itself = one_of("mode", self.mode, ("distance", "connectivity")) == "distance"
        measure = Measure.of({"measure": self.measure, "beta": self.beta, "weights": self.weights})
        radius = measure.radius(self.max_distance, None)
        if self.n_neighbors is None and radius is not None:
            return measure, None, radius
        return measure, whole_number("n_neighbors", self.n_neighbors, 1) + itself, radius

    def _packed(self, samples: Any, reset: bool) -> Packed:
        samples = validate_data(self, samples, accept_sparse="csr", reset=reset)
        batches = gen_batches(samples.shape[0], max(_BATCH_VALUES // samples.shape[1], 1))
        return np.concatenate([self._pack_batch(samples[batch]) for batch in batches])

    def _pack_batch(self, samples: Any) -> Packed:
        values = samples.toarray() if issparse(samples) else samples
        if self.binarize is not None:
            values = values > real_number("binarize", self.binarize, -np.inf)
        elif self.bits is None:
            if not holds_bits(values):
                raise InvalidInput(
                    "X holds values other than 0 and 1: give binarize, the value above which a feature is set, "
                    "or bits, if the features are packed bytes"
                )
            values = values > 0
        return pack(values, self.bits, "big", "X")[0]
