"""The tables. `ledger`, `records` and `facets` are the record, and triggers keep them append-only.

The rest is working state: nothing that has ended is read from it.
"""

from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Index, Integer, MetaData, Table, Text

REVISION = "0001"
"""The migration that makes these tables."""

metadata = MetaData()

Position = BigInteger().with_variant(Integer, "sqlite")  # Only INTEGER is SQLite's row id.

ledger = Table(
    "ledger",
    metadata,
    Column("position", Position, primary_key=True, autoincrement=False),
    Column("parent", Text, nullable=False, unique=True),
    Column("action", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("at", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("hash", Text, nullable=False),
    Index("ledger_action", "action", "position"),
    Index("ledger_subject", "subject", "position"),
    Index("ledger_actor", "actor", "action", "position"),
    Index("ledger_at", "at"),
)

# The body is text, because JSONB would reorder keys and rewrite numbers under the hash.
records = Table(
    "records",
    metadata,
    Column("position", Position, ForeignKey("ledger.position"), primary_key=True, autoincrement=False),
    Column("body", Text, nullable=False),
)

# What records are searched by. It follows from their bodies, and `verify` checks that it does.
facets = Table(
    "facets",
    metadata,
    Column("position", Position, ForeignKey("ledger.position"), primary_key=True, autoincrement=False),
    Column("name", Text, primary_key=True),
    Column("text", Text, primary_key=True),
    Column("number", Double),
    sqlite_with_rowid=False,
)
Index("facets_text", facets.c.name, facets.c.text, facets.c.position)
Index("facets_number", facets.c.name, facets.c.number, facets.c.position)

# One row. Updating it first is the lock that keeps the chain from forking.
head = Table(
    "head",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("position", BigInteger, nullable=False),
    Column("hash", Text, nullable=False),
)

# The steps of unfinished tasks. Times are seconds on the database's clock.
steps = Table(
    "steps",
    metadata,
    Column("id", Position, primary_key=True),
    Column("task", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("stage", Integer, nullable=False),
    Column("position", Integer, nullable=False),
    Column("title", Text, nullable=False),
    Column("short", Boolean, nullable=False),
    Column("needs_umap", Boolean, nullable=False),
    Column("bytes", BigInteger, nullable=False),
    Column("state", Text, nullable=False),  # waiting for its stage, queued, running or done
    Column("attempt", Integer, nullable=False, default=0),
    Column("failures", Integer, nullable=False, default=0),
    Column("due", Double, nullable=False, default=0),  # queued: not before; running: when the lease ends
    Column("fraction", Double, nullable=False, default=0),
    Column("run", Text),
    Index("steps_task", "task"),
    Index("steps_state", "state", "owner"),
    sqlite_autoincrement=True,  # An id that came back would let a stale worker through the fence.
)

turns = Table(
    "turns",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("served", Double, nullable=False),
)

# A histogram of step times, kept here so that any API process can report on every worker.
step_times = Table(
    "step_times",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("outcome", Text, primary_key=True),
    Column("bucket", Integer, primary_key=True, autoincrement=False),
    Column("steps", BigInteger, nullable=False),
    Column("seconds", Double, nullable=False),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("due", Double, nullable=False),
    Column("cores", Integer, nullable=False),
    Column("bytes", BigInteger, nullable=False),
    Column("umap_ready", Boolean, nullable=False),
)

# A key's role, expiry and revocation are in the ledger; only the hash of its secret is here.
secrets = Table(
    "secrets",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("key", Text, nullable=False, unique=True),
)

idempotency = Table(
    "idempotency",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("request", Text, nullable=False),
    Column("position", BigInteger, nullable=False),
)
