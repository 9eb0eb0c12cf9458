"""The playground: its numbers, what its tour says of them, and its controls."""

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.spatial.distance import cdist

from mapledger import examples
from tests.browser import settle
from tests.calls import refusal
from tests.servers import eventually


@pytest.fixture(scope="module")
def film(embedded_api):
    def made(**trial):
        def ask():
            response = embedded_api.get("/playground/film", params=trial).raise_for_status()
            return response.status_code == 200 and response.json()

        return eventually(ask, timeout=900)

    return made


def points(still):
    return np.reshape(still["points"], (-1, 2))


def groups(film):
    last, labels = points(film["stills"][-1]), np.array(film["labels"])
    return {name: last[labels == name] for name in film["colors"]}


@pytest.mark.parametrize("method", ["tsne", "umap"])
def test_neighbourhood_preservation_is_that_of_the_points_shown(film, method):
    made, values = film(method=method, seed=3), examples.generate("clusters", 3).values
    true = cdist(values, values).argsort()[:, 1:11]
    assert np.array_equal(made["neighbors"], true)
    for still in (made["pca"], made["stills"][-1]):
        shown = cdist(points(still), points(still)).argsort()[:, 1:11]
        kept = np.mean([len(set(a) & set(b)) / 10 for a, b in zip(true, shown, strict=True)])
        assert still["kept"] == pytest.approx(kept, abs=0.01)
    assert made["stills"][-1]["kept"] > made["pca"]["kept"] + 0.1
    assert any(still["exaggerated"] for still in made["stills"]) == (method == "tsne")


def test_the_maps_show_what_the_tour_says_of_sizes_and_distances(film):
    sizes = groups(film(example="different_sizes"))
    assert 0.7 < sizes["wide"].std(axis=0).mean() / sizes["tight"].std(axis=0).mean() < 1.4

    def gap_ratio(perplexity):
        first, near, far = (
            rows.mean(axis=0)
            for rows in groups(film(example="three_clusters", perplexity=perplexity)).values()
        )
        return np.linalg.norm(far - near) / np.linalg.norm(near - first)

    assert gap_ratio(10) < 1.5 < gap_ratio(99)


def test_a_trial_beyond_the_controls_is_refused(embedded_api):
    for trial in ({"perplexity": 100}, {"example": "kobak_berens"}):
        assert refusal(embedded_api.get("/playground/film", params=trial), 422)["field"] in trial


def test_the_tour_and_the_controls_record_nothing(page, film, embedded_api):
    expected = film(method="umap", example="mixed", n_neighbors=5, seed=42)["stills"][-1]["kept"]
    head = embedded_api.read("/v1/ledger", order="newest", limit=1)["items"]
    page.goto("/playground")
    settle(page)
    iteration, forward = page.locator("#iteration"), page.get_by_role("button", name="Next")
    expect(iteration).to_contain_text("Iteration 0 of 500, in early exaggeration")
    page.get_by_role("button", name="Step").click()
    expect(iteration).to_contain_text("Iteration 5 of")
    forward.click()
    expect(iteration).to_contain_text("Iteration 100 of 500, in early exaggeration")
    while forward.is_enabled():
        forward.click()
        settle(page)
        expect(iteration).to_contain_text("Iteration 500 of 500.")

    page.get_by_role("radio", name="UMAP").check()
    expect(page.locator("[name=perplexity]")).to_be_hidden()
    page.locator("[name=n_neighbors]").fill("5")
    page.locator("[name=seed]").fill("42")
    settle(page)
    expect(page.locator("#map figcaption")).to_have_text(
        f"UMAP {int(100 * expected + 0.5)}% of neighbours kept"
    )
    page.get_by_label("Show PCA").uncheck()
    expect(page.locator("#pca")).to_be_hidden()

    page.get_by_role("button", name="Reset").click()
    expect(iteration).to_contain_text("Iteration 0 of")
    expect(page.locator("#map strong")).to_have_text("t-SNE")
    expect(page.locator("#pca")).to_be_visible()
    assert embedded_api.read("/v1/ledger", order="newest", limit=1)["items"] == head
