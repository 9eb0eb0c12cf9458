"""How quickly the pages answer in Chromium: `python -m benchmarks.pages [medium] [large] [playground]`.

The maps are kept in benchmarks/.work/pages, so only the first run waits for them to be made.
"""

import argparse
import json
import statistics
import time
from itertools import count
from typing import get_args

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from benchmarks import data
from mapledger.records import signin
from mapledger.schemas.playground import ExampleName
from tests.browser import DESKTOP, chromium, settle
from tests.calls import WAIT, npy, ok
from tests.servers import Service, eventually

FOLDER = data.CACHE / "pages"

_TIME_A_CHANGE = """([name, value]) => new Promise((resolve) => {
    const [form, place, began] = [document.forms.trial, document.getElementById("playground"), performance.now()];
    const finish = () => requestAnimationFrame(() => resolve((performance.now() - began) / 1000));
    new MutationObserver(() => place.ariaBusy === "false" && finish()).observe(place, { attributes: true });
    form.elements[name].value = value;
    form.dispatchEvent(new Event("input"));
})"""


def upload(api, name, values, labels):
    columns = {f"x{i}": column for i, column in enumerate(values.T)}
    file = pa.BufferOutputStream()
    parquet.write_table(pa.table(columns | {"kind": np.char.add("kind ", labels.astype(str))}), file)
    return api.upload(file.getvalue().to_pybytes(), f"{name}.parquet")


def medium_run(api):
    """t-SNE of Fashion-MNIST's 70,000 images, in ten colours, with the PCA map beside it."""
    values = data.load("fashion", 70_000)
    dataset = upload(api, "medium", values, np.abs(values[:, :10]).argmax(axis=1))
    api.job(dataset, [{"method": "tsne"}, {"method": "pca"}], preprocess=[], evidence=False, tags=["medium"])


def large_run(api):
    """A million rows in twenty Gaussian clouds, whose first two columns are imported as their map."""
    random = np.random.default_rng(0)
    labels = random.integers(20, size=1_000_000)
    values = (random.normal(size=(len(labels), 4)) + 8 * random.normal(size=(20, 4))[labels]).astype(
        np.float32
    )
    spec = {"dataset": upload(api, "large", values, labels)["id"], "evidence": False, "tags": ["large"]}
    form = {"data": {"spec": json.dumps(spec)}, "files": {"file": ("map.npy", npy(values[:, :2]))}}
    assert ok(api.post("/v1/imports", headers=WAIT, **form), 202)["state"] == "succeeded"


def run_id(api, name):
    while not (jobs := api.read("/v1/jobs", tag=name, state="succeeded")["items"]):
        {"medium": medium_run, "large": large_run}[name](api)
    return jobs[0]["runs"][0]


def new_page(browser, service):
    """In a new profile that has just signed in, and so has cached nothing of the map."""
    context = browser.new_context(base_url=service.url, viewport=DESKTOP, reduced_motion="reduce")
    context.set_default_timeout(600_000)
    page = context.new_page()
    page.goto(signin.link(service.backend(), service.url), wait_until="networkidle")
    return page


def time_run(page, run):
    """Seconds from the request until the map is drawn, and until a point under the mouse has shown its name."""
    began = time.perf_counter()
    page.goto(f"/runs/{run}")
    page.locator(".curtain").wait_for(state="hidden")
    drawn, box = time.perf_counter() - began, page.locator(".stage canvas").bounding_box()
    for step in count():
        page.mouse.move(box["x"] + box["width"] / 2 + step * 7 % 200, box["y"] + box["height"] / 2)
        page.wait_for_timeout(20)
        if page.locator(".stage[data-pointing]").count():
            break
    page.locator(".tooltip").wait_for()
    named = time.perf_counter() - began
    page.context.close()
    return drawn, named


def time_playground(page, api):
    """Seconds from each change of a control to the next frame of its map, once both engines have loaded."""
    page.goto("/playground")
    settle(page)
    eventually(lambda: api.get("/playground/film?method=umap").status_code == 200, timeout=900)
    changes = {
        "tsne": [("perplexity", 2), ("perplexity", 99), ("learning_rate", 500), ("seed", 2)],
        "umap": [("n_neighbors", 3), ("n_neighbors", 50), ("seed", 3)],
    }
    for method, tries in changes.items():
        seconds = [
            page.evaluate(_TIME_A_CHANGE, change)
            for example in get_args(ExampleName)
            for change in [("method", method), ("example", example), *tries]
        ]
        report(f"playground, {method}", seconds, 0.5)


def report(name, seconds, target=None):
    verdict = f"; target {target} s {'met' if max(seconds) <= target else 'MISSED'}" if target else ""
    median, worst = statistics.median(seconds), max(seconds)
    print(f"{name}: median {median:.2f} s, worst {worst:.2f} s of {len(seconds)}{verdict}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["medium", "large", "playground"])
    parts = parser.parse_args().parts
    with Service(FOLDER) as service, chromium() as browser:
        api = service.calls()
        # A worker loads UMAP when it starts, which would take a core from the browser.
        api.job(embeddings=[{"method": "umap"}], evidence=False)
        for name, repeats, target in (("medium", 6, 2), ("large", 3, None)):
            if name in parts:
                run = run_id(api, name)
                visits = [time_run(new_page(browser, service), run) for _ in range(repeats)]
                print(
                    f"{name} run, first visit: drawn in {visits[0][0]:.2f} s, named in {visits[0][1]:.2f} s"
                )
                report(f"{name} run, later visits, drawn", [drawn for drawn, _ in visits[1:]])
                report(f"{name} run, later visits, named", [named for _, named in visits[1:]], target)
        if "playground" in parts:
            time_playground(new_page(browser, service), api)


if __name__ == "__main__":
    main()
