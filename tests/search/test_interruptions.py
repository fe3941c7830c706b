"""A search that is interrupted, or forked, or that finds too much, harms neither the process nor the next search."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest

from bitnear import Index, LimitExceeded, warm_up
from bitnear.search import corpus

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs interval timers, fork and /proc")


def random_rows(count, length=32):
    return np.random.default_rng(count).integers(256, size=(count, length), dtype=np.uint8)


def run(function):
    environment = os.environ | {"PYTHONMALLOC": "debug", "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, __file__, function.__name__]
    finished = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert (finished.returncode, finished.stderr) == (0, "")


def test_a_stripe_holds_its_memory_after_its_caller_has_left(eager_pool, monkeypatch):
    began, may_end, ended, traverse = threading.Event(), threading.Event(), threading.Event(), corpus.traverse
    index, seen = Index(random_rows(20_000)), []
    tiles = weakref.ref(index.corpus.parts[0].tiles)

    def interrupted_on_the_callers_thread(*arguments):
        if threading.current_thread() is threading.main_thread():
            began.wait()
            raise KeyboardInterrupt
        began.set()
        may_end.wait()
        seen.append(tiles() is not None and len(traverse(*arguments).keys))
        ended.set()

    monkeypatch.setattr(corpus, "traverse", interrupted_on_the_callers_thread)
    with pytest.raises(KeyboardInterrupt):
        index.search(random_rows(1), threads=2)
    del index
    may_end.set()
    ended.wait()
    assert seen == [10]


def interrupt_again_and_again():
    corpus._POOL_COST = 1
    index, queries, rng = Index(random_rows(200_000)), random_rows(150), np.random.default_rng(0)
    expected = index.search(queries, 50, threads=1).rows
    warm_up()
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for count, threads in [(1, 1), (1, 2), (150, 2)] * 100:
        try:
            signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-5, 1e-3))
            for _ in range(200):  # not for ever, since Python drops an interrupt that falls into a finalizer
                index.search(queries[:count], 50, threads=threads)
        except KeyboardInterrupt:
            pass
        assert (index.search(queries[:count], 50, threads=threads).rows == expected[:count]).all()


def test_an_interrupt_arrives_as_itself_and_the_next_search_is_right():
    run(interrupt_again_and_again)


def search_in_a_child():
    corpus._POOL_COST = 1
    index, queries = Index(random_rows(50_000)), random_rows(150)
    expected = index.search(queries, threads=2).rows

    def search():
        assert all((index.search(queries[:count], threads=2).rows == expected[:count]).all() for count in (1, 150))

    child = multiprocessing.get_context("fork").Process(target=search)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_a_forked_child_searches_on_threads_of_its_own():
    run(search_in_a_child)


def peak_bytes():
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def find_too_much():
    index, queries = Index(random_rows(100_000, 8)), random_rows(4000, 8)
    index.within(queries, 0, measure="hamming", threads=1)
    before = peak_bytes()
    with pytest.raises(LimitExceeded):
        index.within(queries, 64, measure="hamming", max_hits=1000, threads=1)
    assert peak_bytes() - before < 16 << 20
    hits = len(index.within(queries[:20], 64, measure="hamming", threads=1).rows)
    assert peak_bytes() - before < 3 * 16 * hits  # a hit is 16 bytes


def test_a_search_takes_little_more_memory_than_the_hits_that_it_may_have():
    run(find_too_much)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
