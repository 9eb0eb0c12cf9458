"""Real servers for tests and benchmarks, each on loopback and in a folder of its own."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx2
import psutil
import psycopg
import pytest
import redis

from mapledger.records.backend import Backend
from mapledger.settings import Settings
from tests.calls import Calls


def require(program):
    """The program's path. Without it a test is skipped, and under CI it fails."""
    beside_debian_postgresql = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    path = shutil.which(
        program, path=os.pathsep.join([os.environ["PATH"], *map(str, beside_debian_postgresql)])
    )
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return path


def free_port():
    """From below the range that outgoing connections use, so that a restarted server finds it still free."""
    while True:
        port = 10_000 + secrets.randbelow(20_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def eventually(check, timeout=60, what=None):
    """The first true answer of `check`."""
    deadline = time.monotonic() + timeout
    while not (answer := check()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what or check}"
        time.sleep(0.03)
    return answer


class Server:
    """A process that can be started again after it was stopped or killed."""

    stop_signal = signal.SIGTERM

    def __init__(self, command, log, **options):
        self.command, self.log, self.options, self.process = command, Path(log), options, None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self.logged_before = log.tell()
            self.process = subprocess.Popen(
                list(map(str, self.command)), stdout=log, stderr=log, start_new_session=True, **self.options
            )
        try:
            eventually(lambda: self.process.poll() is not None or self.answers(), what=self.command)
            assert self.process.poll() is None, self.log.read_text()
        except BaseException:
            self.kill()
            raise
        return self

    def answers(self):
        raise NotImplementedError

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def stop(self):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGCONT)
            self.process.send_signal(self.stop_signal)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(30)
            self.kill()

    def kill(self):
        """`kill -9`, of the process and all that it started."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class Postgres(Server):
    stop_signal = signal.SIGINT

    def __init__(self, *settings):
        initdb, postgres = require("initdb"), require("postgres")
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="mapledger-pg-")), free_port()
        options = {"cwd": self.folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(self.folder, "nobody")
            options["user"] = "nobody"
        create = [initdb, "-D", "data", "-U", "mapledger", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(create, check=True, capture_output=True, **options)
        flags = [
            f"--{setting}"
            for setting in ("listen_addresses=127.0.0.1", "unix_socket_directories=", *settings)
        ]
        super().__init__([postgres, "-D", "data", "-p", self.port, *flags], self.folder / "log", **options)

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def url(self, database):
        return f"postgresql://mapledger@127.0.0.1:{self.port}/{database}"

    def answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
            return True

    def new_database(self, like=None):
        """The URL of an empty database, or of a copy of the one at `like`, which must be out of use."""
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(
                f"CREATE DATABASE {name} TEMPLATE {like.rpartition('/')[2] if like else 'template1'}"
            )
        return self.url(name)


class Redis(Server):
    def __init__(self, folder):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        command = [require("redis-server"), "--bind", "127.0.0.1", "--port", self.port, "--save", ""]
        super().__init__(command, Path(folder) / "redis.log", cwd=folder)

    def answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return redis.Redis.from_url(self.url).ping()


def environment(folder, **settings):
    """For a `mapledger` process that sees these settings alone, and no server of whoever runs the tests."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("MAPLEDGER_")}
    own = {f"MAPLEDGER_{name.upper()}": str(value) for name, value in settings.items()}
    return inherited | own | {"XDG_STATE_HOME": f"{folder}/state", "XDG_DATA_HOME": f"{folder}/share"}


MAPLEDGER = [sys.executable, "-m", "mapledger"]


class Service(Server):
    """`mapledger serve`. Keywords are settings, such as `database_url`."""

    def __init__(self, folder, **settings):
        self.folder, self.data_dir, self.port = Path(folder), Path(folder) / "data", free_port()
        self.settings = {"data_dir": self.data_dir, "shutdown_seconds": 0} | settings
        self.url, self.env = f"http://127.0.0.1:{self.port}", environment(folder, **self.settings)
        super().__init__([*MAPLEDGER, "serve", "--port", self.port], self.folder / "serve.log", env=self.env)

    @property
    def key(self):
        return self.settings.get("admin_key") or (self.data_dir / "admin.key").read_text().strip()

    def answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return httpx2.get(f"{self.url}/healthz", timeout=60).is_success

    def calls(self, key=None):
        return Calls(self.url, key or self.key)

    def backend(self):
        """Its stores, for a test that looks behind the API."""
        return Backend(Settings(**self.settings))


class Worker(Server):
    """`mapledger worker`, with a service's settings."""

    def __init__(self, service, **settings):
        env = environment(service.folder, **service.settings | settings)
        super().__init__(
            [*MAPLEDGER, "worker"], service.folder / f"worker-{secrets.token_hex(3)}.log", env=env
        )

    def answers(self):
        return b"worker_started" in self.log.read_bytes()[self.logged_before :]
