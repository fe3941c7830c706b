"""A file to import, as entries.

Parsing holds the GIL, which would stall every search of the process, so a large file is parsed by a child process.
The child only reads the file and writes to a pipe. It can harm nothing, and ends when its parent does.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from bitnear.errors import Unavailable
from bitnear.formats import Header, ReadOptions, format_of, read_file
from bitnear.store.entries import Entries, new_prefix, prepare
from bitnear.store.limits import Limits
from bitnear.store.results import Imported
from bitnear.work import Progress

LARGE_FILE = 4 << 20

_CHILD = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import _serve; _serve()"


class Request(NamedTuple):
    path: Path
    options: ReadOptions
    expected: Header
    limits: Limits
    appending: bool = False
    """Whether the collection has rows already, so that plain row numbers would not do as ids."""


class Source:
    """Iterate once. `result` is there afterwards."""

    header: Header
    computed: bool
    """Whether the vectors were computed from molecules."""
    result: Imported

    def __init__(self, messages: Iterator[Any], progress: Progress | None) -> None:
        self._messages, self._progress = messages, progress
        self.header, self.computed = next(messages)

    def __iter__(self) -> Iterator[Entries]:
        for message, step in self._messages:
            if self._progress and step:
                self._progress(*step)
            if isinstance(message, Imported):
                self.result = message
            else:
                yield message


@contextmanager
def open_source(request: Request, progress: Progress | None) -> Iterator[Source]:
    large = request.path.is_file() and request.path.stat().st_size >= LARGE_FILE
    with closing(_parse_in_child(request) if large else _parse(request)) as messages:
        yield Source(messages, progress)


def _parse(request: Request) -> Generator[Any, None, None]:
    """What the file is; then each batch, and at last the result, with how far the reading has come."""
    step, count, named = None, 0, False
    prefix = new_prefix() if request.appending else ""

    def note(done: int, total: int) -> None:
        nonlocal step
        step = done, total

    with read_file(request.path, request.options, request.expected, note) as reader:
        yield reader.header, reader.computed
        for batch in reader:
            rows = range(count, count := count + len(batch.vectors))
            named = named or batch.ids is not None
            ids = batch.ids if named else [f"{prefix}{reader.row_number(row)}" for row in rows]
            yield prepare(batch._replace(ids=ids), f"{reader.unit} {{}}", request.limits), step
        if not count:
            reader.notes.append("the file holds no rows")
        elif prefix and not named:
            reader.notes.append(f"the rows have no ids, so each is named {prefix}N, where N is its number from 0")
        yield Imported(count, reader.skipped, reader.notes), step


def _parse_in_child(request: Request) -> Generator[Any, None, None]:
    # A path such as /dev/stdin means another file to the child, and a link's target may have another suffix.
    options = replace(request.options, format=request.options.format or format_of(request.path))
    request = request._replace(path=request.path.resolve(), options=options)
    # Not multiprocessing: that forks a process full of threads, or runs the user's script again.
    with subprocess.Popen(
        [sys.executable, "-c", _CHILD, *sys.path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        assert child.stdin
        assert child.stdout
        try:
            child.stdin.write(pickle.dumps(request))
            child.stdin.flush()
            while (message := pickle.load(child.stdout)) is not None:
                if isinstance(message, Exception):
                    raise message
                yield message
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise Unavailable(f"the process that read the file ended early, with status {child.wait()}") from None


def _serve() -> None:
    """The child. Once nobody reads the pipe, its next write fails, and it stops."""
    request = pickle.load(sys.stdin.buffer)
    pipe = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints must not pass for a message
    with (
        suppress(BrokenPipeError, KeyboardInterrupt),
        os.fdopen(pipe, "wb") as stream,
        closing(_parse(request)) as messages,
    ):
        ending = None
        try:
            for message in messages:
                pickle.dump(message, stream, pickle.HIGHEST_PROTOCOL)
                stream.flush()
        except Exception as error:
            ending = error
        pickle.dump(ending, stream)
