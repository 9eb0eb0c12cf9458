"""The application: its routes, in their middleware."""

import threading
import warnings
from functools import partial
from importlib.metadata import version

from fastapi import APIRouter, FastAPI
from pydantic.warnings import UnsupportedFieldAttributeWarning
from starlette.middleware import Middleware

from mapledger.records.backend import Backend
from mapledger_api import auth, middleware, openapi, problems, ui
from mapledger_api.metrics import Metrics
from mapledger_api.routes import datasets, figures, health, inquiries, jobs, keys, ledger, public, runs


def create_app(backend: Backend) -> FastAPI:
    # FastAPI silences this while it builds a model, and ours are built later, on first use.
    warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)
    app = FastAPI(
        title="mapledger",
        version=version("mapledger"),
        lifespan=ui.lifespan,
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        middleware=[
            Middleware(kind) for kind in (middleware.Observed, middleware.Guarded, middleware.Conditional)
        ],
    )
    app.state.backend = backend
    app.state.metrics = Metrics(backend)
    app.state.rate_limit = auth.RateLimit(backend.settings.max_requests_per_minute)
    app.state.stopping = threading.Event()
    problems.install(app)
    v1 = APIRouter(prefix="/v1", dependencies=[auth.ANY_KEY])
    for resource in (datasets, jobs, runs, inquiries, figures, ledger, keys):
        v1.include_router(resource.router)
    for router in (v1, public.router, health.router):
        app.include_router(router)
    ui.install(app)
    app.openapi = partial(openapi.document, app)  # type: ignore[method-assign]
    return app
