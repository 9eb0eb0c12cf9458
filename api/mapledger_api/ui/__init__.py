"""The web pages. They call the API's use cases, and their scripts call `/v1` with the session's cookie."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from mapledger_api.ui import figures, library, maps, pages, playground, reference, session, studies

__all__ = ["install", "lifespan"]

lifespan = playground.engines


def install(app: FastAPI) -> None:
    routers = [library.router, studies.router, figures.router, playground.router, reference.router]
    for router in (*routers, figures.public, maps.data, playground.data, session.router, session.calls):
        app.include_router(router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")), name="static")
    app.add_exception_handler(404, pages.nowhere)
