"""What all long work shares: its files, the cores that it may use, and how it reports and is cancelled."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

FilePath = str | os.PathLike[str]
QUICK_HITS = 256
"""The most hits of a search that counts as short, and may share a call of the kernel with others."""

Progress = Callable[[int, int], object]
"""Called with (done, total) between the steps of long work. An exception that it raises cancels the work."""

_QUOTA_FILES = [("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")]  # cgroup v2, and v1


@cache
def cpu_count(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may use: its affinity, or its container's CPU limit if that is lower."""
    cores = os.process_cpu_count() or 1
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((cgroup / name).read_text() for name in names).split())
            if quota > 0:
                return min(cores, math.ceil(quota / period))
    return cores
