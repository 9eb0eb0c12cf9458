from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openTSNE
import pytest
from openTSNE.affinity import Multiscale, PrecomputedAffinities
from openTSNE.tsne import gradient_descent
from scipy.spatial.distance import cdist

from mapledger.science import neighbors
from mapledger.science.methods.tsne import accelerated, affinities, repulsion
from mapledger.science.space import Space
from tests.science.maps import blobs, codes, make, purity, radius, recall


def joint(values, perplexities):
    return affinities.joint(neighbors.graph(Space(values), 3 * max(perplexities)), perplexities)


def dense(affinity):
    position = np.argsort(affinity.rows)
    return affinity.P.toarray().astype(np.float64)[position][:, position]


def exact(P, points, dof=1):
    """KL, attraction and repulsion from their definitions (van der Maaten 2008; Kobak et al. 2019)."""
    u = 1 + cdist(points, points, "sqeuclidean") / dof
    w = u**-dof
    np.fill_diagonal(w, 0)
    Q = w / w.sum()
    attraction, push = (M.sum(axis=1)[:, None] * points - M @ points for M in (P / u, Q / u))
    return (P[P > 0] * np.log(P[P > 0] / Q[P > 0])).sum(), attraction, push


@pytest.fixture(scope="module")
def clumps():
    points = blobs(600, groups=2, gap=4, columns=2)[0].astype(np.float64)
    affinity = joint(points.astype(np.float32), [10])
    return affinity.P, points[affinity.rows] - points.mean(axis=0)


@pytest.mark.parametrize("dof", [1, 0.5, 4])
@pytest.mark.parametrize("scale", [1e-6, 1e-4, 1e-2, 0.3, 1, 3, 10, 30])
@pytest.mark.parametrize("pair_cost", [0, 10, 100], ids=["pairs", "both", "mesh"])
def test_gradient_matches_the_exact_sum_on_maps_of_every_scale(clumps, scale, dof, pair_cost, monkeypatch):
    # The price of a pair decides the split, so it takes a small map down the paths of large ones.
    monkeypatch.setattr(repulsion, "PAIR_COST", pair_cost)
    P, points = clumps
    kl, attraction, push = exact(P.toarray().astype(np.float64), scale * points, dof)

    error, gradient = accelerated.Gradient(P, dof, None)(scale * points, 12, should_eval_error=True)

    slack = 1e-5 * np.linalg.norm(12 * attraction)
    assert np.linalg.norm(gradient - (12 * attraction - push)) < 0.03 * np.linalg.norm(push) + slack
    assert error == pytest.approx(kl, abs=0.01)


@pytest.mark.parametrize("dof", [1, 0.1, 100])
@pytest.mark.parametrize("rows", [3, 5, 16, 17, 33])
def test_gradient_of_a_few_rows_is_exact(rows, dof):
    points = np.random.default_rng(rows).normal(size=(rows, 2))
    P = affinities.joint(neighbors.graph(Space(points.astype(np.float32)), 2), [1.5]).P
    kl, attraction, push = exact(P.toarray().astype(np.float64), points, dof)

    error, gradient = accelerated.Gradient(P, dof, None)(points, should_eval_error=True)

    np.testing.assert_allclose(gradient, attraction - push, atol=1e-5)
    assert error == pytest.approx(kl, abs=1e-4)


def test_matrix_products_and_the_fft_give_the_same_mesh(clumps, monkeypatch):
    monkeypatch.setattr(repulsion, "PAIR_COST", 100)
    P, points = clumps
    answers = []
    for nodes in (0, 1000):
        monkeypatch.setattr(repulsion, "FFT_ABOVE_NODES", nodes)
        answers.append(accelerated.Gradient(P, 1, None)(points * [3, 1], 0)[1])
    assert 0 < np.linalg.norm(answers[0] - answers[1]) < 1e-4 * np.linalg.norm(answers[0])


def test_gradient_of_a_large_map_is_closer_than_barnes_hut():
    points = 8 * blobs(2500, groups=2, gap=4, columns=2)[0]
    affinity = joint(points, [30])
    points, P = points[affinity.rows].astype(np.float64), affinity.P.astype(np.float64)
    _, attraction, push = exact(P.toarray(), points)

    with ThreadPoolExecutor() as pool:
        _, ours = accelerated.Gradient(affinity.P, 1, pool)(points)
    _, stock = openTSNE.tsne.kl_divergence_bh(points, P, 1, {"theta": 0.5})

    assert np.linalg.norm(ours - attraction + push) < np.linalg.norm(stock - attraction + push) / 3


