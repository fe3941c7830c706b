"""What a command works on: the collections of a data folder or of a server, and files."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypedDict

import typer

import bitnear
from bitnear import InvalidInput, NotFound
from bitnear.options import About, ReadOptions

if TYPE_CHECKING:
    from bitnear import AnyCollection, AnyDatabase

CollectionName = Annotated[str, typer.Argument(metavar="COLLECTION", help="The collection's name.")]
DataFile = Annotated[Path, typer.Argument(metavar="FILE", help="A table, molecules or an array; - for standard input.")]
FileOrCollection = Annotated[
    str, typer.Argument(metavar="FILE|COLLECTION", help="A file needs no server or data folder.")
]


class Location(TypedDict, total=False):
    """Where the collections are. The first two variables are read below, since either flag must override both."""

    data: Annotated[str | None, About("The data folder.  [env var: BITNEAR_DATA; default: data]", "FOLDER")]
    url: Annotated[str | None, About("A server, instead of a folder.  [env var: BITNEAR_URL]", "URL")]
    api_key: Annotated[str | None, About("The server's key.", "KEY", variable=True)]


def is_given(location: Location) -> bool:
    return bool(location.get("data") or location.get("url"))


def open_database(location: Location, *, create: bool = False, writing: bool = False) -> AnyDatabase:
    """The database or client, to use in a `with`. A missing folder is made only with `create`.

    Unless the command is `writing`, a folder that another process has open, or that may not be written, is only read.
    """
    data, url = location.get("data"), location.get("url")
    if data and url:
        raise InvalidInput("give --data or --url, not both")
    if not data and (url := url or os.environ.get("BITNEAR_URL")):
        from bitnear_client import Client

        return Client(url, location.get("api_key"))
    data = data or os.environ.get("BITNEAR_DATA") or "data"
    if not create and not Path(data).is_dir():
        raise NotFound(f"there is no data folder {data!r}: give --data or --url")
    try:
        return bitnear.Database(data)
    except bitnear.Conflict, bitnear.Unavailable:
        if create or writing:
            raise
    return bitnear.Database(data, read_only=True)


@contextmanager
def open_collections(names: Sequence[str], location: Location, reading: ReadOptions) -> Iterator[list[AnyCollection]]:
    """Each name's rows. With `--data` or `--url`, a name is a collection's unless only a file has it."""
    from bitnear.formats import usable_options
    from bitnear_server.cli.libraries import imported, is_file

    with ExitStack() as stack:
        files = set(filter(is_file, names))
        if is_given(location) or not files.issuperset(names):
            db = stack.enter_context(open_database(location))
            if files and is_given(location):
                files = {name for name in files if name == "-" or Path(name).exists()} - set(db.names())
            if files and not isinstance(db, bitnear.Database):
                raise InvalidInput(f"{min(files)} is a file, but a server works on its collections: import it first")
        first = next((name for name in names if name in files), None)
        yield [
            stack.enter_context(imported(input_path(name), reading if name == first else usable_options(reading, name)))
            if name in files
            else db[name]
            for name in names
        ]


def input_path(file: str | Path) -> Path:
    """A file that exists, or standard input for "-"."""
    path = Path("/dev/stdin" if str(file) == "-" else file)
    path.stat()
    if path.is_dir():
        raise InvalidInput(f"{path} is a folder: give one file")
    return path
