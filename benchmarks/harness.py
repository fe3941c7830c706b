"""Timing in turns, and the rows of the table."""

import gc
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

HEADER = "| Job | bitnear | Against | Result |\n|---|--:|---|--:|"


class Row(NamedTuple):
    job: str
    ours: str
    against: str = ""
    result: str = ""

    def __str__(self) -> str:
        return "| " + " | ".join(self) + " |"


def faster(job: str, ours: float, peer: str, theirs: float) -> Row:
    """A row whose result is how many times faster we are."""
    return Row(job, duration(ours), f"{peer}, {duration(theirs)}", times(theirs / ours))


def costs(job: str, ours: float, baseline: str, theirs: float) -> Row:
    """A row whose result is our time as a multiple of a baseline's."""
    return Row(job, duration(ours), f"{baseline}, {duration(theirs)}", f"costs {times(ours / theirs)}")


def times(ratio: float) -> str:
    return f"{ratio:,.{0 if ratio >= 20 else 1 if ratio >= 2 else 2}f}×"


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{seconds * scale:.3g}'):,g} {unit}"


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """The seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def in_turns(
    functions: Sequence[Callable[[Any], Any]],
    inputs: Iterable[Any],
    check: Callable[..., object] | None = None,
    rounds: int = 3,
) -> list[float]:
    """Seconds a call for each function: the mean over the inputs of the median over the rounds.

    The functions take turns call by call, so each finds the caches as the other left them. `check` gets their
    results for each input, and raises if they disagree.
    """
    inputs = list(inputs)
    seconds = np.empty((rounds, len(inputs), len(functions)))
    for function in functions if rounds > 1 else ():
        function(inputs[0])
    results = []
    gc.disable()
    try:
        for turn in range(rounds):
            for i, each in enumerate(inputs):
                seconds[turn, i], answers = zip(*[timed(function, each) for function in functions], strict=True)
                if check and turn == 0:
                    results.append(answers)
    finally:
        gc.enable()
    for answers in results if check else ():
        check(*answers)
    return np.median(seconds, axis=0).mean(axis=0).tolist()
