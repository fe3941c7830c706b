"""Jobs on a whole collection."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import orjson

from bitnear import InvalidInput, LimitExceeded, Member, Pair, Pick, Unavailable
from bitnear_client.base import Remote, body_of


class Jobs(Remote):
    """The options are the library's. A job that breaks off raises an error, however many lines it has given."""

    def pairs(
        self, max_distance: float | None = None, *, other: Remote | None = None, **options: Any
    ) -> Iterator[Pair]:
        """The pairs within a threshold or among the k nearest, as they arrive. Dropping the iterator ends the job."""
        if other is not None and not (isinstance(other, Remote) and other._connection.url == self._connection.url):
            raise InvalidInput(f"other must be a collection of the same server, not {other!r}")
        lines = self._lines("pairs", max_distance=max_distance, other=other and other.name, **options)
        first = list(islice(lines, 1))  # so that a refusal is raised here, as in the library
        return (Pair(line["left"], line["right"], line["distance"]) for line in chain(first, lines))

    def clusters(self, method: str, max_distance: float | None = None, **options: Any) -> list[Member]:
        """Each row, in write order, with its cluster: by `butina` or `components`."""
        lines = self._lines("clusters", method=method, max_distance=max_distance, **options)
        return [Member(line["id"], line["cluster"], line["centre"]) for line in lines]

    def diverse(self, n: int, **options: Any) -> list[Pick]:
        """MaxMin picks, beginning with the ids in `first` or with a row that `seed` chooses."""
        return [Pick(line["id"], line["distance"]) for line in self._lines("diverse", n=n, **options)]

    def _lines(self, route: str, **arguments: Any) -> Iterator[dict[str, Any]]:
        rest = b""
        for piece in self._connection.stream("POST", f"{self._path}/{route}", body_of(arguments)):
            *whole, rest = (rest + piece).split(b"\n")
            for line in map(orjson.loads, whole):
                if "error" in line:
                    kind = LimitExceeded if line["error"]["code"] == LimitExceeded.code else Unavailable
                    raise kind(line["error"]["detail"])
                yield line
        if rest:
            raise Unavailable(f"no whole answer came from {self._connection.url}: it ends within a line")
