"""Work that holds the GIL, done in a child process so that searches keep the interpreter.

A child is a plain subprocess: `multiprocessing` would either fork a server's threads or run the user's script again.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from bitnear.errors import Unavailable


class Child:
    """Takes one call at a time, so that neither side can wait on a full pipe for the other."""

    def __init__(self, process: subprocess.Popen[bytes], purpose: str) -> None:
        assert process.stdin
        assert process.stdout
        self._process, self._calls, self._answers, self._purpose = process, process.stdin, process.stdout, purpose

    def call(self, function: Callable[..., Iterable[Any]], *arguments: object) -> Iterator[Any]:
        """Begin a call now. What it yields, which must never be None, and what it raises come through the iterator."""
        with suppress(BrokenPipeError):  # reading the answer will tell
            _send((function, arguments), self._calls)
        return iter(self._receive, None)

    def _receive(self) -> Any:
        try:
            message = pickle.load(self._answers)
        except EOFError, pickle.UnpicklingError:
            self._process.kill()
            status = self._process.wait()
            raise Unavailable(f"the process that {self._purpose} ended early, with status {status}") from None
        if isinstance(message, Exception):
            raise message
        return message


@contextmanager
def start_child(purpose: str) -> Iterator[Child]:
    """It ends with the block, or when its parent does. In a session of its own, it never gets a Ctrl-C."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
    with (
        suppress(BrokenPipeError),
        subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, start_new_session=True) as process,
    ):
        try:
            yield Child(process, purpose)
        finally:
            process.kill()


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _answer_calls() -> None:
    with suppress(EOFError, BrokenPipeError), os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # what a library prints must not pass for an answer
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            ending = None
            try:
                for message in function(*arguments):
                    _send(message, answers)
            except Exception as error:
                ending = error
            _send(ending, answers)


if __name__ == "__main__":
    _answer_calls()
