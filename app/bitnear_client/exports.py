"""Ways out of a collection."""

from collections.abc import Iterator

from bitnear import Progress, save_file
from bitnear.formats import export_format
from bitnear_client.base import Remote
from bitnear_client.connection import PathLike


class Exports(Remote):
    """A server does not say how long a download will be, so `progress` is never called."""

    def export(self, format: str, progress: Progress | None = None) -> Iterator[bytes]:
        """The rows in write order, as the pieces of a file."""
        return self._connection.stream("GET", f"{self._path}/export", query={"format": format})

    def export_file(self, path: PathLike, format: str | None = None, progress: Progress | None = None) -> None:
        """Write the rows to a file, by default in the format that its name says."""
        save_file(path, self.export(export_format(path, format)))

    def snapshot(self, path: PathLike) -> None:
        """Write one file from which `restore` makes the same collection, anywhere."""
        save_file(path, self._connection.stream("GET", f"{self._path}/snapshot"))
