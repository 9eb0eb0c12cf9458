import numpy as np
import pytest
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from mapledger.errors import Invalid
from mapledger.science.methods import place
from mapledger.science.space import Space
from tests.science.maps import blobs, make

VALUES, GROUP = blobs(240)
NEW, NEW_GROUP = blobs(90, seed=1)


@pytest.fixture(scope="module", params=["tsne", "umap", "pca"])
def mapped(request):
    layout = make(VALUES, request.param)
    layout.coordinates.flags.writeable = False
    return layout.coordinates, lambda rows: place(
        Space(VALUES), request.param, layout.parameters, layout.coordinates, rows
    )


def test_new_rows_land_in_their_own_group(mapped):
    coordinates, put = mapped
    _, nearest = KDTree(coordinates).query(put(NEW).coordinates)
    assert np.array_equal(GROUP[nearest], NEW_GROUP)


def test_row_lands_alone_where_it_lands_in_a_batch(mapped):
    _, put = mapped
    batch = put(NEW)
    for row in (0, 41, 89):
        alone = put(NEW[row : row + 1])
        assert alone.coordinates.tobytes() == batch.coordinates[row].tobytes()
        assert (alone.distance[0], alone.novelty[0]) == (batch.distance[row], batch.novelty[row])


def test_mapped_row_lands_on_itself(mapped):
    coordinates, put = mapped
    assert np.array_equal(put(VALUES[:20]).coordinates, coordinates[:20])


def test_novelty_is_even_for_familiar_rows_and_one_for_strangers(mapped):
    _, put = mapped
    familiar = put(NEW)
    np.testing.assert_allclose(familiar.distance, np.sort(cdist(NEW, VALUES))[:, :10].mean(axis=1), rtol=1e-5)
    assert familiar.novelty.mean() == pytest.approx(0.5, abs=0.1)
    assert (put(NEW + 10).novelty == 1).all()


def test_row_between_two_groups_is_not_left_in_the_gap():
    layout = make(VALUES, "tsne")
    between = (VALUES[GROUP == 0][:40] + VALUES[GROUP == 1][:40]) / 2
    placed = place(Space(VALUES), "tsne", layout.parameters, layout.coordinates, between)
    tree = KDTree(layout.coordinates)
    assert tree.query(placed.coordinates)[0].max() < tree.query(layout.coordinates, 2)[0].max()


@pytest.mark.parametrize("form", ["dense", "sparse", "precomputed"])
def test_pca_placement_is_the_projection(form):
    space, rows = {
        "dense": (Space(VALUES), NEW),
        "sparse": (Space(sparse.csr_array(VALUES)), sparse.csr_array(NEW)),
        "precomputed": (
            Space(cdist(VALUES, VALUES).astype("f4"), "precomputed"),
            cdist(NEW, VALUES).astype("f4"),
        ),
    }[form]
    layout = make(space, "pca")
    placed = place(space, "pca", layout.parameters, layout.coordinates, rows)
    np.testing.assert_allclose(
        np.abs(placed.coordinates), np.abs(PCA(2).fit(VALUES).transform(NEW)), atol=1e-3
    )


def test_map_of_an_unknown_method_is_refused():
    with pytest.raises(Invalid, match="phate"):
        place(Space(VALUES), "phate", {}, VALUES[:, :2], NEW)
