"""Pack and sign a bundle."""

import hashlib
import json
import shutil
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from mapledger.errors import Unavailable
from mapledger.reporting import provenance, wording
from mapledger.reporting.bundle import contents, crate
from mapledger.reporting.bundle.contents import Manifest, Member, Positions, Records
from mapledger.reporting.stamp import naming
from mapledger.schemas.base import Record
from mapledger.schemas.datasets import Dataset
from mapledger.schemas.figures import Figure, Retraction
from mapledger.schemas.jobs import Job
from mapledger.schemas.ledger import Checkpoint, Sealed
from mapledger.schemas.runs import Run
from mapledger.storage.blobs import Blobs, file_digest
from mapledger.storage.signing import Signer, fingerprint

_COMPRESSED = (".json", ".md", ".html", ".svg", ".txt")


def write(
    path: Path,
    *,
    figure: Figure,
    run: Run,
    job: Job,
    dataset: Dataset,
    sealed: list[Sealed],
    checkpoint: Checkpoint,
    blobs: Blobs,
    signer: Signer,
    with_data: bool,
    retraction: Retraction | None = None,
) -> None:
    """`sealed` holds the ledger's entries for the four records, and for the retraction if there is one."""
    figure = figure.model_copy(update={"retraction": retraction or figure.retraction})
    records = Records(figure, run, job, dataset)
    seals = {role: _seal_of(record, sealed) for role, record in vars(records).items()}
    stored = records.results() | (records.uploads() if with_data else {})
    files: dict[str, bytes | Path] = {name: _intact(blobs, digest) for name, digest in stored.items()}
    files |= {
        contents.RECIPE: seals["run"].body.encode(),
        contents.REQUIREMENTS: _requirements(run).encode(),
        contents.PROVENANCE: _json(provenance.prov_json(figure, run, job, dataset)),
        contents.LEDGER: contents.ENTRIES.dump_json(sorted(sealed, key=lambda s: s.entry.position), indent=1),
        contents.CHECKPOINT: checkpoint.model_dump_json(indent=1).encode(),
    }
    if figure.retraction:
        files[contents.RETRACTION] = figure.retraction.model_dump_json(indent=1).encode()
    files[contents.README] = _readme(records, list(files), signer, with_data).encode()

    members = {name: _member(file, stored.get(name)) for name, file in files.items()}
    files[contents.CRATE] = _json(crate.describe(records, members))
    manifest = Manifest(
        format="mapledger-bundle/1",
        public_key=signer.public_key,
        records=Positions(**{role: seal.entry.position for role, seal in seals.items()}),
        members=members | {contents.CRATE: _member(files[contents.CRATE])},
    )
    listing = manifest.model_dump_json(indent=1).encode()
    with ZipFile(path, "w") as archive:
        for name, file in (files | {contents.MANIFEST: listing}).items():
            _add(archive, name, file, figure)
        _add(archive, contents.SIGNATURE, signer.sign(listing).encode(), figure)


def _seal_of(record: Record, sealed: list[Sealed]) -> Sealed:
    """The last entry that seals the record with these files. A dataset has one for each upload."""
    own = [s for s in sealed if s.entry.subject == record.id and json.loads(s.body)["blobs"] == record.blobs]
    if not own:
        raise Unavailable(f"no ledger entry seals {record.id}; run `mapledger verify`", "record_unsealed")
    return max(own, key=lambda seal: seal.entry.position)


def _intact(blobs: Blobs, digest: str) -> Path:
    """The service must never put its signature on a file that was swapped in the store."""
    path = blobs.path(digest)
    if file_digest(path) != digest:
        raise Unavailable(f"blob {digest} no longer has that hash; run `mapledger verify`", "blob_altered")
    return path


def _member(file: bytes | Path, digest: str | None = None) -> Member:
    if isinstance(file, Path):
        return Member(sha256=digest or file_digest(file), size=file.stat().st_size)
    return Member(sha256=hashlib.sha256(file).hexdigest(), size=len(file))


def _add(archive: ZipFile, name: str, file: bytes | Path, figure: Figure) -> None:
    entry = ZipInfo(name, figure.created_at.timetuple()[:6])
    entry.external_attr = 0o100644 << 16
    entry.compress_type = ZIP_DEFLATED if name.endswith(_COMPRESSED) else ZIP_STORED
    if isinstance(file, bytes):
        archive.writestr(entry, file)
        return
    entry.file_size = file.stat().st_size
    with file.open("rb") as source, archive.open(entry, "w") as target:
        shutil.copyfileobj(source, target, 1 << 20)


def _json(value: object) -> bytes:
    return json.dumps(value, indent=1, ensure_ascii=False).encode()


def _requirements(run: Run) -> str:
    environment = run.environment
    lines = [
        f"# Python {environment.python} on {environment.platform}",
        f"# mapledger {environment.mapledger}, whose numeric code had the hash {environment.source}",
        *(f"{name}=={version}" for name, version in sorted(environment.libraries.items())),
    ]
    return "\n".join(lines) + "\n"


def _readme(records: Records, names: list[str], signer: Signer, with_data: bool) -> str:
    figure, dataset = records.figure, records.dataset
    parts = [f"{figure.title}\n{naming(figure.id)}"]
    if retraction := figure.retraction:
        successor = f" It is superseded by {retraction.superseded_by}." if retraction.superseded_by else ""
        parts.append(
            f"RETRACTED on {retraction.created_at.date()}: {wording.sentence(retraction.reason)}{successor}"
        )
    parts += [
        "Start with report.html. With no server, `mapledger verify BUNDLE.zip` checks every file, and\n"
        "`mapledger replay BUNDLE.zip` makes the map again.",
        f"The signer's fingerprint is {fingerprint(signer.public_key)}. Anyone can sign a bundle, so\n"
        "compare it with a fingerprint that you got from the service's operator.",
    ]
    if not with_data:
        parts.append(
            f"The data is not included. A replay needs {dataset.options.filename}, whose SHA-256 is\n"
            f"{dataset.blobs['upload']}."
        )
    parts.append("\n".join(f"{name:<18} {crate.about(name)}" for name in [*names, contents.MANIFEST]))
    return "\n\n".join(parts) + "\n"
