"""What a record needs in order to ask its server for more."""

import io
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar, Self
from urllib.parse import quote

from pydantic import PrivateAttr, ValidationError

from mapledger.client import notebook, summaries
from mapledger.client.connection import Connection
from mapledger.client.progress import ENDED
from mapledger.errors import ComputationFailed, Conflict, MapledgerError
from mapledger.schemas.base import Model, Record
from mapledger.schemas.queries import Page
from mapledger.schemas.tasks import FINAL, Task

if TYPE_CHECKING:
    import pandas


_PAGE = 200


def parse[M: Model](model: type[M], text: bytes | str) -> M:
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        raise MapledgerError(
            f"the answer is not a {model.__name__} as this client knows it; check the address and both versions",
            "unexpected_answer",
        ) from error


def pages(connection: Connection, model: Any, path: str, filters: Mapping[str, Any]) -> Iterator[Any]:
    """Each page is fetched when it is reached. `limit` is the most items to give in all."""
    limit = filters.get("limit")
    left, cursor = math.inf if limit is None else limit, filters.get("cursor")
    while left > 0:
        page = parse(
            Page[model], connection.get(path, {**filters, "limit": min(left, _PAGE), "cursor": cursor})
        )
        yield from page.items
        if not (cursor := page.next):
            return
        left -= len(page.items)


def frame(parquet: bytes) -> pandas.DataFrame:
    import pandas

    return pandas.read_parquet(io.BytesIO(parquet)).set_index("id")


class Bound(Record):
    kind: ClassVar[str]
    _connection: Connection = PrivateAttr()

    @classmethod
    def _of(cls, connection: Connection, text: bytes | str) -> Self:
        record = parse(cls, text)
        record._connection = connection
        return record

    @classmethod
    def _fetch(cls, connection: Connection, id: str) -> Self:
        return cls._of(connection, connection.get(f"/v1/{cls.kind}s/{quote(id, safe='')}"))

    @classmethod
    def _search(cls, connection: Connection, filters: Mapping[str, Any]) -> Iterator[Self]:
        for record in pages(connection, cls, f"/v1/{cls.kind}s", filters):
            record._connection = connection
            yield record

    @property
    def _path(self) -> str:
        return f"/v1/{self.kind}s/{self.id}"

    def _become(self, text: bytes | str) -> Self:
        """In place, so that `job.wait()` works whether or not its result is kept."""
        vars(self).update(vars(parse(type(self), text)))
        return self

    def refresh(self) -> Self:
        """Bring it up to date."""
        return self._become(self._connection.get(self._path))

    def overview(self) -> summaries.Summary:
        """What a notebook and the command line show of it."""
        return summaries.of(self)

    def _pictures(self) -> list[tuple[bytes, str]]:
        """PNGs with their captions."""
        return []

    def _repr_html_(self) -> str:
        try:
            pictures = self._pictures()
        except MapledgerError:  # The record is still worth showing once its files are erased or out of reach.
            pictures = []
        return notebook.html(self.overview(), pictures)

    def __repr__(self) -> str:
        return f"<{summaries.headline(self)}>"

    def __str__(self) -> str:
        return repr(self)


class Followed(Task, Bound):
    @classmethod
    def _started(cls, connection: Connection, text: bytes, wait: bool) -> Self:
        task = cls._of(connection, text)
        try:
            return task.wait() if wait else task
        except KeyboardInterrupt:
            # The caller never got hold of it, and so could not cancel it.
            with suppress(Conflict):
                task.cancel()
            raise

    def events(self) -> Iterator[Self]:
        """Itself, on each change until it has ended. It carries on when the server restarts."""
        for text in self._connection.events(f"{self._path}/events"):
            yield self._become(text)
            if self.state in FINAL:
                return

    def wait(self, timeout: float | None = None) -> Self:
        """Raises `ComputationFailed` unless it succeeds, and `TimeoutError` if it goes on past `timeout`."""
        if self.state not in FINAL:
            try:
                for _ in self.events() if timeout is None else self._polled(timeout):
                    if self.state not in FINAL:
                        self._connection.report(self.progress)
            finally:
                self._connection.report(ENDED)
        if self.state == "succeeded":
            return self
        if self.error is None:
            raise ComputationFailed(f"{self.id} was cancelled", "cancelled", details={"id": self.id})
        details = self.error.details | {"id": self.id}
        raise ComputationFailed(f"{self.id} failed: {self.error.message}", self.error.code, details=details)

    def cancel(self) -> Self:
        """What has been recorded stays."""
        return self._become(self._connection.post(f"{self._path}/cancel"))

    def _polled(self, timeout: float) -> Iterator[Self]:
        """A stream may be silent for any length of time, so it cannot keep a deadline."""
        deadline = time.monotonic() + timeout
        while self._become(self._connection.get(self._path, wait=int(timeout > 0))).state not in FINAL:
            if time.monotonic() >= deadline:
                raise TimeoutError(
                    f"{self.id} is still {self.state} after {timeout:g} s; wait again, or cancel it"
                )
            yield self
