"""A real S3 server on loopback."""

import json
import os
import secrets
import signal
from contextlib import suppress
from pathlib import Path

import httpx2

from tests.servers import Server, free_port, require


class S3(Server):
    """SeaweedFS. `env` gives a client the endpoint and the credentials, so that it looks for none elsewhere."""

    stop_signal = signal.SIGKILL  # It would wait ten seconds for its cluster.

    def __init__(self, folder):
        folder, parts = Path(folder), ("master", "volume", "filer", "s3")
        self.ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
        self.env = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.ports['s3.port']}",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
        }
        login = {"accessKey": "test", "secretKey": self.env["AWS_SECRET_ACCESS_KEY"]}
        identity = {"name": "test", "credentials": [login], "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        flags = self.ports | {
            "dir": ".",
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.peers": "none",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 100,
            "volume.minFreeSpace": 0,
            "s3": "true",
            "s3.config": "s3.json",
            "s3.port.iceberg": 0,
            "s3.localSocket": "s3.sock",
            "filer.localSocket": "filer.sock",
        }
        command = [require("weed"), "server", *(f"-{name}={value}" for name, value in flags.items())]
        super().__init__(command, folder / "s3.log", cwd=folder)

    def answers(self):
        with suppress(httpx2.TransportError):
            bucket = httpx2.post(f"http://127.0.0.1:{self.ports['filer.port']}/buckets/maps/")
            return (
                bucket.status_code in (201, 409)
                and httpx2.get(f"{self.env['AWS_ENDPOINT_URL']}/status").is_success
            )

    def configure(self, patch):
        """Put `env` in place of all AWS settings, in this process and those that it starts."""
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in self.env.items():
            patch.setenv(name, value)

    def new_url(self):
        return f"s3://maps/{secrets.token_hex(4)}"
