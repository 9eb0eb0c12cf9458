"""The ledger, its guards, and the working state."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_POSITION = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_REFUSAL = "mapledger: sealed rows cannot be changed"


def upgrade() -> None:
    _record()
    _working_state()
    if op.get_bind().dialect.name == "sqlite":
        _guard_sqlite()
    else:
        _guard_postgresql()


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _key(name: str, kind: Any, *constraints: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *constraints, primary_key=True, autoincrement=False)


def _record() -> None:
    op.create_table(
        "ledger",
        _key("position", _POSITION),
        sa.Column("parent", sa.Text, nullable=False, unique=True),
        *_required(sa.Text, "action", "subject", "actor", "at", "digest", "hash"),
    )
    op.create_index("ledger_action", "ledger", ["action", "position"])
    op.create_index("ledger_subject", "ledger", ["subject", "position"])
    op.create_index("ledger_actor", "ledger", ["actor", "action", "position"])
    op.create_index("ledger_at", "ledger", ["at"])
    op.create_table(
        "records", _key("position", _POSITION, sa.ForeignKey("ledger.position")), *_required(sa.Text, "body")
    )
    op.create_table(
        "facets",
        _key("position", _POSITION, sa.ForeignKey("ledger.position")),
        _key("name", sa.Text),
        _key("text", sa.Text),
        sa.Column("number", sa.Double),
        sqlite_with_rowid=False,
    )
    op.create_index("facets_text", "facets", ["name", "text", "position"])
    op.create_index("facets_number", "facets", ["name", "number", "position"])
    head = op.create_table(
        "head", _key("id", sa.Integer), *_required(sa.BigInteger, "position"), *_required(sa.Text, "hash")
    )
    op.bulk_insert(head, [{"id": 1, "position": 0, "hash": "0" * 64}])


def _working_state() -> None:
    op.create_table(
        "steps",
        sa.Column("id", _POSITION, primary_key=True),
        *_required(sa.Text, "task", "owner", "kind", "title", "state"),
        *_required(sa.Integer, "stage", "position", "attempt", "failures"),
        *_required(sa.Boolean, "short", "needs_umap"),
        *_required(sa.BigInteger, "bytes"),
        *_required(sa.Double, "due", "fraction"),
        sa.Column("run", sa.Text),
        sqlite_autoincrement=True,
    )
    op.create_index("steps_task", "steps", ["task"])
    op.create_index("steps_state", "steps", ["state", "owner"])
    op.create_table("turns", _key("owner", sa.Text), *_required(sa.Double, "served"))
    op.create_table(
        "step_times",
        _key("kind", sa.Text),
        _key("outcome", sa.Text),
        _key("bucket", sa.Integer),
        *_required(sa.BigInteger, "steps"),
        *_required(sa.Double, "seconds"),
    )
    op.create_table(
        "workers",
        _key("id", sa.Text),
        *_required(sa.Double, "due"),
        *_required(sa.Integer, "cores"),
        *_required(sa.BigInteger, "bytes"),
        *_required(sa.Boolean, "umap_ready"),
    )
    op.create_table("secrets", _key("hash", sa.Text), sa.Column("key", sa.Text, nullable=False, unique=True))
    op.create_table(
        "idempotency",
        _key("owner", sa.Text),
        _key("key", sa.Text),
        *_required(sa.Text, "request"),
        *_required(sa.BigInteger, "position"),
    )


def _guard_sqlite() -> None:
    refuse = f"BEGIN SELECT RAISE(ABORT, '{_REFUSAL}'); END"
    clashes = {
        "ledger": "position = NEW.position OR parent = NEW.parent",
        "records": "position = NEW.position",
        "facets": "position = NEW.position AND name = NEW.name AND text = NEW.text",
    }
    for table, clash in clashes.items():
        op.execute(f"CREATE TRIGGER {table}_no_update BEFORE UPDATE ON {table} {refuse}")
        op.execute(f"CREATE TRIGGER {table}_no_delete BEFORE DELETE ON {table} {refuse}")
        # INSERT OR REPLACE deletes without firing the trigger above.
        op.execute(
            f"CREATE TRIGGER {table}_no_replace BEFORE INSERT ON {table}"
            f" WHEN EXISTS (SELECT 1 FROM {table} WHERE {clash}) {refuse}"
        )


def _guard_postgresql() -> None:
    op.execute(
        "CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql"
        f" AS $$ BEGIN RAISE EXCEPTION '{_REFUSAL}'; END $$"
    )
    for table in ("ledger", "records", "facets"):
        op.execute(
            f"CREATE TRIGGER {table}_sealed BEFORE UPDATE OR DELETE OR TRUNCATE ON {table}"
            " FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()"
        )
