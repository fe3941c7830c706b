"""What the commands that study measures and bits share: their options, their source and their picture."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import bitnear
from bitnear import InvalidInput
from bitnear_server.cli.files import input_path
from bitnear_server.cli.options import option
from bitnear_server.cli.places import open_database

if TYPE_CHECKING:
    from bitnear import BayesError, Collection, Curves, Entropy, Evaluation


def _picture_path(path: Path | None) -> Path | None:
    """Checked before the work, which may be long."""
    if path and path.suffix.lower() not in (".svg", ".png", ".pdf"):
        raise InvalidInput(f"--plot must end in .svg, .png or .pdf, not be {str(path)!r}")
    return path


Source = Annotated[str, typer.Argument(metavar="FILE|COLLECTION", help="The vectors.")]
Measures = Annotated[str | None, option("By default, all.", metavar="NAME,NAME")]
Betas = Annotated[str | None, option("By default, from 0 to 1 in tenths.", metavar="B1,B2")]
Seed = Annotated[int, option("Of the random sample.")]
Plot = Annotated[
    Path | None, option("Also draw the answer: .svg, .png or .pdf.", metavar="FILE", callback=_picture_path)
]


@contextmanager
def open_source(source: str, data: Path | None, url: str | None, api_key: str | None) -> Iterator["Collection"]:
    """A collection, or a file as one."""
    from bitnear.formats import Header, ReadOptions
    from bitnear_server.cli import libraries

    if data or url or not libraries.is_file(source):
        with open_database(data, url, api_key) as db:
            yield db[source]
    else:
        with libraries.imported(input_path(Path(source)), ReadOptions(), Header(None, None)) as collection:
            yield collection


def parse_names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",")]


def given(**arguments: Any) -> dict[str, Any]:
    """The arguments that were given: the defaults are the engine's."""
    return {name: value for name, value in arguments.items() if value is not None}


def draw(
    path: Path | None, finding: "Curves | Evaluation | Entropy | BayesError", candidates: Iterable[Iterable[float]] = ()
) -> None:
    if path:
        path.write_bytes(bitnear.plot(finding, path.suffix[1:].lower(), candidates=candidates))
