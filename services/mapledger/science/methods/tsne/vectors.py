"""A numba type for 16 float32 numbers side by side, with arithmetic and the loads that t-SNE needs.

numba's own vectoriser leaves much of a short loop scalar, and cannot take a logarithm. LLVM fits these vectors
to whatever the processor has. Arrays must be contiguous, offsets count their elements, and nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

type Vector = Any

LANES = 16
SIDE = 4
"""A vector is also a square patch of a grid, row by row."""

_INT = ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INT, LANES)
_ROW = ir.VectorType(ir.FloatType(), SIDE)
_LANE_NUMBERS = _INTS(list(range(LANES)))
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Vector")


_VECTOR = VectorType()
register_model(VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _operation(returns: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function that emits LLVM callable in a kernel. An array reaches it as a pointer to its data."""

    def declare(emit: Callable[..., Any]) -> Any:
        def build(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(signature.args[0], cgutils.unpack_tuple(builder, *packed), strict=True)
            ]
            return emit(builder, *values)

        return intrinsic(lambda _, *kinds: (returns(types.StarArgTuple.from_types(kinds)), build))

    return declare


def _arithmetic(function: Any, instruction: str) -> None:
    """Between vectors, or between a vector and a number."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = (
            value
            if kind == _VECTOR
            else _repeated(builder, context.cast(builder, value, kind, types.float32))
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        return getattr(builder, instruction)(a, b)

    type_callable(function)(lambda _: lambda a, b: _VECTOR if _VECTOR in (a, b) else None)
    for kinds in ((VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)):
        lower_builtin(function, *kinds)(build)


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(operator.truediv, "fdiv")


@_operation(_VECTOR)
def zeros(builder: Any) -> Any:
    return _FLOATS(None)


@_operation(_VECTOR)
def load(builder: Any, array: Any, offset: Any) -> Any:
    return builder.load(_pointer(builder, array, offset, _FLOATS), typ=_FLOATS, align=4)


@_operation(types.void)
def prefetch(builder: Any, array: Any, offset: Any) -> None:
    """Ask for that element to be brought into cache. It may lie past the array's end."""
    arguments = [_pointer(builder, array, offset, ir.IntType(8)), _INT(0), _INT(3), _INT(1)]
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments)


@_operation(types.UniTuple(_VECTOR, 2))
def fetch(builder: Any, points: Any, rows: Any, offset: Any) -> Any:
    """Both coordinates of `points[rows[offset : offset + LANES]]`. One 64-bit load brings a point."""
    words = ir.VectorType(ir.DoubleType(), LANES)(None)
    points = builder.bitcast(points, ir.DoubleType().as_pointer())
    for lane in range(LANES):
        row = builder.load(builder.gep(rows, [builder.add(offset, offset.type(lane))]))
        word = builder.load(builder.gep(points, [builder.zext(row, ir.IntType(64))]), align=4)
        words = builder.insert_element(words, word, _INT(lane))
    both = builder.bitcast(words, ir.VectorType(ir.FloatType(), 2 * LANES))
    return cgutils.pack_array(builder, [_pick(builder, both, range(axis, 2 * LANES, 2)) for axis in (0, 1)])


@_operation(_VECTOR)
def load_patch(builder: Any, grid: Any, corner: Any, width: Any) -> Any:
    rows = [builder.load(row, typ=_ROW, align=4) for row in _patch_rows(builder, grid, corner, width)]
    top, bottom = (_pick(builder, rows[first], range(2 * SIDE), rows[first + 1]) for first in (0, 2))
    return _pick(builder, top, range(LANES), bottom)


@_operation(types.void)
def add_patch(builder: Any, grid: Any, corner: Any, width: Any, patch: Any) -> None:
    for number, row in enumerate(_patch_rows(builder, grid, corner, width)):
        part = _pick(builder, patch, range(SIDE * number, SIDE * (number + 1)))
        builder.store(builder.fadd(builder.load(row, typ=_ROW, align=4), part), row, align=4)


@_operation(types.float32)
def lane(builder: Any, vector: Any, number: Any) -> Any:
    return builder.extract_element(vector, number)


@_operation(types.float32)
def total(builder: Any, vector: Any) -> Any:
    for half in (8, 4, 2, 1):
        vector = builder.fadd(vector, _pick(builder, vector, [number ^ half for number in range(LANES)]))
    return builder.extract_element(vector, _INT(0))


@_operation(_VECTOR)
def only(builder: Any, vector: Any, first: Any, last: Any) -> Any:
    """Zero in all lanes but `first` up to `last`."""
    first, last = (_repeated(builder, builder.trunc(end, _INT)) for end in (first, last))
    within = builder.icmp_unsigned("<", builder.sub(_LANE_NUMBERS, first), builder.sub(last, first))
    return builder.select(within, vector, _FLOATS(None))


@_operation(_VECTOR)
def without(builder: Any, vector: Any, number: Any) -> Any:
    """Zero in that lane, if there is one."""
    other = builder.icmp_signed("!=", _LANE_NUMBERS, _repeated(builder, builder.trunc(number, _INT)))
    return builder.select(other, vector, _FLOATS(None))


@_operation(_VECTOR)
def if_positive(builder: Any, test: Any, vector: Any) -> Any:
    """Zero in the lanes where `test` is not above zero."""
    return builder.select(builder.fcmp_ordered(">", test, _FLOATS(None)), vector, _FLOATS(None))


@_operation(_VECTOR)
def exponent(builder: Any, vector: Any) -> Any:
    """⌊log₂⌋ of positive numbers."""
    biased = builder.lshr(builder.bitcast(vector, _INTS), _INTS(_MANTISSA_BITS))
    return builder.sitofp(builder.sub(biased, _INTS(_EXPONENT_BIAS)), _FLOATS)


@_operation(_VECTOR)
def whole(builder: Any, vector: Any) -> Any:
    """Rounded towards zero."""
    return builder.sitofp(builder.fptosi(vector, _INTS), _FLOATS)


@_operation(_VECTOR)
def two_to(builder: Any, vector: Any) -> Any:
    """For whole numbers from −126 to 127."""
    biased = builder.add(builder.fptosi(vector, _INTS), _INTS(_EXPONENT_BIAS))
    return builder.bitcast(builder.shl(biased, _INTS(_MANTISSA_BITS)), _FLOATS)


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _INT(0))
    return _pick(builder, first, [0] * LANES)


def _pick(builder: Any, vector: Any, lanes: Any, following: Any = None) -> Any:
    return builder.shuffle_vector(vector, following or vector, ir.VectorType(_INT, len(lanes))(list(lanes)))


def _pointer(builder: Any, array: Any, offset: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(array, [offset]), kind.as_pointer())


def _patch_rows(builder: Any, grid: Any, corner: Any, width: Any) -> list[Any]:
    offsets = (builder.add(corner, builder.mul(width, width.type(number))) for number in range(SIDE))
    return [_pointer(builder, grid, offset, _ROW) for offset in offsets]
