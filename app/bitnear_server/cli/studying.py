"""What the commands that study measures and bits share: their options and their picture."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import bitnear
from bitnear import InvalidInput
from bitnear_server.cli.options import option

if TYPE_CHECKING:
    from bitnear import BayesError, Curves, Entropy, Evaluation


def _picture_path(path: Path | None) -> Path | None:
    """Checked before the work, which may be long."""
    if path and path.suffix.lower() not in (".svg", ".png", ".pdf"):
        raise InvalidInput(f"--plot must end in .svg, .png or .pdf, not be {str(path)!r}")
    return path


Measures = Annotated[str | None, option("By default, all.", metavar="NAME,NAME")]
Betas = Annotated[str | None, option("By default, from 0 to 1 in tenths.", metavar="B1,B2")]
Seed = Annotated[int, option("Of the random sample.")]
Plot = Annotated[
    Path | None, option("Also draw the answer: .svg, .png or .pdf.", metavar="FILE", callback=_picture_path)
]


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
