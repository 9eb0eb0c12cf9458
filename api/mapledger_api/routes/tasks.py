"""The four routes that every kind of task has."""

from collections.abc import AsyncIterable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query
from fastapi.sse import EventSourceResponse, ServerSentEvent

from mapledger.records import figures, tasks
from mapledger.schemas.figures import Figure
from mapledger.schemas.inquiries import Replay
from mapledger.schemas.queries import Page, TaskQuery
from mapledger.schemas.tasks import Task
from mapledger_api.auth import Analyst, Auditor, Stores
from mapledger_api.waiting import Follow


def add_task_routes(router: APIRouter, model: Any) -> None:
    kind, base = model.kind, f"/{model.kind}s"
    owner: Any = Auditor if model is Replay else Analyst

    @router.get(base, name=f"list_{kind}s", response_model=Page[model])
    def page(query: Annotated[TaskQuery, Query()], backend: Stores) -> Any:
        """Newest first, unless `order` says otherwise."""
        return figures.page(backend, query) if model is Figure else tasks.page(backend, model, query)

    @router.get(base + "/{id}", name=f"get_{kind}", response_model=model)
    async def get(id: str, follow: Follow) -> Any:
        """Its state, its progress and, once it has succeeded, its result."""
        return await follow.get(model, id)

    async def found(id: str, follow: Follow) -> Any:
        return await follow.current(model, id)

    @router.get(base + "/{id}/events", name=f"follow_{kind}", response_class=EventSourceResponse)
    async def events(task: Annotated[Task, Depends(found)], follow: Follow) -> AsyncIterable[ServerSentEvent]:
        """An event `progress` on each change, then one named for the final state. Each holds the whole record."""
        async for event in follow.events(task):
            yield event

    @router.post(base + "/{id}/cancel", name=f"cancel_{kind}", response_model=model)
    def cancel(id: str, actor: owner, backend: Stores) -> Any:
        """Only its author or an admin may. What has been recorded stays."""
        return tasks.cancel(backend, model, id, actor)
