"""How Python becomes machine code here: `kernel` for what Python calls, `step` and `routine` for what only kernels do.

This is the one file that reaches into Numba's private names, and tests/kernel/test_compiling.py fails if they move.
"""

import gc
import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, cast
from uuid import uuid4

import llvmlite.binding as llvm
import numba
from numba.core import caching, codegen, compiler, registry, serialize
from numba.extending import register_jitable

from bitnear.packing import ceil_div

NOTICE = "bitnear is compiling its kernels for this CPU, which takes some seconds. Later runs load them from a cache."

_HERE = Path(__file__).parent
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_IDLE_PASSES = {"with_lifting", "inline_closure_likes", "dead_branch_prune", "inline_overloads", "nopython_rewrites"}
"""Those of Numba's that would search each step for what none has: `with`, closures and array expressions."""
_WIDENED: set[object] = {min, max, int}
"""Functions that are no steps, but that Numba would also compile for each width of integer."""


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code on disk if any cache folder is writable.

    It fills the arrays that it is given. Returning one runs Python code, in which a Ctrl-C becomes a `SystemError`.
    """
    compiled = numba.njit(**_OPTIONS, pipeline_class=_KernelCompiler)(function)
    try:
        compiled._cache = _KernelCache(function)
    except RuntimeError:
        compiled._cache = _NoCache()
    return cast(Function, compiled)


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile into each caller. A step makes no arrays, so it is spared all reference counting."""
    return _for_kernels(function, forceinline=True)


def routine[Function: Callable[..., Any]](function: Function) -> Function:
    """A step that stays a call, so that it is compiled once and takes no registers from its callers' loops."""
    return _for_kernels(function, forceinline=False)


def summing[Function: Callable[..., Any]](function: Function) -> Function:
    """A routine whose sums of floats may be taken in any order, and so several at a time."""
    return _for_kernels(function, forceinline=False, fastmath={"reassoc", "contract"})


def share(function: Callable[..., Any]) -> None:
    """Let kernels call a plain Python function."""
    register_jitable(forceinline=True)(function)
    _WIDENED.add(function)


share(ceil_div)


@cache
def entry[Function: Callable[..., Any]](compiled: Function, signature: str) -> Function:
    """A kernel for one signature, which the caller must keep to. It skips Numba's dispatch, and takes read-only
    arrays without compiling again.
    """
    return cast(Function, cast(Any, compiled).compile(signature))


def cpu_has(feature: str) -> bool:
    """Whether kernels are compiled for a CPU with this feature, which `NUMBA_CPU_FEATURES` may hide."""
    return f"+{feature}" in _features().split(",")


def _features() -> str:
    return str(codegen.get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES)


def _for_kernels[Function: Callable[..., Any]](function: Function, forceinline: bool, **more: object) -> Function:
    options = {"pipeline_class": _StepCompiler, "no_cpython_wrapper": True, "_nrt": False, "forceinline": forceinline}
    compiled = numba.njit(**_OPTIONS, **options, **more)(function)
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda kinds, named: resolve(tuple(map(_widened, kinds)), named)
    return cast(Function, compiled)


def _widened(kind: Any) -> Any:
    """Numba would compile a step again for each constant that it is called with, and each width of integer."""
    return numba.int64 if isinstance(kind, numba.types.Integer) else numba.types.unliteral(kind)


class _StepCompiler(compiler.Compiler):  # type: ignore[misc]
    """Stops at LLVM's intermediate form. Left to itself, Numba optimizes each step and makes machine code of it, and
    again within each of its callers, although only the kernel's copy ever runs.
    """

    def define_pipelines(self) -> Any:
        [pipeline] = super().define_pipelines()
        pipeline.passes = [(each, label) for each, label in pipeline.passes if each.name() not in _IDLE_PASSES]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        context = self.state.targetctx
        self.state.library = _StepLibrary(context.codegen(), function.__qualname__)
        self.state.library.sums = bool(self.state.flags.fastmath)
        # In place of an entry point, Numba takes any built-in method as the key for its tables.
        context.get_executable = lambda library, *_: library.__sizeof__
        context.get_abi_sizeof = _size_of
        return super().compile_extra(function)


@cache
def _size_of(kind: Any) -> int:
    """Numba would have LLVM parse a module to learn this, for each variable."""
    return int(registry.cpu_target.target_context.get_abi_sizeof(kind))


