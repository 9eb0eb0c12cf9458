"""Check a bundle, and unpack what a replay needs. Nothing in the file is trusted."""

import hashlib
import lzma
import shutil
import zlib
from collections import Counter
from collections.abc import Iterator
from compression.zstd import ZstdError
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from mapledger.errors import Invalid
from mapledger.reporting.bundle import contents
from mapledger.reporting.bundle.contents import Manifest, Records
from mapledger.schemas.datasets import Dataset
from mapledger.schemas.figures import Figure
from mapledger.schemas.jobs import Job
from mapledger.schemas.ledger import Checkpoint, Fault, Sealed, Verification
from mapledger.schemas.runs import Run
from mapledger.storage.signing import fingerprint, signed_by

_MAX_TEXT = 64 * 2**20
# All the ways in which `zipfile` says that bytes are damaged, encrypted or of an unknown kind.
_DAMAGE = (
    BadZipFile,
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    OverflowError,
    zlib.error,
    lzma.LZMAError,
    ZstdError,
)


@dataclass(frozen=True)
class Unpacked(Records):
    coordinates: NDArray[Any]
    upload: Path | None
    second: Path | None
    start: Path | None


class _Broken(Exception):
    """A fault past which nothing more can be checked."""

    def __init__(self, code: str, subject: str, message: str) -> None:
        self.fault = _fault(code, subject, message)


def _fault(code: str, subject: str, message: str) -> Fault:
    return Fault(code=code, subject=subject, message=message)


def verify(path: Path, public_key: str | None = None) -> Verification:
    """`public_key` is the expected signer's key in hexadecimal, or its fingerprint."""
    return _inspect(path, public_key)[0]


def read(path: Path, folder: Path) -> Unpacked:
    """The records are the sealed ones. A bundle that does not verify is refused."""
    verification, records = _inspect(path, None)
    if records is None or verification.faults:
        raise Invalid(
            f"{path.name} does not verify: {verification.faults[0].message}; get a fresh copy",
            "bundle_invalid",
        )
    folder.mkdir(parents=True, exist_ok=True)
    with ZipFile(path) as archive:

        def extract(name: str) -> Path | None:
            if name not in archive.namelist():
                return None
            with archive.open(name) as source, (folder / name).open("wb") as target:
                shutil.copyfileobj(source, target, 1 << 20)
            return folder / name

        upload, second = [*map(extract, records.uploads()), None][:2]
        with archive.open(contents.COORDINATES) as file:
            coordinates = np.load(file)
        start = extract(contents.START)
    return Unpacked(**vars(records), coordinates=coordinates, upload=upload, second=second, start=start)


def _inspect(path: Path, expected: str | None) -> tuple[Verification, Records | None]:
    faults: list[Fault] = []
    checked: dict[str, int] = {}
    signer = records = None
    try:
        with ZipFile(path) as archive:
            manifest = _manifest(archive)
            signer = fingerprint(manifest.public_key)
            if expected is not None and expected.strip().lower() not in (manifest.public_key, signer):
                faults.append(_fault("wrong_signer", signer, f"it was signed by {signer}, not by {expected}"))
            faults += _check_members(archive, manifest)
            checked["files"] = len(manifest.members)

            sealed = contents.ENTRIES.validate_json(_text(archive, contents.LEDGER))
            checkpoint = Checkpoint.model_validate_json(_text(archive, contents.CHECKPOINT))
            faults += _check_entries(sealed, checkpoint, manifest)
            checked["entries"] = len(sealed)

            records = _records(sealed, manifest)
            faults += _check_records(records, sealed, manifest)
            checked["records"] = len(vars(records))
            if contents.RETRACTION in manifest.members:
                checked["retractions"] = 1
    except _Broken as broken:
        if broken.fault.subject not in {fault.subject for fault in faults}:
            faults.append(broken.fault)
    except ValidationError as error:
        first = error.errors()[0]
        faults.append(
            _fault("unreadable", error.title, f"a record is malformed at {first['loc']}: {first['msg']}")
        )
    except _DAMAGE as error:
        faults.append(_fault("unreadable", path.name, f"{path.name} is not a readable bundle: {error}"))
    return Verification(checked=checked, faults=faults, signer=signer), records


def _text(archive: ZipFile, name: str) -> bytes:
    if name not in archive.namelist():
        raise _Broken("member_missing", name, f"{name} is missing")
    with archive.open(name) as file:
        text = file.read(_MAX_TEXT + 1)
    if len(text) > _MAX_TEXT:
        raise _Broken("unreadable", name, f"{name} is larger than any that mapledger writes")
    return text


