"""The API on uvicorn, in a thread."""

import gc
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from mapledger import chores, formats
from mapledger.errors import Conflict
from mapledger.records import checkpoints, cleaning
from mapledger.records.backend import Backend
from mapledger_api.app import create_app

_CHECKPOINT_SECONDS = 10


@contextmanager
def listening(backend: Backend, host: str, port: int) -> Iterator[str]:
    """Yields its address once it answers. Port 0 takes any that is free."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise Conflict(f"cannot listen on {host}:{port} ({error.strerror}); choose another --port") from error
    threading.Thread(target=formats.warm_up, name="readers", daemon=True).start()
    app = create_app(backend)
    server = uvicorn.Server(
        uvicorn.Config(
            app, log_config=None, access_log=False, timeout_graceful_shutdown=10, timeout_keep_alive=65
        )
    )
    thread = threading.Thread(target=server.run, args=[[listener]], name="api", daemon=True)
    thread.start()
    stopping, tidy_seconds = app.state.stopping, backend.settings.tidy_seconds
    signing = chores.repeat(stopping, _CHECKPOINT_SECONDS, checkpoints.keep, backend)
    for chore in (cleaning.tidy_disk, cleaning.trim_cache, cleaning.finish_erasures):
        chores.repeat(stopping, tidy_seconds, chore, backend)
    while thread.is_alive() and not server.started:
        time.sleep(0.005)
    # For quick reads on a busy machine: no collection walks the libraries' objects, and a thread that
    # gives up the GIL for each row that it fetches does not wait 5 ms each time to get it back.
    gc.freeze()
    sys.setswitchinterval(0.001)
    reachable = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    try:
        yield f"http://{reachable}:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        stopping.set()
        thread.join()
        signing.join()
        chores.attempt(checkpoints.keep, backend)
