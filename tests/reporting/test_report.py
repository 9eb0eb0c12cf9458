import json
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt
from prov.model import ProvDerivation, ProvDocument, ProvInvalidation

from mapledger.reporting import documents, report
from mapledger.reporting.citation import bibtex
from mapledger.reporting.provenance import prov_json
from mapledger.schemas.base import Finding
from mapledger.schemas.claims import Claim
from mapledger.schemas.figures import Retraction
from mapledger.schemas.report import Report
from tests.reporting.samples import (
    AWKWARD,
    NOON,
    a_dataset,
    a_figure,
    a_job,
    a_run,
    an_attempt,
    some_evidence,
)

RETRACTION = Retraction(
    id="ret_1", author="ada-key", created_at=NOON, figure="fig_1", reason="Wrong file", superseded_by="fig_2"
)
SEARCH = [
    an_attempt("run_old", 0.7, job="job_old", dataset="ds_again", author="bob-key", submitted_at=NOON,
               question="Bob's secret", preprocess=[]),
    an_attempt(question="Are there two kinds?"),
    an_attempt("run_tie", 0.58, seed=8),
    an_attempt("run_poor", 0.2, parameters={"perplexity": 2.0, "init": "random"}),
    an_attempt(None, job="job_bad", state="failed", parameters={"learning_rate": 1e9}),
    an_attempt(None, job="job_stopped", state="cancelled", method="umap", parameters={}),
]  # fmt: skip


def build(figure=None, run=None, job=None, dataset=None, attempts=None, claims=(), siblings=()):
    records = figure or a_figure(), run or a_run(), job or a_job(), dataset or a_dataset()
    return report.build(*records, attempts or [an_attempt()], list(claims), siblings)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts += [data.strip()] if data.strip() else []


def as_read(markdown):
    return Page(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))


def test_the_template_is_filled_from_the_record():
    filled = json.loads(build().model_dump_json())
    assert filled["representation"]["summary"] == "1,200 rows × 64 features (measurements)"
    assert [step["op"] for step in filled["preprocessing"]] == ["standardize"]
    assert (filled["metric"], filled["initialization"], filled["seed"]) == ("euclidean", "pca", 7)
    assert (filled["algorithm"]["library"], filled["algorithm"]["version"]) == ("openTSNE", "1.0.4")
    assert filled["parameters"]["perplexity"] == 30
    assert [attempt["run"] for attempt in filled["settings_examined"]] == ["run_one"]
    assert filled["fidelity"]["knn"]["pca"] == 0.12
    for fact in ("openTSNE 1.0.4", "perplexity 30", "seed 7", "KNN 0.580", "standardised", "Euclidean"):
        assert fact in filled["caption"] and fact in filled["methods"]
    cited = [work["authors"] for work in filled["references"]]
    assert cited[0] == "van der Maaten & Hinton" and all(name in filled["methods"] for name in cited)


@pytest.mark.parametrize(
    ("job", "why"),
    [
        (a_job(audited=False), "turned off"),
        (a_job(state="running"), "not finished"),
        (a_job(state="cancelled"), "cancelled"),
    ],
)
def test_without_evidence_it_says_not_examined_and_why(job, why):
    filled = build(job=job)
    for part in (filled.stability, filled.validation):
        assert part.verdict == "not_examined"
        assert "not examined" in part.summary and why in part.summary
    assert "not examined" in filled.caption and "consistent" not in filled.caption


def test_the_caption_repeats_the_evidence_and_the_caveats_repeat_every_warning():
    lab = {"kind": "annotation", "name": "lab", "strength": 1, "summary": "The groups follow lab."}
    evidence = some_evidence(
        consistent=False,
        statement="Separated, and explained by lab.",
        explanations=[lab],
        stability="parameter_sensitive",
    )
    notes = [
        Finding(code="a", message="Just a note.", severity="note"),
        Finding(code="b", message="Duplicates."),
    ]
    filled = build(
        job=a_job(evidence=evidence), dataset=a_dataset(findings=notes), run=a_run(saw_labels=["kind"])
    )
    assert "Separated, and explained by lab." in filled.caption
    assert "no evidence that they separate" in filled.caption
    assert filled.caveats[1:3] == ["Duplicates.", "The groups follow lab."]
    assert "Just a note." not in filled.caveats
    assert (filled.stability.verdict, filled.validation.groups_supported) == ("parameter_sensitive", 2)


def test_a_warning_about_another_map_of_the_job_is_no_caveat_of_this_one():
    poor, batch = Finding(code="misplaced", message="PCA is poor."), Finding(code="x", message="A batch.")
    sibling = a_run(id="run_pca", findings=[poor])
    job = a_job(findings=[poor, batch])
    assert {poor.message, batch.message} & set(build(job=job, siblings=[sibling]).caveats) == {"A batch."}
    assert poor.message in build(run=sibling, job=job, siblings=[sibling]).caveats


