"""A lane: one bit for each of 512 rows, held in vector registers.

LLVM lowers its operations to AVX-512, AVX2, SSE or NEON, whichever the CPU has. Lanes take `&`, `|`, `^`, `~`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lane = Any

LANE_WORDS = 8
LANE_ROWS = 64 * LANE_WORDS

_I32 = ir.IntType(32)
_VECTOR = ir.VectorType(ir.IntType(64), LANE_WORDS)
_WORDS = types.CPointer(types.int64)


class _LaneType(types.Type):  # type: ignore[misc]
    pass


_LANE = _LaneType("Lane")
register_model(_LaneType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _instruction(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function that emits LLVM instructions callable from kernels."""

    def declare(emit: Callable[..., Any]) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            result = emit(builder, *args)
            return context.get_dummy_value() if result is None else result

        typers = {1: lambda typing, x: (signature, lower), 2: lambda typing, x, y: (signature, lower)}
        return intrinsic(typers[len(signature.args)])

    return declare


@_instruction(_LANE(_WORDS))
def load(builder: Any, words: Any) -> Any:
    return builder.load(builder.bitcast(words, _VECTOR.as_pointer()), align=8)


@_instruction(types.none(_WORDS, _LANE))
def store(builder: Any, words: Any, lane: Any) -> None:
    builder.store(lane, builder.bitcast(words, _VECTOR.as_pointer()), align=8)


@_instruction(types.none(types.int64))
def prefetch(builder: Any, address: Any) -> None:
    """Start fetching the 64 bytes around an address into the cache. Any address will do."""
    address = builder.inttoptr(address, cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, _I32(0), _I32(3), _I32(1)])


def _broadcast(builder: Any, word: Any) -> Any:
    first = builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), word, _I32(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_I32, LANE_WORDS), [0] * LANE_WORDS))


splat = _instruction(_LANE(types.int64))(_broadcast)
"""splat(word): the lane whose every word is this one. 0 is no row and -1 is every row."""


@_instruction(_LANE(types.int64))
def first_rows(builder: Any, count: Any) -> Any:
    """The lane of its first `count` rows."""

    def each(number: int) -> Any:
        return ir.Constant(_VECTOR, [number] * LANE_WORDS)

    in_word = builder.sub(_broadcast(builder, count), ir.Constant(_VECTOR, list(range(0, LANE_ROWS, 64))))
    some = builder.select(builder.icmp_signed(">", in_word, each(0)), builder.shl(each(1), in_word), each(1))
    return builder.select(builder.icmp_signed(">", in_word, each(63)), each(-1), builder.sub(some, each(1)))


@_instruction(types.boolean(_LANE))
def any_row(builder: Any, lane: Any) -> Any:
    kind = ir.FunctionType(_VECTOR.element, [_VECTOR])
    union = builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.vector.reduce.or.v8i64"), [lane])
    return builder.icmp_unsigned("!=", union, union.type(0))


@_instruction(types.int64(_LANE))
def occupied_words(builder: Any, lane: Any) -> Any:
    """Bit w tells whether word w has any row."""
    flags = builder.icmp_unsigned("!=", lane, ir.Constant(_VECTOR, None))
    return builder.zext(builder.bitcast(flags, ir.IntType(LANE_WORDS)), ir.IntType(64))


@_instruction(types.int64(types.int64))
def lowest_bit(builder: Any, word: Any) -> Any:
    return builder.cttz(word, cgutils.false_bit)


@_instruction(types.int64(types.int64))
def bit_length(builder: Any, word: Any) -> Any:
    return builder.sub(word.type(64), builder.ctlz(word, cgutils.false_bit))


@_instruction(types.int64(types.int64))
def popcount(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


def _bitwise(python_operator: Any, name: str) -> None:
    type_callable(python_operator)(lambda context: lambda x, y: _LANE if x == y == _LANE else None)
    lower_builtin(python_operator, _LANE, _LANE)(lambda context, builder, _, args: getattr(builder, name)(*args))


_bitwise(operator.and_, "and_")
_bitwise(operator.or_, "or_")
_bitwise(operator.xor, "xor")
type_callable(operator.invert)(lambda context: lambda x: _LANE if x == _LANE else None)
lower_builtin(operator.invert, _LANE)(lambda context, builder, _, args: builder.not_(*args))
