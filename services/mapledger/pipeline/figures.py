"""The step that publishes a run: its images and its report, frozen as they stand now."""

from mapledger.pipeline import points
from mapledger.pipeline.context import Context
from mapledger.pipeline.maps import on_space
from mapledger.pipeline.spaces import Subject
from mapledger.records import attempts, datasets, runs, tasks
from mapledger.records.backend import Backend
from mapledger.reporting import documents, lookup, report
from mapledger.reporting.sheet import MEASURES_NEEDED, Panel, Sheet
from mapledger.schemas.figures import Figure
from mapledger.schemas.jobs import Job
from mapledger.schemas.runs import Run
from mapledger.science.measures import measure
from mapledger.science.methods.pca import explained_variance
from mapledger.science.reference import pca_map
from mapledger.storage.arrays import get_array, get_table


def publish(context: Context, figure: Figure) -> Figure:
    # Matplotlib is slow to import, and a first map should not wait.
    from mapledger.reporting.plots import render

    backend = context.backend
    run, dataset = runs.get(backend, figure.run), datasets.usable(backend, figure.dataset)
    job = tasks.get(backend, Job, run.job)
    made = runs.of_job(backend, job.id)
    sheet = _sheet(backend, figure, run, job, made)
    images = render(sheet)
    context.progress(0.7)
    tried, through = attempts.on(backend, dataset.lineage)
    claims = attempts.claims(backend, {attempt.dataset for attempt in tried})
    filled = report.build(figure, run, job, dataset, tried, claims, made, sheet.coordinates.shape[1])
    files = {f"image.{ending}": image for ending, image in images.items()} | {
        "report.json": filled.model_dump_json().encode(),
        "report.md": documents.markdown(filled).encode(),
        "report.html": documents.html(filled, images["png"]).encode(),
    }
    return figure.model_copy(
        update={
            "blobs": {name: backend.blobs.put(content) for name, content in files.items()},
            "caption": filled.caption,
            "signature": lookup.signature(images["png"]),
            "examined_through": through,
        }
    )


def _sheet(backend: Backend, figure: Figure, run: Run, job: Job, made: list[Run]) -> Sheet:
    subject, coordinates = Subject.of_run(backend, run), get_array(backend.blobs, run.blobs["coordinates"])
    metrics = run.metrics
    if absent := [spec for spec in MEASURES_NEEDED.get(figure.layout, []) if spec.name not in metrics]:
        positions = on_space(subject.prepared, coordinates)
        metrics = metrics | measure(subject.prepared.space, positions, absent, None, defaults=False).metrics
    scores = get_table(backend.blobs, run.blobs["points"])
    # Seeds that change nothing, as in PCA, give one panel.
    distinct = {other.blobs["coordinates"]: other for other in made} | {run.blobs["coordinates"]: run}
    siblings = distinct.values() if figure.layout == "sweep" else ()
    groups = get_table(backend.blobs, job.blobs["groups"])["group"] if figure.layout == "boundaries" else None
    return Sheet(
        figure=figure,
        run=run,
        coordinates=coordinates,
        color=points.column(backend, run, figure.color_by) if figure.color_by else None,
        reference=_reference(subject, run) if figure.layout == "beside_pca" else None,
        sweep=[
            Panel(other.method, get_array(backend.blobs, other.blobs["coordinates"]), other.metrics, other)
            for other in siblings
        ],
        points={name: scores[name].to_numpy() for name in scores.column_names},
        metrics=metrics,
        audit=job.evidence,
        groups=groups,
    )


def _reference(subject: Subject, run: Run) -> Panel:
    principal = pca_map(subject.prepared.space, 2)
    metrics = {name: score.model_copy(update={"value": score.pca}) for name, score in run.metrics.items()}
    shares = explained_variance(subject.prepared, 2)
    return Panel("PCA", subject.prepared.expand(principal.coordinates), metrics, explained_variance=shares)
