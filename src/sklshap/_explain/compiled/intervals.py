"""Vector operations on 64 walks at once, each with an interval of steps.

These are portable LLVM operations. Arrays are flat and contiguous, and no bounds are checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from sklshap._explain.trees.kernels.lanes import WORD, address

_FLAGS = ir.VectorType(ir.IntType(1), WORD)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, start: Any, pointee: Any) -> Any:
    return address(context, builder, types.void(kind), (array, start), pointee)


@intrinsic
def narrow(
    typer: Any, spans: Any, source: Any, target: Any, cuts: Any, start: Any, before: Any, after: Any
) -> Any:
    """Keep the steps of 64 intervals that go one way at a split; flag the walks that have some.

    ``spans`` holds 64 first steps and then 64 ends, in the unsigned type of ``cuts``.
    The bits of ``before`` and
    ``after`` say whether a walk goes that way before its step in ``cuts``, and from there on.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        steps = ir.VectorType(ir.IntType(spans.dtype.bitwidth), WORD)

        def half(at: Any, which: int) -> Any:
            position = builder.add(at, ir.IntType(64)(which * WORD))
            return _pointer(context, builder, spans, args[0], position, steps)

        first, end = (builder.load(half(args[1], which), align=1) for which in (0, 1))
        cut = builder.load(_pointer(context, builder, cuts, args[3], args[4], steps), align=1)
        later = builder.select(builder.icmp_unsigned(">", cut, first), cut, first)
        sooner = builder.select(builder.icmp_unsigned("<", cut, end), cut, end)
        first = builder.select(builder.bitcast(args[5], _FLAGS), first, later)
        end = builder.select(builder.bitcast(args[6], _FLAGS), end, sooner)
        builder.store(first, half(args[2], 0), align=1)
        builder.store(end, half(args[2], 1), align=1)
        return builder.bitcast(builder.icmp_unsigned("<", first, end), ir.IntType(WORD))

    index, word = types.intp, types.int64
    return word(spans, index, index, cuts, index, word, word), emit
