import pytest
from pydantic import TypeAdapter, ValidationError

from mapledger.errors import Invalid
from mapledger.planning import embeddings as plan
from mapledger.schemas.embeddings import EmbeddingSpec, Setting

SPECS = TypeAdapter(list[EmbeddingSpec])


def expand(*specs, seeds=None, rows=1000, limit=1000):
    return plan.expand(SPECS.validate_python(specs) if specs else None, seeds, rows, 20, limit)


def setting(method, **requested):
    return Setting(method=method, seed=0, requested=requested)


def resolve(method, rows=1000, **requested):
    return plan.resolve(setting(method, **requested), rows, 20, "euclidean")


def test_sweep_is_settings_times_seeds_in_order():
    settings = expand(
        {"method": "tsne", "perplexity": [5, 30], "init": "pca"}, {"method": "pca"}, seeds=[3, 1]
    )
    assert [(s.method, s.requested, s.seed) for s in settings] == [
        ("tsne", {"perplexity": 5, "init": "pca"}, 3),
        ("tsne", {"perplexity": 5, "init": "pca"}, 1),
        ("tsne", {"perplexity": 30, "init": "pca"}, 3),
        ("tsne", {"perplexity": 30, "init": "pca"}, 1),
        ("pca", {}, 3),
        ("pca", {}, 1),
    ]


@pytest.mark.parametrize(("given", "runs"), [([30, 155], [[30, 155]]), ([[5, 9], [6, 8]], [[5, 9], [6, 8]])])
def test_multiscale_is_swept_only_as_a_list_of_lists(given, runs):
    assert [s.requested["multiscale"] for s in expand({"method": "tsne", "multiscale": given})] == runs


def test_vast_sweep_is_refused_before_it_is_expanded():
    values = list(range(1, 1001))
    with pytest.raises(Invalid, match="1,000,000,000,000 runs"):
        expand(
            {"method": "tsne", "perplexity": values, "n_iter": values, "exaggeration": values}, seeds=values
        )


@pytest.mark.parametrize("rows", [5, 6, 7, 10, 16, 23, 31, 50, 91, 100, 137, 301, 10_000, 10**6])
def test_standard_study_fits_the_data(rows):
    study = expand(rows=rows)
    used = [plan.resolve(s, rows, 20, "euclidean") for s in study]
    perplexities = {values["perplexity"] for values in used if "perplexity" in values}

    assert len({s.model_dump_json() for s in study}) == len(study)
    assert len(study) == 13 or rows < 16
    assert max(perplexities) <= (rows - 1) / 3
    assert max(plan.neighbors_needed(s, rows) for s in study) < rows
    assert used[plan.recommended(study, rows)] == resolve("tsne", rows)


def test_recommendation_prefers_the_conventional():
    settings = [
        setting("pca"),
        setting("umap", supervised="type"),
        setting("tsne", perplexity=100),
        setting("tsne", perplexity=30, dof=0.5),
        setting("umap", min_dist=0.1),
    ]
    assert [plan.recommended(settings[:count]) for count in range(1, 6)] == [0, 1, 2, 3, 4]


def test_automatic_values_follow_the_size():
    small, large = resolve("tsne", 61), resolve("tsne", 10**6)
    assert (small["perplexity"], small["exaggeration"], small["learning_rate"]) == (20, 1, 61)
    assert (large["perplexity"], large["exaggeration"], large["learning_rate"]) == (30, 4, 250_000)
    assert resolve("tsne", learning_rate=200)["early_learning_rate"] == 200
    assert [resolve("umap", rows)["n_neighbors"] for rows in (10, 1000)] == [9, 15]
    stock = [resolve("tsne", rows, engine="stock")["negative_gradient_method"] for rows in (9999, 10_000)]
    assert stock == ["bh", "fft"]


@pytest.mark.parametrize(
    ("method", "rows", "requested", "field", "way_out"),
    [
        ("tsne", 80, {"perplexity": 100}, "perplexity", "use 1 to 79 (up to 26 is usual)"),
        ("tsne", 80, {"multiscale": [10, 80]}, "multiscale", "use 1 to 79"),
        ("tsne", 80, {"multiscale": [5, 9], "perplexity": 5}, "multiscale", "one of the two"),
        ("tsne", 80, {"engine": "accelerated", "n_components": 3}, "engine", "'stock'"),
        ("tsne", 4, {}, "dataset", "at least 5"),
        ("umap", 80, {"n_neighbors": 80}, "n_neighbors", "use 2 to 79"),
        ("umap", 30, {"n_components": 29}, "n_components", "use 2 to 28"),
        ("umap", 80, {"min_dist": 2}, "min_dist", "use 0 to 1"),
        ("umap", 80, {"init": "pca", "init_run": "run_1"}, "init_run", "one of the two"),
        ("pca", 80, {"n_components": 21}, "n_components", "use 2 to 20"),
    ],
)
def test_impossible_value_is_refused_with_the_way_out(method, rows, requested, field, way_out):
    with pytest.raises(Invalid) as refusal:
        resolve(method, rows, **requested)
    assert refusal.value.field == field and way_out in refusal.value.message


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("n_components", 50, "less than or equal to 3"),
        ("perplexity", [5, -1], "greater than or equal to 1, not -1"),
        ("perplexity", [], "at least 1 item"),
        ("perplexity", float("nan"), "finite"),
        ("multiscale", [30], "at least 2 items"),
        ("init", "tsne", "'pca', 'spectral' or 'random'"),
        ("learning_rate", 0, "greater than 0"),
        ("min_dist", 0.1, "Extra inputs"),
    ],
)
def test_value_out_of_range_draws_one_complaint(name, value, complaint):
    with pytest.raises(ValidationError) as refusal:
        SPECS.validate_python([{"method": "tsne", name: value}])
    (error,) = refusal.value.errors()
    assert error["loc"][-1] == name and complaint in error["msg"]


def test_setting_names_what_else_it_needs():
    asked = setting("umap", init_run="run_1", supervised="type", n_neighbors=20)
    assert (plan.start_run(asked), plan.supervised_by(asked)) == ("run_1", "type")
    assert (plan.start_run(setting("pca")), plan.supervised_by(setting("tsne"))) == (None, None)
    needs = [
        plan.neighbors_needed(s, 1000) for s in (asked, setting("tsne", multiscale=[5, 50]), setting("pca"))
    ]
    assert needs == [19, 150, 0]


def test_memory_estimate_admits_a_million_rows_and_grows_with_the_neighbourhood():
    usual, wide = (plan.estimate_bytes(setting("tsne", perplexity=p), 10**6, 50) for p in (30, 300))
    assert usual < 6e9 < 5 * usual < wide
