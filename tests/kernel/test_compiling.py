"""The cache of compiled kernels may cost time, but never an answer."""

import gc
import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from numba.core import caching, codegen, compiler, cpu

from bitnear.kernel import jit

KERNEL = "from bitnear.kernel.jit import kernel\nfrom steps import number\n\n@kernel\ndef run():\n    return number()\n"
STEP = "from bitnear.kernel.jit import step\n\n@step\ndef number():\n    return {}\n"
REPORT = "from kernels import run\nprint(run(), 'loaded' if run.stats.cache_hits else 'compiled')"
FULL_DISK = (
    "import resource, signal\nsignal.signal(signal.SIGXFSZ, signal.SIG_IGN)\n"
    "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"
)

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs resource limits or a pseudo-terminal")


@pytest.fixture
def start(tmp_path):
    """Run a process with one kernel, whose step, in another file, returns this number."""

    def run(number, first="", stderr=subprocess.PIPE):
        (tmp_path / "kernels.py").write_text(KERNEL)
        (tmp_path / "steps.py").write_text(STEP.format(number))
        environment = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-c", f"import sys; sys.dont_write_bytecode = True\n{first}{REPORT}"]
        finished = subprocess.run(
            command, cwd=tmp_path, env=os.environ | environment, stdout=subprocess.PIPE, stderr=stderr, text=True
        )
        assert not finished.stderr
        return finished.stdout.strip()

    return run


def cached(folder):
    return [path for path in (folder / "cache").rglob("*") if path.is_file()]


def test_an_edit_to_a_step_compiles_anew_and_drops_the_old_code(start, tmp_path):
    assert [start(1), start(1), start(2)] == ["1 compiled", "1 loaded", "2 compiled"]
    assert len(cached(tmp_path)) == 1


def test_a_damaged_file_is_a_miss_and_is_replaced(start, tmp_path):
    start(1)
    [file] = cached(tmp_path)
    flipped = bytearray(file.read_bytes())
    flipped[len(flipped) // 4] ^= 1
    for damaged in (b"", flipped):
        file.write_bytes(damaged)
        assert start(1) == "1 compiled"
    assert start(1) == "1 loaded"


@posix_only
def test_a_failed_save_is_ignored_and_brings_no_old_code_back(start, tmp_path):
    assert [start(1), start(2, FULL_DISK), start(2)] == ["1 compiled", "2 compiled", "2 compiled"]
    assert len(cached(tmp_path)) == 1


@posix_only
def test_a_terminal_is_told_once_why_the_first_run_is_slow(start):
    screen, terminal = os.openpty()
    for _ in range(2):
        start(1, stderr=terminal)
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(screen, 1000)
    os.close(screen)
    os.close(terminal)
    assert shown.decode().splitlines() == [jit.NOTICE, "end"]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (jit._StepCompiler, compiler.Compiler),
        (jit._StepLibrary, codegen.JITCodeLibrary),
        (jit._KernelCompiler, compiler.Compiler),
        (jit._KernelLibrary, codegen.JITCodeLibrary),
        (jit._NoCache, caching.NullCache),
        (jit._KernelCache, caching.FunctionCache),
    ],
)
def test_numba_still_has_the_methods_that_are_overridden(ours, theirs):
    methods = [name for name, value in vars(ours).items() if callable(value) and name != "__annotate_func__"]
    assert [name for name in methods if not hasattr(theirs, name)] == []


def test_numba_still_has_the_attributes_that_are_replaced():
    assert hasattr(cpu.CPUContext, "get_executable")
    assert hasattr(cpu.CPUContext, "get_abi_sizeof")
    assert isinstance(caching.FunctionCache(cached)._cache_file, caching.IndexDataCacheFile)
    assert isinstance(jit.step(cached)._cache, caching.NullCache)


def test_numba_still_has_the_passes_that_are_left_out():
    compiled = numba.njit("int64(int64)")(lambda number: number)
    [timings] = compiled.get_metadata(compiled.signatures[0])["pipeline_times"].values()
    assert {name.partition("_")[2] for name in timings} >= jit._IDLE_PASSES


def test_a_failed_compilation_leaves_numba_and_the_garbage_collector_as_they_were():
    resolve = numba.types.Function.get_call_type
    with pytest.raises(numba.TypingError):
        jit.kernel(lambda number: number + "text")(1)
    assert numba.types.Function.get_call_type is resolve
    assert gc.isenabled()


def test_a_step_is_compiled_once_for_all_integers():
    double = jit.step(lambda number: 2 * number)
    assert numba.njit(lambda small: double(3) + double(small) + double(small + 1))(np.int16(5)) == 28
    assert len(double.overloads) == 1
