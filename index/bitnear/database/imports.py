"""A file to import, as entries. A large one is parsed by a child process, which only reads it."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from bitnear.children import start_child
from bitnear.formats import Header, format_of, read_file
from bitnear.limits import Limits
from bitnear.options import ReadOptions
from bitnear.results import Imported
from bitnear.store.entries import Entries, make_entries, new_prefix
from bitnear.work import Progress

LARGE_FILE = 4 << 20


class ImportTask(NamedTuple):
    path: Path
    options: ReadOptions
    expected: Header
    limits: Limits
    appending: bool = False
    """Whether the collection has rows already, so that plain row numbers would not do as ids."""


class Incoming:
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
def open_import(task: ImportTask, progress: Progress | None) -> Iterator[Incoming]:
    large = task.path.is_file() and task.path.stat().st_size >= LARGE_FILE
    with closing(_parse_in_child(task) if large else _parse(task)) as messages:
        yield Incoming(messages, progress)


def _parse(task: ImportTask) -> Generator[Any, None, None]:
    """What the file is; then each batch, and at last the result, with how far the reading has come."""
    step, count, named = None, 0, False
    prefix = new_prefix() if task.appending else ""

    def note(done: int, total: int) -> None:
        nonlocal step
        step = done, total

    with read_file(task.path, task.options, task.expected, note) as reader:
        yield reader.header, reader.computed
        for batch in reader:
            rows = range(count, count := count + len(batch.vectors))
            named = named or batch.ids is not None
            ids = batch.ids if named else [f"{prefix}{reader.row_number(row)}" for row in rows]
            yield make_entries(batch._replace(ids=ids), f"{reader.unit} {{}}", task.limits), step
        if not count:
            reader.notes.append("the file holds no rows")
        elif prefix and not named:
            reader.notes.append(f"the rows have no ids, so each is named {prefix}N, where N is its number from 0")
        yield Imported(count, reader.skipped, reader.notes), step


def _parse_in_child(task: ImportTask) -> Generator[Any, None, None]:
    # A path such as /dev/stdin means another file to the child, and a link's target may have another suffix.
    options = task.options | {"format": task.options.get("format") or format_of(task.path)}
    with start_child("reads the file") as child:
        yield from child.call(_parse, task._replace(path=task.path.resolve(), options=options))
