"""The first argument of the library's analyses."""

from bitnear.errors import InvalidInput
from bitnear.search.corpus import Corpus
from bitnear.search.index import Index


def corpus_of(index: Index) -> Corpus:
    if not isinstance(index, Index):
        raise InvalidInput(
            f"index must be an Index, not {type(index).__name__}: "
            "give bitnear.Index(vectors), or call a collection's own method"
        )
    return index.corpus