@pytest.mark.parametrize("rate", [50, 1e5], ids=["free", "capped"])
def test_fused_step_is_opentsnes_step(clumps, rate):
    P, points = clumps
    gradients = np.random.default_rng(0).normal(scale=1e-3, size=(21, *points.shape)).astype(np.float32)

    def descend(optimizer, dtype):
        given = iter(gradients.astype(dtype))
        embedding = openTSNE.TSNEEmbedding(points, PrecomputedAffinities(P, False), optimizer=optimizer)
        return embedding.optimize(
            20,
            inplace=True,
            negative_gradient_method=lambda *_, **__: (0, next(given)),
            learning_rate=rate,
            momentum=0.5,
            exaggeration=1,
            callbacks=lambda *_: False,
            callbacks_every_iters=5,
        )

    fused, stock = descend(accelerated.FusedDescent(), np.float32), descend(gradient_descent(), np.float64)
    np.testing.assert_allclose(fused, stock, atol=1e-9)


@pytest.mark.parametrize("perplexities", [[20], [5, 40]])
def test_affinities_are_opentsnes(perplexities):
    values, _ = blobs()
    expected = Multiscale(values.astype(np.float64), perplexities, method="exact").P.toarray()
    np.testing.assert_allclose(dense(joint(values, perplexities)), expected, rtol=1e-3, atol=1e-9)


def test_map_is_as_good_as_the_librarys_own():
    values, _ = blobs(400, gap=3)
    stock = openTSNE.TSNE(random_state=0, neighbors="exact").fit(values)
    P = dense(joint(values, [30]))

    for engine in ("accelerated", "stock"):
        layout = make(values, "tsne", engine=engine)
        kl = exact(P, layout.coordinates.astype(np.float64))[0]
        assert kl < 1.02 * exact(P, np.asarray(stock))[0]
        assert recall(values, layout.coordinates) > recall(values, stock) - 0.01
        assert layout.diagnostics.kl_curve[-1] == (750, pytest.approx(kl, rel=0.02))
        assert layout.engine.parts["gradient"].startswith("openTSNE") == (engine == "stock")
        assert layout.diagnostics.converged and layout.findings == []


@pytest.mark.parametrize("momentum", [0.5, 0.8])
def test_map_that_exaggeration_collapses_unfolds_again(momentum):
    noise = np.random.default_rng(0).normal(size=(200, 30)).astype(np.float32)
    layout = make(noise, "tsne", early_exaggeration_iter=1000, initial_momentum=momentum, learning_rate=10)
    assert layout.coordinates.std(axis=0).min() > 1
    assert recall(noise, layout.coordinates) > 0.25


def test_islands_that_exaggeration_collapses_unfold_again():
    values, _ = blobs(300, gap=1000)
    coordinates = make(values, "tsne", early_exaggeration_iter=1000).coordinates
    assert len(np.unique(coordinates, axis=0)) == 300
    assert recall(values, coordinates) > 0.45


@pytest.mark.parametrize("requested", [{"n_iter": 10}, {"n_iter": 0}, {"learning_rate": 1e-4}])
def test_run_cut_short_says_that_it_has_not_converged(requested):
    layout = make(blobs(gap=3)[0], "tsne", **requested)
    assert codes(layout) == ["not_converged"]
    assert layout.diagnostics.converged is False


def test_opt_sne_ends_both_phases_early_at_about_the_same_divergence():
    values, group = blobs(1000, groups=5)
    fixed, automatic = make(values, "tsne"), make(values, "tsne", schedule="opt_sne")
    used = automatic.parameters

    assert 15 < used["early_exaggeration_iter"] < 250 and 15 < used["n_iter"] < 1000
    assert used["learning_rate"] == used["early_learning_rate"] == 1000 / 12
    iteration, kl = automatic.diagnostics.kl_curve[-1]
    assert iteration == used["early_exaggeration_iter"] + used["n_iter"]
    assert kl < 1.1 * fixed.diagnostics.kl_curve[-1][1]
    assert purity(automatic.coordinates, group) > 0.99


@pytest.mark.parametrize("requested", [{"late_exaggeration": 4}, {"exaggeration": 4}, {"dof": 0.4}])
def test_exaggeration_and_heavy_tails_tighten_clusters(requested):
    values, group = blobs(300, gap=4)

    def looseness(layout):
        return radius(layout.coordinates[group == 0]) / radius(layout.coordinates)

    assert looseness(make(values, "tsne", **requested)) < 0.8 * looseness(make(values, "tsne"))


def test_three_dimensions_keep_more_neighbours_than_two():
    values, _ = blobs(120, gap=3)
    solid, flat = make(values, "tsne", n_components=3), make(values, "tsne")
    assert solid.coordinates.shape == (120, 3) and solid.parameters["engine"] == "stock"
    assert recall(values, solid.coordinates) > recall(values, flat.coordinates)
