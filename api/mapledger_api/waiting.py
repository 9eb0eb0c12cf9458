"""Following a task: `Prefer: wait`, and server-sent events."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from fastapi import Depends, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import ServerSentEvent

from mapledger.records import figures, tasks
from mapledger.records.backend import Backend
from mapledger.schemas.base import digest
from mapledger.schemas.figures import Figure
from mapledger.schemas.tasks import FINAL, Task

LONGEST_WAIT = 3600
_LONGEST_PAUSE = 0.25
_PREFER = re.compile(r'(?:^|,)\s*wait\s*=\s*"?(\d{1,9})', re.IGNORECASE)


class Follower:
    def __init__(self, request: Request, response: Response, wait: int) -> None:
        self.backend: Backend = request.app.state.backend
        self._request, self._response, self._wait = request, response, wait
        self._rung = asyncio.Event()

    async def accept[T: Task](self, submit: Callable[..., T], *arguments: Any) -> T:
        """Call a use case that queues a task, and point to the task."""
        task = await run_in_threadpool(submit, self.backend, *arguments)
        self._response.headers["Location"] = f"{self._request.scope['root_path']}/v1/{task.kind}s/{task.id}"
        return await self._awaited(task)

    async def get[T: Task](self, model: type[T], task_id: str) -> T:
        return await self._awaited(await self.current(model, task_id))

    async def current[T: Task](self, model: type[T], task_id: str) -> T:
        getter: Any = (
            figures.get if model is Figure else lambda backend, name: tasks.get(backend, model, name)
        )
        task: T = await run_in_threadpool(getter, self.backend, task_id)
        return task

    async def events(self, task: Task) -> AsyncIterator[ServerSentEvent]:
        """Each event is the whole task, so a stream that is opened again has missed nothing that matters."""
        began, last = time.monotonic(), None
        while True:
            version = digest([task.state, task.progress.model_dump()])[:16]
            if version != last:
                name = task.state if task.state in FINAL else "progress"
                yield ServerSentEvent(event=name, id=version, raw_data=task.model_dump_json())
            if task.state in FINAL or not await self._pause(began, 0.03):
                return
            task, last = await self.current(type(task), task.id), version

    async def wait(self, task_id: str) -> None:
        """Until the task ends, the time that was asked for is up, or the caller leaves."""
        began = time.monotonic()
        ring = partial(asyncio.get_running_loop().call_soon_threadsafe, self._rung.set)
        # A worker in this process says when to look. Frequent looks would take a tenth of a core from it.
        least = _LONGEST_PAUSE if self.backend.settings.broker_url is None else 0.005
        with self.backend.bell.listening(task_id, ring):
            while (
                time.monotonic() - began < self._wait
                and not await run_in_threadpool(tasks.has_ended, self.backend, task_id)
                and not await self._request.is_disconnected()
                and await self._pause(began, least)
            ):
                pass

    async def _awaited[T: Task](self, task: T) -> T:
        if not self._wait or task.state in FINAL:
            return task
        self._response.headers["Preference-Applied"] = f"wait={self._wait}"
        await self.wait(task.id)
        return await self.current(type(task), task.id)

    async def _pause(self, began: float, least: float) -> bool:
        """Looking late by 2% of the time so far keeps quick tasks quick and long ones cheap. False on shutdown."""
        with suppress(TimeoutError):
            await asyncio.wait_for(
                self._rung.wait(), min(_LONGEST_PAUSE, least + (time.monotonic() - began) / 50)
            )
        self._rung.clear()
        return not self._request.app.state.stopping.is_set()


async def _follower(
    request: Request,
    response: Response,
    prefer: Annotated[
        str, Header(description="`wait=N` holds the answer until the work ends, for at most N seconds.")
    ] = "",
) -> Follower:
    asked = _PREFER.search(prefer)
    return Follower(request, response, min(int(asked[1]), LONGEST_WAIT) if asked else 0)


Follow = Annotated[Follower, Depends(_follower)]


async def _ended(id: str, follow: Follow) -> None:
    if id.isprintable():
        await follow.wait(id)


AWAITED = Depends(_ended)
"""Makes the route to a task's file honour `Prefer: wait`."""
