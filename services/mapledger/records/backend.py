"""The stores that every use case works on."""

from functools import cached_property
from typing import TYPE_CHECKING

from mapledger.records.bell import Bell
from mapledger.settings import Settings
from mapledger.storage.blobs import Blobs
from mapledger.storage.database import Database
from mapledger.storage.signing import Signer

if TYPE_CHECKING:
    from mapledger.storage.broker import Broker


class Backend:
    def __init__(self, settings: Settings) -> None:
        settings.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.settings = settings
        self.db = Database(settings.database)
        self.blobs = Blobs(settings.blobs, settings.data_dir / "copies")
        self.bell = Bell()

    @cached_property
    def signer(self) -> Signer:
        return Signer(self.settings.signing_secret())

    @cached_property
    def broker(self) -> Broker:
        from mapledger.storage.broker import Broker  # Only the API and workers pay for importing Celery.

        url = self.settings.broker_url
        return Broker(url.get_secret_value() if url else None)
