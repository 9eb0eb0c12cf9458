"""The Compose file, as Compose reads it, and its commands and environment as local processes.

Only what a container engine would supply is replaced: host names, ports, paths and PostgreSQL's entry point.
"""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
from platformdirs import user_cache_path

from tests.calls import TSNE, Calls, ok
from tests.ops.cluster import assert_sound
from tests.servers import Postgres, Server, free_port, require

ROOT = Path(__file__).parents[2]
EXAMPLE = (ROOT / ".env.example").read_text()
SECRETS = re.findall(r"^(\w+)=$", EXAMPLE, re.MULTILINE)
DOCKERFILE = (ROOT / "Dockerfile").read_text()
IMAGE_ENV = dict(re.findall(r"(\w+)=(\S+)", re.findall(r"^ENV (.*)", DOCKERFILE, re.MULTILINE)[-1]))


def compose_config(folder, filled=SECRETS):
    shutil.copy(ROOT / "docker-compose.yml", folder)
    text = EXAMPLE
    for name in filled:
        text = text.replace(f"\n{name}=\n", f"\n{name}={secrets.token_hex(32)}\n")
    (folder / ".env").write_text(text)
    command = [require("docker-compose"), "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, env={"HOME": str(folder)}, capture_output=True, text=True)


@pytest.fixture
def services(tmp_path):
    read = compose_config(tmp_path)
    assert (read.returncode, read.stderr) == (0, "")
    return json.loads(read.stdout)["services"]


class Container(Server):
    """Up once its own health check passes."""

    def __init__(self, service, folder, local):
        programs = [Path(sys.executable).parent, Path(require("pg_isready")).parent, os.environ["PATH"]]
        given = (IMAGE_ENV if "build" in service else {}) | service["environment"]
        own = {"HOME": str(folder), "PATH": os.pathsep.join(map(str, programs))}
        env = {name: local(value, folder) for name, value in given.items()} | own
        kind, *check = [local(word, folder) for word in service.get("healthcheck", {}).get("test", [""])]
        self.check = ["sh", "-c", *check] if kind == "CMD-SHELL" else check
        folder.mkdir()
        command = [local(word, folder) for word in service["command"]]
        super().__init__(command, folder / "log", env=env, cwd=folder)

    def answers(self):
        return subprocess.run(self.check, capture_output=True, **self.options).returncode == 0


def as_its_image_would(database, container):
    """Start PostgreSQL with the container's command, and with its user, password and database."""
    env = container.options["env"]
    assert (container.command[0], env["POSTGRES_USER"]) == ("postgres", "mapledger")
    with psycopg.connect(database.url("postgres"), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {env['POSTGRES_DB']}")
        connection.execute(f"ALTER USER mapledger PASSWORD '{env['POSTGRES_PASSWORD']}'")
        (database.folder / "data/pg_hba.conf").write_text("host all all 127.0.0.1/32 scram-sha-256\n")
        connection.execute("SELECT pg_reload_conf()")


@pytest.mark.parametrize("left_out", SECRETS)
def test_no_secret_has_a_default(tmp_path, left_out):
    read = compose_config(tmp_path, [name for name in SECRETS if name != left_out])
    assert read.returncode != 0
    assert left_out in read.stderr


def test_what_is_exposed(services):
    assert [name for name, service in services.items() if service.get("ports")] == ["api"]
    assert [port["host_ip"] for port in services["api"]["ports"]] == ["127.0.0.1"]
    image_user = re.findall(r"^USER (\S+)", DOCKERFILE, re.MULTILINE)[-1]
    for name, service in services.items():
        assert (image_user if "build" in service else service["user"]) not in ("0", "root")
        assert bool(service["environment"].get("MAPLEDGER_SIGNING_KEY")) == (name == "api")
    assert IMAGE_ENV["XDG_CACHE_HOME"] in [volume["target"] for volume in services["worker"]["volumes"]]


def test_the_image_is_built_from_files_that_exist_and_are_let_in():
    let_in = set(re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    copies = re.findall(r"^COPY (?!--from)(.+) \S+$", DOCKERFILE, re.MULTILINE)
    assert {name for line in copies for name in line.split()} == let_in
    assert all((ROOT / name).exists() for name in let_in)


def test_its_commands_make_a_working_service(services, tmp_path):
    flags = [flag.removeprefix("--") for flag in services["postgres"]["command"][1:]]
    with ExitStack() as stack:
        database, port = stack.enter_context(Postgres("fsync=off", *flags)), free_port()
        ports = {"5432": database.port, "6379": free_port(), "8000": port}

        def local(text, own_folder):
            text = re.sub(r"(?<=@)(postgres|redis)(?=:)|0\.0\.0\.0", "127.0.0.1", text)
            text = re.sub(r"\b(5432|6379|8000)\b", lambda found: str(ports[found[0]]), text)
            paths = {
                "/var/lib/mapledger-blobs": tmp_path / "blobs",
                "/var/lib/mapledger": own_folder,
                "/var/cache/mapledger": user_cache_path(),
                "$$": "$",
            }
            return re.sub("|".join(map(re.escape, paths)), lambda found: str(paths[found[0]]), text)

        up = {name: Container(service, tmp_path / name, local) for name, service in services.items()}
        as_its_image_would(database, up["postgres"])
        assert up["postgres"].answers()
        up["redis"].command += ["--bind", "127.0.0.1"]
        assert not up["redis"].answers()
        stack.enter_context(up["redis"])
        subprocess.run(up["migrate"].command, check=True, **up["migrate"].options)
        for name in ("api", "worker"):
            assert not up[name].answers()
            stack.enter_context(up[name])

        with Calls(f"http://127.0.0.1:{port}", services["api"]["environment"]["MAPLEDGER_ADMIN_KEY"]) as api:
            figure = api.figure(api.run(embeddings=TSNE))
            assert api.get(f"/v1/figures/{figure['id']}/bundle.zip").is_success
            assert all(ok(api.get("/readyz")).values())
            assert_sound(api)
    assert not list(tmp_path.glob("*/*.key")), "a key in a container's own folder would be lost with it"
