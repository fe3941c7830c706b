"""How many of the true neighbours the shortlists of a collection of embeddings find."""

from itertools import pairwise

import numpy as np

from bitnear.arguments import whole_number
from bitnear.database.inquiry import inquiry_of
from bitnear.errors import InvalidInput
from bitnear.options import SAMPLED_QUERIES, RecallOptions, SearchOptions, checked
from bitnear.results import Recall, Rows
from bitnear.store.view import View
from bitnear.studies.samples import random_source, some

OVERSAMPLINGS = (1, 2, 4, 10, 20, 40, None)


def recall(view: View, queries: object, k: int, options: RecallOptions) -> Rows[Recall]:
    if not view.settings.precision:
        raise InvalidInput(f"collection {view.name!r} holds bits, whose searches are exact: recall is for embeddings")
    k, asked, own_keys = whole_number("k", k, 1), SearchOptions(**checked(options, RecallOptions)), None  # type: ignore[typeddict-item]
    if queries is None:
        own_keys = some(
            np.concatenate([np.empty(0, np.int64), *view.keys(options.get("filter"))]),
            SAMPLED_QUERIES,
            random_source(0),
        )
    vectors = view.decode_queries(queries, "queries") if own_keys is None else view.queries_of(own_keys)

    def neighbours(how: SearchOptions) -> list[list[tuple[int, float]]]:
        """A stored row, as a query, is not its own neighbour."""
        found = inquiry_of(view, vectors, asked | how | {"k": k + (own_keys is not None)}).for_each()
        hits = list(zip(found.rows.tolist(), found.distances.tolist(), strict=True))
        lists = [hits[start:end] for start, end in pairwise(found.offsets.tolist())]
        if own_keys is None:
            return lists
        return [[hit for hit in each if hit[0] != key][:k] for each, key in zip(lists, own_keys.tolist(), strict=True)]

    truths = neighbours({"exact": True})
    if not (total := sum(map(len, truths))):
        raise InvalidInput("there are no queries, or no rows for them to find")

    def share(oversample: int | None) -> Recall:
        """A row as near as the last true neighbour counts as one."""
        found = zip(neighbours({"oversample": oversample}), truths, strict=True)
        return Recall(oversample, sum(hit[1] <= truth[-1][1] for hits, truth in found for hit in hits) / total)

    return Rows(Recall, map(share, OVERSAMPLINGS))
