"""What each metric means, and how ties are broken. It needs no numba, so the API can use it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mapledger.schemas.base import Metric
from mapledger.science.space import Floats, Ints, Matrix, Space

BLOCK_VALUES = 2**18

# Among equal distances from row i, row j's place is ((j ^ salt(i)) * SCRAMBLE) mod 2³². That differs from
# row to row, so no row wins every tie, and it can be undone, so a place also names its row.
SCRAMBLE = 0x9E3779B1
UNSCRAMBLE = pow(SCRAMBLE, -1, 2**32)


def salts(rows: Ints) -> NDArray[np.uint32]:
    mixed: NDArray[np.uint32] = (rows.astype(np.uint32) + np.uint32(1)) * np.uint32(0x85EBCA6B)
    mixed ^= mixed >> 15
    mixed *= np.uint32(0xC2B2AE35)
    mixed ^= mixed >> 13
    return mixed


def places(others: Ints, salt: NDArray[np.uint32]) -> NDArray[np.uint32]:
    return np.asarray((others.astype(np.uint32) ^ salt) * np.uint32(SCRAMBLE))


def rows_at(places: Ints, salt: NDArray[np.uint32]) -> NDArray[np.int32]:
    """The inverse of `places`; only the low 32 bits count."""
    return ((places.astype(np.uint32) * np.uint32(UNSCRAMBLE)) ^ salt).view(np.int32)


def standard(values: Matrix, metric: Metric) -> tuple[Matrix, Floats]:
    """The rows in the form in which the metric is a sum over features, and each row's offset.

    Cosine and correlation become squared distances between unit vectors, which do not cancel as 1 − a·b does.
    """
    n, d = values.shape
    offsets: Floats = np.zeros(n)
    if metric == "jaccard":
        values = (values != 0).astype(values.dtype)
        offsets = values.sum(axis=1, dtype=np.float64)
    elif metric in ("cosine", "correlation"):
        means = values.sum(axis=1, dtype=np.float64) / d if metric == "correlation" else offsets
        if isinstance(values, np.ndarray):
            values = values - means.astype(values.dtype)[:, None]
            values /= _lengths(np.einsum("ij,ij->i", values, values, dtype=np.float64))[:, None]
        else:
            # Centring would fill the matrix, so each row carries its mean beside it.
            lengths = _lengths(values.astype(np.float64).power(2).sum(axis=1) - d * means**2)
            values = values.copy()
            values.data /= np.repeat(lengths, np.diff(values.indptr))
            offsets = np.sqrt(d) * means / lengths
    return values, offsets


def _lengths(squares: Floats) -> Floats:
    """A row without direction stays at the origin, equally far from all the others."""
    return np.sqrt(np.where(squares > 0, squares, 1))


def jaccard_of(unequal: Any, a: Any, b: Any) -> Any:
    """From the number of features that only one of two rows has, and the number that each has."""
    return 2 * unequal / np.maximum(a + b + unequal, 1)


def less_offsets(squares: Any, a: Any, b: Any) -> Any:
    """From the sum over features, and the offsets of both rows, to the sum that centred rows would give."""
    return np.maximum(squares - (a - b) * (a - b), 0)


def finished(sums: Floats, metric: Metric, features: int) -> Floats:
    """From sums, once the offsets are accounted for, to distances as SciPy defines them."""
    match metric:
        case "euclidean":
            return np.sqrt(sums)
        case "cosine" | "correlation":
            return sums / 2
        case "hamming":
            return sums / features
        case _:
            return sums


def paired(space: Space, a: Ints, b: Ints) -> Floats:
    """The distance between rows `a[i]` and `b[i]`, in float64."""
    values, metric = space.values, space.metric
    if metric == "precomputed":
        return np.maximum(values[a, b], 0, dtype=np.float64)
    step = max(1, BLOCK_VALUES * space.n // max(values.size, 1))
    sums, adjusted = np.empty(len(a)), jaccard_of if metric == "jaccard" else less_offsets
    for start in range(0, len(a), step):
        part = slice(start, start + step)
        left, left_offsets = standard(values[a[part]].astype(np.float64), metric)
        right, right_offsets = standard(values[b[part]].astype(np.float64), metric)
        gaps = left - right
        terms = abs(gaps) if metric == "manhattan" else gaps != 0 if metric == "hamming" else gaps * gaps
        sums[part] = adjusted(terms.sum(axis=1), left_offsets, right_offsets)
    return finished(sums, metric, values.shape[1])


def nearest(space: Space, row: int, k: int) -> tuple[Ints, Floats]:
    """One row's k nearest other rows and their distances, nearest first; fewer if the space has fewer."""
    others = np.delete(np.arange(space.n), row)
    distances = paired(space, np.full(len(others), row), others)
    if k < len(others):
        close = distances <= np.partition(distances, k - 1)[k - 1]
        others, distances = others[close], distances[close]
    order = np.lexsort((places(others, salts(np.array([row]))), distances))[:k]
    return others[order], distances[order]


def subset(space: Space, rows: Ints) -> Space:
    values = space.values[np.ix_(rows, rows)] if space.metric == "precomputed" else space.values[rows]
    return Space(values, space.metric)


def map_space(coordinates: Floats) -> Space:
    """A map as a Euclidean space. One made elsewhere may be too far out, large or small for float32."""
    if coordinates.dtype != np.float32:
        coordinates = coordinates - np.median(coordinates, axis=0)
        exponent = np.frexp(np.abs(coordinates).max())[1]
        coordinates = np.ldexp(coordinates, np.clip(exponent, -64, 64) - exponent)
    return Space(np.ascontiguousarray(coordinates, np.float32))
