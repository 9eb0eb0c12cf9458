"""What a replay calls identical, equivalent and different."""

import numpy as np
import pytest

from mapledger.pipeline.replay import reproduce
from mapledger.schemas.datasets import Dataset
from mapledger.schemas.limits import Limits
from mapledger.schemas.runs import Run
from tests.calls import blobs, npy

VALUES, LABELS = blobs(rows=150, seed=3)
VALUES[LABELS == 2] *= 3  # One group lies far from the others, so the map has an order of distances to keep.


@pytest.fixture(scope="module")
def made(embedded_api):
    """The dataset, the first seed's run, and both seeds' maps."""
    dataset = embedded_api.upload(VALUES)
    setting = {"method": "tsne", "init": "random", "perplexity": 45}
    runs = embedded_api.job(dataset, [setting], seeds=[0, 1], preprocess=[], evidence=False)["runs"]
    run = Run(**embedded_api.read(f"/v1/runs/{runs[0]}"))
    return Dataset(**dataset), run, *map(embedded_api.coordinates, runs)


@pytest.fixture
def replay(made, tmp_path):
    dataset, run, own, _ = made

    def replay(published=own, values=VALUES, **changes):
        (tmp_path / "data.npy").write_bytes(npy(values))
        files = {"upload": tmp_path / "data.npy", "second": None, "start": None}
        return reproduce(run.model_copy(update=changes), dataset, published, **files, limits=Limits())

    return replay


def failed(result):
    assert result.verdict == "different"
    return {check.name for check in result.checks if not check.passed}


def test_the_same_bytes_are_identical_and_what_differs_around_them_is_named(replay, made):
    environment = made[1].environment
    older = environment.model_copy(update={"libraries": environment.libraries | {"numpy": "1.0"}})
    result = replay(environment=older)
    assert result.verdict == "identical"
    assert ("environment.libraries.numpy", "1.0", np.__version__) in [
        (change.name, change.first, change.second) for change in result.differences
    ]


def test_one_changed_bit_is_only_equivalent(replay, made):
    nearly = made[2].copy()
    nearly[0, 0] = np.nextafter(nearly[0, 0], np.inf)
    result = replay(nearly)
    assert result.verdict == "equivalent"
    assert {check.name: check.bound for check in result.checks[1:]} == {
        "trustworthiness": 0.01,
        "continuity": 0.01,
        "knn": 0.03,
        "cpd": 0.1,
    }


def test_another_seed_from_a_random_start_is_not_identical(replay, made):
    assert replay(made[3]).verdict != "identical"
    assert replay(made[3], seed=1).verdict == "identical"


def test_other_data_is_different_however_near(replay):
    nearly = VALUES.copy()
    nearly[0, 0] = np.nextafter(nearly[0, 0], np.inf)
    result = replay(values=nearly)
    assert (result.verdict, "other data" in result.summary) == ("different", True)


def test_a_doctored_map_or_score_is_different(replay, made):
    _, run, own, _ = made
    assert "neighbour overlap" in failed(replay(own[np.random.default_rng(0).permutation(len(own))]))

    moved = own.copy()
    moved[LABELS == 0] += 30 * np.ptp(own)
    assert failed(replay(moved)) == {"cpd"}

    flattering = run.metrics | {"knn": run.metrics["knn"].model_copy(update={"value": 0.99})}
    assert failed(replay(own * 2, metrics=flattering)) == {"knn"}

    holed = own.copy()
    holed[5] = np.nan
    assert failed(replay(holed)) == {"coordinates"}
