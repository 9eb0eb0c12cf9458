"""Commands that run until they are stopped."""

import signal
import threading
from typing import Annotated

import typer

from mapledger.cli.options import DataDir, settings_for


def serve(
    data_dir: DataDir = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 8000,
) -> None:
    """Run the API and its pages and, unless a broker is set, a worker too."""
    stop = _stop_signal()
    from mapledger import logs, service
    from mapledger.records import signin

    settings = settings_for(data_dir)
    logs.configure(settings.log_level)
    with service.serving(settings, host, port) as served:
        key = "MAPLEDGER_ADMIN_KEY" if settings.admin_key else settings.data_dir.absolute() / "admin.key"
        print(f"mapledger is serving at {served.url}\nThe admin key is in {key}")
        print(
            f"Sign in, once and within ten minutes, at {signin.link(served.backend, served.url)}", flush=True
        )
        stop.wait()


def worker(data_dir: DataDir = None) -> None:
    """Do the work that is queued through MAPLEDGER_BROKER_URL."""
    stop = _stop_signal()
    from mapledger import logs, service

    settings = settings_for(data_dir)
    logs.configure(settings.log_level)
    with service.working(settings):
        stop.wait()


def _stop_signal() -> threading.Event:
    """The first SIGINT or SIGTERM sets it. A second ends the process at once, which loses no record."""
    stop, numbers = threading.Event(), (signal.SIGINT, signal.SIGTERM)

    def handle(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        stop.set()

    for number in numbers:
        signal.signal(number, handle)
    return stop
