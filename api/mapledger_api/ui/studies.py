"""The pages of a study: its dataset, its job, each run, and the claims made on them."""

from typing import get_args

from fastapi import Request, Response

from mapledger.records import datasets, figures, runs, tasks
from mapledger.schemas import preprocess
from mapledger.schemas.claims import Claim
from mapledger.schemas.embeddings import PcaSpec, TsneSpec, UmapSpec
from mapledger.schemas.figures import FigureSpec
from mapledger.schemas.jobs import Job, JobSpec
from mapledger.schemas.queries import TaskQuery
from mapledger.storage.arrays import get_array
from mapledger_api.auth import Stores
from mapledger_api.ui import forms, maps
from mapledger_api.ui.pages import page_router, render

router = page_router()

_METHODS = {"tsne": TsneSpec, "umap": UmapSpec, "pca": PcaSpec}
_STEPS = {step.model_fields["op"].default: step for step in get_args(get_args(preprocess.Step)[0])}


@router.get("/datasets/{id}")
def show_dataset(id: str, request: Request, backend: Stores) -> Response:
    dataset = datasets.get(backend, id)
    return render(
        request,
        "dataset",
        dataset=dataset,
        jobs=tasks.page(backend, Job, TaskQuery(dataset=id, limit=10)),
        study=forms.fields(JobSpec),
        methods=_METHODS,
        steps=_STEPS,
    )


@router.get("/jobs/{id}")
def show_job(id: str, request: Request, backend: Stores) -> Response:
    job = tasks.get(backend, Job, id)
    dataset = datasets.get(backend, job.dataset)
    return render(
        request,
        "job",
        job=job,
        dataset=dataset,
        runs=runs.of_job(backend, id),
        colorings=maps.colorings(backend, job, dataset),
        color_by=maps.first_coloring(job, dataset),
    )


@router.get("/runs/{id}")
def show_run(id: str, request: Request, backend: Stores) -> Response:
    run = runs.get(backend, id)
    job, dataset = tasks.get(backend, Job, run.job), datasets.get(backend, run.dataset)
    about = TaskQuery(run=id, limit=20)
    return render(
        request,
        "run",
        webgl=not dataset.erased,
        run=run,
        job=job,
        dataset=dataset,
        axes=0 if dataset.erased else get_array(backend.blobs, run.blobs["coordinates"]).shape[1],
        colorings=maps.colorings(backend, job, dataset, run),
        color_by=maps.first_coloring(job, dataset),
        others=[other for other in runs.of_job(backend, job.id) if other.id != id],
        claims=tasks.page(backend, Claim, about).items,
        figures=figures.page(backend, about).items,
        publishing=forms.fields(FigureSpec),
    )


@router.get("/claims/{id}")
def show_claim(id: str, request: Request, backend: Stores) -> Response:
    claim = tasks.get(backend, Claim, id)
    return render(
        request,
        "claim",
        claim=claim,
        run=runs.get(backend, claim.run),
        dataset=datasets.get(backend, claim.dataset),
    )
