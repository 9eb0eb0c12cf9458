"""The two vector operations that search and ranking spend their time in.

numba vectorises only innermost loops, and keeps no running sums in registers across them, so these are
spelled out on LLVM's vector types. LLVM fits them to whatever the processor has.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32
QUERIES = 4
SQUARED, ABSOLUTE, UNEQUAL = range(3)
"""What one feature adds to the sum for a pair of rows."""

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)


@intrinsic  # type: ignore[untyped-decorator]
def fill_tile(_: Any, term: Any, panel: Any, queries: Any, outputs: Any) -> Any:
    """`outputs[q][lane] = Σ term(panel[f, lane] − queries[q][f])`, for tuples of QUERIES contiguous rows.

    Features are added in order, so a pair's bytes do not depend on the rows beside it.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def starts(position: int) -> list[Any]:
            view = context.make_array(signature.args[position].dtype)
            return [
                view(context, builder, row).data for row in cgutils.unpack_tuple(builder, arguments[position])
            ]

        points = context.make_array(panel)(context, builder, arguments[1])
        asking, features = starts(2), builder.extract_value(points.shape, 0)
        sums = [cgutils.alloca_once_value(builder, _FLOATS(None)) for _ in range(QUERIES)]
        for kind in (SQUARED, ABSOLUTE, UNEQUAL):
            chosen = builder.icmp_signed("==", arguments[0], arguments[0].type(kind))
            with builder.if_then(chosen), cgutils.for_range(builder, features) as loop:
                column = _load(builder, points.data, builder.mul(loop.index, loop.index.type(LANES)), _FLOATS)
                for query, total in zip(asking, sums, strict=True):
                    value = _spread(builder, builder.load(builder.gep(query, [loop.index])), _FLOATS)
                    builder.store(_add(builder, kind, builder.load(total), column, value), total)
        for output, total in zip(starts(3), sums, strict=True):
            builder.store(builder.load(total), builder.bitcast(output, _FLOATS.as_pointer()), align=4)

    return types.void(term, panel, queries, outputs), build


@intrinsic  # type: ignore[untyped-decorator]
def at_most(_: Any, keys: Any, start: Any, limit: Any) -> Any:
    """A mask whose bit i says that `keys[start + i] <= limit`, for LANES int32 keys."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(keys)(context, builder, arguments[0]).data
        loaded, limits = _load(builder, data, arguments[1], _INTS), _spread(builder, arguments[2], _INTS)
        mask = builder.bitcast(builder.icmp_signed("<=", loaded, limits), ir.IntType(LANES))
        return builder.zext(mask, ir.IntType(64))

    return types.int64(keys, types.intp, types.int32), build


def _add(builder: Any, kind: int, total: Any, a: Any, b: Any) -> Any:
    if kind == UNEQUAL:
        return builder.fadd(total, builder.uitofp(builder.fcmp_ordered("!=", a, b), _FLOATS))
    gap = builder.fsub(a, b)
    if kind == ABSOLUTE:
        return builder.fadd(total, _call(builder, "fabs", gap))
    return _call(builder, "fmuladd", gap, gap, total)


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(vectors))
    return builder.call(
        cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32"), vectors
    )


def _load(builder: Any, data: Any, offset: Any, vector: Any) -> Any:
    return builder.load(
        builder.bitcast(builder.gep(data, [offset]), vector.as_pointer()), typ=vector, align=4
    )


def _spread(builder: Any, value: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTS(None))
