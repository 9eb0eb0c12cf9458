"""What holds for every page, tried on records whose every name is hostile."""

import csv
import io
import json
import re

import pytest
from playwright.sync_api import expect
from scipy.spatial.distance import cdist

from tests.browser import PHONE, settle
from tests.calls import WAIT, blobs, npy, ok

HOSTILE = """"'><img src=x id=planted>{{7*7}}""" + "W" * 60

_UNNAMED_CONTROLS = """() => [...document.querySelectorAll("input:not([type=hidden]), select, textarea, button")]
    .filter((control) => !(control.labels.length || control.ariaLabel || control.matches("button:not(:empty)")))
    .map((control) => control.outerHTML)"""


def publish(api):
    """The addresses of a new study's pages."""
    values, labels = blobs()
    table = io.StringIO()
    rows = [[f"{i}{HOSTILE}", *values[i], f"{label}{HOSTILE}"] for i, label in enumerate(labels)]
    csv.writer(table).writerows([["id", *(f"f{i}{HOSTILE}" for i in range(5)), HOSTILE], *rows])
    dataset = api.upload(table.getvalue().encode(), f"{HOSTILE}.csv", description=HOSTILE)
    job = api.job(dataset, question=HOSTILE, label=HOSTILE, tags=[HOSTILE])
    (run,) = job["runs"]
    claim = api.finish("/v1/claims", run=run, column=HOSTILE, statement=HOSTILE)
    figure = api.finish("/v1/figures", run=run, title=HOSTILE)["id"]
    ok(api.post(f"/v1/figures/{figure}/visibility", json={"public": True}))
    ok(api.post(f"/v1/figures/{figure}/retraction", json={"reason": HOSTILE}))
    ids = {"dataset": dataset["id"], "job": job["id"], "run": run, "claim": claim["id"], "figure": figure}
    return {kind: f"/{kind}s/{name}" for kind, name in ids.items()}


@pytest.fixture(scope="module")
def author(embedded_api):
    return embedded_api.as_new_key("analyst", HOSTILE)


@pytest.fixture(scope="module")
def addresses(author):
    own = publish(author)
    others = {
        "home": "/",
        "runs": "/?show=runs",
        "audit": "/audit",
        "playground": "/playground",
        "docs": "/docs",
    }
    return own | others | {"public": "/public" + own["figure"]}


def test_pages_keep_text_as_text_fit_a_phone_and_load_nothing_from_elsewhere(
    visitor, embedded, author, addresses
):
    page, asked = visitor(author.key["key"], viewport=PHONE), []
    page.on("request", lambda request: asked.append(request.url))
    for kind, address in addresses.items():
        assert page.goto(address).status == 200, kind
        settle(page)
        if kind == "run":
            page.get_by_role("searchbox").fill("7" + HOSTILE)
            page.keyboard.press("Enter")
            expect(page.locator("#row h2")).to_have_text("Row 7" + HOSTILE)
        page.locator("details").evaluate_all("(all) => all.forEach((details) => (details.open = true))")
        assert HOSTILE in page.locator("body").inner_text(), kind
        assert page.locator("#planted").count() == 0, kind
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], kind
        assert page.evaluate(_UNNAMED_CONTROLS) == [], kind
        assert page.locator("h1").count() == 1, kind
    assert [url for url in asked if not url.startswith(embedded.url + "/")] == []


def test_only_the_map_page_relaxes_the_policy(embedded_api, addresses):
    for kind, address in (addresses | {"error": "/runs/none"}).items():
        policy = embedded_api.get(address).headers["content-security-policy"]
        rules = {name: sources for name, *sources in map(str.split, policy.split(";"))}
        assert rules["default-src"] == rules["frame-ancestors"] == rules["base-uri"] == ["'none'"]
        assert rules.pop("script-src") == ["'self'", "'unsafe-eval'"][: 2 if kind == "run" else 1]
        assert {source for sources in rules.values() for source in sources} == {"'none'", "'self'"}


