"""From a file to a figure and back, as a person would go."""

import io
import re

from PIL import Image
from playwright.sync_api import expect

from tests.browser import drop, settle
from tests.calls import blobs, csv


def record_id(page, kind):
    page.wait_for_url(re.compile(rf"/{kind}/\w+"))
    return re.search(rf"/{kind}/(\w+)", page.url)[1]


def test_a_dropped_csv_becomes_a_figure_that_its_image_finds_again(visitor, embedded_api):
    analyst = embedded_api.as_new_key("analyst").key
    page = visitor(key=None)
    page.goto("/")
    page.get_by_label("API key").fill(analyst["key"])
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    page.wait_for_load_state()

    drop(page, "cells.csv", csv(*blobs(rows=150)))
    record_id(page, "datasets")
    for column, role in {"id": "id", "kind": "annotation"}.items():
        row = page.get_by_role("row").filter(has=page.get_by_role("rowheader", name=column, exact=True))
        expect(row.locator(".badge")).to_have_text(role)
    page.get_by_label("Your question").fill("Are there three types?")
    page.get_by_role("button", name="Start the standard study").dblclick(delay=60)

    job_id = record_id(page, "jobs")
    job = embedded_api.get(f"/v1/jobs/{job_id}", headers={"Prefer": "wait=900"}).json()
    assert len(embedded_api.read("/v1/jobs", dataset=job["dataset"])["items"]) == 1
    assert job["evidence"]["groups_supported"] == 3
    expect(page.locator(".verdict .sentence")).to_have_text(job["evidence"]["statement"])
    expect(page.locator(".sweep small-map[data-drawn]")).to_have_count(len(job["settings"]))
    page.get_by_label("Colour by").select_option("kind")
    expect(page.locator("#legend")).to_contain_text("type 2")
    page.locator(".card", has_text="recommended").click()

    assert record_id(page, "runs") == job["recommended"]
    settle(page)
    expect(page.get_by_role("img", name=re.compile("Fidelity by|Shepard|KL div"))).to_have_count(3)
    page.get_by_role("button", name="Publish…").click()
    page.get_by_role("textbox", name="Title").fill("2024")
    page.keyboard.press("Enter")

    figure_id = record_id(page, "figures")
    with page.expect_download() as download:
        page.get_by_role("link", name="PNG").click()
    figure = embedded_api.read(f"/v1/figures/{figure_id}")
    assert (figure["title"], figure["color_by"], figure["author"]) == ("2024", "kind", analyst["name"])
    expect(page.locator("#caption")).to_contain_text(figure["caption"])
    expect(page.locator("#reporting-template")).to_contain_text("Are there three types?")

    auditor = visitor(embedded_api.as_new_key("auditor").key["key"])
    auditor.goto("/audit")
    auditor.locator(".drop input").set_input_files(download.value.path())
    expect(auditor.locator("#found")).to_contain_text("the very file")
    image, copy = Image.open(download.value.path()).convert("RGB"), io.BytesIO()
    image.reduce(3).save(copy, "jpeg")
    drop(auditor, "slide.jpg", copy.getvalue())
    expect(auditor.locator("#found")).to_contain_text("by its picture alone")
    auditor.get_by_role("link", name="2024", exact=True).click()
    assert record_id(auditor, "figures") == figure_id
    expect(auditor.get_by_role("button", name="Retract…")).to_have_count(0)
    auditor.get_by_role("button", name="Replay the run").click()
    expect(auditor.locator(".badge.identical")).to_be_visible()


def test_a_figure_is_shared_retracted_and_printed(page, visitor, embedded_api):
    old, new = (embedded_api.figure(title=title) for title in ("Old", "New"))
    stranger = visitor(key=None, refusals=[404])
    assert stranger.goto(f"/public/figures/{old['id']}").status == 404

    page.goto(f"/figures/{old['id']}")
    page.get_by_role("button", name="Make public").click()
    expect(page.get_by_role("button", name="Make private")).to_be_visible()
    page.get_by_role("button", name="Retract…").click()
    page.get_by_label("Reason").fill("Two samples were swapped.")
    page.get_by_label("takes its place").fill(new["id"])
    page.get_by_role("button", name="Retract for good").click()
    expect(page.get_by_role("link", name="takes its place")).to_have_attribute(
        "href", f"/figures/{new['id']}"
    )

    stranger.reload()
    expect(stranger.locator(".notice.error")).to_contain_text("Two samples were swapped.")
    assert "admin" not in stranger.content()
    assert new["id"] not in stranger.content()

    page.emulate_media(media="print")
    for kept in (".notice.error", ".plate", "#reporting-template", ".lineage"):
        expect(page.locator(kept)).to_be_visible()
    expect(page.get_by_role("button")).to_have_count(0)


