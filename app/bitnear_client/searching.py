"""Searching, for one query or many."""

from typing import Any

from bitnear import BatchResult, SearchResult
from bitnear_client.base import Remote
from bitnear_client.encoding import build, vector_form


class Searching(Remote):
    """The options are `k`, `max_distance`, `min_similarity`, `measure`, `beta`, `weights`, `filter` and `strategy`."""

    def search(self, vector: Any = None, *, id: str | int | None = None, **options: Any) -> SearchResult:
        """The rows nearest to a vector in any form, or to the row with an id, which is itself left out."""
        return build(SearchResult, self._post("search", vector=vector_form(vector), id=id, **options))

    def search_batch(self, vectors: Any, **options: Any) -> BatchResult:
        """One result for each of an array or a list of vectors."""
        return build(BatchResult, self._post("search/batch", vectors=vectors, **options))
