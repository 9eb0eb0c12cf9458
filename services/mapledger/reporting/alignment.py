"""Turn one map onto another. Rotation, reflection, position and size carry no meaning in t-SNE or UMAP."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def align(reference: NDArray[Any], coordinates: NDArray[Any]) -> NDArray[np.float64]:
    """The first two dimensions of `coordinates`, turned to fit those of `reference`; shape (n, 2).

    Orthogonal Procrustes over the rows that both maps place. The result has the reference's centre and
    spread; the least-squares scale would shrink an unrelated map to a dot.
    """
    target = np.asarray(reference[:, :2], dtype=np.float64)
    moving = np.asarray(coordinates[:, :2], dtype=np.float64)
    shared = np.isfinite(target).all(axis=1) & np.isfinite(moving).all(axis=1)
    if not shared.any():
        return moving
    centre, origin = target[shared].mean(axis=0), moving[shared].mean(axis=0)
    wanted, given = target[shared] - centre, moving[shared] - origin
    if not (wanted.any() and given.any()):
        return moving
    left, _, right = np.linalg.svd(given.T @ wanted)
    scale = np.linalg.norm(wanted) / np.linalg.norm(given)
    return np.asarray((moving - origin) @ (scale * left @ right) + centre)
