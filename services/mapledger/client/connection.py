"""Requests that can be repeated safely, and are repeated while a server is away or busy."""

import io
import json
import random
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2

from mapledger import __version__
from mapledger.client import wire
from mapledger.client.locating import Server
from mapledger.client.progress import ENDED, Reporter
from mapledger.errors import MapledgerError, Throttled, Unavailable
from mapledger.schemas.tasks import Progress

_SILENCE = httpx2.Timeout(120, connect=10)
_LONG_SILENCE = httpx2.Timeout(3600, connect=10)
"""For answers that come only once a large file has been read, checked or packed."""
_FIRST_CONTACT = 1.0
"""Seconds to try an address that has never answered. It is more likely wrong than restarting."""


@dataclass(frozen=True)
class File:
    path: Path
    name: str


class Connection:
    def __init__(self, server: Server, patience: float, report: Reporter) -> None:
        self.server, self.patience, self.report = server, patience, report
        self._answered = False
        self._http = httpx2.Client(
            headers={"User-Agent": f"mapledger/{__version__}"}, timeout=_SILENCE, trust_env=not server.direct
        )

    def close(self) -> None:
        self._http.close()
        self.server.close()

    def url(self) -> str:
        return self._retried(self.server.address).url

    def get(self, path: str, query: Mapping[str, Any] | None = None, *, wait: int = 0) -> bytes:
        headers = {"Prefer": f"wait={wait}"} if wait else {}
        return self._retried(lambda: self._read("GET", path, headers, params=wire.given(query or {})))

    def post(self, path: str, body: Mapping[str, Any] | None = None) -> bytes:
        headers, text = _once() | {"Content-Type": "application/json"}, json.dumps(wire.given(body or {}))
        return self._retried(lambda: self._read("POST", path, headers, content=text, timeout=_LONG_SILENCE))

    def delete(self, path: str) -> bytes:
        return self._retried(lambda: self._read("DELETE", path, {}))

    def send(
        self,
        path: str,
        files: Mapping[str, File],
        query: Mapping[str, Any] | None = None,
        *,
        form: bool = False,
    ) -> bytes:
        """Streams `files` as the parts of a form, or `files["file"]` as the whole body."""
        headers = _once()

        def attempt() -> bytes:
            with _opened(files, self.report) as parts:
                body: dict[str, Any] = {"files": parts} if form else {"content": parts["file"][1]}
                return self._read("POST", path, headers, params=query, timeout=_LONG_SILENCE, **body)

        return self._retried(attempt)

    def download(self, path: str, target: Path, query: Mapping[str, Any] | None = None) -> Path:
        """The file appears whole or not at all."""
        draft, params = target.with_name(f".{uuid.uuid4().hex}.part"), wire.given(query or {})

        def attempt() -> Path:
            with closing(self._open("GET", path, {}, params=params, timeout=_LONG_SILENCE)) as response:
                target.parent.mkdir(parents=True, exist_ok=True)
                with draft.open("wb") as file:
                    file.writelines(response.iter_bytes())
            return draft.replace(target)

        try:
            return self._retried(attempt)
        finally:
            draft.unlink(missing_ok=True)

    def events(self, path: str) -> Iterator[str]:
        """Each event's data, without end. Each is a whole record, so a stream that broke is just opened again."""
        while True:
            response = self._retried(lambda: self._open("GET", path, {}))
            with (
                closing(response),
                suppress(httpx2.NetworkError, httpx2.TimeoutException, httpx2.ProtocolError),
            ):
                yield from (event.data for event in httpx2.EventSource(response, max_event_size=None))
            time.sleep(0.2)

    def _read(self, method: str, path: str, headers: dict[str, str], **options: Any) -> bytes:
        with closing(self._open(method, path, headers, **options)) as response:
            return response.read()

    def _open(self, method: str, path: str, headers: dict[str, str], **options: Any) -> httpx2.Response:
        address = self.server.address()
        headers = headers | {"Authorization": f"Bearer {address.key}"}
        response = self._http.send(
            self._http.build_request(method, address.url + path, headers=headers, **options), stream=True
        )
        self._answered = True
        if response.is_success:
            return response
        with closing(response):
            raise wire.error_of(response)

    def _retried[T](self, attempt: Callable[[], T]) -> T:
        failing_since, pause = None, 0.1
        while True:
            try:
                return attempt()
            except (httpx2.TransportError, Unavailable, Throttled) as error:
                failing_since = failing_since or time.monotonic()
                patience = self.patience
                if isinstance(error, MapledgerError):
                    refusal = error
                else:
                    host = error.request.url.netloc.decode()
                    refusal = Unavailable(
                        f"no answer from {host} ({error or type(error).__name__}); check that it is serving",
                        "unreachable",
                    )
                    patience = patience if self._answered else min(patience, _FIRST_CONTACT)
                # The jitter keeps many clients from coming back at one instant.
                delay = refusal.details.get("retry_after", 0) + pause * random.uniform(0.5, 1)
                if time.monotonic() + delay - failing_since > patience:
                    raise refusal from None
            self.report(Progress(message=f"Trying again: {refusal.message}"))
            time.sleep(delay)
            self.report(ENDED)
            pause = min(2 * pause, 3)


def _once() -> dict[str, str]:
    return {"Idempotency-Key": str(uuid.uuid4())}


class _Watched(io.FileIO):
    def __init__(self, path: Path, advance: Callable[[int], None]) -> None:
        super().__init__(path)
        self._advance = advance

    def read(self, size: int | None = -1, /) -> bytes:
        chunk = super().read(size)
        self._advance(len(chunk))
        return chunk


@contextmanager
def _opened(files: Mapping[str, File], report: Reporter) -> Iterator[dict[str, tuple[str, _Watched]]]:
    total, sent = sum(file.path.stat().st_size for file in files.values()), 0

    def advance(size: int) -> None:
        nonlocal sent
        sent += size
        if size and 100 * sent // total > 100 * (sent - size) // total:
            report(
                Progress(
                    fraction=0.9 * sent / total, message="Uploading" if sent < total else "Reading the data"
                )
            )

    with ExitStack() as stack:
        stack.callback(report, ENDED)
        yield {
            part: (file.name, stack.enter_context(_Watched(file.path, advance)))
            for part, file in files.items()
        }
