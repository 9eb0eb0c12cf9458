"""The descriptive scores against scikit-learn and plain sums, and the comparison of maps whose islands are known."""

from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import NearestNeighbors

from benchmarks.calibration import prepare
from mapledger.science.evidence import Map, audit_claim, audit_job
from mapledger.science.space import Labels

KIND = np.repeat([0, 1, 2], [250, 150, 100])
NOISE = np.random.default_rng(0).normal(size=(500, 6))
APART = 7 * NOISE + 33 * np.eye(3, 6)[KIND] + 100
CLOSE = 7 * NOISE + 10 * np.eye(3, 6)[KIND]


def claim(values, kind=KIND):
    return audit_claim(*prepare(values), Labels(kind, ("a", "b", "c")), set())


def near(value):
    """The record keeps three digits."""
    return pytest.approx(value, rel=6e-3)


def neighbours(values, k):
    return NearestNeighbors(n_neighbors=k).fit(values).kneighbors(return_distance=False)


@pytest.mark.parametrize(("values", "of"), [(APART, "supported"), (CLOSE, "offered")], ids=["apart", "close"])
def test_scores_match_their_definitions(values, of):
    described = claim(values).audit.description
    distances, same = pdist(values), pdist(KIND[:, None]) == 0
    probe = LinearDiscriminantAnalysis(priors=np.full(3, 1 / 3))
    assert described.of == of
    assert described.silhouette == near(silhouette_score(values, KIND))
    assert described.within_distance == near(distances[same].mean())
    assert described.between_distance == near(distances[~same].mean())
    assert described.probe_accuracy == pytest.approx(
        cross_val_score(probe, values, KIND, scoring="balanced_accuracy").mean(), abs=0.02
    )
    assert described.crossing_share == {
        k: near(np.mean(KIND[neighbours(values, k)] != KIND[:, None])) for k in (5, 10, 15)
    }

    means = np.array([values[kind == KIND].mean(0) for kind in range(3)])
    pooled = np.cov(values - means[KIND], rowvar=False, bias=True)
    mixed = sum(
        np.mean(kind == KIND) * multivariate_normal(means[kind], pooled).pdf(values) for kind in range(3)
    )
    single = multivariate_normal(values.mean(0), np.cov(values, rowvar=False, bias=True)).pdf(values)
    more_parameters = 2 * 6 + 2
    assert described.mixture_gain == near(
        (2 * np.log(mixed / single).sum() - more_parameters * np.log(500)) / 500
    )


def test_edges_confidence_and_features_match_their_definitions():
    audited = claim(APART)
    names = {"a": 0, "b": 1, "c": 2}
    assert len(audited.audit.pairs) == 3
    for pair in audited.audit.pairs:
        for k, edges in pair.crossing_edges.items():
            ends = np.sort(np.stack(np.broadcast_arrays(KIND[:, None], KIND[neighbours(APART, k)]), axis=-1))
            assert edges == np.all(ends == sorted([names[pair.a], names[pair.b]]), axis=-1).sum()
    assert any(pair.crossing_edges[15] for pair in audited.audit.pairs)
    assert audited.confidence == pytest.approx(np.mean(KIND[neighbours(APART, 15)] == KIND[:, None], axis=1))
    for kind, group in enumerate(audited.audit.groups):
        shift = APART[kind == KIND, kind].mean() - APART[kind != KIND, kind].mean()
        assert (group.features[0].name, group.rows) == (f"f{kind}", np.sum(kind == KIND))
        assert group.features[0].difference == near(shift / APART[:, kind].std())


def test_communities_and_the_bootstrap_find_real_groups_again_and_not_shuffled_ones():
    real = claim(APART).audit.description
    shuffled = claim(APART, np.random.default_rng(0).permutation(KIND)).audit.description
    assert real.resampling > 0.95 > 0.4 > shuffled.resampling
    assert real.community_agreement > 0.4 > 0.05 > abs(shuffled.community_agreement)


