"""What holds for every method: repeatable bytes, honest starts, and inputs that have broken other tools."""

import subprocess
import sys

import numba
import numpy as np
import pytest
from scipy import sparse
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist

from mapledger.errors import ComputationFailed, Invalid
from mapledger.planning.embeddings import pinned
from mapledger.schemas.embeddings import Setting
from mapledger.science.methods import embed, frames, starts
from mapledger.science.space import Space
from tests.science.maps import blobs, codes, make, purity, recall

SHORT = {"tsne": {"early_exaggeration_iter": 50, "n_iter": 100}, "umap": {"n_epochs": 60}}
both = pytest.mark.parametrize("method", list(SHORT))


@pytest.mark.parametrize(
    ("method", "rows", "requested"),
    [
        ("tsne", 4200, {"early_exaggeration_iter": 40, "n_iter": 60}),
        ("tsne", 600, {"early_exaggeration_iter": 20, "n_iter": 20, "engine": "stock"}),
        ("umap", 300, {"n_epochs": 20, "densmap": True}),
        ("umap", 300, {"n_epochs": 20, "init": "spectral"}),
        ("umap", 4200, {"n_epochs": 22}),
    ],
)
def test_bytes_depend_on_neither_threads_nor_earlier_runs(method, rows, requested):
    values, _ = blobs(rows, gap=3)
    setting = Setting(method=method, seed=7, requested=requested)
    allowed = numba.get_num_threads()
    used = Space(values)
    make(used, "tsne", perplexity=40, early_exaggeration_iter=1, n_iter=1)
    try:
        threaded = embed(used, setting)
        numba.set_num_threads(1)
        alone = embed(Space(values), setting)
    finally:
        numba.set_num_threads(allowed)

    assert threaded.coordinates.tobytes() == alone.coordinates.tobytes()
    assert (threaded.diagnostics, threaded.findings) == (alone.diagnostics, alone.findings)


@pytest.mark.parametrize(
    ("method", "requested"),
    [
        ("tsne", {}),
        ("tsne", {"schedule": "opt_sne", "multiscale": [5, 20], "late_exaggeration": 2}),
        ("tsne", {"init_run": "earlier", "learning_rate": 20}),
        ("umap", {"init": "spectral", "n_epochs": 30}),
        ("pca", {}),
    ],
)
def test_recorded_parameters_make_the_same_map(method, requested):
    values, _ = blobs(gap=100)
    first = make(values, method, start=values[:, :2], **requested)
    again = make(values, method, start=values[:, :2], **pinned(method, first.parameters))
    assert again.coordinates.tobytes() == first.coordinates.tobytes()
    assert again.parameters == first.parameters


@both
@pytest.mark.parametrize("init", ["pca", "spectral", "random"])
def test_each_start_is_used_and_follows_the_seed(method, init):
    values, group = blobs(gap=3)
    first, second = (make(values, method, seed, init=init, **SHORT[method]) for seed in (0, 1))
    assert first.parameters["init"] == init
    assert purity(first.coordinates, group) > 0.85
    assert not np.array_equal(first.coordinates, second.coordinates)


def test_spectral_start_unrolls_a_spiral():
    turn = np.sqrt(np.random.default_rng(0).uniform(10, 150, 400))
    spiral = np.column_stack([turn * np.cos(turn), turn * np.sin(turn)]).astype(np.float32)
    start = make(spiral, "tsne", init="spectral", perplexity=8, early_exaggeration_iter=0, n_iter=0)
    assert abs(np.corrcoef(start.coordinates[:, 0], turn)[0, 1]) > 0.95


@both
def test_earlier_run_sets_the_arrangement(method):
    values, group = blobs(200, groups=4, gap=100)
    for corners in ([[0, 0], [0, 1], [1, 1], [1, 0]], [[0, 0], [1, 1], [0, 1], [1, 0]]):
        start = np.array(corners, np.float32)[group]
        layout = make(values, method, start=start, init_run="earlier", **SHORT[method])
        assert layout.parameters["init"] == "run"
        assert procrustes(start, layout.coordinates)[2] < 0.3


@pytest.mark.parametrize("start", [None, np.zeros((10, 2)), np.full((150, 2), np.nan)])
def test_earlier_run_must_place_every_row(start):
    with pytest.raises(Invalid, match="every row"):
        make(blobs()[0], "tsne", start=start, init_run="earlier")


