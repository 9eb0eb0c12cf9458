"""Which server a client talks to, and with which key."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from mapledger import discovery
from mapledger.errors import Invalid, Unauthenticated, Unavailable


@dataclass(frozen=True)
class Address:
    url: str
    key: str = field(repr=False)

    def __post_init__(self) -> None:
        if not (self.key.isascii() and self.key.isprintable()):
            raise Unauthenticated("the key holds characters that no key has; copy it again")


class Server:
    """One whose address and key were given."""

    direct = False
    """Whether to pass by any proxy that the environment names."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self.direct = urlsplit(address.url).hostname in ("localhost", "127.0.0.1", "::1")

    def address(self) -> Address:
        return self._address

    def whereabouts(self, figure: str) -> str:
        """Where a figure's record can be seen once this client has left."""
        return f"{self.address().url}/figures/{figure}"

    def close(self) -> None:
        """Stop what was started for this client."""


class FolderServer(Server):
    """Whichever of this user's servers has a data folder.

    It is looked up for every request. So it may restart on another port, and the key in the folder never goes
    to whoever takes over a port that it left.
    """

    direct = True

    def __init__(self, data_dir: Path, key: str | None) -> None:
        self.data_dir, self._key = data_dir.expanduser().resolve(), key

    def address(self) -> Address:
        server = self.running()
        if server is None:
            raise Unavailable(f"the server of {self.data_dir} has stopped; start `mapledger serve` again")
        if not (key := self._key or server.admin_key):
            raise Unauthenticated(f"the server at {server.url} keeps no key on disk; set MAPLEDGER_KEY")
        return Address(server.url, key)

    def whereabouts(self, figure: str) -> str:
        if (server := self.running()) and not server.hosted:
            return super().whereabouts(figure)
        return f"{self.data_dir} (`mapledger serve --data-dir` shows its pages)"

    def running(self) -> discovery.LocalServer | None:
        return next((server for server in discovery.running() if server.data_dir == self.data_dir), None)


def locate(url: str | None, key: str | None) -> Server:
    """Arguments come first, then the environment, then this user's running server."""
    url, key = url or os.environ.get("MAPLEDGER_URL"), given_key(key)
    if not url:
        return _running(key)
    url = _checked(url)
    if key:
        return Server(Address(url, key))
    for server in discovery.running():
        if url.replace("://localhost:", "://127.0.0.1:") == server.url:
            return FolderServer(server.data_dir, None)
    raise Unauthenticated(f"{url} needs a key; give one, or set MAPLEDGER_KEY")


def folder_key(key: str | None) -> str | None:
    """Beside MAPLEDGER_URL, MAPLEDGER_KEY belongs to that server and not to a folder's."""
    if os.environ.get("MAPLEDGER_URL"):
        return key or os.environ.get("MAPLEDGER_ADMIN_KEY")
    return given_key(key)


def given_key(key: str | None) -> str | None:
    key = key or os.environ.get("MAPLEDGER_KEY") or os.environ.get("MAPLEDGER_ADMIN_KEY")
    return key.strip() if key else None


def _running(key: str | None) -> FolderServer:
    if (folder := discovery.usual_folder()) and (server := FolderServer(folder, key)).running():
        return server
    raise Unavailable(
        "no server is running; start `mapledger serve`, set MAPLEDGER_URL, or use Client.local()", "no_server"
    )


def _checked(url: str) -> str:
    refusal = Invalid(f"{url!r} is not an address; write it like https://maps.example.org", field="url")
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise refusal
    except ValueError as error:
        raise refusal from error
    return url.rstrip("/").removesuffix("/v1")
