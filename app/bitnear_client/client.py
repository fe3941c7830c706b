"""A server's collections."""

from collections.abc import Iterator
from typing import Any, Self

from bitnear import Imported, Info, InvalidInput, NotFound, Progress
from bitnear.formats import format_of
from bitnear_client.base import collection_path
from bitnear_client.collection import RemoteCollection
from bitnear_client.connection import Connection, PathLike
from bitnear_client.encoding import build, given
from bitnear_client.theory import Theory


class Client(Theory):
    """The methods of `bitnear.Database`, on the server at `url`. Any number of threads may share one.

    `timeout` is the most seconds to wait for the server's next bytes; by default, as long as its work takes.
    """

    def __init__(self, url: str, api_key: str | None = None, *, timeout: float | None = None) -> None:
        self._connection = Connection(url, api_key, timeout)

    def __repr__(self) -> str:
        return f"<bitnear_client.Client of {self._connection.url}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __contains__(self, name: str) -> bool:
        try:
            self[name]
        except NotFound:
            return False
        return True

    def __iter__(self) -> Iterator[str]:
        return iter(self.names())

    def __getitem__(self, name: str) -> RemoteCollection:
        """This asks the server whether the collection exists, so keep the answer for many calls."""
        try:
            collection = RemoteCollection(self._connection, name)
            collection.info()
        except InvalidInput:
            raise NotFound(f"there is no collection {name!r}") from None
        return collection

    def names(self) -> list[str]:
        return [info.name for info in self.collections()]

    def collections(self) -> list[Info]:
        return build(list[Info], self._connection.call("GET", "/collections")["collections"])

    def create(
        self, name: str, bits: int, measure: str = "jaccard", beta: float = 1.0, bit_order: str | None = None
    ) -> RemoteCollection:
        """A new collection, or the existing one if its settings are these."""
        settings = given(bits=bits, measure=measure, beta=beta, bit_order=bit_order)
        self._connection.call("PUT", collection_path(name), settings)
        return RemoteCollection(self._connection, name)

    def drop(self, name: str) -> None:
        self._connection.call("DELETE", collection_path(name))

    def import_file(self, name: str, path: PathLike, *, progress: Progress | None = None, **options: Any) -> Imported:
        """Add all of a local file's rows, or none. The options are the library's; `progress` counts the bytes sent."""
        query = given(format=format_of(path)) | given(**options)
        return build(
            Imported, self._connection.upload("POST", f"{collection_path(name)}/import", path, query, progress)
        )

    def restore(self, name: str, path: PathLike, progress: Progress | None = None) -> RemoteCollection:
        """Make or replace a collection from a local snapshot."""
        self._connection.upload("PUT", f"{collection_path(name)}/snapshot", path, {}, progress)
        return RemoteCollection(self._connection, name)

    def close(self) -> None:
        self._connection.close()
