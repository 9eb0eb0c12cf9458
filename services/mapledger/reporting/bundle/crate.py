"""A bundle's description as RO-Crate 1.1, in the Process Run Crate 0.5 profile."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from mapledger.reporting import wording
from mapledger.reporting.bundle import contents
from mapledger.reporting.bundle.contents import Member, Records

Entity = dict[str, Any]

_SPECIFICATION = "https://w3id.org/ro/crate/1.1"
_PROFILE = "https://w3id.org/ro/wfrun/process/0.5"
_COMPLETED = "http://schema.org/CompletedActionStatus"
_HOMES = {
    "openTSNE": "https://github.com/pavlin-policar/openTSNE",
    "umap-learn": "https://github.com/lmcinnes/umap",
}
_MEDIA = {
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".pdf": "application/pdf",
    ".json": "application/json",
    ".md": "text/markdown",
    ".html": "text/html",
    ".txt": "text/plain",
    ".csv": "text/csv",
}
ABOUT = {
    "image": "The figure as it was published",
    "report": "Its reporting template, frozen at publication",
    "coordinates": "The map: one row for each row of the upload, NaN where a row was dropped",
    "start": "The earlier map that this one started from",
    "recipe": "The run's sealed record: preprocessing, parameters, seed, environment and scores",
    "requirements": "The library versions that made the map",
    "provenance": "The chain from upload to figure, in W3C PROV-JSON",
    "ledger": "The ledger entries of the dataset, job, run and figure, with the text that each seals",
    "checkpoint": "The signed head of the ledger when this bundle was made",
    "retraction": "Why the figure was retracted",
    "data": "The upload, byte for byte",
    "annotations": "The second upload, which holds annotations",
    "README": "What this bundle holds, and how to check it",
    "manifest": "The hash of every other file, and the signature over that list",
}


def about(name: str) -> str:
    return ABOUT[name.partition(".")[0].partition("-")[0]]


def _ref(*ids: str) -> list[Entity]:
    return [{"@id": id} for id in ids]


def _entity(id: str, kind: str, name: str, **properties: Any) -> Entity:
    """RO-Crate wants a list of one written as its only item."""
    flat = {key: v[0] if isinstance(v, list) and len(v) == 1 else v for key, v in properties.items()}
    return {"@id": id, "@type": kind, "name": name} | {key: v for key, v in flat.items() if v is not None}


def _key(name: str) -> str:
    return f"#key-{quote(name, safe='')}"


def describe(records: Records, members: Mapping[str, Member]) -> Entity:
    figure = records.figure
    files = [_file(name, members.get(name)) for name in (*members, contents.MANIFEST, contents.SIGNATURE)]
    entities = [*_embedding(records, members), *_publication(records)]
    retracted = f"RETRACTED: {wording.sentence(figure.retraction.reason)} " if figure.retraction else ""
    root = _entity(
        "./",
        "Dataset",
        figure.title,
        identifier=figure.id,
        description=retracted + (figure.caption or figure.title),
        datePublished=figure.created_at.isoformat(timespec="seconds"),
        author=_ref(_key(figure.author)),
        license=_ref("#rights"),
        conformsTo=_ref(_PROFILE),
        hasPart=_ref(*(file["@id"] for file in files)),
        mentions=_ref(*(entity["@id"] for entity in entities if entity["@type"] == "CreateAction")),
    )
    descriptor = {
        "@id": contents.CRATE,
        "@type": "CreativeWork",
        "conformsTo": {"@id": _SPECIFICATION},
        "about": {"@id": "./"},
    }
    context = [
        _entity(_PROFILE, "CreativeWork", "Process Run Crate", version="0.5"),
        _entity(
            "#rights", "CreativeWork", "No licence stated", description="Ask the publisher before reuse."
        ),
        *(_entity(_key(name), "Person", name) for name in dict.fromkeys([records.job.author, figure.author])),
    ]
    return {
        "@context": [f"{_SPECIFICATION}/context", "https://w3id.org/ro/terms/workflow-run/context"],
        "@graph": [descriptor, root, *files, *entities, *context],
    }


def _file(name: str, member: Member | None) -> Entity:
    media = _MEDIA.get(PurePosixPath(name).suffix, "application/octet-stream")
    known = {"sha256": member.sha256, "contentSize": str(member.size)} if member else {}
    return _entity(name, "File", name, description=about(name), encodingFormat=media, **known)


def _embedding(records: Records, members: Mapping[str, Member]) -> list[Entity]:
    run, dataset = records.run, records.dataset
    settings = {
        "method": run.method,
        "preprocess": [step.model_dump(mode="json") for step in run.recipe.preprocess],
        "metric": run.recipe.metric,
        "seed": run.seed,
    } | run.parameters
    inputs = [
        _entity(f"#parameter-{quote(name, safe='')}", "PropertyValue", name, value=wording.value(item))
        for name, item in settings.items()
    ]
    inputs.append(
        _entity(
            f"#{dataset.id}",
            "CreativeWork",
            dataset.options.filename,
            identifier=dataset.id,
            sha256=dataset.blobs["upload"],
        )
    )
    given = [name for name in (*records.uploads(), contents.START) if name in members]
    action = _entity(
        f"#{run.id}",
        "CreateAction",
        f"Embed with {wording.method_name(run.method, run.parameters)}",
        description=" ".join([f"Run {run.id} of job {run.job}.", *wording.marks(run)]),
        instrument=_ref("#engine"),
        object=_ref(*(entity["@id"] for entity in inputs), *given),
        result=_ref(contents.COORDINATES),
        agent=_ref(_key(records.job.author)),
        endTime=run.created_at.isoformat(timespec="seconds"),
        actionStatus=_COMPLETED,
    )
    engine = _entity(
        "#engine",
        "SoftwareApplication",
        run.engine.library,
        softwareVersion=run.engine.version,
        url=_HOMES.get(run.engine.library),
    )
    return [action, engine, *inputs]


def _publication(records: Records) -> list[Entity]:
    figure = records.figure
    action = _entity(
        f"#{figure.id}",
        "CreateAction",
        "Publish the figure",
        description=f"Draw the layout {figure.layout} and fill the reporting template.",
        instrument=_ref("#mapledger"),
        object=_ref(contents.COORDINATES, contents.RECIPE),
        result=_ref(*figure.blobs),
        agent=_ref(_key(figure.author)),
        startTime=figure.created_at.isoformat(timespec="seconds"),
        endTime=(figure.finished_at or figure.created_at).isoformat(timespec="seconds"),
        actionStatus=_COMPLETED,
    )
    version = records.run.environment.mapledger
    return [action, _entity("#mapledger", "SoftwareApplication", "mapledger", softwareVersion=version)]