class _StepLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    sums: bool  # whether it is `summing`

    def add_ir_module(self, module: Any) -> None:
        """On an unaligned stack, a vector register that LLVM puts there may straddle two cache lines, or two pages."""
        for function in module.functions:
            if not function.is_declaration:
                function.attributes.add("nounwind")  # llvmlite prints no `alignstack` that stands alone
                function.attributes.alignstack = 64
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        pass

    def finalize(self) -> None:
        self._finalized = True


class _KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        with _no_garbage_collection(), _remembered_signatures():
            return super().compile_extra(function)


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Numba keeps nearly all that it makes, and looking for garbage would take an eighth of the time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # make it all old, or the very next collection would go through it
            gc.freeze()
            gc.unfreeze()
        if collecting:
            gc.enable()


@contextmanager
def _remembered_signatures() -> Iterator[None]:
    """Numba would try all its rules for an operator at each use, several times over, which takes a sixth of the time.

    It compiles under a lock, so no other code meets the change.
    """
    resolve, known = numba.types.Function.get_call_type, {}

    def recall(function: Any, context: Any, kinds: Any, named: Any) -> Any:
        kinds = tuple(map(_widened, kinds) if function.typing_key in _WIDENED else kinds)
        call = function, kinds, tuple(dict(named).items())
        if call not in known:
            known[call] = resolve(function, context, kinds, named)
        return known[call]

    numba.types.Function.get_call_type = recall
    try:
        yield
    finally:
        numba.types.Function.get_call_type = resolve


class _KernelLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Links the steps that its steps call, so that each is copied once and not into every caller on the way."""

    def _optimize_final_module(self) -> None:
        """Loops here are short, or wide already. Tuned for a recent CPU, LLVM would unroll them into slower code.

        Only sums of floats gain by that, since each addition waits for the last.
        """
        sums = any(isinstance(library, _StepLibrary) and library.sums for library in self._linking_libraries)
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization, tuning.loop_interleaving = True, sums
        any_cpu = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(features=_features())
        builder = llvm.create_pass_builder(any_cpu, tuning)
        builder.getModulePassManager().run(self._final_module, builder)

    def add_linking_library(self, library: Any) -> None:
        if library not in self._linking_libraries:
            super().add_linking_library(library)
            for callee in library._linking_libraries if isinstance(library, _StepLibrary) else ():
                self.add_linking_library(callee)


class _NoCache(caching.NullCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> None:
        _announce()


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """A cache that can cost time, but never an answer: whatever fails in it is a miss."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        sources = _digest_sources(Path(function.__code__.co_filename).parent)
        name = f"{function.__module__}.{function.__qualname__}.{sys.implementation.cache_tag}"
        self._cache_file = _CacheFiles(Path(self.cache_path), name, sources)

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            return super().load_overload(signature, context)
        return _announce()

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


class _CacheFiles:
    """One file for each compiled kernel, named by all that it was made from, and with a checksum at its head.

    Numba's own files share an index, which a failed write leaves pointing at older code; and they watch only the
    kernel's own source file, not those of its steps.
    """

    def __init__(self, folder: Path, name: str, sources: str) -> None:
        self._folder, self._name, self._sources = folder, name, sources

    def load(self, key: object) -> Any:
        checksum, _, content = self._path(key).read_bytes().partition(b"\n")
        if checksum != _digest(content).encode():
            raise ValueError("the cached kernel is damaged")
        return pickle.loads(content)

    def save(self, key: object, compiled: object) -> None:
        content, draft = serialize.dumps(compiled), self._folder / f"{uuid4().hex}.tmp"
        try:
            draft.write_bytes(_digest(content).encode() + b"\n" + content)
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)
        for other in self._folder.glob(f"{self._name}.*"):
            if self._sources not in other.name:
                other.unlink()

    def _path(self, key: object) -> Path:
        """The key holds the signature and the CPU."""
        return self._folder / f"{self._name}.{self._sources}.{_digest(repr(key).encode())}.nbc"


@cache
def _announce() -> None:
    with suppress(AttributeError, OSError, ValueError):  # there may be no standard error, or a closed one
        if sys.stderr.isatty():
            print(NOTICE, file=sys.stderr, flush=True)


@cache
def _digest_sources(folder: Path) -> str:
    """Of all the code that a kernel in this folder may be compiled from, and of the compiler."""
    shared = [*_HERE.glob("*.py"), _HERE.parent / "measures" / "formulas.py", _HERE.parent / "packing.py"]
    sources = sorted({*shared, *folder.glob("*.py")})
    return _digest(b"".join([numba.__version__.encode(), *(path.read_bytes() for path in sources)]))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
