"""The few machine operations that the busiest kernels need, and how those are compiled."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

from flowjury.core.compiled import kernel

Bytes = NDArray[np.uint8]
Record = Any  # one element of a structured array; kernels pass it by reference
Records = NDArray[Any]

# These may not allocate, so Numba need not count references to arrays at every call. A stage is
# called from Python; a step, from a stage.
stage = kernel(_nrt=False, error_model="numpy", no_cfunc_wrapper=True)
step = register_jitable(_nrt=False, error_model="numpy")
hot_step = register_jitable(_nrt=False, error_model="numpy", forceinline=True)

AHEAD = 8  # turns of a loop by which to prefetch
signed: Any = np.int64  # mixed with signed numbers, unsigned ones would turn to floats
LOW32 = 0xFFFFFFFF
_I64 = ir.IntType(64)


def _reader(size: int, *, swap: bool) -> Any:
    """An unaligned load of `size` bytes as an int64, which obeys NUMBA_BOUNDSCHECK."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0])
        at = arguments[1]
        if context.enable_boundscheck:
            for edge in (at, builder.add(at, _I64(size - 1))):
                cgutils.do_boundscheck(context, builder, edge, data.nitems)
        word = ir.IntType(8 * size)
        place = builder.bitcast(builder.gep(data.data, [at]), word.as_pointer())
        value = builder.load(place, align=1)
        return builder.zext(builder.bswap(value) if swap else value, _I64)

    def read(_: Any, data: Any, at: Any) -> Any:
        return types.int64(data, types.int64), emit

    return intrinsic(read)


# Numba runs on little-endian machines only.
byte = _reader(1, swap=False)
be16 = _reader(2, swap=True)
be32 = _reader(4, swap=True)
be64 = _reader(8, swap=True)
le16 = _reader(2, swap=False)
le32 = _reader(4, swap=False)
le64 = _reader(8, swap=False)


def _peeker(size: int) -> Any:
    """A load of `size` bytes from an address, for memory that a library has lent."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = builder.inttoptr(arguments[0], ir.IntType(8 * size).as_pointer())
        return builder.zext(builder.load(place, align=1), _I64)

    return intrinsic(lambda _, address: (types.int64(types.int64), emit))


peek8 = _peeker(1)
peek64 = _peeker(8)


def _matches(_: Any, data: Any, at: Any, value: Any, ignore: Any) -> Any:
    """A bit for each of the 64 bytes from `at` that is `value` once the `ignore` bits are set."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.gep(
            context.make_array(data)(context, builder, arguments[0]).data, [arguments[1]]
        )
        lanes = ir.VectorType(cgutils.int8_t, 64)
        block = builder.load(builder.bitcast(first, lanes.as_pointer()), align=1)
        everywhere = ir.VectorType(cgutils.int32_t, 64)(None)
        sought, ignored = (
            builder.shuffle_vector(
                builder.insert_element(lanes(None), each, _I64(0)), lanes(None), everywhere
            )
            for each in arguments[2:]
        )
        return builder.bitcast(
            builder.icmp_unsigned("==", builder.or_(block, ignored), sought), _I64
        )

    return types.int64(data, types.int64, types.uint8, types.uint8), emit


def _ones(_: Any, word: Any) -> Any:
    """How many bits are set."""
    return types.int64(types.int64), lambda _, builder, __, given: builder.ctpop(given[0])


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start bringing an element into the cache. It reads nothing, so any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        first = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for line in range(0, context.get_abi_sizeof(context.get_data_type(array.dtype)), 64):
            place = builder.gep(first, [_I64(line)])
            builder.call(hint, [place, *map(cgutils.int32_t, (0, 3, 1))])
        return context.get_dummy_value()

    return types.void(array, types.int64), emit


def _clear(_: Any, record: Any) -> Any:
    """Set every field of a record to zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cgutils.memset(builder, arguments[0], _I64(record.size), 0)
        return context.get_dummy_value()

    return types.void(record), emit


matches: Any = intrinsic(_matches)
ones: Any = intrinsic(_ones)
prefetch: Any = intrinsic(_prefetch)
clear: Any = intrinsic(_clear)


@hot_step
def lowest(word: int) -> int:
    """The place of the lowest bit that is set, or 64."""
    return ones(~word & (word - 1))


@hot_step
def mix(value: int) -> int:
    """One round of hashing: a bijection of 64-bit numbers."""
    value *= 0x2545F4914F6CDD1D
    return value ^ (value >> 32 & LOW32)
