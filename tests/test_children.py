import os
import signal
import time

import pytest

from bitnear import Unavailable
from bitnear.children import start_child


def test_a_child_gives_what_its_calls_yield_and_raise():
    with start_child("counts") as child:
        assert list(child.call(range, 3)) == [0, 1, 2]
        with pytest.raises(ValueError, match="invalid literal"):
            list(child.call(map, int, ["1", "x"]))
        with pytest.raises(Unavailable, match="that counts ended early, with status 3"):
            list(child.call(os._exit, 3))


def test_a_busy_child_ends_with_its_block():
    with start_child("sleeps") as child:
        child.call(time.sleep, 20)
    assert child._process.returncode == -signal.SIGKILL