def test_a_refused_file_is_read_again_with_other_options(visitor, embedded_api):
    page = visitor(refusals=[422])
    page.goto("/")
    page.get_by_text("How to read the file").click()
    page.locator("[name=id_column]").fill("absent")
    drop(page, "cells.csv", csv(*blobs()))
    expect(page.get_by_role("alert")).to_contain_text("absent")

    page.locator("[name=id_column]").fill("")
    page.locator("[name=ignore]").fill("f0, f1")
    page.locator("#annotations").set_input_files(
        {"name": "sites.csv", "mimeType": "text/csv", "buffer": b"id,site\ncell-0,north\ncell-1,south\n"}
    )
    page.get_by_role("button", name="Read it again").click()
    dataset = embedded_api.read(f"/v1/datasets/{record_id(page, 'datasets')}")
    assert (dataset["features"], dataset["annotations"]) == (3, ["kind", "site"])


def test_an_adjusted_study_is_the_job_that_the_form_shows(visitor, embedded_api):
    page = visitor(refusals=[422])
    page.goto(f"/datasets/{embedded_api.upload()['id']}")
    page.get_by_text("Adjust the study").click()
    for name in ("Add UMAP", "Remove", "Add t-SNE"):
        page.get_by_role("button", name=name).click()
    page.locator("[name=perplexity]").fill("5, 500")
    page.get_by_text("More parameters").click()
    page.locator("[name=init]").fill("random")
    page.get_by_label("Step", exact=True).select_option("step-arcsinh")
    page.get_by_role("button", name="Add the step").click()
    page.locator("[name=cofactor]").fill("2.5")
    page.locator("[name=seeds]").fill("7")
    page.locator("[name=tags]").fill("12, pilot")
    page.locator("[name=evidence]").select_option("false")
    page.get_by_role("button", name="Start this study").click()
    expect(page.get_by_role("alert")).to_contain_text("perplexity 500")

    page.locator("[name=perplexity]").fill("5, 10")
    page.get_by_role("button", name="Start the adjusted study").click()
    job = embedded_api.read(f"/v1/jobs/{record_id(page, 'jobs')}")
    asked = [
        (each["requested"]["perplexity"], each["requested"]["init"], each["seed"]) for each in job["settings"]
    ]
    assert asked == [(5, "random", 7), (10, "random", 7)]
    assert job["preprocess"] == [{"op": "arcsinh", "cofactor": 2.5}]
    assert (job["tags"], job["spec"]["evidence"]) == (["12", "pilot"], False)
    expect(page.locator(".card", has_text="Measured, not drawn")).to_contain_text("PCA")


def test_incomplete_rows_do_not_stop_a_study(page, embedded_api):
    values, labels = blobs()
    values[4, 1] = float("nan")
    page.goto(f"/datasets/{embedded_api.upload(csv(values, labels))['id']}")
    page.get_by_text("Adjust the study").click()
    page.get_by_role("button", name="Add PCA").click()
    page.get_by_role("button", name="Start this study").click()
    page.locator("a.card").click()
    record_id(page, "runs")
    settle(page)
    page.get_by_role("searchbox").fill("cell-4")
    page.keyboard.press("Enter")
    expect(page.locator("#row")).to_contain_text("Preprocessing dropped this row")


def test_an_example_needs_no_file(page):
    page.goto("/")
    page.get_by_role("button", name="three groups and a chain").click()
    record_id(page, "datasets")
    expect(page.locator("main header")).to_contain_text("100 rows × 10 features")


def test_search_finds_records_by_word_filter_and_id(page, embedded_api):
    dataset = embedded_api.upload(filename="wombats.csv")
    job = embedded_api.job(dataset, question="Do wombats cluster?", evidence=False)
    page.goto("/")
    page.get_by_role("searchbox").fill("WOMBATS")
    page.keyboard.press("Enter")
    expect(page.locator(".entries a")).to_have_text(["Do wombats cluster?", "wombats.csv"])
    page.get_by_role("link", name="Jobs", exact=True).click()
    expect(page.locator(".entries a")).to_have_text(["Do wombats cluster?"])
    page.get_by_text("Filters").click()
    page.locator("[name=method]").fill("umap")
    page.keyboard.press("Enter")
    expect(page.locator(".empty")).to_contain_text("Nothing matches")
    page.get_by_role("searchbox").fill(job["id"])
    page.keyboard.press("Enter")
    assert record_id(page, "jobs") == job["id"]

    page.goto(f"/audit?dataset={dataset['id']}&action=run")
    expect(page.locator(".ledger tbody tr")).to_have_count(1)
    page.get_by_role("link", name=job["runs"][0]).click()
    assert record_id(page, "runs") == job["runs"][0]
