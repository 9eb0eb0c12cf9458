"""Alembic migrations, run from the installed package."""

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection

from mapledger.errors import Conflict


def configuration(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "mapledger_migrations:.")
    return config


def upgrade(connection: Connection) -> None:
    try:
        command.upgrade(configuration(connection), "head")
    except CommandError as error:
        raise Conflict(f"a newer mapledger wrote this database ({error}); upgrade mapledger") from error