def test_the_caption_counts_the_rows_that_are_shown_and_the_methods_name_the_code_that_ran():
    recipe = a_run().recipe.model_dump()
    recipe["preprocessing"][0]["rows"] = 900
    engine = {
        "library": "openTSNE",
        "version": "1",
        "parts": {"affinities": "openTSNE", "gradient": "mapledger"},
    }
    filled = build(run=a_run(recipe=recipe, engine=engine))
    assert "900 of 1,200 rows" in filled.caption
    assert "mapledger's own code computed the gradient." in filled.methods
    assert "own code" not in build().methods


def test_the_whole_search_is_counted_and_the_map_ranked_in_it():
    filled = build(job=a_job(question="Are there two kinds?"), attempts=SEARCH)
    search = filled.search
    assert (search.attempts, search.maps, search.jobs, search.uploads) == (6, 4, 4, 2)
    assert [(rank.rank, rank.of) for rank in search.ranks if rank.measure == "knn"] == [(2, 4)]
    assert "4 made, 1 failed, 1 cancelled" in search.summary
    assert (filled.question.text, filled.question.earlier_maps) == ("Are there two kinds?", 1)
    read = as_read(documents.markdown(filled)).texts
    assert {
        "t-SNE, perplexity 2, random start",
        "t-SNE, learning_rate 1e+09",
        "failed",
        "Bob's secret",
    } <= set(read)


@pytest.mark.parametrize("asker", ["ada-key", "bob-key"])
def test_a_public_report_keeps_the_search_and_drops_names_and_other_peoples_words(asker):
    claim = Claim(
        id="claim_1", author="bob-key", created_at=NOON, dataset="ds_cells", run="run_one", stage="exploration",
        statement="Bob's secret claim", state="succeeded", verdict="not_shown",
    )  # fmt: skip
    private = build(job=a_job(question="The job's question", author=asker), attempts=SEARCH, claims=[claim])
    public = report.public(Report.model_validate_json(private.model_dump_json()))
    assert "Bob's secret claim" in documents.markdown(private)
    for text in (public.model_dump_json(), documents.markdown(public), documents.html(public, b"")):
        assert "-key" not in text and "secret" not in text
        assert "Are there two kinds?" in text
        assert ("s question" in text) == (asker == "ada-key")
    assert len(public.settings_examined) == 6 and public.validation.claims[0].verdict == "not_shown"


def test_markdown_and_html_say_the_same_and_users_text_stays_text():
    awkward = [*AWKWARD, "# a", "- b", "1. c", "![d](http://e)", "&lt; ~~f~~ __g__", "---"]
    dataset = a_dataset(findings=[Finding(code="x", message=text) for text in awkward])
    attempts = [an_attempt(parameters={"init": AWKWARD[4]}), an_attempt("run_two")]
    filled = build(
        a_figure(title=AWKWARD[-1]), job=a_job(evidence=some_evidence()), dataset=dataset, attempts=attempts
    )
    markdown, html = as_read(documents.markdown(filled)), Page(documents.html(filled, b"png"))
    assert set(awkward) <= set(markdown.texts)
    assert set(markdown.texts) - {"Item", "Value"} <= set(html.texts)
    assert set(Page(documents.fragment(filled)).texts) <= set(markdown.texts)
    assert not (html.tags | markdown.tags) & {"script", "link", "a", "oov", "em", "code"}


def test_thousands_of_attempts_make_a_short_document_that_hides_none():
    many = [
        an_attempt(f"run_{i}", i / 5000, seed=i % 10, parameters={"perplexity": i // 10 + 100})
        for i in range(5000)
    ]
    filled = build(attempts=[*many, an_attempt()])
    text = documents.markdown(filled)
    assert len(filled.settings_examined) == 5001 and len(text) < 20_000
    assert "| 10 seeds | made × 10 |" in text and "**published**" in text
    assert "4,400 more are not printed" in text
    assert "2,100th by KNN" in text


def test_the_citation_escapes_tex_and_tells_of_a_retraction():
    entry = bibtex(
        a_figure(title="50% of $x^$ } \\input{a}", retraction=RETRACTION), "https://example.org/f/1"
    )
    assert entry.startswith("@misc{fig_0123456789abcdef,")
    assert r"{{50\% of \$x\textasciicircum{}\$ \textbraceright{} \textbackslash{}input" in entry
    assert entry.count("{") == entry.count("}")
    assert r"Superseded by fig\_2" in entry and "-key" not in entry


def test_provenance_leads_from_the_figure_back_to_the_upload():
    figure = a_figure(author="Ada L. / 細胞", retraction=RETRACTION)
    text = json.dumps(prov_json(figure, a_run(), a_job(), a_dataset()))
    document = ProvDocument.deserialize(content=text, format="json")
    source = {str(link.args[0]): str(link.args[1]) for link in document.get_records(ProvDerivation)}
    chain = ["ml:fig_2"]
    while chain[-1] in source:
        chain.append(source[chain[-1]])
    assert chain[1:] == [f"ml:{figure.id}", "ml:run_one", "ml:run_one-step1", "ml:ds_cells"]
    assert [str(link.args[0]) for link in document.get_records(ProvInvalidation)] == [f"ml:{figure.id}"]
