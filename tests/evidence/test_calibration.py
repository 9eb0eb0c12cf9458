"""A slice of benchmarks/calibration.py, and the faults that tuning found."""

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from benchmarks import calibration_causes as causes
from benchmarks.calibration import claimed, generator, make_maps, prepare
from benchmarks.calibration_shapes import GROUPS, NO_GROUPS
from mapledger import examples
from mapledger.schemas import preprocess as ops
from mapledger.science import preprocess
from mapledger.science.evidence import audit_claim, audit_job
from mapledger.science.space import Labels, Source

ROWS = 800


@pytest.fixture(scope="module", autouse=True)
def one_blas_thread():
    """As in a worker."""
    with threadpool_limits(1, "blas"):
        yield


def fitted(values, steps, metric):
    source = Source(values, [f"f{j}" for j in range(values.shape[1])], pa.table({}))
    return source, preprocess.fit(source, steps, metric)


@pytest.mark.parametrize("name", NO_GROUPS)
def test_no_groups_are_found_where_there_are_none(name):
    source, prepared = prepare(NO_GROUPS[name](generator(name, ROWS, 0), ROWS))
    assert audit_job(source, prepared, [], set()).audit.groups_supported == 1
    assert claimed(source, prepared, 4, seed=0).groups_supported == 1


def test_a_gap_between_the_tips_of_a_bent_cloud_does_not_split_it():
    source, prepared = prepare(NO_GROUPS["banana, 6-d"](generator("banana, 6-d", ROWS, 1001), ROWS))
    assert audit_job(source, prepared, make_maps(prepared.space, 1001), set()).audit.groups_supported == 1


@pytest.mark.parametrize("name", list(GROUPS)[::2])
def test_plain_groups_are_counted(name):
    groups, draw = GROUPS[name]
    source, prepared = prepare(draw(generator(name, ROWS, 0), ROWS))
    evidence = audit_job(source, prepared, make_maps(prepared.space, seed=0), set()).audit
    assert (evidence.verdict, evidence.groups_supported) == ("separated", groups)


def test_kobak_and_berens_fifteen_types_are_found_without_their_labels():
    sample = examples.generate("kobak_berens", 42)
    audited = audit_job(*prepare(sample.values), [], set())
    assert audited.audit.groups_supported == 15
    assert adjusted_rand_score(sample.labels, audited.groups.codes) > 0.9


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", causes.PLANTED)
def test_a_planted_fault_is_named_and_a_shuffled_column_is_not(name, seed):
    random = generator(name, 500, seed)
    case, shuffled = causes.PLANTED[name](random, 500), causes.shuffled(random, 500)
    evidence = audit_job(*prepare(case.values, case.annotations | shuffled), [], set()).audit
    assert case.is_named(evidence)
    assert not {found.name for found in evidence.explanations} & set(shuffled)


@pytest.mark.parametrize("seed", [1002, 1003, 3004])
def test_a_block_of_near_duplicates_inside_a_group_is_named(seed):
    name = "A block of duplicates, exact or nearly"
    case = causes.PLANTED[name](generator(name, ROWS, seed), ROWS)
    assert case.is_named(audit_job(*prepare(case.values), [], set()).audit)


SINGLE_CELL = [ops.NormalizeTotal(), ops.Log1p()]


@pytest.mark.parametrize(
    ("features", "steps", "metric"),
    [
        (20, [ops.NormalizeL2()], "euclidean"),
        (120, [], "jaccard"),
        (200, [], "cosine"),
        (100, [*SINGLE_CELL, ops.Pca(n_components=50)], "euclidean"),
        (100, [*SINGLE_CELL, ops.Standardize(), ops.Pca(n_components=50)], "euclidean"),
    ],
)
def test_sparse_counts_stay_one_group_when_their_rows_are_scaled(features, steps, metric):
    counts = np.random.default_rng(0).poisson(0.6 / np.arange(1, features + 1) ** 0.6, (ROWS, features))
    counts = counts[counts.any(1)].astype(float)
    source, prepared = fitted(counts, steps, metric)
    assert audit_job(source, prepared, [], set()).audit.groups_supported == 1
    # The partition that the holes between counts favour most.
    first = Labels((counts[:, 0] > 0).astype(int), ("without", "with"))
    assert audit_claim(source, prepared, first, set()).audit.verdict == "not_shown"


