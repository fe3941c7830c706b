"""Rows as bits of vector registers.

A *lane* is 512 rows, whose bits of one column fill a cache line. A *panel* is as many lanes as the CPU's registers can
count at once. A *plane* is one bit for each row of a panel: it takes `&`, `|`, `^` and `~`, which LLVM lowers to
AVX-512, AVX2, SSE or NEON, whichever the CPU has.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from bitnear.kernel.jit import cpu_has, step

Plane = Any

AVX512 = cpu_has("avx512f")

LANE_WORDS = 8
LANE_BYTES = 8 * LANE_WORDS
LANE_ROWS = 64 * LANE_WORDS
PANEL_LANES = 2 if AVX512 else 1
PANEL_WORDS = PANEL_LANES * LANE_WORDS
PANEL_BYTES = PANEL_LANES * LANE_BYTES
PANEL_ROWS = PANEL_LANES * LANE_ROWS

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_I64, PANEL_WORDS)
_WORDS = types.CPointer(types.int64)


class _PlaneType(types.Type):  # type: ignore[misc]
    pass


_PLANE = _PlaneType("Plane")
register_model(_PlaneType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _instruction(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function that emits LLVM instructions callable from kernels."""

    def declare(emit: Callable[..., Any]) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            result = emit(builder, *args)
            return context.get_dummy_value() if result is None else result

        typers = {
            1: lambda typing, x: (signature, lower),
            2: lambda typing, x, y: (signature, lower),
            3: lambda typing, x, y, z: (signature, lower),
        }
        return intrinsic(typers[len(signature.args)])

    return declare


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _shuffle(builder: Any, first: Any, second: Any, places: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_I32, len(places)), list(places)))


def _broadcast(builder: Any, value: Any, count: int = PANEL_WORDS) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(value.type, count), ir.Undefined), value, _I32(0))
    return _shuffle(builder, first, first, [0] * count)


@_instruction(_PLANE(_WORDS))
def load(builder: Any, words: Any) -> Any:
    return builder.load(builder.bitcast(words, _VECTOR.as_pointer()), align=8)


@_instruction(types.none(_WORDS, _PLANE))
def store(builder: Any, words: Any, plane: Any) -> None:
    builder.store(plane, builder.bitcast(words, _VECTOR.as_pointer()), align=8)


def _prefetch(locality: int, builder: Any, address: Any) -> None:
    address = builder.inttoptr(address, cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(locality), _I32(1))


prefetch = _instruction(types.none(types.int64))(partial(_prefetch, 3))
"""prefetch(address): start fetching the 64 bytes around it into the cache. Any address will do."""

prefetch_further = _instruction(types.none(types.int64))(partial(_prefetch, 2))
"""The same for what is needed later: it leaves the first-level cache alone."""


@_instruction(_PLANE(types.int64, types.int64))
def bit_plane(builder: Any, number: Any, bit: Any) -> Any:
    """Every row if that bit of a 32-bit number is set, and no row otherwise."""

    def each(value: Any) -> Any:
        return _broadcast(builder, builder.trunc(value, _I32), 2 * PANEL_WORDS)

    on_top = builder.shl(each(number), each(builder.sub(_I64(31), bit)))
    return builder.bitcast(builder.ashr(on_top, each(_I64(31))), _VECTOR)


def gate(logic: Callable[[Plane, Plane, Plane], Plane]) -> Any:
    """A bitwise function of three planes. With AVX-512 it is one instruction, which LLVM does not always find."""
    if AVX512:
        table = logic(0b11110000, 0b11001100, 0b10101010) & 0xFF
        return _instruction(_PLANE(_PLANE, _PLANE, _PLANE))(partial(_truth_table, table))
    return step(logic)


def _truth_table(table: int, builder: Any, *planes: Any) -> Any:
    """For each row, the bit of the table that its bits in the three planes number."""
    halves = []
    for first in (0, LANE_WORDS):
        lanes = [_shuffle(builder, plane, plane, range(first, first + LANE_WORDS)) for plane in planes]
        halves.append(_call(builder, "llvm.x86.avx512.pternlog.q.512", lanes[0].type, *lanes, _I32(table)))
    return _shuffle(builder, halves[0], halves[1], range(PANEL_WORDS))


@_instruction(types.boolean(_PLANE))
def any_row(builder: Any, plane: Any) -> Any:
    """The plane is folded into one register, and that is tested. Left to itself, LLVM would take out each word."""
    while (words := plane.type.count) > (LANE_WORDS if AVX512 else 4):
        halves = (_shuffle(builder, plane, plane, range(first, first + words // 2)) for first in (0, words // 2))
        plane = builder.or_(*halves)
    return builder.icmp_unsigned("!=", _occupied_words(builder, plane), _I64(0))


@_instruction(types.int64(_PLANE))
def count_rows(builder: Any, plane: Any) -> Any:
    counts = _call(builder, f"llvm.ctpop.v{PANEL_WORDS}i64", _VECTOR, plane)
    return _call(builder, f"llvm.vector.reduce.add.v{PANEL_WORDS}i64", _I64, counts)


def _occupied_words(builder: Any, plane: Any) -> Any:
    flags = builder.icmp_unsigned("!=", plane, ir.Constant(plane.type, None))
    return builder.zext(builder.bitcast(flags, ir.IntType(plane.type.count)), _I64)


occupied_words = _instruction(types.int64(_PLANE))(_occupied_words)
"""occupied_words(plane): bit w tells whether word w has any row."""


@_instruction(types.int64(types.int64))
def lowest_bit(builder: Any, word: Any) -> Any:
    return builder.cttz(word, cgutils.false_bit)


@_instruction(types.int64(types.int64))
def bit_length(builder: Any, word: Any) -> Any:
    return builder.sub(_I64(64), builder.ctlz(word, cgutils.false_bit))


@_instruction(types.int64(types.int64))
def popcount(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


def _bitwise(python_operator: Any, name: str) -> None:
    type_callable(python_operator)(lambda context: lambda x, y: _PLANE if x == y == _PLANE else None)
    lower_builtin(python_operator, _PLANE, _PLANE)(lambda context, builder, _, args: getattr(builder, name)(*args))


_bitwise(operator.and_, "and_")
_bitwise(operator.or_, "or_")
_bitwise(operator.xor, "xor")
type_callable(operator.invert)(lambda context: lambda x: _PLANE if x == _PLANE else None)
lower_builtin(operator.invert, _PLANE)(lambda context, builder, _, args: builder.not_(*args))
