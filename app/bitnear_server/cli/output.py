"""Results go to standard output; notes, errors and progress to standard error."""

import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import bitnear
from bitnear import InvalidInput, Progress
from bitnear_server.cli.flags import as_flags, option

if TYPE_CHECKING:
    from bitnear import BayesError, Curves, Entropy, Evaluation

_BAR_DELAY_SECONDS = 0.5


def say(message: str) -> None:
    print(printable(as_flags(message)), file=sys.stderr)


def printable(text: str) -> str:
    """One line, in which no text from a file or server can command the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def report(notes: Iterable[str], skipped: Iterable[str]) -> None:
    for note in notes:
        say(f"note: {note}")
    for fault in skipped:
        say(f"skipped {fault}")


def print_csv(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Work that fails before its first row prints nothing, not even the header."""
    from bitnear.formats import csv_rows

    remaining = iter(rows)
    sys.stdout.writelines(csv_rows(columns, chain(list(islice(remaining, 1)), remaining)))
    sys.stdout.flush()


def _picture_path(path: Path | None) -> Path | None:
    """Checked before the work, which may be long."""
    if path and path.suffix.lower() not in (".svg", ".png", ".pdf"):
        raise InvalidInput(f"--plot must end in .svg, .png or .pdf, not be {str(path)!r}")
    return path


Plot = Annotated[
    Path | None, option("Also draw the answer: .svg, .png or .pdf.", metavar="FILE", callback=_picture_path)
]


def draw(
    path: Path | None, study: Curves | Evaluation | Entropy | BayesError, candidates: Iterable[Iterable[float]] = ()
) -> None:
    if path:
        path.write_bytes(bitnear.plot(study, path.suffix[1:].lower(), candidates=candidates))


@contextmanager
def progress_bar(title: str, *, printing: bool = False) -> Iterator[Progress]:
    """A bar on a terminal, once the work has lasted a while. It pulses until the first report.

    With `printing`, the work prints results meanwhile, so there is no bar if they go to the terminal too.
    """
    if not sys.stderr.isatty() or (printing and sys.stdout.isatty()):
        yield lambda done, total: None
        return
    from rich import console, progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(title, total=None)
    delay = threading.Timer(_BAR_DELAY_SECONDS, bar.start)
    delay.start()
    try:
        # Work goes on after its last report, as when a server has the whole file: a finished bar would stop its clock.
        yield lambda done, total: bar.update(task, completed=min(done, 0.99 * total), total=total)
    finally:
        delay.cancel()
        delay.join()
        if bar.live.is_started:
            bar.stop()
