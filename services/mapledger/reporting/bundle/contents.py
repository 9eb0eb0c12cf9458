"""What a bundle holds, and under which names."""

import re
from dataclasses import dataclass
from typing import Literal

from pydantic import TypeAdapter

from mapledger.schemas.base import Digest, Model
from mapledger.schemas.datasets import Dataset
from mapledger.schemas.figures import Figure
from mapledger.schemas.jobs import Job
from mapledger.schemas.ledger import Sealed
from mapledger.schemas.runs import Run

MANIFEST = "manifest.json"
SIGNATURE = "manifest.sig"
LEDGER = "ledger.json"
CHECKPOINT = "checkpoint.json"
RECIPE = "recipe.json"
RETRACTION = "retraction.json"
REQUIREMENTS = "requirements.txt"
PROVENANCE = "provenance.json"
README = "README.txt"
CRATE = "ro-crate-metadata.json"
COORDINATES = "coordinates.npy"
START = "start.npy"

ENTRIES = TypeAdapter(list[Sealed])


class Member(Model):
    sha256: Digest
    size: int


class Positions(Model):
    """The ledger entry that seals each record."""

    dataset: int
    job: int
    run: int
    figure: int


class Manifest(Model):
    """`manifest.sig` is the Ed25519 signature of this file's bytes, in hexadecimal."""

    format: Literal["mapledger-bundle/1"]
    public_key: str
    records: Positions
    members: dict[str, Member]
    """Every file but these two."""


@dataclass(frozen=True)
class Records:
    figure: Figure
    run: Run
    job: Job
    dataset: Dataset

    def results(self) -> dict[str, str]:
        """The members that the sealed records name by hash, and that every bundle has."""
        arrays = {COORDINATES: "coordinates", START: "start"}
        own = {name: self.run.blobs[role] for name, role in arrays.items() if role in self.run.blobs}
        return self.figure.blobs | own

    def uploads(self) -> dict[str, str]:
        """The same for the data, which is included only on request: the upload, then any second file."""
        options, blobs = self.dataset.options, self.dataset.blobs
        files = {f"data-{_plain(options.filename)}": blobs["upload"]}
        if "annotations_upload" in blobs:
            files[f"annotations-{_plain(options.annotations_filename or 'file')}"] = blobs[
                "annotations_upload"
            ]
        return files


def _plain(filename: str) -> str:
    """Safe as a path and as a URL on any system. The ending stays, since it names the format."""
    return re.sub(r"[^A-Za-z0-9._-]", "_", filename)[-100:]
