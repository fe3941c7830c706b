"""Typed pointers for kernels: `p[i]` and `p + n`, as in C.

An array is seven words wide and tests the sign of each index; a pointer is one word. Whoever makes a pointer
must keep its array alive, which an argument of the calling kernel always is.
"""

import operator
from typing import Any

from numba import types
from numba.extending import intrinsic, lower_builtin, type_callable

from bitnear.kernel.jit import step

Pointer = Any


def _pointer_to(typing: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    return types.CPointer(array.dtype)(array), emit


def _pointer_at(typing: Any, address: Any, kind: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(signature.return_type))

    return types.CPointer(kind.instance_type)(types.int64, kind), emit


def _address_of(typing: Any, pointer: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(args[0], context.get_value_type(types.int64))

    return types.int64(pointer), emit


def _record_at(typing: Any, address: Any, kind: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(kind.dtype))

    return kind.dtype(types.int64, kind), emit


def _owner_of(typing: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        context.nrt.incref(builder, array, args[0])
        return context.make_array(array)(context, builder, args[0]).meminfo

    return types.MemInfoPointer(types.voidptr)(array), emit


address_of = intrinsic(_address_of)

record_at = intrinsic(_record_at)
"""record_at(address, dtype): the record of a structured type at an address. A step cannot return one."""

owner_of = intrinsic(_owner_of)
"""owner_of(array): the memory of an array that a kernel made, as an object that Python takes for a buffer."""

pointer_to = intrinsic(_pointer_to)
"""pointer_to(array): the array's first item."""

pointer_at = intrinsic(_pointer_at)
"""pointer_at(address, np.int32): the items of that type at an address."""


def _advance(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.gep(args[0], [context.cast(builder, args[1], signature.args[1], types.int64)])


for _addition in (operator.add, operator.iadd):
    type_callable(_addition)(lambda context: lambda p, n: p if isinstance(p, types.CPointer) else None)
    lower_builtin(_addition, types.CPointer, types.Integer)(_advance)

realloc = types.ExternalFunction("realloc", types.int64(types.int64, types.int64))
"""realloc(address, bytes), from the C library: 0 is no memory yet, or no memory left."""

free = types.ExternalFunction("free", types.none(types.int64))

memcpy = types.ExternalFunction("memcpy", types.int64(types.int64, types.int64, types.int64))


@step
def bit_of(words: Pointer, place: int) -> int:
    bit: int = words[place >> 6] >> (place & 63) & 1
    return bit
