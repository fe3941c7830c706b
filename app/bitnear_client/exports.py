"""Ways out of a collection."""

import os
import secrets
from collections.abc import Iterable, Iterator
from pathlib import Path

from bitnear import Progress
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
        _save(self.export(export_format(path, format)), Path(path))

    def snapshot(self, path: PathLike) -> None:
        """Write one file from which `restore` makes the same collection, anywhere."""
        _save(self._connection.stream("GET", f"{self._path}/snapshot"), Path(path))


def _save(pieces: Iterable[bytes], path: Path) -> None:
    """The file takes its name only once it is whole and on the disk."""
    path = path.resolve()
    draft = path.with_name(f".bitnear-{secrets.token_hex(8)}")
    try:
        file = draft.open("xb")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        with file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
