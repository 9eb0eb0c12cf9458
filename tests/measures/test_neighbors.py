"""Distances and neighbour search against SciPy, the PCA reference, and the comparison of two maps."""

import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import orthogonal_procrustes
from sklearn.decomposition import PCA

from mapledger.errors import Invalid
from mapledger.science import neighbors
from mapledger.science.compare import compare
from mapledger.science.distances import nearest
from mapledger.science.reference import pca_map
from mapledger.science.space import Space
from tests.measures.oracles import CASES, distances, knn, ranks, space_in

LARGE = neighbors.EXACT_UP_TO + 1


def assert_nearest(found, true):
    """`true` are the distances to every candidate."""
    k = found.indices.shape[1]
    assert found.distances == pytest.approx(np.sort(true)[:, :k], rel=1e-5, abs=1e-6)
    assert found.distances == pytest.approx(
        np.take_along_axis(true, found.indices, axis=1), rel=1e-5, abs=1e-6
    )
    assert all(len(set(row)) == k for row in found.indices.tolist())


@pytest.mark.parametrize(("metric", "form"), CASES)
def test_the_search_finds_scipys_nearest_rows(metric, form):
    space, _ = space_in(metric, form, rows=131)
    true = distances(space.values, metric) + np.diag(np.full(space.n, np.inf))
    for k in (1, 15, space.n - 1):
        found = neighbors.graph(Space(space.values, metric), k)
        assert_nearest(found, true)
        assert found.search.exact
    for row in (0, 77):
        rows, apart = nearest(space, row, 20)
        assert rows.tolist() == found.indices[row, :20].tolist()
        assert apart == pytest.approx(true[row, rows])


@pytest.mark.parametrize(("metric", "form"), CASES)
def test_new_rows_find_their_nearest_old_ones(metric, form):
    values = space_in(metric, form)[0].values
    old, new = (values[:99, :99], values[99:, :99]) if metric == "precomputed" else (values[:99], values[99:])
    assert_nearest(neighbors.query(Space(old, metric), new, 7), distances(new, metric, old))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "manhattan", "jaccard", "hamming"])
def test_how_a_matrix_is_stored_changes_no_byte(metric):
    for form in ("dense", "thin"):
        values = space_in(metric, form)[0].values
        a, b = (neighbors.graph(Space(stored, metric), 30) for stored in (values, sparse.csr_array(values)))
        assert (a.indices.tobytes(), a.distances.tobytes()) == (b.indices.tobytes(), b.distances.tobytes())


def test_groups_far_from_the_origin_keep_their_own_neighbours():
    values = (
        space_in("euclidean")[0].values + np.float32(1e5) * (np.arange(120, dtype=np.float32) % 3)[:, None]
    )
    assert_nearest(neighbors.graph(Space(values), 10), distances(values) + np.diag(np.full(120, np.inf)))


@pytest.mark.parametrize("space", [Space(np.eye(600, dtype=np.float32), "hamming"), None])
def test_no_row_wins_every_tie(space):
    if space is None:  # Texts that share no word.
        weights = np.random.default_rng(0).uniform(1, 2, 1800).astype(np.float32)
        space = Space(sparse.csr_array((weights, np.arange(1800), np.arange(0, 1801, 3))), "cosine")
    chosen = np.bincount(neighbors.graph(space, 10).indices.ravel(), minlength=600)
    assert chosen.max() < 30


def large(metric, form="dense"):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(LARGE, 6)) @ rng.normal(size=(6, 24 if form == "dense" else 130))).astype("f4")
    if form == "sparse":
        return Space(sparse.csr_array(values * (values > np.quantile(values, 0.95, axis=1)[:, None])), metric)
    return Space(np.round(values / 2) if metric == "hamming" else values, metric)


@pytest.mark.parametrize(
    ("metric", "form"),
    [("euclidean", "dense"), ("correlation", "dense"), ("hamming", "dense"), ("cosine", "sparse")],
)
def test_an_approximate_search_has_the_recall_that_it_reports(metric, form):
    space = large(metric, form)
    found, rows = neighbors.graph(space, 30), np.arange(0, LARGE, 50)
    true = distances(space.values[rows], metric, space.values)
    true[np.arange(len(rows)), rows] = np.inf
    apart = np.take_along_axis(true, found.indices[rows], axis=1)
    assert found.distances[rows] == pytest.approx(apart, rel=1e-4, abs=1e-6)
    recall = (apart <= np.partition(true, 29)[:, [29]] + 1e-9).mean()
    assert not found.search.exact
    assert recall > 0.99
    assert found.search.recall == pytest.approx(recall, abs=0.005)


