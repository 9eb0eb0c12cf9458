"""Commands that make maps and figures."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mapledger.cli.options import AsJson, DataDir, DatasetId, File, RunId, Wait, settings_for, tell
from mapledger.cli.remote import connected, remote, run_of
from mapledger.errors import Invalid

if TYPE_CHECKING:
    from mapledger.client import Client

AnnotationsFile = Annotated[
    Path | None,
    typer.Option(
        exists=True, dir_okay=False, help="A second file, of labels.", rich_help_panel="Reading the file"
    ),
]
Spec = Annotated[
    Path | None,
    typer.Option(
        exists=True, dir_okay=False, help="A job as JSON, which options add to.", rich_help_panel="The job"
    ),
]
Out = Annotated[
    Path | None,
    typer.Option(
        "--out", "-o", file_okay=False, help="The folder for images and reports. Left out, a new one here."
    ),
]


def demo(out: Out = None, data_dir: DataDir = None) -> None:
    """Publish a first figure, of the handwritten digits that come with scikit-learn."""
    from sklearn.datasets import load_digits

    digits = load_digits(as_frame=True)
    options = {
        "filename": "digits.parquet",
        "description": "8 × 8 images of handwritten digits (Alpaydin and Kaynak, 1998), from scikit-learn",
        "question": "Do the ten digits form groups of their own?",
        "title": "Handwritten digits",
        "label": "digit",
        "preprocess": [],
        "perplexity": [10, 30, 100],
    }
    table = digits.data.assign(digit=digits.target.astype(str))
    with connected(None, None, settings_for(data_dir).data_dir, founds=True) as client:
        _embed(client, table, "digits", out, False, options)


@remote("reading", "study", "figure", "methods", founds=True)
def embed(
    client: Client,
    file: File,
    out: Out = None,
    study: Annotated[
        bool, typer.Option("--study", help="Sweep t-SNE and UMAP, to learn whether the picture is stable.")
    ] = False,
    as_json: AsJson = False,
    annotations_file: AnnotationsFile = None,
    spec: Spec = None,
    **options: Any,
) -> None:
    """Go from a file to a published figure and its report.

    It makes one t-SNE map, unless it is given methods, parameters or --study. It needs no running server.
    """
    options = _job(spec) | options | {"annotations_file": annotations_file, "study": study}
    _embed(client, file, file.resolve().name, out, as_json, options)


@remote("reading", founds=True)
def upload(
    client: Client,
    file: File,
    tags: Annotated[list[str] | None, typer.Option("--tag", help="A word to find it by.")] = None,
    as_json: AsJson = False,
    annotations_file: AnnotationsFile = None,
    **options: Any,
) -> None:
    """Store a dataset, and see what became of each column."""
    tell(client.upload(file, annotations_file=annotations_file, tags=tags, **options), as_json)


@remote("study", "methods")
def submit(
    client: Client,
    dataset: DatasetId,
    wait: Wait = True,
    as_json: AsJson = False,
    spec: Spec = None,
    **options: Any,
) -> None:
    """Make maps of a dataset.

    With no method or parameter it is the standard study: t-SNE and UMAP at three scales each, and PCA.
    """
    tell(client.submit(dataset, wait=wait, **_job(spec) | options), as_json)


@remote("study", "origin")
def import_(
    client: Client,
    dataset: DatasetId,
    file: Annotated[
        Path | None, typer.Argument(exists=True, dir_okay=False, help="The map's coordinates.")
    ] = None,
    obsm: Annotated[
        str | None, typer.Option(help="The map's entry in an .h5ad: the file or, without one, the dataset's.")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Measure and audit a map that was made elsewhere."""
    from mapledger.schemas.jobs import Declared

    declared = {name: options.pop(name) for name in Declared.model_fields if name in options}
    tell(client.dataset(dataset).import_map(file, obsm=obsm, declared=declared, **options), as_json)


@remote("figure")
def publish(
    client: Client,
    run: RunId,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="Save the figure too, as `download` does.")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Make a figure of a run, with its report."""
    figure = run_of(client, run).publish(**options)
    tell(figure, as_json)
    if out:
        figure.save(out)


def _embed(
    client: Client, data: Any, name: str, out: Path | None, as_json: bool, options: dict[str, Any]
) -> None:
    from mapledger.cli import terminal
    from mapledger.client import embedding, summaries

    dataset = embedding.prepare(client._connection, data, None, options)
    if not as_json:
        terminal.show(dataset.overview())
        terminal.say("")
    made = embedding.embed(dataset, None, options)
    stem = re.sub(r"\W+", "-", name.partition(".")[0]).strip("-") or "data"
    folder = made.save(out or f"{stem}-{made.figure.id}").absolute()
    files = {"image": "image.png", "report": "report.html", "coordinates": "coordinates.csv"}
    if as_json:
        terminal.dump(vars(made) | {"files": {role: folder / file for role, file in files.items()}})
        return
    terminal.show(summaries.of_result(dataset, made.job, made.run, made.figure, told=dataset.findings))
    terminal.say("")
    for role, file in files.items():
        terminal.say(f"{role.capitalize() + ':':13}{folder / file}")
    terminal.say(f"{'Record:':13}{client._connection.server.whereabouts(made.figure.id)}")


def _job(spec: Path | None) -> dict[str, Any]:
    try:
        job = json.loads(spec.read_bytes()) if spec else {}
    except ValueError as error:
        raise Invalid(f"{spec} is not JSON ({error}); correct it") from error
    if not isinstance(job, dict):
        raise Invalid(f"{spec} is not a JSON object; write it as the body of POST /v1/jobs")
    return {name: value for name, value in job.items() if name != "dataset"}
