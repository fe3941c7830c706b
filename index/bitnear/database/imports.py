"""Importing a file or a data frame. A large file is parsed by a child process, which only reads it."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bitnear.children import start_child
from bitnear.errors import Conflict, InvalidInput
from bitnear.formats import Batch, Header, Reader, Repeats, format_of, read_file, read_table_object
from bitnear.limits import Limits
from bitnear.options import ImportOptions, ReadOptions, checked, given
from bitnear.results import Imported
from bitnear.store.entries import Entries, encode_metadata, make_entries, new_prefix, parse_id
from bitnear.store.state import Settings
from bitnear.work import Progress

if TYPE_CHECKING:  # the child imports this module, and must not wait for Numba to load
    from bitnear.store.write import Write

LARGE_FILE = 4 << 20


class ImportTask(NamedTuple):
    rows: object
    """The `Path` of a file, or a data frame."""
    options: ReadOptions
    limits: Limits
    expected: Header = Header()
    appending: bool = False
    """Whether the collection has rows already, so that plain row numbers would not do as ids."""


class Incoming:
    """The rows of an import that has begun."""

    def __init__(self, messages: Iterator[Any], progress: Progress | None) -> None:
        self._messages, self._progress = messages, progress
        self.header: Header
        self.header, self.computed, policy = next(messages)
        self._repeats = Repeats(policy)

    def new_settings(self, stated: dict[str, Any]) -> Settings:
        """Those of a collection that the import makes."""
        return self.settled(fresh_settings(stated | given(precision=self.header.precision)))

    def settled(self, settings: Settings, *, empty: bool = True) -> Settings:
        """The settings, with what the file says of its vectors. High bit first is only a default."""
        order = "little" if empty and self.header.bit_order == "little" else None
        fingerprint = settings.fingerprint or self.header.fingerprint
        return settings.changed(bits=self.header.bits, given_order=order, fingerprint=fingerprint)

    def write_to(self, write: Write, check_open: Callable[[], None]) -> Imported:
        repeats = self._repeats
        try:
            for message, step in self._messages:
                check_open()
                if self._progress and step:
                    self._progress(*step)
                if not isinstance(message, Imported) and message.ids:
                    write.insert(message)
        except InvalidInput as error:
            write.settle(repeats)
            repeats.check(error)
            raise
        write.settle(repeats)
        repeats.check()
        count, skipped, notes = message
        if write.replaced:
            notes.append(f"{write.replaced:,} of the rows replaced older ones with the same ids")
        return Imported(count - (repeats.count if repeats.policy != "number" else 0), skipped, notes + repeats.notes())


def stated_settings(options: ImportOptions) -> dict[str, Any]:
    """What an import's options say of the collection."""
    get = checked(options, ImportOptions).get
    stated = given(bits=get("bits"), measure=get("measure"), beta=get("beta"))
    return stated | {"given_order": get("bit_order"), "dimensions": get("dimensions"), "precision": get("precision")}


def fresh_settings(stated: dict[str, Any]) -> Settings:
    reals = stated["dimensions"] is not None or stated["precision"] is not None
    return _with(Settings.of_embeddings(1, stated["precision"]) if reals else Settings(1), stated)


def check_stated(settings: Settings, stated: dict[str, Any], name: str) -> None:
    """Refuse options that take a collection for something else than it is."""
    if not settings.precision and (stated["dimensions"] or stated["precision"]):
        settings.check_agrees(fresh_settings(stated), name)
    settings.check_agrees(_with(settings, stated), name)


def _with(settings: Settings, stated: dict[str, Any]) -> Settings:
    return settings.changed(**given(stated, dimensions=None) | given(bits=stated["dimensions"]))


@contextmanager
def open_import(task: ImportTask, progress: Progress | None) -> Iterator[Incoming]:
    large = isinstance(task.rows, Path) and task.rows.is_file() and task.rows.stat().st_size >= LARGE_FILE
    with closing(_parse_in_child(task) if large else _parse(task)) as messages:
        yield Incoming(messages, progress)


def import_into(
    write: Write, task: ImportTask, stated: dict[str, Any], check_open: Callable[[], None], progress: Progress | None
) -> Imported:
    """Add the rows to a collection that exists."""
    settings, name, empty = write.settings, write.view.name, not len(write.view)
    # Rows without a fingerprint may have come as packed bytes, and so have used the default order.
    order_is_open = not settings.given_order and (empty or settings.fingerprint or task.options.get("fingerprint"))
    if order_is_open and (empty or settings.fingerprint):
        settings = settings.changed(given_order=stated["given_order"])
    check_stated(settings, stated, name)
    settings = settings.changed(given_order=stated["given_order"])
    expected = settings.header._replace(bit_order=settings.given_order) if order_is_open else settings.header
    with open_import(task._replace(expected=expected, appending=not empty), progress) as incoming:
        if incoming.computed and not empty and not settings.fingerprint:
            raise Conflict(f"collection {name!r} holds vectors of an unknown kind, so molecules cannot join them")
        write.settings = incoming.settled(settings, empty=empty)
        return incoming.write_to(write, check_open)


def _parse(task: ImportTask) -> Generator[Any]:
    """What the file is; then each batch, and at last the result, with how far the reading has come."""
    step, count, named = None, 0, False
    prefix = new_prefix() if task.appending else ""

    def note(done: int, total: int) -> None:
        nonlocal step
        step = done, total

    read: Any = read_file if isinstance(task.rows, Path) else read_table_object
    with read(task.rows, task.options, task.expected, note) as reader:
        yield reader.header, reader.computed, reader.repeated_ids
        for batch in reader:
            named = named or batch.ids is not None
            ids = batch.ids if named else [f"{prefix}{number}" for number in batch.numbers]
            entries = _sound_entries(batch._replace(ids=ids), reader, task.limits)
            count += len(entries.ids)
            yield entries, step
        if not count:
            reader.notes.append("the file holds no rows")
        elif prefix and not named:
            reader.notes.append(f"the rows have no ids, so each is named {prefix}N, where N is its number from 0")
        yield Imported(count, reader.skipped, reader.notes), step


def _sound_entries(batch: Batch, reader: Reader, limits: Limits) -> Entries:
    """The rows whose ids and metadata can be stored. The others are bad rows of the file."""
    naming, blanks = f"{reader.unit} {{}}", [None] * len(batch.vectors)
    try:
        return make_entries(batch, naming, limits)
    except InvalidInput:
        good = []
    columns = list(zip(batch.ids or blanks, batch.metadata or blanks, batch.lines, strict=True))
    for row, (id, metadata, line) in enumerate(columns):
        try:
            parse_id(id or "", "the id")
            encode_metadata(metadata, limits)
            good.append(row)
        except InvalidInput as error:
            reader.reject(line, error)
    ids, fields, lines = ([columns[row][i] for row in good] for i in range(3))
    return make_entries(Batch(batch.vectors[np.array(good, int)], ids, fields, lines), naming, limits)  # type: ignore[arg-type]


def _parse_in_child(task: ImportTask) -> Generator[Any]:
    # A path such as /dev/stdin means another file to the child, and a link's target may have another suffix.
    assert isinstance(task.rows, Path)
    options = task.options | {"format": task.options.get("format") or format_of(task.rows)}
    with start_child("reads the file") as child:
        yield from child.call(_parse, task._replace(rows=task.rows.resolve(), options=options))
