"""Whichever index a search walks, it finds what plain Python finds."""

import json
import operator

import pytest

from benchmarks.records_stores import fill_ours, name, runs
from mapledger.errors import Invalid
from mapledger.records import search
from mapledger.records.backend import Backend
from mapledger.records.runs import page_text
from mapledger.schemas.queries import Query
from mapledger.settings import Settings

BARE = {"author": "ada", "recipe": {"metric": "cosine"}, "parameters": {"dof": 1}, "metrics": {"knn": {}}}
RUNS = list(runs(BARE, search._FEW + 500))


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def backend(request, tmp_path_factory):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    backend = Backend(Settings(data_dir=tmp_path_factory.mktemp("search"), database_url=url, blob_url=None))
    fill_ours(backend.settings.database, iter(RUNS))
    yield backend
    backend.db.engine.dispose()


def found(backend, **asked):
    ids, page = [], {"next": None}
    while True:
        page = json.loads(page_text(backend, Query(**asked, limit=150, cursor=page["next"])))
        ids += map(operator.itemgetter("id"), page["items"])
        if not page["next"]:
            return ids


def knn(run):
    return run["metrics"]["knn"]["value"]


@pytest.mark.parametrize("order", ["oldest", "newest"])
@pytest.mark.parametrize(
    ("asked", "passes"),
    [
        ({"where": ["knn>0.01"]}, lambda run: knn(run) > 0.01),
        ({"where": ["knn>0.9"], "method": "umap"}, lambda run: knn(run) > 0.9 and run["method"] == "umap"),
        (
            {"where": ["seed=1", "knn>0.05"], "method": "tsne", "author": "ada"},
            lambda run: run["seed"] == 1 and knn(run) > 0.05 and run["method"] == "tsne",
        ),
        (
            {"dataset": name("ds", 4), "where": ["seed!=0"], "since": RUNS[850]["created_at"]},
            lambda run: run in RUNS[850:1000] and run["seed"] != 0,
        ),
        ({"method": "tsne", "author": "ben"}, lambda run: False),
    ],
)
def test_pages_hold_every_match_once_and_in_order(backend, asked, passes, order):
    expected = [run["id"] for run in RUNS if passes(run)]
    assert found(backend, **asked, order=order) == (expected if order == "oldest" else expected[::-1])


def test_a_name_that_nothing_has_is_refused(backend):
    assert found(backend, where=["min_dist=0.1"]) == found(backend, where=["knn@30>0"]) == []
    with pytest.raises(Invalid, match="'perplexty'; did you mean perplexity"):
        found(backend, where=["perplexty=30"])
    with pytest.raises(Invalid, match=r"no run has a parameter or metric 'metrics\.seed'"):
        found(backend, where=["metrics.seed=0"])
