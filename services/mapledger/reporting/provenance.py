"""How a figure came to be, in W3C PROV."""

import json
from datetime import datetime
from typing import Any
from urllib.parse import quote

from prov.model import PROV, ProvDocument

from mapledger.reporting import wording
from mapledger.schemas.datasets import Dataset
from mapledger.schemas.figures import Figure
from mapledger.schemas.jobs import Job
from mapledger.schemas.runs import Run

_Times = tuple[datetime | None, datetime | None]


def prov_json(figure: Figure, run: Run, job: Job, dataset: Dataset) -> dict[str, Any]:
    """Upload, each preprocessing step, embedding and publication, with the hash of what each one made."""
    document = ProvDocument()
    document.add_namespace("ml", "urn:mapledger:")
    keys = {
        name: document.agent(f"ml:key-{quote(name, safe='')}", {"prov:label": name})
        for name in dict.fromkeys([dataset.author, job.author, figure.author])
    }
    software: dict[str, Any] = {"prov:type": PROV["SoftwareAgent"]}
    mapledger = document.agent("ml:mapledger", {**software, "ml:version": run.environment.mapledger})
    engine = document.agent(
        "ml:engine", {**software, "prov:label": run.engine.library, "ml:version": run.engine.version}
    )

    space = document.entity(
        f"ml:{dataset.id}",
        {
            "prov:label": dataset.options.filename,
            "ml:sha256": dataset.blobs["upload"],
            "ml:matrix": dataset.matrix_hash,
        },
    )
    upload = document.activity(f"ml:{dataset.id}-upload", None, dataset.created_at)
    document.wasGeneratedBy(space, upload)
    document.wasAssociatedWith(upload, keys[dataset.author])
    plan = document.entity(f"ml:{job.id}", {"prov:type": PROV["Plan"], "ml:question": job.spec.question})
    document.wasAttributedTo(plan, keys[job.author])

    def derive(
        source: Any, name: str, how: dict[str, Any], what: dict[str, Any], times: _Times = (None, None)
    ) -> tuple[Any, Any]:
        activity = document.activity(f"ml:{name}-activity", times[0], times[1], how)
        result = document.entity(f"ml:{name}", what)
        document.used(activity, source)
        document.wasGeneratedBy(result, activity)
        document.wasDerivedFrom(result, source, activity)
        return activity, result

    how: dict[str, Any]
    for number, step in enumerate(run.recipe.preprocessing, 1):
        how = {"prov:label": step.summary, "ml:op": step.op, "ml:parameters": json.dumps(step.parameters)}
        activity, space = derive(space, f"{run.id}-step{number}", how, {"ml:matrix": step.output_hash})
        document.wasAssociatedWith(activity, mapledger, plan)

    how = {
        "prov:label": wording.method_name(run.method, run.parameters),
        "ml:origin": run.origin,
        "ml:metric": run.recipe.metric,
        "ml:seed": run.seed,
        "ml:parameters": json.dumps(run.parameters),
    }
    activity, coordinates = derive(
        space, run.id, how, {"ml:sha256": run.blobs["coordinates"]}, (None, run.created_at)
    )
    document.wasAssociatedWith(activity, engine, plan)
    document.actedOnBehalfOf(engine, keys[job.author], activity)
    if "start" in run.blobs:
        document.used(activity, document.entity(f"ml:{run.id}-start", {"ml:sha256": run.blobs["start"]}))

    what = {"prov:label": figure.title} | {f"ml:sha256-{role}": blob for role, blob in figure.blobs.items()}
    how = {"prov:label": "publication"}
    activity, published = derive(coordinates, figure.id, how, what, (figure.created_at, figure.finished_at))
    document.wasAssociatedWith(activity, mapledger)
    document.wasAttributedTo(published, keys[figure.author])

    if retraction := figure.retraction:
        withdrawal = document.activity(
            f"ml:{retraction.id}", other_attributes={"ml:reason": retraction.reason}
        )
        document.wasInvalidatedBy(published, withdrawal, retraction.created_at)
        if retraction.superseded_by:
            document.wasRevisionOf(document.entity(f"ml:{retraction.superseded_by}"), published)
    result: dict[str, Any] = json.loads(document.serialize(format="json") or "")
    return result