@both
@pytest.mark.parametrize("rows", [120, 600])
def test_far_blobs_are_reported_as_components(method, rows):
    values, group = blobs(rows, gap=1000)
    layout = make(values, method, init="spectral", **SHORT[method])

    assert codes(layout)[:2] == ["disconnected_graph", "start_replaced"]
    assert layout.findings[0].details == {"components": 3, "sizes": [rows // 3] * 3}
    assert layout.parameters["init"] == "pca"
    assert purity(layout.coordinates, group) == 1


def test_spectral_start_gives_up_when_its_budget_is_spent(monkeypatch):
    monkeypatch.setattr(starts, "SPECTRAL_RESTARTS", 1)
    line = np.linspace(0, 1, 1000, dtype=np.float32)[:, None]
    layout = make(line, "tsne", init="spectral", perplexity=3, early_exaggeration_iter=0, n_iter=0)
    assert layout.parameters["init"] == "pca"
    assert "did not converge" in layout.findings[0].message


@both
@pytest.mark.parametrize("change", ["tiny", "huge", "wild row"])
def test_quality_survives_scale_and_a_wild_row(method, change):
    values, _ = blobs(200, gap=3)
    changed = {"tiny": values * 1e-8, "huge": values * 1e8, "wild row": np.vstack([values, values[0] * 1e9])}
    layout = make(changed[change].astype(np.float32), method)
    assert recall(values, layout.coordinates[:200]) > recall(values, make(values, method).coordinates) - 0.03


@both
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "manhattan", "jaccard", "hamming"])
def test_sparse_rows_under_each_metric(method, metric):
    group = np.arange(90) // 30
    chance = np.where(np.arange(90) // 30 == group[:, None], 0.6, 0.03)
    values = sparse.csr_array(np.random.default_rng(0).random((90, 90)) < chance, dtype=np.float32)
    layout = make(Space(values, metric), method, init="pca", **SHORT[method])
    assert purity(layout.coordinates, group) > 0.95


@pytest.mark.parametrize("method", ["tsne", "umap", "pca"])
def test_precomputed_distances(method):
    values, group = blobs()
    space = Space(cdist(values, values).astype(np.float32), "precomputed")
    assert purity(make(space, method).coordinates, group) > 0.98


@both
def test_tied_distances_do_not_follow_row_order(method):
    values = np.random.default_rng(0).random((400, 300)) < 0.006
    values = values[np.sort(np.unique(values, axis=0, return_index=True)[1])].astype(np.float32)
    half = np.arange(len(values)) < len(values) / 2
    assert purity(make(values, method).coordinates, half) < 0.56


@pytest.mark.parametrize("method", ["tsne", "umap", "pca"])
def test_smallest_dataset(method):
    layout = make(np.array([[0], [1], [3], [7], [15]], np.float32), method)
    assert len(np.unique(layout.coordinates, axis=0)) == 5


def test_distances_that_overflow_never_give_a_map_with_nan():
    with pytest.raises(ComputationFailed, match="not finite"):
        make(Space(np.where(np.eye(20), 0, np.inf).astype(np.float32), "precomputed"), "tsne", init="random")


@pytest.mark.parametrize(("method", "last"), [("tsne", 750), ("umap", 500)])
def test_frames_are_snapshots_of_the_real_run(method, last):
    space, setting = Space(blobs(100)[0]), Setting(method=method, seed=3, requested={})
    shares = []
    film, layout = frames(space, setting, 20), embed(space, setting, progress=shares.append)

    iterations = [frame.iteration for frame in film]
    assert iterations == sorted(set(iterations)) and iterations[-1] == last and 19 <= len(film) <= 22
    assert [frame.exaggerated for frame in film] == [method == "tsne" and i <= 250 for i in iterations]
    assert np.array_equal(film[-1].coordinates, layout.coordinates)
    assert not np.array_equal(film[-2].coordinates, layout.coordinates)
    assert shares == sorted(shares) and 0 < shares[0] < shares[-1] == 1


def test_warm_tsne_needs_no_umap_and_compiles_nothing_more():
    script = """
import sys
from mapledger.science.methods import warm_up
from numba.core.event import install_recorder
from tests.science.maps import blobs, make

warm_up("tsne")
with install_recorder("numba:compiler_lock") as loads:
    make(blobs(3000)[0], "tsne", early_exaggeration_iter=20, n_iter=60, learning_rate=200, dof=0.5)
assert not loads.buffer and not {"umap", "pynndescent"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
