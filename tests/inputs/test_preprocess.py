"""Each preprocessing step and its fitted state, against scikit-learn or the step's plain definition."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pydantic import TypeAdapter
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import FunctionTransformer, Normalizer, RobustScaler, StandardScaler, normalize

from mapledger.errors import Invalid
from mapledger.matrices import dense
from mapledger.schemas.preprocess import Step
from mapledger.science import pca, preprocess
from mapledger.science.space import Source

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(RNG.gamma(1, 2, 40) * RNG.gamma(2, 0.5, (330, 40))).astype(float)
SEEN, NEW = COUNTS[:300], COUNTS[300:]
NOISE = RNG.normal(size=(300, 6))
FORMS = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])


def fit(matrix, *steps, metric="euclidean", **annotations):
    source = Source(matrix, [f"f{j}" for j in range(matrix.shape[1])], pa.table(annotations))
    spelled = [{"op": step} if isinstance(step, str) else step for step in steps]
    return preprocess.fit(source, TypeAdapter(list[Step]).validate_python(spelled), metric)


def embedded(prepared):
    return prepared.expand(dense(prepared.space.values))


def findings(prepared):
    return {finding.code: finding.details for finding in prepared.findings}


def close(ours, theirs):
    np.testing.assert_allclose(dense(ours), theirs, rtol=1e-6, atol=1e-6)


def plainly(change):
    return lambda _: FunctionTransformer(change)


ORACLES = [
    ({"op": "standardize"}, lambda centred: StandardScaler(with_mean=centred)),
    ({"op": "log1p"}, plainly(lambda x: np.log(1 + x))),
    ({"op": "arcsinh", "cofactor": 3}, plainly(lambda x: np.log(x / 3 + np.sqrt((x / 3) ** 2 + 1)))),
    ({"op": "normalize_l2"}, lambda _: Normalizer()),
    ({"op": "normalize_total", "target_sum": 100}, plainly(lambda x: 100 * normalize(x, "l1"))),
    ({"op": "normalize_total"}, plainly(lambda x: np.median(SEEN.sum(axis=1)) * normalize(x, "l1"))),
    ({"op": "select_columns", "columns": [f"f{j}" for j in range(9)]}, plainly(lambda x: x[:, :9])),
    ({"op": "select_columns", "columns": ["f0"], "exclude": True}, plainly(lambda x: x[:, 1:])),
    ({"op": "pca", "n_components": 7}, lambda _: PCA(7, svd_solver="full")),
]


@FORMS
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("step", "oracle"), ORACLES, ids=[step["op"] for step, _ in ORACLES])
def test_a_step_and_its_fitted_state_agree_with_the_oracle(step, oracle, dtype, form):
    prepared, fitted = fit(form(SEEN.astype(dtype)), step), oracle(form is np.asarray).fit(SEEN)
    close(embedded(prepared), fitted.transform(SEEN))
    close(preprocess.apply(prepared, form(NEW)), fitted.transform(NEW))
    assert sparse.issparse(prepared.space.values) == (form is not np.asarray and step["op"] != "pca")


@FORMS
def test_robust_scale_keeps_the_deviation_of_a_column_without_a_quartile_range(form):
    fitted = RobustScaler(with_centering=form is np.asarray).fit(SEEN)
    flat = np.ptp(np.quantile(SEEN, [0.25, 0.75], axis=0), axis=0) == 0
    flat &= SEEN.any(axis=0)
    assert 0 < flat.sum() < 10
    fitted.scale_[flat] = SEEN.std(axis=0)[flat]
    prepared = fit(form(SEEN), "robust_scale")
    close(embedded(prepared), fitted.transform(SEEN))
    close(preprocess.apply(prepared, form(NEW)), fitted.transform(NEW))


@FORMS
@pytest.mark.parametrize("strategy", ["median", "mean", "zero"])
def test_impute_fills_new_rows_with_what_it_learned(strategy, form):
    holed = np.where(np.random.default_rng(1).random(COUNTS.shape) < 0.05, np.nan, COUNTS)
    holed[:300, 0], holed[300, 0] = SEEN[:, 0], np.nan
    fitted = SimpleImputer(strategy=strategy.replace("zero", "constant")).fit(holed[:300])
    prepared = fit(form(np.nan_to_num(holed[:300], nan=np.inf)), {"op": "impute", "strategy": strategy})
    close(embedded(prepared), fitted.transform(holed[:300]))
    close(preprocess.apply(prepared, form(holed[300:])), fitted.transform(holed[300:]))
    assert findings(prepared)["missing_values"]["count"] == np.isnan(holed[:300]).sum()


@FORMS
def test_highly_variable_is_seurats_binned_dispersion_of_the_unlogged_values(form):
    rng = np.random.default_rng(2)
    shapes = rng.uniform(0.3, 9, 600)
    counts = rng.poisson(rng.uniform(0.2, 5, 600) * rng.gamma(shapes, 1 / shapes, (200, 600))).astype(float)
    genes = pd.DataFrame({"mean": counts.mean(axis=0), "variance": counts.var(axis=0, ddof=1)})
    dispersion = np.log(genes["variance"] / genes["mean"])
    alike = dispersion.groupby(pd.cut(np.log1p(genes["mean"]), 20), observed=True)
    best = ((dispersion - alike.transform("mean")) / alike.transform("std")).nlargest(50).index.sort_values()
    prepared = fit(form(counts), "log1p", {"op": "highly_variable", "n_features": 50})
    close(embedded(prepared), np.log1p(counts[:, best]))
    assert preprocess.feature_names(prepared, list(range(600))) == list(best)


def test_highly_variable_takes_the_variance_of_signed_values():
    values = NOISE * [1, 5, 1, 4, 1, 3]
    close(embedded(fit(values, {"op": "highly_variable", "n_features": 2})), values[:, [1, 3]])


@FORMS
@pytest.mark.parametrize("shape", [(90, 30), (30, 90), (1300, 1210)], ids=["covariance", "gram", "krylov"])
def test_each_way_to_principal_components_agrees_with_the_svd(shape, form):
    rng = np.random.default_rng(3)
    rates = rng.gamma(0.3, 1, (shape[0], 8)) @ rng.gamma(0.3, 0.3, (8, shape[1]))
    values = rng.poisson(rates).astype(float)
    ours, theirs = pca.fit(form(values), 5), PCA(5, svd_solver="arpack", random_state=0).fit(values)
    close(ours.explained_variance, theirs.explained_variance_)
    close(ours.project(form(values)), theirs.transform(values))


@FORMS
def test_a_new_row_goes_through_a_chain_to_the_same_bytes_alone_or_in_a_batch(form):
    chain = ["normalize_total", "log1p", {"op": "highly_variable", "n_features": 30}, "standardize"]
    prepared = fit(form(SEEN), *chain, {"op": "pca", "n_components": 9})
    assert preprocess.apply(prepared, form(SEEN)).tobytes() == prepared.space.values.tobytes()
    assert preprocess.apply(prepared, form(SEEN[[77]])).tobytes() == prepared.space.values[77].tobytes()
    assert [(step.rows, step.columns) for step in prepared.applied][1:] == [
        (300, 40),
        (300, 30),
        (300, 30),
        (300, 9),
    ]
    assert len({step.output_hash for step in prepared.applied}) == 5


def test_empty_columns_change_no_principal_component():
    hollow = np.kron(SEEN, [0, 1, 0])
    close(
        pca.fit(sparse.csr_array(hollow), 5).project(hollow), PCA(5, svd_solver="full").fit_transform(hollow)
    )


def test_new_rows_must_be_complete_and_as_wide():
    prepared = fit(NOISE, "standardize")
    with pytest.raises(Invalid, match="5 columns and the dataset has 6"):
        preprocess.apply(prepared, NOISE[:, :5])
    with pytest.raises(Invalid, match="no finite value at row 0"):
        preprocess.apply(prepared, NOISE * np.nan)


SITE, AGE = np.array(["a", "b", "c"] * 100), np.arange(300.0)
GAPPY = np.where((AGE % 10 == 0)[:, None], 0, SEEN)
GAPPY[[5, 6], 3] = np.nan, -np.inf


@FORMS
@pytest.mark.parametrize(
    ("step", "kept"),
    [
        ({"op": "select_rows", "column": "site", "values": ["a", "c"]}, SITE != "b"),
        ({"op": "select_rows", "column": "site", "values": ["a"], "exclude": True}, SITE != "a"),
        ({"op": "select_rows", "column": "age", "minimum": 20, "maximum": 80}, abs(AGE - 50) <= 30),
        ({"op": "drop_incomplete"}, np.isfinite(GAPPY).all(axis=1)),
        ({"op": "drop_empty"}, AGE % 10 != 0),
        ({"op": "drop_empty", "min_features": 25}, np.count_nonzero(GAPPY, axis=1) >= 25),
    ],
)
def test_dropped_rows_keep_their_place(step, kept, form):
    prepared = fit(form(GAPPY), step, {"op": "impute", "strategy": "zero"}, site=SITE, age=AGE)
    close(embedded(prepared), np.where(kept[:, None], np.nan_to_num(GAPPY, neginf=0), np.nan))
    assert findings(prepared)["dropped_rows"] == {"dropped": (~kept).sum(), step["op"]: (~kept).sum()}


def test_subsample_follows_its_seed_and_favours_no_row():
    kept = np.array(
        [fit(NOISE, {"op": "subsample", "n": 100, "seed": seed}).row_index >= 0 for seed in [0, *range(60)]]
    )
    assert (kept.sum(axis=1) == 100).all()
    assert (kept[0] == kept[1]).all()
    assert len(np.unique(kept, axis=0)) == 60
    assert kept.reshape(61, 6, 50).mean(axis=(0, 2)) == pytest.approx(1 / 3, abs=0.03)


def test_held_out_rows_are_those_that_only_chance_left_out():
    prepared = fit(GAPPY, {"op": "subsample", "n": 100}, "drop_incomplete", "drop_empty")
    usable = np.isfinite(GAPPY).all(axis=1) & GAPPY.any(axis=1)
    assert (prepared.held_out == usable & (prepared.row_index < 0)).all()


@pytest.mark.parametrize("step", ["standardize", "robust_scale"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_constant_column_is_scaled_to_zero_and_not_to_noise(step, dtype):
    wobbly = np.where(AGE % 2, dtype(0.3), np.nextafter(dtype(0.3), dtype(1)))
    prepared = fit(np.c_[NOISE, np.full(300, 7), wobbly].astype(dtype), step)
    assert not embedded(prepared)[:, 6:].any()
    assert findings(prepared)["constant_columns"] == {"count": 2, "columns": ["f6", "f7"]}


@pytest.mark.parametrize(
    "steps", [[], ["standardize"], [{"op": "pca", "n_components": 6}]], ids=["none", "z", "pca"]
)
@pytest.mark.parametrize(
    "changed",
    [
        NOISE * 1e-8,
        NOISE * 1e8,
        NOISE * 1e-100,
        NOISE * 1e100,
        NOISE + 1e12,
        np.r_[NOISE, np.full((1, 6), 1e20)],
    ],
    ids=["1e-8", "1e8", "1e-100", "1e100", "offset", "wild row"],
)
def test_distances_survive_any_scale_any_offset_and_a_wild_row(changed, steps):
    space = embedded(fit(changed, *steps))
    ours, theirs = pdist(space[:300]), pdist(embedded(fit(NOISE, *steps)))
    np.testing.assert_allclose(ours / ours.mean(), theirs / theirs.mean(), atol=1e-3)
    assert np.isfinite(np.square(space - space[0]).sum(axis=1)).all()


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "cityblock", "jaccard", "hamming"])
@FORMS
def test_narrowing_changes_no_distance_of_any_metric(metric, form):
    values = SEEN + np.r_[1e9, np.zeros(39)] * (form is np.asarray and metric in ("euclidean", "hamming"))
    ours = embedded(fit(form(values), metric=metric.replace("cityblock", "manhattan")))
    close(pdist(ours, metric), pdist(values != 0 if metric == "jaccard" else values, metric))


def test_a_wild_row_and_a_dominant_column_are_findings_and_plain_noise_has_none():
    assert findings(fit(NOISE)) == {}
    assert findings(fit(np.r_[NOISE, np.full((1, 6), 50)])) == {
        "extreme_outliers": {"count": 1, "rows": [300]}
    }
    stretched = NOISE * [1, 1, 30, 1, 1, 1]
    share = stretched.var(axis=0)[2] / stretched.var(axis=0).sum()
    found = findings(fit(stretched, {"op": "pca", "n_components": 3}))
    assert found == {"dominant_column": {"column": "f2", "share": pytest.approx(share, abs=1e-4)}}
    assert findings(fit(stretched, "standardize")) == {}


@pytest.mark.parametrize(
    ("values", "steps", "words"),
    [
        (NOISE, ["standardize", "log1p"], "log1p makes an infinite or NaN value at row"),
        (NOISE, ["normalize_total"], "negative value at row 1"),
        (NOISE * 1e200, [], "start with an arcsinh step"),
        (NOISE * [np.nan, 1, 1, 1, 1, 1], ["impute"], "'f0' has no value to impute from"),
        (NOISE, [{"op": "select_rows", "column": "site", "values": ["d"]}], "'d', which no row has"),
        (NOISE, [{"op": "select_rows", "column": "site", "minimum": 1}], "does not hold numbers"),
        (NOISE, [{"op": "drop_empty", "min_features": 7}], "the job has 0 rows"),
    ],
    ids=range(7),
)
def test_a_step_refuses_what_it_cannot_take(values, steps, words):
    with pytest.raises(Invalid, match=words):
        fit(values, *steps, site=SITE)