def test_the_browser_refuses_an_inline_script_and_the_tests_notice(page):
    page.goto("/")
    with page.expect_console_message(lambda message: "The policy blocked" in message.text):
        page.evaluate(
            "document.body.append(Object.assign(document.createElement('script'), {text: 'ran = 1'}))"
        )
    assert page.evaluate("window.ran") is None
    assert page.faults
    page.faults.clear()


def test_an_auditor_is_offered_nothing_that_it_may_not_do(visitor, embedded_api, addresses):
    page = visitor(embedded_api.as_new_key("auditor").key["key"])
    for kind in ("home", "dataset", "run"):
        page.goto(addresses[kind])
        settle(page)
        assert page.locator("main :is(form[method=post], #upload, [data-opens])").count() == 0, kind


def test_the_pages_of_an_erased_dataset_say_so(page, embedded_api):
    erased = publish(embedded_api)
    ok(embedded_api.post(f"/v1{erased['dataset']}/erasure", json={"reason": "Consent was withdrawn."}))
    for kind in ("dataset", "job", "run", "figure"):
        assert page.goto(erased[kind]).status == 200
        expect(page.get_by_text("An admin erased this dataset")).to_be_visible()
        assert page.locator("main :is(img, canvas, small-map)").count() == 0
    page.goto(f"/?dataset={erased['dataset'].rpartition('/')[2]}")
    expect(page.locator(".card")).to_contain_text("No image")


@pytest.mark.parametrize(
    ("address", "status", "says"),
    [
        ("/runs/run_0000000000000000", 404, "run_0000000000000000"),
        ("/no/such/page", 404, "no page at this address"),
        ("/?since=yesterday", 422, "since"),
    ],
)
def test_an_error_is_a_page_with_its_cause(visitor, address, status, says):
    page = visitor(refusals=[status])
    assert page.goto(address).status == status
    expect(page.locator("main")).to_contain_text(says)


@pytest.mark.parametrize("kind", ["five rows", "distances", "three dimensions", "imported"])
def test_unusual_runs_have_pages(embedded_api, kind):
    values, _ = blobs(rows=5 if kind == "five rows" else 30)
    dataset = embedded_api.upload(cdist(values, values) if kind == "distances" else values)
    if kind == "imported":
        spec = json.dumps({"dataset": dataset["id"], "declared": {"method": HOSTILE}})
        form = {"data": {"spec": spec}, "files": {"file": ("map.npy", npy(values[:, :2]))}}
        job = ok(embedded_api.post("/v1/imports", headers=WAIT, **form), 202)
    else:
        embeddings = [{"method": "pca", "n_components": 3 if kind == "three dimensions" else 2}]
        job = embedded_api.job(dataset, embeddings, metric="precomputed" if kind == "distances" else None)
    for address in (f"/jobs/{job['id']}", f"/runs/{job['runs'][0]}", "/?show=runs"):
        text = embedded_api.get(address).raise_for_status().text
        assert job["runs"][0] in text
        assert not re.search(r"\bnan\b|<img src=x", text)


def test_an_image_of_no_figure_is_answered(visitor):
    page = visitor(refusals=[404, 422])
    page.goto("/audit")
    page.locator(".drop input").set_input_files(
        {"name": "page.png", "mimeType": "image/png", "buffer": page.screenshot()}
    )
    expect(page.get_by_role("alert")).to_contain_text("no figure")


def test_the_reference_needs_no_key_and_holds_every_call_and_type(visitor, embedded_api):
    document, page = embedded_api.read("/openapi.json"), visitor(key=None)
    page.goto("/docs")
    anchors = set(page.locator("[id]").evaluate_all("(all) => all.map((node) => node.id)"))
    calls = {call["operationId"] for path in document["paths"].values() for call in path.values()}
    links = page.locator("a[href^='#']").evaluate_all("(all) => all.map((a) => decodeURI(a.hash.slice(1)))")
    assert calls | set(document["components"]["schemas"]) | set(links) <= anchors
    page.get_by_text("Submit job").click()
    page.locator("#submit_job").get_by_role("link", name="JobSpec").click()
    expect(page.locator("#JobSpec")).to_be_visible()