def test_a_search_that_is_cut_short_reports_its_low_recall(monkeypatch):
    monkeypatch.setattr(neighbors, "MOST_REACH", neighbors.LEAST_REACH)
    noise = np.random.default_rng(0).normal(size=(LARGE, 30)).astype(np.float32)
    found = neighbors.graph(Space(noise), 15)
    true = np.argpartition(distances(noise[:300], others=noise), 15)[:, :16]
    recall = (found.indices[:300, :, None] == true[:, None]).any(axis=2).mean()
    assert found.search.recall == pytest.approx(recall, abs=0.04)
    assert recall < 0.8


@pytest.mark.parametrize("space", [space_in("hamming")[0], large("euclidean")], ids=["exact", "approximate"])
def test_a_search_that_another_run_made_gives_the_same_bytes(space):
    alone = neighbors.graph(Space(space.values, space.metric), 14)
    neighbors.graph(space, 90)
    shared = neighbors.graph(space, 14)
    assert list(space.memo) == ["neighbors-90"]
    assert (alone.indices.tobytes(), alone.distances.tobytes(), alone.search) == (
        shared.indices.tobytes(),
        shared.distances.tobytes(),
        shared.search,
    )


@pytest.mark.parametrize("rows", [50, 350])
@pytest.mark.parametrize("form", ["dense", "sparse", "precomputed"])
def test_the_reference_map_is_scikit_learns_pca(form, rows):
    values = space_in("euclidean", "thin", rows)[0].values
    stored = {
        "dense": values,
        "sparse": sparse.csr_array(values),
        "precomputed": distances(values).astype("f4"),
    }
    found = pca_map(Space(stored[form], form if form == "precomputed" else "euclidean"), 2)
    pca = PCA(2, svd_solver="full")
    assert np.abs(found.coordinates) == pytest.approx(
        np.abs(pca.fit_transform(values.astype(float))), abs=2e-3
    )
    assert found.explained_variance == pytest.approx(pca.explained_variance_ratio_, rel=1e-4)


MAP = space_in("euclidean", rows=200)[1]


def test_turning_mirroring_and_scaling_a_map_changes_nothing():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0][:2]
    same = compare(MAP, 1e4 * MAP @ turn + 1e9)
    assert (same.neighbor_overlap, same.procrustes_disparity) == pytest.approx((1, 0), abs=1e-9)


def test_a_comparison_follows_the_definitions_and_names_the_rows_that_moved():
    other = MAP + np.random.default_rng(0).normal(0, 0.1, MAP.shape)
    other[[150, 20]] += [[9], [-6]]
    other[:5] = np.nan
    found = compare(MAP, other)
    a, b = ((m[5:] - m[5:].mean(axis=0)) / np.linalg.norm(m[5:] - m[5:].mean(axis=0)) for m in (MAP, other))
    turn, scale = orthogonal_procrustes(b, a)
    assert found.procrustes_disparity == pytest.approx(1 - scale**2, abs=1e-6)
    assert found.neighbor_overlap == pytest.approx(knn(ranks(distances(a)), ranks(distances(b)), 10).mean())
    assert (found.rows, found.moved_most[:2]) == (195, [150, 20])
    assert found.moved_by[0] == pytest.approx(
        np.linalg.norm(a[145] - scale * b[145] @ turn) * 195**0.5, rel=1e-5
    )


def test_copies_of_rows_do_not_make_unrelated_maps_agree():
    shuffled = np.random.default_rng(0).permutation(MAP)
    found = compare(np.repeat(MAP, 12, axis=0), np.repeat(shuffled, 12, axis=0))
    assert found.neighbor_overlap == pytest.approx(found.neighbor_overlap_chance, abs=0.02)
    assert found.procrustes_disparity > 0.95


@pytest.mark.parametrize(
    ("other", "words"), [(MAP[1:], "199 rows"), (MAP * 0, "one point"), (MAP * np.nan, "0 distinct rows")]
)
def test_maps_that_cannot_be_compared_are_refused(other, words):
    with pytest.raises(Invalid, match=words):
        compare(MAP, other)
