"""The tables that this process has open. Each takes three files, so only the last used stay open."""

import os
import threading
from typing import Protocol
from weakref import WeakKeyDictionary

MAX_OPEN = 32


class Connected(Protocol):
    def rest(self) -> bool:
        """Close the table until it is next needed, unless it is in use, and tell whether it is closed."""


_open: WeakKeyDictionary[Connected, None] = WeakKeyDictionary()  # the least recently used first
_lock = threading.Lock()


def note_use(user: Connected) -> None:
    with _lock:
        _open.pop(user, None)
        _open[user] = None
    if len(_open) > MAX_OPEN:
        _rest(len(_open) - MAX_OPEN)


def _rest(count: int | None = None) -> None:
    with _lock:
        users = list(_open)[:count]
        for user in users:
            del _open[user]
    for user in users:
        if not user.rest():
            with _lock:
                _open[user] = None


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):  # SQLite's locks do not pass to a child, which would believe that it held them
    os.register_at_fork(before=_rest, after_in_child=_renew_lock)
