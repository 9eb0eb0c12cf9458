"""Real data for the benchmarks, as float32 PCA-50. Nothing is downloaded.

A set is a series of blocks. The first holds the data as published; the later ones hold the same images
shifted or mirrored, and are read only when more rows are wanted than that.
"""

import gzip
import os
from itertools import product
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.datasets import load_sample_images
from sklearn.decomposition import PCA

CACHE = Path(__file__).with_name(".work")
COMPONENTS = 50
PATCH = 8


def fashion():
    """Fashion-MNIST (Xiao et al. 2017), training images first; then shifted by up to two pixels."""
    folder = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
    files = [folder / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k")]
    if not all(file.exists() for file in files):
        raise SystemExit(
            f"Fashion-MNIST is not in {folder}. Install Debian's dataset-fashion-mnist, "
            "point FASHION_MNIST at a folder of its files, or pass --data patches."
        )
    images = np.concatenate(
        [np.frombuffer(gzip.decompress(f.read_bytes()), np.uint8, offset=16) for f in files]
    )
    for shift in product((0, 1, -1, 2, -2), repeat=2):
        yield np.roll(images.reshape(-1, 28, 28), shift, axis=(1, 2)).reshape(-1, 28 * 28)


def patches():
    """8 × 8 colour patches of scikit-learn's two photographs, two pixels apart; then the rest, and mirrored."""
    photographs = load_sample_images().images
    for direction, top, left in product((1, -1), (0, 1), (0, 1)):
        windows = [sliding_window_view(photo[:, ::direction], (PATCH, PATCH, 3)) for photo in photographs]
        block = np.concatenate([w[top::2, left::2].reshape(-1, PATCH * PATCH * 3) for w in windows])
        # The service embeds equal rows once and the peers do not, so there must be none.
        yield np.random.default_rng(0).permutation(np.unique(block, axis=0))


SETS = {"fashion": fashion, "patches": patches}


def load(name, rows):
    """The first `rows` rows of a set."""
    path = CACHE / f"{name}.npy"
    if not path.exists() or len(np.load(path, mmap_mode="r")) < rows:
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, _reduced(name, rows))
    return np.array(np.load(path, mmap_mode="r")[:rows])


def _reduced(name, rows):
    pca, blocks = PCA(COMPONENTS, svd_solver="covariance_eigh"), []
    for block in SETS[name]():
        reduce = pca.transform if blocks else pca.fit_transform
        blocks.append(reduce(block.astype(np.float32)))
        if sum(map(len, blocks)) >= rows:
            return np.concatenate(blocks)
    raise SystemExit(f"{name} has {sum(map(len, blocks)):,} rows, not {rows:,}")
