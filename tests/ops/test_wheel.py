"""The package as others install it."""

import subprocess
import sys
from pathlib import Path

from tests.manual import ROOT
from tests.servers import Service

PACKAGES = (
    "services/mapledger",
    "api/mapledger_api",
    "worker/mapledger_worker",
    "migrations/mapledger_migrations",
)


def files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder) for path in paths}


def test_an_installed_wheel_holds_every_file_and_serves_outside_the_checkout(tmp_path):
    site, uv = tmp_path / "site", Path(sys.executable).with_name("uv")
    install = [
        uv,
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--python",
        sys.executable,
        "--target",
        site,
        ROOT,
    ]
    subprocess.run(install, check=True)
    for package in PACKAGES:
        assert files(site / Path(package).name) == files(ROOT / package)
    assert {path.name for path in site.iterdir() if "mapledger" not in path.name} <= {"bin", ".lock"}

    service = Service(tmp_path, broker_url="memory://")  # No worker, which would compile its kernels anew.
    service.options = {
        "cwd": tmp_path,
        "env": service.env | {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": ""},
    }
    with service, service.calls() as api:
        assert api.upload()["rows"] == 90
        assert "data.csv" in api.get("/").text
    # Only a module that was imported from there leaves this behind.
    assert list(site.glob("mapledger_migrations/versions/__pycache__/v0001*"))
