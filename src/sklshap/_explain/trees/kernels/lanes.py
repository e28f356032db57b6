"""Short vectors and bit tricks that numba does not emit by itself.

These are portable LLVM operations, which compile to whatever the processor has.
Arrays are flat and contiguous, and no bounds are checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from sklshap._explain.jit import helper

LANES = 8
WORD = 64
CODE_LANES = 16
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)


class _Vector(types.Type):
    """Eight float64 values in registers."""

    def __init__(self) -> None:
        super().__init__(name="Float64x8")


_vector = _Vector()


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _DOUBLES)


def address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """Point at the first argument's entry that the second names."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), pointee.as_pointer())


def broadcast(builder: Any, value: Any, count: int) -> Any:
    """Repeat a value in every lane."""
    blank = ir.Constant(ir.VectorType(value.type, count), None)
    first = builder.insert_element(blank, value, ir.IntType(32)(0))
    everywhere = ir.Constant(ir.VectorType(ir.IntType(32), count), None)
    return builder.shuffle_vector(first, blank, everywhere)


@intrinsic
def load(typer: Any, array: Any, start: Any) -> Any:
    """Return ``array[start:start + 8]``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(address(context, builder, signature, args, _DOUBLES), align=8)

    return _vector(array, types.intp), emit


@intrinsic
def store(typer: Any, array: Any, start: Any, vector: Any) -> Any:
    """Set ``array[start:start + 8]``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], address(context, builder, signature, args, _DOUBLES), align=8)

    return types.void(array, types.intp, _vector), emit


@intrinsic
def add(typer: Any, first: Any, second: Any) -> Any:
    """Add lane by lane."""
    return _vector(_vector, _vector), lambda context, builder, signature, args: builder.fadd(*args)


@intrinsic
def multiply(typer: Any, first: Any, second: Any) -> Any:
    """Multiply lane by lane."""
    return _vector(_vector, _vector), lambda context, builder, signature, args: builder.fmul(*args)


@intrinsic
def total(typer: Any, vector: Any) -> Any:
    """Add up the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        for step in (4, 2, 1):
            swap = ir.VectorType(ir.IntType(32), LANES)([lane ^ step for lane in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, swap))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float64(_vector), emit


@intrinsic
def spread(typer: Any, bits: Any, value: Any) -> Any:
    """Return ``value`` in the lanes named by the low eight ``bits``, and zero elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = ir.VectorType(ir.IntType(1), LANES)
        chosen = builder.bitcast(builder.trunc(args[0], ir.IntType(LANES)), flags)
        values = broadcast(builder, args[1], LANES)
        return builder.select(chosen, values, ir.Constant(_DOUBLES, None))

    return _vector(types.int64, types.float64), emit


@intrinsic
def count_below(typer: Any, vector: Any, value: Any) -> Any:
    """Count the lanes that are less than ``value``; none is less than NaN."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        below = builder.fcmp_ordered("<", args[0], broadcast(builder, args[1], LANES))
        bits = builder.bitcast(below, ir.IntType(LANES))
        return builder.ctpop(builder.zext(bits, ir.IntType(WORD)))

    return types.int64(_vector, types.float64), emit


@intrinsic
def disjoint(typer: Any, masks: Any, start: Any, mask: Any) -> Any:
    """Return one bit for each of 64 uint16 ``masks``: set if it shares none with ``mask``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shorts = ir.VectorType(ir.IntType(16), WORD)
        block = builder.load(address(context, builder, signature, args, shorts), align=2)
        probe = broadcast(builder, builder.trunc(args[2], ir.IntType(16)), WORD)
        apart = builder.icmp_unsigned("==", builder.and_(block, probe), ir.Constant(shorts, None))
        return builder.bitcast(apart, ir.IntType(WORD))

    return types.int64(masks, types.intp, types.int64), emit


@intrinsic
def within(typer: Any, bins: Any, start: Any, low: Any, high: Any) -> Any:
    """Return one bit for each of 64 unsigned ``bins``: set if it is from ``low`` to ``high``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cell = ir.IntType(bins.dtype.bitwidth)
        block = builder.load(
            address(context, builder, signature, args, ir.VectorType(cell, WORD)), align=1
        )
        ends = args[2], builder.sub(args[3], args[2])
        lows, widths = (broadcast(builder, builder.trunc(end, cell), WORD) for end in ends)
        # A bin under the lowest wraps around to the top.
        is_inside = builder.icmp_unsigned("<=", builder.sub(block, lows), widths)
        return builder.bitcast(is_inside, ir.IntType(WORD))

    return types.int64(bins, types.intp, types.int64, types.int64), emit


@intrinsic
def mark_lanes(
    typer: Any, codes: Any, source: Any, target: Any, bins: Any, start: Any, step: Any
) -> Any:
    """Copy 16 int32 ``codes``, setting one bit or another by whether each bin is in a range.

    ``step`` holds the range's start and length, and the bits for inside and outside it.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        words = ir.VectorType(ir.IntType(32), CODE_LANES)

        def at(array: int, position: int) -> Any:
            data = context.make_array(signature.args[array])(context, builder, args[array]).data
            return builder.bitcast(builder.gep(data, [args[position]]), words.as_pointer())

        low, span, inside, outside = (
            broadcast(builder, builder.extract_value(args[5], k), CODE_LANES) for k in range(4)
        )
        is_inside = builder.icmp_unsigned(
            "<", builder.sub(builder.load(at(3, 4), align=4), low), span
        )
        bits = builder.select(is_inside, inside, outside)
        builder.store(builder.or_(builder.load(at(0, 1), align=4), bits), at(0, 2), align=4)

    position = types.intp
    return types.void(codes, position, position, bins, position, step), emit


@intrinsic
def prefetch(typer: Any, array: Any, start: Any) -> Any:
    """Have the processor fetch ``array[start]`` into its cache, without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, flag = address(context, builder, signature, args, ir.IntType(8)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind)
        builder.call(function, [pointer, flag(0), flag(3), flag(1)])

    return types.void(array, types.intp), emit


@intrinsic
def count_bits(typer: Any, word: Any) -> Any:
    """Count the set bits."""
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(*args)


@intrinsic
def lowest_bit(typer: Any, word: Any) -> Any:
    """Return the position of the lowest set bit, or 64 if there is none."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.int64), emit


@helper
def padded(count: int) -> int:
    """Round up to whole vectors."""
    return (count + LANES - 1) & -LANES
