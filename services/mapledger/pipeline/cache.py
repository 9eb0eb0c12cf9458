"""Work shared between runs, jobs and workers. No record points here, so any of it can be thrown away."""

from contextlib import suppress
from dataclasses import dataclass, field
from zipfile import BadZipFile

import numpy as np
from pydantic import BaseModel

from mapledger.errors import Unavailable
from mapledger.pipeline.environment import environment_key
from mapledger.schemas.base import digest
from mapledger.science.space import Arrays
from mapledger.storage.arrays import read_arrays, write_arrays
from mapledger.storage.blobs import Blobs, cache_prefix

_HELD_BYTES = 64 * 2**20
"""Entries up to this size also stay in memory until the step ends."""


@dataclass(frozen=True)
class Cache:
    """A `Memo` in the blob store, for all that `scope` and this environment determine."""

    blobs: Blobs
    matrix_hash: str
    scope: str
    apart: str = ""
    """If set, what this one stores is kept under this name, where only its like will look."""
    _held: dict[str, Arrays] = field(default_factory=dict)

    def get(self, name: str, /) -> Arrays | None:
        paths = (self.blobs.find(self._key(name, apart)) for apart in dict.fromkeys(["", self.apart]))
        if name not in self._held and (path := next(filter(None, paths), None)):
            # An entry is not synced to disk, so a crash can tear it, and a clean-up can take it away.
            with suppress(BadZipFile, EOFError, FileNotFoundError, ValueError):
                return self._hold(name, read_arrays(path))
        return self._held.get(name)

    def __setitem__(self, name: str, arrays: Arrays, /) -> None:
        self._hold(name, arrays)
        with suppress(Unavailable), self.blobs.draft() as draft:
            write_arrays(draft, arrays)
            self.blobs.write(self._key(name, self.apart), draft, durable=False)

    def _hold(self, name: str, arrays: Arrays) -> Arrays:
        if sum(array.nbytes for array in arrays.values()) <= _HELD_BYTES:
            self._held[name] = arrays
        return arrays

    def _key(self, name: str, apart: str) -> str:
        return f"{cache_prefix(self.matrix_hash)}/{digest([environment_key(), self.scope, name, apart])}.npz"


def pack(model: BaseModel) -> Arrays:
    """A model, as one more member of an entry."""
    return {"json": np.frombuffer(model.model_dump_json().encode(), np.uint8)}


def unpack[M: BaseModel](model: type[M], arrays: Arrays) -> M:
    return model.model_validate_json(arrays["json"].tobytes())
