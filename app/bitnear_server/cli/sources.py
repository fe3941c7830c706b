"""The rows that a job or a study works on: a collection, or a file as one."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bitnear import InvalidInput
from bitnear_server.cli.files import input_path
from bitnear_server.cli.places import open_database

if TYPE_CHECKING:
    from bitnear import Collection
    from bitnear.formats import Header, ReadOptions

Source = Annotated[str, typer.Argument(metavar="FILE|COLLECTION", help="A file needs no server or data folder.")]


@contextmanager
def open_sources(
    names: Sequence[str],
    data: Path | None,
    url: str | None,
    api_key: str | None,
    reading: "ReadOptions | None" = None,
    expected: "Header | None" = None,
) -> Iterator[list["Collection"]]:
    """Each name's rows. With `data` or `url`, a name is a collection's unless only a file has it."""
    from bitnear.formats import Header, ReadOptions
    from bitnear_client import Client
    from bitnear_server.cli.libraries import imported, is_file

    with ExitStack() as stack:
        files = set(filter(is_file, names))
        if data or url or not files.issuperset(names):
            db = stack.enter_context(open_database(data, url, api_key))
            if files and (data or url):
                files = {name for name in files if name == "-" or Path(name).exists()} - set(db.names())
            if files and isinstance(db, Client):
                raise InvalidInput(f"{min(files)} is a file, but a server works on its collections: import it first")
        reading, expected = reading or ReadOptions(), expected or Header()
        yield [
            stack.enter_context(imported(input_path(Path(name)), reading, expected)) if name in files else db[name]
            for name in names
        ]
