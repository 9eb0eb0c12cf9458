import numpy as np
import pytest
from scipy import sparse

from mapledger.errors import Invalid
from mapledger.science.space import Labels
from tests.science.maps import blobs, make, purity, radius, recall


@pytest.mark.parametrize("rows", [300, 1100])
def test_map_is_as_good_as_the_librarys_own(rows):
    import umap  # After mapledger.science has named numba's cache.
    from sklearn.neighbors import NearestNeighbors

    values, _ = blobs(rows, gap=3)
    distances, indices = NearestNeighbors(n_neighbors=15).fit(values).kneighbors(values)
    graph = (indices.astype(np.int32), distances.astype(np.float32))
    with pytest.warns(UserWarning, match="transform"):
        stock = umap.UMAP(random_state=0, compatibility_layout=False, precomputed_knn=graph).fit(values)

    layout = make(values, "umap")

    assert recall(values, layout.coordinates) > recall(values, stock.embedding_) - 0.02
    assert (layout.parameters["a"], layout.parameters["b"]) == pytest.approx((stock._a, stock._b))


def test_min_dist_loosens_clusters():
    values, group = blobs()
    tight, loose = (make(values, "umap", min_dist=gap).coordinates[group == 0] for gap in (0.0, 0.9))
    assert radius(loose) > 1.5 * radius(tight)


@pytest.mark.parametrize("spread", [0.1, 10])
def test_kernel_follows_spread_over_its_whole_range(spread):
    used = make(blobs(30)[0], "umap", spread=spread, min_dist=spread / 2, n_epochs=11).parameters
    r = np.linspace(0, 3 * spread)
    wanted = np.minimum(1, np.exp(0.5 - r / spread))
    assert np.abs(1 / (1 + used["a"] * r ** (2 * used["b"])) - wanted).max() < 0.1


def test_fifty_dimensions_from_fewer_columns():
    values, group = blobs(120)
    coordinates = make(values, "umap", n_components=50, n_epochs=60).coordinates
    assert coordinates.shape == (120, 50) and purity(coordinates, group) > 0.98


def test_densmap_shows_which_cluster_is_tighter():
    values, group = blobs(200, groups=2, gap=20)
    values[group == 1] *= 0.2

    def ratio(layout):
        return radius(layout.coordinates[group == 0]) / radius(layout.coordinates[group == 1])

    assert ratio(make(values, "umap", n_epochs=200)) < 1.4
    assert ratio(make(values, "umap", n_epochs=200, densmap=True)) > 2


@pytest.mark.parametrize("weight", [0.9, 1])
def test_supervision_separates_labels_that_mean_nothing(weight):
    noise, group = blobs(200, groups=2, gap=0)
    labels = Labels(np.where(np.arange(200) % 50, group, -1), ("a", "b"))

    supervised = make(noise, "umap", labels=labels, supervised="coin", target_weight=weight)

    assert purity(make(noise, "umap", labels=labels).coordinates, group) < 0.6
    assert purity(supervised.coordinates, group) > 0.9


def test_supervision_without_labels_is_refused():
    with pytest.raises(Invalid, match="coin"):
        make(blobs()[0], "umap", supervised="coin")


@pytest.mark.parametrize(
    ("window", "min_dist", "gamma"), [(1500, 0.1, 1.0), (400, 0.0, 2.0), (400, 0.5, 1.0)]
)
def test_an_accelerated_epoch_is_the_librarys_own(window, min_dist, gamma):
    from umap import layouts

    from mapledger.science.methods.umap import accelerated, curve, epoch

    random, n, (a, b) = np.random.default_rng(0), 1500, curve(1.0, min_dist)
    graph = sparse.random_array((n, n), density=0.01, format="csr", rng=random)
    points = random.normal(0, 3, (n, 2)).astype(np.float32)
    order = np.argsort(points[:, 0]).astype(np.int32)

    def moments_and_step(run, push, pull):
        moved, (updates, first), second = points.copy(), np.zeros((2, n, 2), np.float32), np.ones_like(points)
        edges = graph.indptr, graph.indices, layouts._edge_firing_rates(1 / graph.data)
        forces = (a, b, gamma, 2, 0.5, 5 / 1.5, 7, updates, first, second, 0.9, 0.99)
        windows = (order, np.argsort(order).astype(np.int32), window, 0.4, False)
        run(moved, moved, *edges, n, *forces, *windows, push, pull, 1, 123, points[order])
        return first, moved - points

    theirs = moments_and_step(
        layouts._radial_table_adam_epoch,
        layouts._make_repulsion_table(a, b, gamma, 0.4, 9),
        layouts._make_attraction_table(a, b),
    )
    ours = moments_and_step(
        accelerated.large_epoch, epoch.repulsion(a, b, gamma, 0.4), epoch.attraction(a, b)
    )
    for found, wanted in zip(ours, theirs, strict=True):
        assert np.linalg.norm(found - wanted) < 0.004 * np.linalg.norm(wanted)


@pytest.mark.parametrize(("rows", "min_dist"), [(200, 0.1), (1100, 1.0)])
def test_both_engines_make_maps_of_one_quality_and_size_and_say_which_ran(rows, min_dist):
    values, group = blobs(rows, gap=6)
    quick, stock = (make(values, "umap", min_dist=min_dist, engine=name) for name in ("accelerated", "stock"))
    assert recall(values, quick.coordinates) == pytest.approx(recall(values, stock.coordinates), abs=0.02)
    assert radius(quick.coordinates[group == 0]) == pytest.approx(
        radius(stock.coordinates[group == 0]), rel=0.1
    )
    assert not np.array_equal(quick.coordinates, stock.coordinates)
    assert [layout.engine.parts["epoch"].split()[0] for layout in (quick, stock)] == [
        "mapledger",
        "umap-learn",
    ]
