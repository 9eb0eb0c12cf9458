"""The tools that mapledger is timed against, each called as its own documentation advises, on every core.

They run in a process of their own. Those that mapledger does not depend on are installed in a virtual
environment of their own; openTSNE, umap-learn and scikit-learn are the very versions that mapledger uses.
"""

import multiprocessing
import os
import site
import subprocess
import sys
import sysconfig
import time
import venv
import warnings
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.data import CACHE
from mapledger.machine import cores

ENVIRONMENT = CACHE / "peers"
REQUIREMENTS = Path(__file__).with_name("peers.txt")
STUDY = {"perplexity": [10, 30, 100], "n_neighbors": [5, 15, 50], "seeds": [0, 1]}
ITERATIONS = 750
PAST_UMAPS_THRESHOLDS = 4200
DEFAULT_SPIN_COUNT = "300000"
"""OpenMP's own. mapledger lowers it, which costs a little speed on an idle machine."""


def opentsne(values):
    from openTSNE import TSNE

    return np.asarray(TSNE(n_jobs=cores(), random_state=0).fit(values))


def scikit_learn(values):
    from sklearn.manifold import TSNE

    return TSNE(max_iter=ITERATIONS, n_jobs=cores(), random_state=0).fit_transform(values)


def manifolds_rs(values):
    from manifolds_rs import TSNE

    return TSNE(n_epochs=ITERATIONS, approx="fft_3k", seed=0).fit_transform(values)


def manifolds_rs_barnes_hut(values):
    from manifolds_rs import TSNE

    return TSNE(n_epochs=ITERATIONS, seed=0).fit_transform(values)


def tsne_h2pack(values):
    from tsne_h2pack import TSNE

    return TSNE(max_iter=ITERATIONS, n_jobs=cores(), random_state=0).fit_transform(values)


def umap_seeded(values):
    from umap import UMAP

    return UMAP(random_state=0).fit_transform(values)


def umap_modern(values, **options):
    from umap import UMAP

    return UMAP(**{"random_state": 0} | options, compatibility_layout=False).fit_transform(values)


def careful_script(values):
    """The study by hand: one neighbour search, affinities shared between seeds, UMAP's faster layout."""
    from openTSNE import TSNE
    from openTSNE.affinity import PerplexityBasedNN
    from openTSNE.nearest_neighbors import PrecomputedNeighbors
    from sklearn.manifold import trustworthiness
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=3 * max(STUDY["perplexity"]) + 1, n_jobs=cores())
    distances, indices = search.fit(values).kneighbors(values)
    maps = []
    for perplexity in STUDY["perplexity"]:
        others = np.s_[:, 1 : 3 * perplexity + 1]
        index = PrecomputedNeighbors(indices[others], distances[others])
        shared = PerplexityBasedNN(knn_index=index, perplexity=perplexity, n_jobs=cores())
        maps += [TSNE(n_jobs=cores(), random_state=s).fit(values, affinities=shared) for s in STUDY["seeds"]]
    for k in STUDY["n_neighbors"]:
        graph = (indices[:, :k].astype(np.int32), distances[:, :k].astype(np.float32))
        maps += [
            umap_modern(values, n_neighbors=k, precomputed_knn=graph, random_state=s) for s in STUDY["seeds"]
        ]
    return [trustworthiness(values, np.asarray(points), n_neighbors=10) for points in maps]


def zadu(values, coordinates):
    from zadu.measures.trustworthiness_continuity import measure

    return measure(values, coordinates, k=10)


def _rehearse(peer, arrays):
    """Load and compile what the timed call will use."""
    compiles = peer in (umap_seeded, umap_modern, tsne_h2pack)
    if peer is careful_script:
        umap_modern(arrays[0][:PAST_UMAPS_THRESHOLDS], n_epochs=22)
        peer = opentsne
    if peer is umap_modern:  # It has further kernels for larger maps.
        peer(arrays[0], n_epochs=22)
    peer(*(array[: PAST_UMAPS_THRESHOLDS if compiles else 200] for array in arrays))


def _timed(peer, arrays):
    began = time.perf_counter()
    result = peer(*arrays)
    return time.perf_counter() - began, result


def _enter(packages):
    site.addsitedir(packages)
    warnings.simplefilter("ignore")
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@dataclass(frozen=True)
class Timing:
    """`result` is None if the call was stopped, and `seconds` is then a lower bound."""

    seconds: float
    result: object


class Peers:
    def __init__(self):
        self._packages, self._pool, self._rehearsed = _install(), None, set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._pool:
            self._pool.terminate()
        self._pool, self._rehearsed = None, set()

    def time(self, peer, *arrays, limit=None):
        if not self._pool:
            with patch.dict(os.environ, GOMP_SPINCOUNT=DEFAULT_SPIN_COUNT):
                self._pool = multiprocessing.get_context("spawn").Pool(1, _enter, [self._packages])
        rehearsal = (peer, len(arrays[0]))
        if rehearsal not in self._rehearsed:
            self._pool.apply(_rehearse, (peer, arrays))
            self._rehearsed.add(rehearsal)
        try:
            return Timing(*self._pool.apply_async(_timed, (peer, arrays)).get(limit))
        except multiprocessing.TimeoutError:
            self.__exit__()
            return Timing(limit, None)


def _install():
    """The environment's site-packages. It sees mapledger's own, so pip adds only what is missing there."""
    paths = sysconfig.get_paths("venv", {"base": ENVIRONMENT, "platbase": ENVIRONMENT})
    installed = ENVIRONMENT / REQUIREMENTS.name
    if not installed.exists() or installed.read_bytes() != REQUIREMENTS.read_bytes():
        venv.create(ENVIRONMENT, clear=True, symlinks=True, with_pip=True)
        Path(paths["purelib"], "mapledger.pth").write_text(sysconfig.get_path("purelib"))
        pip = [Path(paths["scripts"], "python"), "-m", "pip", "install", "--quiet", "-r", REQUIREMENTS]
        subprocess.run(pip, check=True, stdout=sys.stderr)
        installed.write_bytes(REQUIREMENTS.read_bytes())
    return paths["purelib"]
