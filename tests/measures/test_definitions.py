"""Each fidelity measure against its definition."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist, squareform
from sklearn import manifold
from sklearn.decomposition import PCA
from sklearn.random_projection import johnson_lindenstrauss_min_dim

from mapledger.errors import Invalid
from mapledger.planning.measures import MEASURES
from mapledger.schemas.measures import MeasureSpec
from mapledger.science import threads
from mapledger.science.measures import measure
from mapledger.science.space import Space
from tests.measures import oracles
from tests.measures.oracles import BY_ROW, CASES, METRICS, distances, labelled, measured, ranks, space_in

EVERY = [MeasureSpec(name=name) for name in MEASURES]
SPACE, MAP = space_in("euclidean", rows=260)
TRUE, SHOWN = ranks(distances(SPACE.values)), ranks(distances(MAP))
CODES = np.digitize(SPACE.values[:, 0], [-2, -1, 0, 1, 2]) * 2 + (SPACE.values[:, 1] > 0)


def everything(space, coordinates, codes):
    return measure(space, coordinates, EVERY, labelled(codes))


@pytest.mark.parametrize("k", [1, 10, 129])
def test_trustworthiness_and_continuity_are_scikit_learns(k):
    values = SPACE.values.astype(np.float64)
    for name, spaces in (("trustworthiness", (values, MAP)), ("continuity", (MAP.astype(float), values))):
        expected = manifold.trustworthiness(*spaces, n_neighbors=k)
        assert measured(SPACE, MAP, name, k=k)[0].value == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("k", [1, 30, 120])
@pytest.mark.parametrize("name", BY_ROW)
def test_each_rows_score_follows_the_definition(name, k):
    metric, points = measured(SPACE, MAP, name, k=k)
    expected = BY_ROW[name](TRUE, SHOWN, k)
    assert points == pytest.approx(expected, abs=1e-4)
    assert (metric.value, metric.k, metric.exact) == (pytest.approx(expected.mean(), abs=1e-6), k, True)


@pytest.mark.parametrize(("metric", "form"), CASES)
def test_fidelity_is_measured_in_the_spaces_own_distance(metric, form):
    space, coordinates = space_in(metric, form)
    true, on_map = distances(space.values, metric), distances(coordinates)
    found = everything(space, coordinates, np.arange(space.n) % 5)
    # Whatever is done with ties lies between letting the map's neighbours win them all and lose them all.
    shown, tied = ranks(on_map), true.astype(np.float32)
    for name in ("trustworthiness", "knn"):
        best, worst = (BY_ROW[name](ranks(tied, sign * shown), shown, 10) for sign in (1, -1))
        assert (worst - 1e-6 <= found.points[name]).all()
        assert (found.points[name] <= best + 1e-6).all()

    a, b = (squareform(matrix, checks=False) for matrix in (true, on_map))
    scale = a @ b / (b @ b)
    others = ~np.eye(space.n, dtype=bool)
    rows = list(zip(tied[others].reshape(space.n, -1), on_map[others].reshape(space.n, -1), strict=True))
    expected = {
        "cpd": stats.spearmanr(a.astype(np.float32), b).statistic,
        "shepard": stats.pearsonr(a, b).statistic,
        "stress": np.linalg.norm(a - scale * b) / np.linalg.norm(a),
        "distance_ratio": (b.max() / b.min()) / (a.max() / a[a > 0].min()),
        "triplets": np.mean([(y[:, None] < y)[x[:, None] < x].mean() for x, y in rows]),
        "density": stats.spearmanr(*(np.sort(m)[:, 1:11].mean(axis=1) for m in (true, on_map))).statistic,
    }
    # Mean distances that are equal on paper differ in their last bit, and so do not share a rank.
    rough = {"density"} if metric in ("hamming", "jaccard") else set()
    for name, value in expected.items():
        assert found.metrics[name].value == pytest.approx(value, rel=2e-4, abs=0.02 * (name in rough)), name


def test_ties_favour_no_row():
    """Breaking ties by row number would reward a map for drawing the rows in the order of the file."""
    n = 400
    equidistant = Space(1 - np.eye(n, dtype=np.float32), "precomputed")
    distance_from_first = np.column_stack([np.arange(n) ** 1.5, np.zeros(n)]).astype(np.float32)
    for name in ("trustworthiness", "continuity", "knn"):
        metric, points = measured(equidistant, distance_from_first, name)
        assert metric.value == pytest.approx(metric.chance, abs=0.015)
        assert points[:11].mean() < metric.chance + 0.15


def test_ties_cost_what_breaking_them_at_random_would():
    space, coordinates = space_in("hamming", rows=400)
    true, shown = distances(space.values, "hamming"), ranks(distances(coordinates))
    draws = [ranks(true, np.random.default_rng(seed).random(true.shape)) for seed in range(8)]
    for name, by_row in BY_ROW.items():
        values = [by_row(draw, shown, 10).mean() for draw in draws]
        assert abs(measured(space, coordinates, name, k=10)[0].value - np.mean(values)) < 4 * np.std(values)


def test_a_map_that_is_the_data_is_perfect_despite_ties():
    grid = np.indices((15, 15)).reshape(2, -1).T.astype(np.float32)
    found = everything(Space(grid), grid * 4 + 64, (grid[:, 0] // 4).astype(int)).metrics
    ones = "trustworthiness continuity knn rnx cpd shepard triplets density distance_ratio knc class_sizes"
    zeros = "jaccard mrre_false mrre_missing stress misplaced"
    for names, perfect in ((ones, 1), (zeros, 0)):
        for name in names.split():
            assert found[name].value == pytest.approx(perfect, abs=1e-6), name


def test_the_curves_and_their_area_follow_the_definition():
    n, metric = SPACE.n, measured(SPACE, MAP, "rnx")[0]
    ks = np.arange(1, n - 1)
    rnx = np.array([((n - 1) * oracles.knn(TRUE, SHOWN, k).mean() - k) / (n - 1 - k) for k in ks])
    assert metric.value == pytest.approx(np.average(rnx, weights=1 / ks), abs=1e-5)
    assert metric.data["rnx"] == pytest.approx(rnx[np.array(metric.data["k"]) - 1], abs=1e-4)
    for name in ("trustworthiness", "continuity"):
        expected = [BY_ROW[name](TRUE, SHOWN, k).mean() if 2 * k < n else None for k in metric.data["k"]]
        assert metric.data[name] == pytest.approx(expected, abs=2e-5)


def test_counting_and_sorting_break_ties_alike_over_several_stretches():
    space, coordinates = space_in("hamming", rows=4500)
    coordinates = np.round(coordinates * 8)
    curves = measured(space, coordinates, "rnx", rows=100)[0].data
    for name in ("trustworthiness", "continuity", "knn"):
        counted = measured(space, coordinates, name, k=20, rows=100)[0].value
        assert counted == pytest.approx(curves[name][curves["k"].index(20)], abs=1e-5)


def test_the_shepard_diagram_counts_every_pair():
    data = measured(SPACE, MAP, "shepard")[0].data
    edges = data["original_edges"], data["map_edges"]
    pairs = (pdist(m).clip(max=edge[-1]) for m, edge in zip((SPACE.values, MAP), edges, strict=True))
    assert np.abs(data["counts"] - np.histogram2d(*pairs, edges)[0]).sum() < 0.002 * data["pairs"]
    assert np.sum(data["counts"]) == data["pairs"] == 260 * 259 // 2


def test_the_johnson_lindenstrauss_dimension_is_the_published_one():
    values = np.random.default_rng(0).normal(size=(10_000, 2)).astype(np.float32)
    metric = measured(values, values, "jl_dimension")[0]
    assert metric.value == 1842
    assert metric.data["dasgupta_gupta"] == johnson_lindenstrauss_min_dim(10_000, eps=0.2)


def test_rows_that_were_moved_at_random_are_flagged():
    values = np.random.default_rng(0).uniform(size=(1000, 2)).astype(np.float32)
    coordinates = values.copy()
    coordinates[:100] = (values[:100] + 0.5) % 1
    found = measure(Space(values), coordinates, [], None)
    assert found.points["misplaced"][:100].mean() > 0.95
    assert found.points["misplaced"][100:].mean() < 0.02
    assert [finding.code for finding in found.findings] == ["misplaced_rows"]


def class_means(values):
    return np.array([values[code == CODES].mean(axis=0) for code in np.unique(CODES)])


def test_class_neighbours_and_rankings_are_those_of_the_class_means():
    true, shown = (distances(class_means(values)) for values in (SPACE.values, MAP))
    metric = measured(SPACE, MAP, "knc", CODES)[0]
    assert (metric.value, metric.k) == (pytest.approx(oracles.knn(ranks(true), ranks(shown), 4).mean()), 4)
    taus = [stats.kendalltau(np.delete(true[i], i), np.delete(shown[i], i))[0] for i in range(len(true))]
    assert measured(SPACE, MAP, "class_ranking", CODES)[0].value == pytest.approx(np.mean(taus))


@pytest.mark.parametrize("metric", ["precomputed", "hamming"])
def test_a_distance_without_means_finds_the_classes_where_the_means_lie(metric):
    values = SPACE.values if metric == "precomputed" else (SPACE.values > 0).astype(np.float32)
    space = Space(distances(values).astype(np.float32) if metric == "precomputed" else values, metric)
    for name in ("knc", "class_ranking"):
        assert measured(space, MAP, name, CODES)[0].value == measured(values, MAP, name, CODES)[0].value


def test_class_sizes_give_each_label_its_share_spread_and_area():
    codes = np.digitize(SPACE.values[:, 0], [-1, 2])
    metric = measured(SPACE, MAP, "class_sizes", codes)[0]
    table = sorted(metric.data["classes"], key=lambda entry: entry["name"])
    spread, on_map = (
        np.array([np.median(pdist(m[codes == c])) for c in range(3)]) for m in (SPACE.values, MAP)
    )
    radii = [np.linalg.norm(MAP - np.median(MAP[codes == c], axis=0), axis=1) for c in range(3)]
    cores = [(codes == c) & (r <= np.quantile(r[codes == c], 0.9)) for c, r in enumerate(radii)]
    areas = np.array([ConvexHull(MAP[core]).volume for core in cores])
    shares = {"share": np.bincount(codes) / len(codes), "area_share": areas / areas.sum()}
    for name, expected in (shares | {"spread": spread, "map_spread": on_map}).items():
        assert [entry[name] for entry in table] == pytest.approx(expected, rel=1e-4), name
    assert metric.value == pytest.approx(max(on_map / spread) / min(on_map / spread), rel=1e-4)


def test_label_agreement_and_conflicts_leave_out_rows_without_a_label():
    codes = np.where(np.arange(SPACE.n) % 7 == 0, -1, CODES // 4)
    known, same = codes >= 0, codes[:, None] == codes
    metric, points = measured(SPACE, MAP, "label_agreement", codes)
    for value, rank in ((metric.value, SHOWN), (metric.data["original"], TRUE)):
        near = (oracles.near(rank, 10) & known)[known]
        assert value == pytest.approx(((near & same[known]).sum(axis=1) / near.sum(axis=1)).mean())
    assert np.isnan(points).tolist() == (~known).tolist()

    votes = oracles.near(TRUE, 10).astype(int) @ (codes[:, None] == np.arange(3))
    outvoted = (votes.max(axis=1) > 5) & (votes.argmax(axis=1) != codes)
    metric, points = measured(SPACE, MAP, "label_conflicts", codes)
    assert points[known].tolist() == outvoted[known].tolist()
    assert metric.data["rows"] == outvoted[known].sum() > 0


def test_equal_rows_take_their_commonest_label_and_the_others_are_reported():
    labels = labelled([0, 1, 1, -1, 2, 2, 0, 1, -1]).merged(np.array([0, 0, 0, 1, 1, 2, 2, -1, 3]))
    assert labels.codes.tolist() == [1, 2, 2, -1]
    [finding] = measure(Space(SPACE.values[:4]), MAP[:4], [], labels, defaults=False).findings
    assert (finding.code, finding.details["first_rows"]) == ("equal_rows_differ_in_label", [0, 6])


def test_a_map_that_sorts_noise_by_label_is_said_to_overstate_it():
    codes = np.arange(SPACE.n) % 2
    found = measure(SPACE, MAP + 100 * codes[:, None], [], labelled(codes))
    assert "separation_overstated" in [finding.code for finding in found.findings]


def test_the_baseline_is_the_pca_maps_score_whether_or_not_it_was_kept():
    space = Space(SPACE.values)
    first, again = (everything(space, MAP, CODES).metrics for _ in range(2))
    assert first == again
    principal = PCA(2).fit_transform(SPACE.values.astype(np.float64))
    for name, metric in everything(Space(SPACE.values), principal, CODES).metrics.items():
        assert first[name].pca == pytest.approx(metric.value, rel=1e-3), name
    assert everything(space, MAP, CODES // 4).metrics["label_agreement"].pca > first["label_agreement"].pca


def test_chance_is_what_shuffled_maps_score():
    rng, codes = np.random.default_rng(0), CODES[:80] // 2
    space = Space(SPACE.values[:80])
    draws = [everything(space, rng.permutation(MAP[:80]), codes).metrics for _ in range(50)]
    for name in MEASURES.keys() - {"distance_ratio", "jl_dimension", "label_conflicts", "class_sizes"}:
        values = [draw[name].value for draw in draws]
        assert abs(np.mean(values) - draws[0][name].chance) < 4 * stats.sem(values), name
    draws = [measured(space, MAP[:80], "label_conflicts", rng.permutation(codes // 2))[0] for _ in range(50)]
    values = [draw.value for draw in draws]
    assert abs(np.mean(values) - draws[0].chance) < 4 * stats.sem(values)


def test_sampled_values_err_by_about_their_standard_errors():
    space, coordinates = space_in("euclidean", rows=500)
    codes = (space.values[:, 0] > 0).astype(int)
    names = [name for name, about in MEASURES.items() if about.sample and name != "distance_ratio"]
    exact, errors = everything(space, coordinates, codes).metrics, {name: [] for name in names}
    specs = [MeasureSpec(name=name, rows=200) for name in names]
    for seed in range(40):  # The sampled positions are fixed, so other rows are moved there.
        order = np.random.default_rng(seed).permutation(space.n)
        found = measure(
            Space(space.values[order]), coordinates[order], specs, labelled(codes[order]), defaults=False
        )
        for name, metric in found.metrics.items():
            assert not metric.exact
            errors[name].append((metric.value - exact[name].value, metric.stderr))
    for name, pairs in errors.items():
        real, claimed = np.sqrt(np.mean(np.square(pairs), axis=0))
        assert 0.7 < real / claimed < 1.4, name


def test_ten_thousand_rows_are_measured_exactly_and_many_more_by_a_sample():
    space, coordinates = space_in("euclidean", rows=25_000)
    whole, _ = measured(space.values[:10_000], coordinates[:10_000], "trustworthiness")
    sampled, points = measured(space, coordinates, "trustworthiness")
    assert (whole.exact, whole.stderr, sampled.exact, np.isfinite(points).sum()) == (True, None, False, 4000)
    assert sampled.value == pytest.approx(whole.value, abs=4 * sampled.stderr)


def test_a_sample_does_not_hide_the_extreme_pairs():
    space, coordinates = space_in("euclidean", rows=3000)
    exact, sampled = (measured(space, coordinates, "distance_ratio", rows=rows)[0] for rows in (3000, 100))
    assert sampled.data == pytest.approx(exact.data, rel=0.02)


def test_a_sampled_rows_score_is_its_exact_one():
    exact, sampled = (measured(SPACE, MAP, "continuity", rows=rows)[1] for rows in (260, 100))
    known = ~np.isnan(sampled)
    assert (known.sum(), sampled[known].tolist()) == (100, exact[known].tolist())


@pytest.mark.parametrize(("scale", "shift"), [(2.0**-100, 0), (2.0**100, 0), (1, 1e9)])
def test_no_measure_depends_on_units_or_on_where_the_map_lies(scale, shift):
    usual = everything(SPACE, MAP, CODES).metrics
    moved = everything(Space(SPACE.values * np.float32(scale)), MAP.astype(float) * scale**2 + shift, CODES)
    for name, metric in moved.metrics.items():
        assert metric.value == pytest.approx(usual[name].value, rel=1e-3), name


def test_a_wild_row_leaves_the_others_their_neighbours():
    values = np.vstack([SPACE.values, np.full((1, 12), 1e15, np.float32)])
    points = measured(values, np.vstack([MAP, [[1e12, 0]]]), "knn")[1]
    assert points[:-1] == pytest.approx(oracles.knn(TRUE, SHOWN, 10))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("rows", [2, 3, 4, 5, 21])
def test_few_rows_get_a_value_or_a_reason(metric, rows):
    space, coordinates = space_in(metric, rows=rows)
    found = everything(space, coordinates, np.arange(rows) % 3).metrics
    for name, score in found.items():
        assert score.reason if score.value is None else np.isfinite(score.value), name
    assert found["knn"].k == max((rows - 1) // 2, 1)
    assert (found["knn"].value is None) == (rows == 2)


@pytest.mark.parametrize("codes", [np.zeros(260, int), np.arange(260), np.where(np.arange(260) < 3, 0, -1)])
def test_a_map_of_one_point_and_a_useless_label_get_reasons(codes):
    found = everything(SPACE, np.zeros_like(MAP), codes).metrics
    defined = {name for name, score in found.items() if score.reason is None}
    assert defined == {*BY_ROW, "misplaced", "rnx", "triplets", "jl_dimension"}
    for name in defined - {"jl_dimension"}:
        assert found[name].value == pytest.approx(found[name].chance, abs=0.05), name


def test_a_map_with_holes_is_refused():
    with pytest.raises(Invalid, match="NaN"):
        measure(SPACE, np.where(MAP > 3, np.nan, MAP), [], None)


def test_the_number_of_threads_changes_no_value():
    space, coordinates = space_in("cosine", rows=700)
    allowed = threads.count()
    together = everything(Space(space.values, "cosine"), coordinates, np.arange(700) % 9)
    threads.allow(1)
    try:
        assert everything(space, coordinates, np.arange(700) % 9).metrics == together.metrics
    finally:
        threads.allow(allowed)
