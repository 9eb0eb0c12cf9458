"""Commands that check the record. A bundle and a data folder need no server."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mapledger.cli.options import AsJson, settings_for, tell
from mapledger.cli.remote import Folder, Key, Url, by_address, connected, run_of
from mapledger.errors import Invalid

if TYPE_CHECKING:
    from mapledger.schemas.ledger import Checkpoint, Verification

Signer = Annotated[
    str | None,
    typer.Option(
        "--public-key", "--signer", help="The key that must have signed the bundle, or its fingerprint."
    ),
]


def verify(
    bundle: Annotated[
        Path | None, typer.Argument(exists=True, dir_okay=False, help="A bundle. Left out: a whole ledger.")
    ] = None,
    public_key: Signer = None,
    checkpoints: Annotated[
        list[Path] | None,
        typer.Option(
            "--checkpoint", exists=True, dir_okay=False, help="One that you kept, which the ledger must hold."
        ),
    ] = None,
    as_json: AsJson = False,
    url: Url = None,
    key: Key = None,
    data_dir: Folder = None,
) -> None:
    """Check a bundle, or a ledger with its records and blobs.

    A data folder is read directly. A server that is named by its address checks itself. The exit code is 1 if
    there is a fault.
    """
    from mapledger.cli import terminal
    from mapledger.client import summaries

    if bundle:
        from mapledger.reporting.bundle import verify as verify_bundle

        _refuse("a bundle is checked alone", checkpoint=checkpoints, url=url, key=key, data_dir=data_dir)
        subject, result = str(bundle), verify_bundle(bundle, public_key)
    else:
        _refuse("a ledger is checked against a --checkpoint", public_key=public_key)
        subject, result = _verify_ledger([*map(_checkpoint, checkpoints or [])], url, key, data_dir)
    if as_json:
        terminal.dump(result)
    else:
        terminal.show(
            summaries.of_verification(subject, result, signer_unchecked=bool(bundle) and not public_key)
        )
    raise typer.Exit(0 if result.ok else 1)


def replay(
    what: Annotated[
        str, typer.Argument(help="A bundle, or the id of a run or figure for its server to replay.")
    ],
    data: Annotated[
        Path | None, typer.Option(exists=True, help="The data, for a bundle without it. Its hash is checked.")
    ] = None,
    annotations_file: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="The second file, if one was uploaded.")
    ] = None,
    public_key: Signer = None,
    as_json: AsJson = False,
    url: Url = None,
    key: Key = None,
    data_dir: Folder = None,
) -> None:
    """Make a map again from its data, and compare.

    The verdict is identical, equivalent or different. The exit code is 1 if it is different.
    """
    if re.fullmatch("(run|fig|job)_[0-9a-f]+", what):
        _refuse(
            "a server replays its own data",
            data=data,
            annotations_file=annotations_file,
            public_key=public_key,
        )
        with connected(url, key, data_dir) as client:
            tell(result := run_of(client, what).replay(), as_json)
        verdict: str | None = result.verdict
    else:
        _refuse("a bundle is replayed here", url=url, key=key, data_dir=data_dir)
        verdict = _replay_bundle(Path(what), data, annotations_file, public_key, as_json)
    raise typer.Exit(0 if verdict in ("identical", "equivalent") else 1)


def _verify_ledger(
    checkpoints: list[Checkpoint], url: str | None, key: str | None, data_dir: Path | None
) -> tuple[str, Verification]:
    if by_address(url, data_dir):
        with connected(url, key, data_dir) as client:
            return f"{client.url} (on its own word)", client.verify(checkpoints)
    from mapledger import discovery
    from mapledger.records.backend import Backend
    from mapledger.records.verify import verify as verify_stores

    settings = settings_for(data_dir or discovery.usual_folder())
    if not (settings.database_url or (settings.data_dir / "mapledger.db").is_file()):
        raise Invalid(f"{settings.data_dir} holds no ledger; check --data-dir")
    backend = Backend(settings)
    backend.db.require_current()
    subject = "MAPLEDGER_DATABASE_URL" if settings.database_url else str(settings.data_dir)
    return subject, verify_stores(backend, checkpoints)


def _replay_bundle(
    path: Path, data: Path | None, second: Path | None, public_key: str | None, as_json: bool
) -> str | None:
    from mapledger.processes import ONE_BLAS_THREAD

    if not path.is_file():
        raise Invalid(f"{path} is neither a file nor the id of a run; check it")
    os.environ.update(ONE_BLAS_THREAD)  # As in a worker. BLAS reads it when NumPy is first imported.
    from tempfile import TemporaryDirectory

    import numpy as np

    from mapledger.cli import terminal
    from mapledger.client import packing, summaries
    from mapledger.pipeline.replay import reproduce
    from mapledger.reporting import bundle
    from mapledger.schemas.tasks import Progress
    from mapledger.storage.blobs import file_digest

    if public_key and (faults := bundle.verify(path, public_key).faults):
        raise Invalid(f"{path.name} does not verify: {faults[0].message}")
    with TemporaryDirectory(prefix="mapledger-") as folder, terminal.progress() as report:
        held = bundle.read(path, Path(folder))
        run, dataset, upload = held.run, held.dataset, held.upload
        if run.origin == "declared":
            raise Invalid(f"{run.id} was made elsewhere, so it cannot be replayed; it can only be verified")
        if data:
            given = packing.pack(data, Path(folder), "data")
            upload = given.path
            if file_digest(upload) != dataset.blobs["upload"]:  # The same matrix may come in another format.
                options = dataset.options.for_file(given.name)
                dataset = dataset.model_copy(update={"options": options})
        if upload is None:
            raise Invalid(f"{path.name} holds no data; give {dataset.options.filename} with --data")
        if second and file_digest(second) != dataset.blobs.get("annotations_upload"):
            raise Invalid(f"{second} is not the file of annotations that was uploaded; its hash differs")
        result = reproduce(
            run,
            dataset,
            held.coordinates,
            upload=upload,
            second=second or held.second,
            start=np.load(held.start) if held.start else None,
            limits=settings_for(None),
            progress=lambda fraction: report(Progress(fraction=fraction, message="Making the map again")),
        )
    if as_json:
        terminal.dump(result)
    else:
        terminal.show(
            summaries.Summary(f"{held.figure.id}: {result.verdict}", summaries.reproduction(result))
        )
    return result.verdict


def _checkpoint(path: Path) -> Checkpoint:
    from mapledger.schemas.ledger import Checkpoint

    try:
        return Checkpoint.model_validate_json(path.read_bytes())
    except ValueError as error:
        raise Invalid(f"{path} is not a checkpoint; `mapledger checkpoint` prints one") from error


def _refuse(why: str, **options: object) -> None:
    """An option that was passed over would let its user believe in a check that was never made."""
    for name, value in options.items():
        if value is not None:
            raise Invalid(f"{why}; leave out --{name.replace('_', '-')}")
