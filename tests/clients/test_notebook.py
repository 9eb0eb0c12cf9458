"""What a notebook shows of each record."""

import base64
import io
from html.parser import HTMLParser

import pytest
from PIL import Image

from mapledger.client.records import BY_PREFIX
from tests.calls import blobs


class Shown(HTMLParser):
    def __init__(self, record):
        super().__init__()
        self.tags, self.texts, self.pictures = set(), [], []
        self.feed(record._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            self.pictures.append(base64.b64decode(dict(attributes)["src"].partition(",")[2]))

    def handle_data(self, text):
        self.texts.append(text)


def test_a_figure_shows_its_image_and_caption(made):
    shown = Shown(made.figure)
    assert shown.pictures == Shown(made).pictures == [made.figure.image()]
    assert made.figure.caption in shown.texts


def test_a_run_shows_its_map_beside_its_scores(made):
    shown = Shown(made.run)
    assert [Image.open(io.BytesIO(png)).format for png in shown.pictures] == ["PNG"]
    assert f"{made.run.metrics['trustworthiness'].value:.3f}" in shown.texts


def test_a_job_shows_each_map_and_its_verdict(made):
    job = made.dataset.submit(method=["tsne", "pca"], label="kind")
    shown = Shown(job)
    assert len(set(shown.pictures)) == 2
    assert {f"{job.recommended} *", job.runs[1], job.evidence.summary} <= set(shown.texts)


def test_every_answer_about_a_run_shows_its_result(made):
    run = made.run
    claim, replay, measurement = run.claim("kind"), run.replay(), run.measure("stress")
    assert claim.audit.summary in Shown(claim).texts
    assert replay.summary in Shown(replay).texts
    assert f"{measurement.metrics['stress'].value:.3f}" in Shown(measurement).texts
    assert "Procrustes disparity" in Shown(run.compare(run)).texts


@pytest.mark.parametrize("record", BY_PREFIX.values())
def test_no_field_of_a_schema_hides_a_method(record):
    own = {name for base in record.__mro__ if ".client." in base.__module__ for name in vars(base)}
    assert not own & record.model_fields.keys()


def test_users_text_stays_text_and_an_erased_figure_still_shows(client):
    markup = "<script>alert(1)</script>"
    values, codes = blobs()
    result = client.embed(
        values,
        annotations={markup: codes.astype(str)},
        label=markup,
        title=markup,
        method="pca",
        evidence=False,
    )
    for record in (result, result.dataset, result.run, result.figure):
        shown = Shown(record)
        assert "script" not in shown.tags
        assert any(markup in text for text in shown.texts)
    result.dataset.erase("A test")
    assert Shown(result.figure).pictures == []
    assert repr(result.figure) == f"<{result.figure.id}: {markup}>"
