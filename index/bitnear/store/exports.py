"""Ways out of a collection. Each gives it as it was at one moment, while writes go on."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from bitnear.formats import Batch, export_format, write_file
from bitnear.store.base import CollectionBase
from bitnear.store.disk import save_file
from bitnear.store.snapshots import write_snapshot
from bitnear.store.view import View
from bitnear.work import Progress


class ExportMethods(CollectionBase):
    def export(self, format: str, progress: Progress | None = None) -> Iterator[bytes]:
        """The rows in write order, as the pieces of a file."""
        view = self.view()
        return write_file(export_format(None, format), view.settings.header, len(view), _batches(view, progress))

    def export_file(
        self, path: str | PathLike[str], format: str | None = None, progress: Progress | None = None
    ) -> None:
        """Write the rows to a file, by default in the format that its name says."""
        save_file(path, self.export(export_format(path, format), progress))

    def snapshot(self, path: str | PathLike[str]) -> None:
        """Write one file from which `Database.restore` makes the same collection, anywhere."""
        write_snapshot(self._storage.path, Path(path))


def _batches(view: View, progress: Progress | None) -> Iterator[Batch]:
    done = 0
    for batch in view.batches():
        yield batch
        done += len(batch.vectors)
        if progress:
            progress(done, len(view))
