"""The playground's page, and the processes that compute for it, since this one may load no engine."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, get_args

from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import JSONResponse

from mapledger.errors import MapledgerError, Unavailable
from mapledger.examples import EXAMPLES
from mapledger.processes import Child
from mapledger.records import workers
from mapledger.records.backend import Backend
from mapledger.records.tasks import COMPILING
from mapledger.schemas.playground import KEPT_NEIGHBORS, ExampleName, Trial
from mapledger_api.auth import Stores
from mapledger_api.ui.pages import data_router, page_router, render

router = page_router()
data = data_router()

_PATIENCE = 1
"""Seconds that a request holds a thread for, waiting for its turn and again for its film."""
_UNCLAIMED = 16
"""Films kept for visitors who have yet to ask again. Without them, two could for ever discard each other's."""


class Engine:
    """One method's process, started on first need. UMAP has its own, so that t-SNE never waits while it loads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: Child | None = None
        self._in_hand: Trial | None = None
        self._answers: dict[Trial, str | MapledgerError] = {}
        self.warm = False

    def film(self, trial: Trial) -> str | None:
        """The film in JSON, or None if it is not ready yet and is to be asked for again."""
        if not self._lock.acquire(timeout=_PATIENCE):
            return None
        try:
            return self._ask(trial)
        except (EOFError, OSError) as error:
            self.stop()
            raise Unavailable("the playground's process ended; try again, which starts another") from error
        finally:
            self._lock.release()

    def stop(self) -> None:
        if self._child:
            self._child.kill()
        self._child, self._in_hand, self.warm = None, None, False

    def _ask(self, trial: Trial) -> str | None:
        if self._child and not self._child.alive:
            self.stop()
        self._child = self._child or Child("mapledger.pipeline.playground", threads=1)
        pipe = self._child.pipe
        while trial not in self._answers:
            if self._in_hand is None:
                pipe.send(trial)
                self._in_hand = trial
            if not pipe.poll(_PATIENCE):
                return None
            self._answers = dict(list(self._answers.items())[-_UNCLAIMED:]) | {self._in_hand: pipe.recv()}
            self._in_hand, self.warm = None, True
        answer = self._answers.pop(trial)
        if isinstance(answer, MapledgerError):
            raise answer
        return answer


@asynccontextmanager
async def engines(app: FastAPI) -> AsyncIterator[None]:
    app.state.engines = {"tsne": Engine(), "umap": Engine()}
    yield
    for engine in app.state.engines.values():
        engine.stop()


@router.get("/playground")
def show_playground(request: Request) -> Response:
    return render(
        request,
        "playground",
        examples={name: EXAMPLES[name] for name in get_args(ExampleName)},
        declared=Trial.model_json_schema()["properties"],
        k=KEPT_NEIGHBORS,
    )


@data.get("/playground/film")
def get_film(trial: Annotated[Trial, Query()], request: Request, backend: Stores) -> Response:
    """202 says what it is waiting for; ask again."""
    engine: Engine = request.app.state.engines[trial.method]
    if trial.method == "umap" and not engine.warm and _workers_are_compiling(backend):
        return JSONResponse({"waiting": COMPILING}, 202)
    if film := engine.film(trial):
        return Response(film, media_type="application/json")
    starting = "Starting the engine. Its first start after an install compiles it, which takes longer"
    return JSONResponse({"waiting": "Still working" if engine.warm else starting}, 202)


def _workers_are_compiling(backend: Backend) -> bool:
    """A worker on this machine fills the same cache, and compiling beside it would double the wait."""
    with backend.db.read() as connection:
        alive = workers.alive(backend, connection)
    return bool(alive) and not any(worker.umap_ready for worker in alive)
