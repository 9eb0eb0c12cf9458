"""The run page's map. Where a row must lie on screen is worked out here, from its coordinates."""

import io
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from scipy.spatial.distance import cdist

from tests.browser import PHONE, settle
from tests.calls import blobs, csv


class Study:
    def __init__(self, api):
        self.values, self.labels = blobs(rows=150)
        embeddings = [{"method": "pca"}, {"method": "tsne"}]
        job = api.job(api.upload(csv(self.values, self.labels)), embeddings, preprocess=[], label="kind")
        self.run, self.other = job["runs"]
        self.coordinates = api.coordinates(self.run)

    def open(self, page):
        """Each row's pixel, with the whole map in view."""
        page.goto(f"/runs/{self.run}")
        settle(page)
        page.locator(".stage").scroll_into_view_if_needed()
        box = page.locator(".stage canvas").bounding_box()
        low, high = self.coordinates.min(axis=0), self.coordinates.max(axis=0)
        scale = min(box["width"], box["height"]) / (1.07 * (high - low).max())
        centre = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
        return centre + (self.coordinates - (low + high) / 2) * (scale, -scale)

    @property
    def loner(self):
        """The row that is easiest to hit."""
        return int(np.sort(cdist(self.coordinates, self.coordinates))[:, 1].argmax())

    def around(self, pixels, label):
        (left, top), (right, bottom) = (
            pixels[self.labels == label].min(axis=0) - 4,
            pixels[self.labels == label].max(axis=0) + 4,
        )
        return [(left, top), (right, top), (right, bottom), (left, bottom), (left, top + 8)]


@pytest.fixture(scope="module")
def study(embedded_api):
    return Study(embedded_api)


def ring(page):
    """The centre of the ring round the chosen row, within the map."""
    x, y = re.match(r"M(\S+) (\S+?)a", page.locator(".rings").get_attribute("d")).groups()
    return np.array([float(x) + 9, float(y)])


def lasso(page, corners):
    page.mouse.move(*corners[0])
    page.mouse.down()
    for corner in [np.add(corners[0], 4), *corners]:
        page.mouse.move(*corner)
        page.wait_for_timeout(30)  # The library takes one position in 10 ms.
    page.mouse.up()


def test_rows_are_drawn_where_they_lie_in_the_colours_of_the_key(page, study):
    pixels = study.open(page).astype(int)
    key = page.locator("#legend i").evaluate_all("(all) => all.map((i) => i.style.background)")
    colors = np.array([re.findall(r"\d+", color) for color in key], dtype=int)
    screen = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), dtype=int)
    assert np.abs(screen[pixels[:, 1], pixels[:, 0]] - colors[study.labels]).max() < 16

    page.get_by_role("searchbox").fill("f3")
    page.get_by_role("button", name="f3 feature").click()
    expect(page.locator("#legend .ramp")).to_contain_text(f"{study.values[:, 3].max():.4g}")
    page.reload()
    settle(page)
    expect(page.get_by_label("Colour by")).to_have_value("f3")


def test_a_point_tells_its_name_and_its_true_neighbours(page, study):
    pixels, row = study.open(page), study.loner
    page.mouse.move(*pixels[row], steps=2)
    expect(page.locator(".tooltip")).to_have_text(f"cell-{row} · type {study.labels[row]}")
    page.mouse.click(*pixels[row])
    nearest = cdist(study.values[[row]], study.values)[0].argsort()[1:11]
    expect(page.locator(".neighbors button")).to_have_text([f"cell-{other}" for other in nearest])
    assert page.locator(".ties").get_attribute("d").count("L") == 10

    before = page.locator(".rings").get_attribute("d")
    start = ring(page)
    page.mouse.move(300, 400)
    page.mouse.down()
    page.mouse.move(304, 400)
    expect(page.locator(".rings")).not_to_have_attribute("d", before)
    page.mouse.up()
    assert ring(page) == pytest.approx(start + np.array([4, 0]), abs=1)


def test_a_lassoed_region_shows_in_the_other_maps_and_is_tested(page, study, embedded_api):
    pixels = study.open(page)
    page.get_by_role("button", name="Lasso").click()
    lasso(page, study.around(pixels, 0))
    expect(page.locator("#selection h2")).to_have_text("50 rows selected")
    expect(page.locator(f"small-map[run={study.other}]")).to_have_attribute("data-drawn", "selection")
    page.get_by_role("button", name="Add a region").click()
    page.get_by_role("button", name="type 2").click()
    expect(page.locator("#selection h2")).to_have_text("50 + 50 rows selected")
    page.get_by_label("Your claim").fill("The first type is apart from the third")
    with page.expect_request("**/v1/claims") as sent:
        page.get_by_role("button", name="Test as a group").click()
    names = ["region 1", None, "region 2"]
    assert sent.value.post_data_json["labels"] == [names[label] for label in study.labels]

    expect(page.locator(".verdict.firm")).to_be_visible()
    claim = embedded_api.read(f"/v1/claims/{page.url.rpartition('/')[2]}")
    assert (claim["verdict"], claim["statement"]) == ("separated", "The first type is apart from the third")


