"""Threads for numeric work. numba's count is the one budget; BLAS stays on one thread, since its bytes vary."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import numba


def count() -> int:
    return int(numba.get_num_threads())


def allow(threads: int) -> None:
    numba.set_num_threads(threads)


def each[T, R](work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`work` on every item, in order. It must release the GIL and start no parallel numba region."""
    if count() == 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(count()) as pool:
        return list(pool.map(work, items))
