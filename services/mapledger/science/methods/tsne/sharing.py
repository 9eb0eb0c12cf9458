"""The blocks of one gradient, shared among threads without the GIL.

An iteration of a small map takes under a millisecond, and each passing of the GIL can put a thread to
sleep. So each thread makes one call, and draws blocks from a counter until none is left.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic

from mapledger.science.methods.tsne.kernels import attract, kernel, repel_nearby
from mapledger.science.space import Floats, Ints

BEGUN, ENDED = range(2)
PATIENCE = 30_000
"""Looks at the counter before a thread sleeps until the others have ended: about as long as a block takes."""


@intrinsic  # type: ignore[untyped-decorator]
def _add(_: Any, counters: Any, which: Any, amount: Any) -> Any:
    """Adds to an int64 atomically, and gives what it was."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(counters)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", builder.gep(data, [arguments[1]]), arguments[2], "seq_cst")

    return types.int64(counters, types.int64, types.int64), build


@kernel
def work(counters: Ints, cuts: Ints, nearby: Any, springs: Any, sums: Floats, patience: int) -> bool:
    """Block b is the rows `cuts[b]` to `cuts[b + 1]`. Returns whether every block has ended.

    `nearby` and `springs` are the other arguments of the two kernels, whose results go to the rows of `sums`.
    """
    columns, cell_starts, cells, order, axes, reach, dof, near = nearby
    starts, others, p, points, attraction, measure = springs
    blocks = len(cuts) - 1
    block = _add(counters, BEGUN, 1)
    while block < 2 * blocks:
        kind, b = divmod(block, blocks)
        if kind:
            sums[1, b] = attract(cuts[b], cuts[b + 1], starts, others, p, points, dof, attraction, measure)
        elif reach:
            sums[0, b] = repel_nearby(
                cuts[b], cuts[b + 1], columns, cell_starts, cells, order, axes, reach, dof, near
            )
        _add(counters, ENDED, 1)
        block = _add(counters, BEGUN, 1)
    for _ in range(patience):  # noqa: SIM110
        if _add(counters, ENDED, 0) == 2 * blocks:
            return True
    return False