def test_a_region_drawn_round_another_leaves_it_its_rows_and_escape_clears_both(page, study):
    study.open(page)
    page.get_by_role("button", name="type 0").click()
    page.get_by_role("button", name="Add a region").click()
    page.get_by_role("button", name="Select all in view").click()
    expect(page.locator("#selection h2")).to_have_text("50 + 100 rows selected")
    page.locator(".stage canvas").press("Escape")
    expect(page.locator("#selection")).to_be_hidden()


def test_the_map_works_by_keyboard(page, study):
    study.open(page)
    page.get_by_role("searchbox").focus()
    page.keyboard.type("cell-1")
    page.keyboard.press("Enter")
    expect(page.locator("#row h2")).to_have_text("Row cell-1")
    start, before = ring(page), page.locator(".rings").get_attribute("d")
    for _ in range(4):
        page.keyboard.press("Tab")
    expect(page.get_by_role("application")).to_be_focused()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".rings")).not_to_have_attribute("d", before)
    assert ring(page) == pytest.approx(start - np.array([40, 0]), abs=0.1)
    page.keyboard.press("Escape")
    expect(page.locator("#row")).to_be_hidden()

    page.keyboard.press("0")
    page.keyboard.press("Enter")
    middle = (study.coordinates.min(axis=0) + study.coordinates.max(axis=0)) / 2
    expect(page.locator("#row h2")).to_have_text(f"Row cell-{cdist([middle], study.coordinates).argmin()}")
    page.get_by_role("button", name="Select all in view").press("Enter")
    expect(page.locator("#selection h2")).to_have_text("150 rows selected")
    for _ in range(2):
        page.get_by_role("application").press("+")
    page.get_by_role("button", name="Select all in view").press("Enter")
    expect(page.locator("#selection h2")).not_to_have_text("150 rows selected")


def test_the_map_works_by_touch(visitor, study):
    page = visitor(viewport=PHONE, has_touch=True, is_mobile=True)
    pixels, screen = study.open(page), page.context.new_cdp_session(page)

    def touch(*moments):
        for place, fingers in enumerate([*moments, []]):
            kind = "touchEnd" if not fingers else "touchMove" if place else "touchStart"
            points = [{"x": float(x), "y": float(y), "id": i} for i, (x, y) in enumerate(fingers)]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    page.touchscreen.tap(*pixels[study.loner])
    expect(page.locator("#row h2")).to_have_text(f"Row cell-{study.loner}")
    box = page.locator(".stage canvas").bounding_box()
    half = np.array([box["width"], box["height"]]) / 2
    (x, y), start = half + np.array([box["x"], box["y"]]), ring(page)
    before = page.locator(".rings").get_attribute("d")
    touch([(x - 30, y), (x + 30, y)], [(x - 60, y), (x + 60, y)])
    expect(page.locator(".rings")).not_to_have_attribute("d", before)
    assert ring(page) == pytest.approx(half + 2 * (start - half), abs=1)

    for name in ("Fit", "Lasso"):
        page.get_by_role("button", name=name).dispatch_event("click")
    touch(*([corner] for corner in [*study.around(pixels, 1), study.around(pixels, 1)[0]]))
    expect(page.locator("#selection h2")).to_have_text("50 rows selected")


def test_without_webgl_the_map_is_offered_as_a_picture(page, study):
    page.add_init_script("HTMLCanvasElement.prototype.getContext = () => null")
    page.goto(f"/runs/{study.run}")
    address = page.get_by_role("link", name="See it as a picture").get_attribute("href")
    assert page.request.get(address).headers["content-type"] == "image/png"


def test_a_map_that_cannot_be_coloured_says_why_and_recovers(visitor, study):
    page = visitor(refusals=[404])
    page.goto(f"/runs/{study.run}?color_by=absent")
    expect(page.locator(".curtain")).to_contain_text("named 'absent'")
    page.get_by_label("Colour by").select_option("trustworthiness")
    expect(page.locator(".curtain")).to_be_hidden()
