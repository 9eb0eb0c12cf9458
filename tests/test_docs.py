"""The manual is complete, its links lead somewhere, and its commands run."""

import re

import pytest

from mapledger.records.tasks import BY_PREFIX
from mapledger.schemas.jobs import JobSpec
from mapledger.schemas.queries import TaskQuery
from tests.manual import PAGES, ROOT, run_blocks
from tests.servers import require

API = (ROOT / "docs/api.md").read_text()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"docs/[\w-]+\.md", (ROOT / "README.md").read_text()))
    assert listed == {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")}


def test_the_api_page_lists_exactly_the_routes_that_exist(embedded_api):
    listed = {
        (method, path.replace("{tasks}", f"{model.kind}s"))
        for method, path in re.findall(r"`(GET|POST|DELETE) (/\S+)`", API)
        for model in BY_PREFIX.values()
    }
    paths = embedded_api.read("/openapi.json")["paths"]
    assert listed == {(method.upper(), path) for path in paths for method in paths[path]}


def test_the_api_page_names_every_job_key_and_filter():
    names = JobSpec.model_fields | TaskQuery.model_fields
    assert [name for name in names if not re.search(f"`{name}=?`", API)] == []


def test_the_commands_of_the_api_page_run(embedded, tmp_path):
    require("curl"), require("jq")
    printed = run_blocks("docs/api.md", "sh", embedded, tmp_path).splitlines()
    assert printed[-2:] == ["auditor", "4"]
    assert "t-SNE" in printed[1]
    assert (tmp_path / "wine.png").read_bytes().startswith(b"\x89PNG")
    assert len((tmp_path / "runs.csv").read_text().splitlines()) == 7


def test_the_readme_s_python_runs(embedded, tmp_path):
    assert "2 groups" in run_blocks("README.md", "python", embedded, tmp_path)
    assert (tmp_path / "iris/image.png").exists()
