"""Who searches a database's segments: the threads of this process, or the nodes of a Ray cluster."""

from collections.abc import Sequence
from typing import Protocol

from bitnear.search.corpus import Corpus, Part


class Searchers(Protocol):
    def adopt(self, collection: str, bits: int, parts: Sequence[Part]) -> Corpus:
        """A new generation of a collection: its segments under the masks of their live rows. Never waits."""

    def corpus(self, bits: int, parts: Sequence[Part]) -> Corpus:
        """Segments that were adopted, under any masks."""

    def check_ready(self, wait: float) -> None:
        """Raise `Unavailable` if, after so many seconds, a search would still have to wait for a segment."""

    def close(self) -> None: ...


class Threads:
    """They search the segments where these lie, so there is nothing to keep or to wait for."""

    corpus = Corpus

    def adopt(self, collection: str, bits: int, parts: Sequence[Part]) -> Corpus:
        return Corpus(bits, parts)

    def check_ready(self, wait: float) -> None:
        pass

    def close(self) -> None:
        pass
