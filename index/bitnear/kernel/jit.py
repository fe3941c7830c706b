"""How Python becomes machine code here: `kernel` for what Python calls, `step` for what only kernels call."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from bitnear.packing import ceil_div

Function = TypeVar("Function", bound=Callable[..., Any])

_HERE = Path(__file__).parent
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code on disk if any cache folder is writable."""
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):
        compiled.enable_caching()
        # Numba watches only the function's own file, and would run old code after an edit to a callee elsewhere.
        compiled._cache._cache_file._source_stamp = _digest(_HERE), _digest(Path(function.__code__.co_filename).parent)
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """Compile into each caller. A step allocates nothing, so it is spared all reference counting."""
    return cast(Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True, forceinline=True, _nrt=False)(function))


register_jitable(ceil_div)  # so that kernels may call it too


@cache
def entry(compiled: Function, signature: str) -> Function:
    """A kernel for one signature, which the caller must keep to. It skips Numba's dispatch, and takes read-only
    arrays without compiling again.
    """
    return cast(Function, cast(Any, compiled).compile(signature))


@cache
def _digest(folder: Path) -> str:
    sources = [*sorted(folder.glob("*.py")), _HERE.parent / "measures" / "formulas.py", _HERE.parent / "packing.py"]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
