"""Every setting of the service. Each is read from `MAPLEDGER_<NAME>` and defaults on its own."""

import os
import re
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, Literal

from platformdirs import user_data_path
from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from mapledger import machine
from mapledger.errors import Invalid
from mapledger.schemas.limits import GIB, Limits


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="MAPLEDGER_", env_ignore_empty=True, extra="ignore")

    data_dir: Path = Field(default_factory=lambda: user_data_path("mapledger"))
    """Where the database, blobs and keys lie, unless other settings move them."""
    database_url: SecretStr | None = None
    """`postgresql://…` or `sqlite:///…`. Unless set, SQLite in the data folder."""
    broker_url: SecretStr | None = None
    """`redis://…`. When it is set, `serve` is the API alone and `worker` processes do the work."""
    blob_url: str | None = None
    """`file://…` or `s3://…`. Unless set, a folder in the data folder."""
    admin_key: SecretStr | None = None
    """Unless set, one is made on first start and kept in `admin.key` in the data folder."""
    signing_key: SecretStr | None = None
    """An Ed25519 private key as 64 hexadecimal digits. Unless set, one is made and kept in `signing.key`."""
    public_url: str | None = None
    """The address that citations and public links give. Unless set, the one that the request came to."""
    cores: PositiveInt | None = None
    """Cores for one worker. Unless set, all that it is allowed."""
    lease_seconds: PositiveFloat = 15
    """How long a worker may stay silent before its step goes to another."""
    max_attempts: PositiveInt = 5
    """Times that a step is tried when its worker, its process or a store fails."""
    shutdown_seconds: NonNegativeFloat = 5
    """How long a stopping worker lets its steps go on before it hands them back."""
    max_cache_bytes: PositiveInt = 20 * GIB
    """Size to which the cache of steps is trimmed."""
    tidy_seconds: PositiveFloat = 600
    """How often the cache is trimmed, and how long an unused copy of an S3 object stays on a disk."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe events to log."""

    def __init__(self, **given: Any) -> None:
        try:
            super().__init__(**given)
        except ValidationError as error:
            faults = (f"MAPLEDGER_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
            raise Invalid(
                "; ".join(faults)
            ) from None  # Pydantic's own text quotes values, and some are secrets.

    @field_validator("signing_key")
    @classmethod
    def _is_key(cls, key: SecretStr | None) -> SecretStr | None:
        if key and not re.fullmatch("[0-9a-fA-F]{64}", key.get_secret_value()):
            raise ValueError("it must be 64 hexadecimal digits, as from `openssl rand -hex 32`")
        return key

    @property
    def database(self) -> str:
        if self.database_url:
            return self.database_url.get_secret_value()
        return f"sqlite:///{self.data_dir.absolute() / 'mapledger.db'}"

    @property
    def blobs(self) -> str:
        return self.blob_url or (self.data_dir.absolute() / "blobs").as_uri()

    @property
    def step_bytes(self) -> int:
        return self.max_step_bytes or machine.memory() * 3 // 4

    def admin_secret(self) -> str:
        return self._secret(self.admin_key, "admin.key", "mlk_" + secrets.token_urlsafe(32))

    def signing_secret(self) -> str:
        return self._secret(self.signing_key, "signing.key", secrets.token_hex(32))

    def _secret(self, given: SecretStr | None, filename: str, fresh: str) -> str:
        if given:
            return given.get_secret_value()
        path = self.data_dir / filename
        if not path.exists():
            # A temporary file has mode 0600, and a link appears whole or, if another process won, not at all.
            with NamedTemporaryFile("w", dir=self.data_dir) as draft, suppress(FileExistsError):
                print(fresh, file=draft, flush=True)
                os.fsync(draft.fileno())
                path.hardlink_to(draft.name)
        return path.read_text().strip()