def _manifest(archive: ZipFile) -> Manifest:
    listing, signature = _text(archive, contents.MANIFEST), _text(archive, contents.SIGNATURE)
    broken = _Broken(
        "bad_signature",
        contents.MANIFEST,
        f"{contents.MANIFEST} or its signature, {contents.SIGNATURE}, was altered",
    )
    try:
        manifest = Manifest.model_validate_json(listing)
        spelled_exactly = bytes.fromhex(signature.decode()).hex().encode() == signature
    except ValueError as error:
        raise broken from error
    if not (spelled_exactly and signed_by(manifest.public_key, signature.decode(), listing)):
        raise broken
    return manifest


def _check_members(archive: ZipFile, manifest: Manifest) -> Iterator[Fault]:
    present = Counter(entry.orig_filename for entry in archive.infolist())
    for name, copies in present.items():
        # Of two members with one name, programs disagree on which to show.
        if copies > 1:
            yield _fault("member_doubled", name, f"{name} is in the bundle {copies} times")
        if name not in manifest.members and name not in (contents.MANIFEST, contents.SIGNATURE):
            yield _fault("member_added", name, f"{name} was added after signing")
    for name, member in manifest.members.items():
        if name not in archive.namelist():
            yield _fault("member_missing", name, f"{name} is missing")
        elif archive.getinfo(name).file_size != member.size or _digest(archive, name) != member.sha256:
            yield _fault("member_altered", name, f"{name} was altered after signing")


def _digest(archive: ZipFile, name: str) -> str | None:
    hasher = hashlib.sha256()
    try:
        with archive.open(name) as file:
            while chunk := file.read(1 << 20):
                hasher.update(chunk)
    except _DAMAGE:
        return None
    return hasher.hexdigest()


def _check_entries(sealed: list[Sealed], checkpoint: Checkpoint, manifest: Manifest) -> Iterator[Fault]:
    if not signed_by(manifest.public_key, checkpoint.signature, checkpoint.message()):
        yield _fault(
            "bad_checkpoint", contents.CHECKPOINT, "the checkpoint was not signed by the bundle's key"
        )
    for item in sealed:
        entry = item.entry
        where = f"entry {entry.position} ({entry.action} of {entry.subject})"
        if entry.hash != entry.computed_hash():
            yield _fault("entry_altered", entry.subject, f"{where} does not have its hash")
        if entry.digest != hashlib.sha256(item.body.encode()).hexdigest():
            yield _fault(
                "record_altered", entry.subject, f"{where} sealed another text than the one beside it"
            )
        at_head = entry.position == checkpoint.position
        if entry.position > checkpoint.position or (at_head and entry.hash != checkpoint.hash):
            yield _fault("bad_checkpoint", entry.subject, f"the checkpoint does not cover {where}")
    for before, after in pairwise(item.entry for item in sealed):
        follows = after.position == before.position + 1
        if after.position <= before.position or (follows and after.parent != before.hash):
            yield _fault(
                "chain_broken", after.subject, f"entry {after.position} does not follow {before.position}"
            )


def _records(sealed: list[Sealed], manifest: Manifest) -> Records:
    bodies = {item.entry.position: item.body for item in sealed}
    for role, position in manifest.records:
        if position not in bodies:
            raise _Broken("entry_missing", role, f"entry {position}, which seals the {role}, is missing")
    records = Records(
        Figure.model_validate_json(bodies[manifest.records.figure]),
        Run.model_validate_json(bodies[manifest.records.run]),
        Job.model_validate_json(bodies[manifest.records.job]),
        Dataset.model_validate_json(bodies[manifest.records.dataset]),
    )
    figure, run = records.figure, records.run
    linked = (figure.run, run.job, run.dataset) == (run.id, records.job.id, records.dataset.id)
    if not (linked and "coordinates" in run.blobs and "upload" in records.dataset.blobs):
        raise _Broken(
            "records_unrelated", figure.id, f"the records do not lead from an upload to {figure.id}"
        )
    return records


def _check_records(records: Records, sealed: list[Sealed], manifest: Manifest) -> Iterator[Fault]:
    """Whoever holds the key can sign any file, but the file must still be the one that the ledger sealed."""
    recipe = next(item.entry.digest for item in sealed if item.entry.position == manifest.records.run)
    included = {name: digest for name, digest in records.uploads().items() if name in manifest.members}
    for name, digest in (records.results() | included | {contents.RECIPE: recipe}).items():
        if name not in manifest.members:
            yield _fault("member_missing", name, f"{name} is in the sealed record and not in the manifest")
        elif manifest.members[name].sha256 != digest:
            yield _fault("member_unsealed", name, f"{name} is not the file that the ledger sealed")
