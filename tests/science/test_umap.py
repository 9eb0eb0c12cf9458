import numpy as np
import pytest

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