def test_a_boundary_that_rests_on_one_feature_is_lost_without_it():
    audit = claim(NOISE + 12 * np.eye(1, 6, 2) * (KIND > 0)[:, None], (KIND > 0).astype(int)).audit
    rescaled, dropped = audit.description.variants
    assert rescaled.survives
    assert (dropped.survives, dropped.groups_supported) == (False, 1)
    assert "“f2”" in dropped.change


def test_a_profile_is_empty_across_a_gap_and_full_across_a_cut():
    kind = (KIND > 0).astype(int)
    (gap,) = claim(NOISE + 14 * np.eye(1, 6) * kind[:, None], kind).audit.pairs
    (cut,) = claim(NOISE, (NOISE[:, 0] > 0).astype(int)).audit.pairs
    assert (gap.verdict, cut.verdict) == ("gap", "not_shown")
    middle = slice(22, 26)
    assert np.add(gap.profile.a, gap.profile.b)[middle].sum() == 0
    assert np.add(cut.profile.a, cut.profile.b)[middle].min() > 0


def drawn(perplexity, islands, seed=0, method="tsne"):
    """A map with one round island for each value of `islands`."""
    random = np.random.default_rng([perplexity, seed])
    angle, radius = random.uniform(0, 2 * np.pi, 500), np.sqrt(random.random(500))
    points = np.column_stack([10 * islands + radius * np.cos(angle), radius * np.sin(angle)])
    return Map(f"{perplexity}/{seed}", method, seed, {"perplexity": perplexity}, points)


ONE = np.zeros(500)


@pytest.mark.parametrize(
    ("maps", "stability"),
    [
        ([drawn(10, KIND), drawn(30, KIND)], "stable"),
        ([drawn(10, KIND), drawn(30, KIND), drawn(0, ONE, method="pca")], "stable"),
        ([drawn(10, KIND), drawn(30, KIND), drawn(50, ONE)], "parameter_sensitive"),
        ([drawn(30, KIND), drawn(30, KIND, seed=1)], "not_examined"),
        ([drawn(30, KIND), drawn(0, KIND, method="pca")], "not_examined"),
        ([], "not_examined"),
    ],
)
def test_evidence_is_consistent_only_when_settings_agree(maps, stability):
    evidence = audit_job(*prepare(APART), maps, set()).audit
    assert (evidence.groups_supported, evidence.stability) == (3, stability)
    assert (
        evidence.consistent
        == ("consistent evidence of 3 groups" in evidence.summary)
        == (stability == "stable")
    )


def test_islands_that_every_map_shows_are_still_no_groups_in_one_gaussian():
    halves = (NOISE[:, 0] > 0).astype(int)
    evidence = audit_job(*prepare(NOISE), [drawn(10, halves), drawn(30, halves)], set()).audit
    assert (evidence.stability, evidence.verdict, evidence.consistent) == ("stable", "not_shown", False)
    assert evidence.description.probe_accuracy > 0.9


def test_the_sweep_counts_and_compares_islands():
    partitions = [KIND, KIND, np.minimum(KIND, 1)]
    maps = [drawn(perplexity, one) for perplexity, one in zip((10, 30, 50), partitions, strict=True)]
    evidence = audit_job(*prepare(APART), maps, set()).audit
    assert [(row.setting, row.most) for row in evidence.sweep.by_setting] == [
        ("t-SNE (perplexity 10)", 3),
        ("t-SNE (perplexity 30)", 3),
        ("t-SNE (perplexity 50)", 2),
    ]
    assert evidence.sweep.agreement == near(
        np.mean([adjusted_rand_score(*p) for p in combinations(partitions, 2)])
    )
    assert evidence.sweep.surviving == 1
    assert [group.maps for group in evidence.groups] == [3, 2, 2]


def test_groups_that_the_maps_hide_are_found():
    audited = audit_job(*prepare(APART), [drawn(10, ONE), drawn(30, ONE)], set())
    assert adjusted_rand_score(KIND, audited.groups.codes) > 0.99
    assert [finding.code for finding in audited.findings] == ["hidden_groups"]
