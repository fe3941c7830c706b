"""Fingerprints computed on all cores. RDKit holds the GIL, so each core gets a process.

They are plain subprocesses that run this module: `multiprocessing` would either fork a server's threads or run the
user's script again.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, islice
from typing import IO, TypeVar, cast

from bitnear.errors import Unavailable
from bitnear.formats.fingerprints import compute
from bitnear.work import cpu_count

Item = TypeVar("Item")
Worker = subprocess.Popen[bytes]

CHUNK = 500


def compute_all(
    items: Iterable[Item], text_of: Callable[[Item], str], notation: str, fingerprint: str, bits: int
) -> Generator[tuple[Item, bytes | str], None, None]:
    """Each item, in order, with the outcome of `compute` for its molecule."""
    remaining = iter(items)
    chunks = iter(lambda: list(islice(remaining, CHUNK)), [])
    first = next(chunks, [])
    if len(first) < CHUNK:  # done sooner than a process starts
        yield from zip(first, compute([text_of(item) for item in first], notation, fingerprint, bits), strict=True)
        return
    with ExitStack() as stack:
        # A worker has one chunk at a time, so neither side can wait on a full pipe for the other.
        busy: deque[tuple[Worker, list[Item]]] = deque()
        cores = cpu_count()
        for chunk in chain([first], chunks):
            done: Iterable[tuple[Item, bytes | str]] = ()
            if len(busy) < cores:
                worker = stack.enter_context(_started())
            else:
                worker, earlier = busy.popleft()
                done = zip(earlier, _receive(worker), strict=True)
            with suppress(BrokenPipeError):  # receiving will tell
                _send(([text_of(item) for item in chunk], notation, fingerprint, bits), cast(IO[bytes], worker.stdin))
            busy.append((worker, chunk))
            yield from done
        for worker, earlier in busy:
            yield from zip(earlier, _receive(worker), strict=True)


@contextmanager
def _started() -> Iterator[Worker]:
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-P", "-c", f"from {__name__} import work; work()"]
    # In a session of its own, Ctrl-C reaches only the parent; if that dies, the worker's input ends.
    pipe = subprocess.PIPE
    with (
        suppress(BrokenPipeError),
        subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, start_new_session=True) as worker,
    ):
        try:
            yield worker
        finally:
            worker.kill()


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _receive(worker: Worker) -> list[bytes | str]:
    try:
        outcomes: list[bytes | str] = pickle.load(cast(IO[bytes], worker.stdout))
    except (EOFError, pickle.UnpicklingError):
        worker.kill()
        raise Unavailable(f"a process that computes fingerprints ended with status {worker.wait()}") from None
    return outcomes


def work() -> None:
    """A worker's life: answer each chunk, until the parent is gone."""
    with suppress(EOFError, BrokenPipeError), os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # whatever RDKit prints must not mix with the answers
        while True:
            _send(compute(*pickle.load(sys.stdin.buffer)), answers)
