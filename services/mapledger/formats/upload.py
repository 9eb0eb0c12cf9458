"""A file to read, and what reading it may cost."""

import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from mapledger.errors import TooLarge
from mapledger.schemas.datasets import ReadOptions
from mapledger.schemas.limits import Limits

FREE_EXPANSION = 256 * 2**20
FREE_ROWS = 2**20
"""Each row costs time and memory, though a sparse file declares an empty one for nothing."""


@dataclass(frozen=True)
class Budget:
    """Readers ask before they allocate, so that a small file that declares a huge one is refused at once."""

    limits: Limits
    sent: int
    """The bytes of the upload."""
    memory: int

    def shape(self, rows: int, columns: int, values: int | None = None) -> None:
        """`values` is the number of stored values, if the matrix is sparse."""
        for noun, number, limit in (
            ("values", rows * columns if values is None else values, self.limits.max_values),
            ("rows", rows, self.limits.max_rows),
            ("columns", columns, self.limits.max_columns),
        ):
            if number > limit:
                raise TooLarge(
                    f"the data has {number:,} {noun} and max_{noun} is {limit:,}; send a part of it"
                )
        if values is not None and rows > max(FREE_ROWS, 100 * values):
            raise TooLarge(f"the data has {rows:,} rows and only {values:,} values; leave the empty rows out")

    def expand(self, size: int) -> None:
        if size > self.limits.max_expanded_bytes:
            raise TooLarge(
                f"the file unpacks to more than max_expanded_bytes, {self.limits.max_expanded_bytes:,}; "
                "send a part of it"
            )
        if size > max(FREE_EXPANSION, self.limits.max_expansion * self.sent):
            raise TooLarge(
                f"the file unpacks to more than {self.limits.max_expansion:g} times its size (max_expansion); "
                "send it uncompressed, or as a sparse matrix"
            )

    def load(self, size: int) -> None:
        """For bytes that are unpacked into memory."""
        self.expand(size)
        if size > self.memory:
            raise self.out_of_memory()

    def out_of_memory(self) -> TooLarge:
        return TooLarge(
            f"reading the file takes more memory than max_parse_bytes, {self.memory:,}; "
            "send it as .npy, which is not held in memory, or as a sparse matrix, or send fewer rows",
            "parse_memory",
        )


@dataclass(frozen=True)
class Upload:
    path: Path
    name: str
    options: ReadOptions
    budget: Budget
    folder: Path
    """For unpacked files and results. It is removed afterwards."""
    digest: str

    @property
    def suffix(self) -> str:
        return Path(self.name).suffix.lower()

    def unpacked(self, stream: IO[bytes], name: str) -> Upload:
        """The file inside this one. Its name never becomes a path."""
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as file:
            while chunk := stream.read(2**22):
                self.budget.expand(file.tell() + len(chunk))
                file.write(chunk)
        return replace(self, path=Path(file.name), name=name, digest="")


@contextmanager
def flushing(path: Path) -> Iterator[None]:
    """Keeping a blob waits until it is on the disk. This hides that wait behind other work."""
    with path.open("rb") as file, ThreadPoolExecutor(1) as pool:
        flushed = pool.submit(os.fsync, file.fileno())
        yield
        flushed.result()
