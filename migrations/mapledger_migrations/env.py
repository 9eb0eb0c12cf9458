"""Alembic's entry point. The caller brings the connection, and the transaction that it is in."""

from alembic import context

from mapledger.storage.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