def test_sparse_cell_types_are_found_all_the_same():
    random, kind = np.random.default_rng(0), np.arange(ROWS) % 4
    rates = random.lognormal(-1.6, 1, 500) * np.where(random.random((4, 500)) < 0.1, 6, 1)
    counts = sparse.csr_array(random.poisson(rates[kind]).astype(float))
    audited = audit_job(*fitted(counts, [*SINGLE_CELL, ops.Pca(n_components=50)], "euclidean"), [], set())
    assert adjusted_rand_score(kind, audited.groups.codes) > 0.99


def test_under_cosine_the_two_ends_of_a_cloud_are_no_groups_but_rays_are():
    random = np.random.default_rng(0)
    cloud = random.normal(size=(ROWS, 20)) * np.r_[10, np.ones(19)]
    rays = (np.eye(3, 20)[np.arange(ROWS) % 3] + 0.05 * random.normal(size=(ROWS, 20))) * random.lognormal(
        size=(ROWS, 1)
    )
    found = [audit_job(*fitted(values, [], "cosine"), [], set()).audit for values in (cloud, rays)]
    assert [evidence.groups_supported for evidence in found] == [1, 3]


@pytest.mark.parametrize("copies", [4, 12, 40])
def test_noisy_copies_of_a_few_rows_do_not_pass_for_groups(copies):
    random = np.random.default_rng(0)
    values = np.repeat(random.normal(size=(480 // copies, 10)), copies, axis=0)
    evidence = audit_job(*prepare(values + 1e-4 * random.normal(size=values.shape)), [], set()).audit
    (found,) = evidence.explanations
    assert found.kind == "duplicates"
    assert evidence.groups_supported == 1 or "explained by duplicate rows" in evidence.statement


def test_many_rows_do_not_make_a_branch_between_two_forks_a_valley():
    name = "tree, 7 branches"
    source, prepared = prepare(NO_GROUPS[name](generator(name, 3000, 2), 3000))
    assert claimed(source, prepared, 8, seed=2).groups_supported == 1


def test_a_ball_is_told_from_the_shell_around_it():
    groups, draw = GROUPS["a ball in a shell"]
    assert (
        audit_job(*prepare(draw(generator("ball", ROWS, 0), ROWS)), [], set()).audit.groups_supported
        == groups
    )


def test_a_rare_code_for_no_value_is_named_and_is_no_consistent_group():
    values = np.random.default_rng(0).normal(size=(5000, 5))
    values[:50, 2] = -999
    evidence = audit_job(*prepare(values), [], set()).audit
    assert "explained by a stuck value in “f2”" in evidence.statement


def test_a_code_among_few_levels_is_named():
    values = np.random.default_rng(0).integers(1, 6, (ROWS, 8))
    values[:120, 0] = 99
    evidence = audit_job(*prepare(values), [], set()).audit
    assert ("stuck_value", "f0") in [(found.kind, found.name) for found in evidence.explanations]


def test_groups_that_differ_in_one_large_whole_number_are_not_put_down_to_totals():
    random = np.random.default_rng(0)
    incomes = random.normal(30_000, 3000, ROWS) + 30_000 * (np.arange(ROWS) % 2)
    values = np.c_[incomes, random.normal(40, 10, ROWS), random.poisson(2, ROWS)].round()
    evidence = audit_job(*prepare(values), [], set()).audit
    assert (evidence.groups_supported, evidence.explanations) == (2, [])


def test_a_claims_own_column_does_not_clear_a_confounder():
    random, kind = np.random.default_rng(0), np.arange(ROWS) % 2
    lab = kind ^ (random.random(ROWS) < 0.1)
    columns = {
        name: pa.array(codes.astype(str)).dictionary_encode()
        for name, codes in (("kind", kind), ("lab", lab))
    }
    source, prepared = prepare(random.normal(size=(ROWS, 5)) + 10 * kind[:, None], columns)
    audited = audit_claim(source, prepared, Labels(kind, ("0", "1")), {"kind"}, column="kind")
    assert "explained by “lab”" in audited.audit.summary


def test_mapped_rows_confirm_nothing_even_if_some_of_them_were_repeated():
    random, kind = np.random.default_rng(0), np.arange(ROWS) % 2
    values = random.normal(size=(ROWS, 5)) + 10 * kind[:, None]
    values[-60:] = values[:60]
    source, prepared = prepare(values)
    again = Source(values[:700], source.feature_names, source.annotations)
    audited = audit_claim(source, prepared, Labels(kind, ("0", "1")), set(), confirm=again)
    assert audited.audit.verdict == "not_examined"
