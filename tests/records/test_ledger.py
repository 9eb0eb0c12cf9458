"""The record itself, on each database: it refuses changes, shows those that are forced, and never forks."""

import hashlib
import json
import subprocess
import sys
from contextlib import contextmanager

import pytest
import rfc8785
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from mapledger.errors import Conflict, Unavailable
from mapledger.records import catalog, checkpoints, erasure
from mapledger.records.backend import Backend
from mapledger.records.ledger import writing
from mapledger.records.verify import verify
from mapledger.schemas.base import Record, now
from mapledger.schemas.ledger import entry_hash
from mapledger.settings import Settings
from mapledger.storage import tables
from tests.servers import environment


@pytest.fixture(params=["sqlite", "postgresql"])
def stores(request, tmp_path):
    url = (
        {"database_url": request.getfixturevalue("postgres").new_database()}
        if request.param != "sqlite"
        else {}
    )
    return {"data_dir": tmp_path} | url


@pytest.fixture
def backend(stores):
    """With five entries, `note_1` to `note_5`, each with a blob."""
    backend = Backend(Settings(**stores))
    backend.db.migrate()
    for number in range(1, 6):
        seal(backend, f"note_{number}", backend.blobs.put(b"file %d" % number))
    yield backend
    backend.db.engine.dispose()


def seal(backend, name, blob):
    with writing(backend) as writer:
        writer.seal("note.made", Record(id=name, author="test", created_at=now(), blobs={"file": blob}))


@contextmanager
def unguarded(backend):
    """As someone who owns the database, and takes its triggers away."""
    with backend.db.write() as connection:
        for table in ("ledger", "records", "facets"):
            for name in ("no_update", "no_delete") if backend.db.sqlite else (f"sealed ON {table}",):
                connection.execute(text(f"DROP TRIGGER {table}_{name}"))
        yield lambda *statements: [connection.execute(text(statement)) for statement in statements]


def removing(positions):
    return [f"DELETE FROM {table} WHERE position {positions}" for table in ("facets", "records", "ledger")]


def faults(backend, *given):
    return {(fault.code, fault.subject) for fault in verify(backend, given).faults}


def test_the_migration_makes_the_tables_that_the_code_expects(backend):
    with backend.db.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
    assert backend.db.revision() == tables.REVISION


def test_a_database_from_a_later_release_is_left_alone(backend):
    with backend.db.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Conflict, match="newer mapledger"):
        backend.db.migrate()


def test_the_chain_checks_with_nothing_but_sha256_and_json(backend):
    parent = "0" * 64
    with backend.db.read() as connection:
        for sealed in catalog.sealed(connection):
            entry = sealed.entry.model_dump()
            claimed = entry.pop("hash")
            assert (entry["parent"], entry["digest"]) == (
                parent,
                hashlib.sha256(sealed.body.encode()).hexdigest(),
            )
            parent = hashlib.sha256(
                json.dumps(entry, sort_keys=True, separators=(",", ":")).encode()
            ).hexdigest()
            assert parent == claimed
    assert parent == checkpoints.sign(backend).hash
    result = verify(backend)
    assert (result.ok, result.checked["entries"], result.checked["blobs"]) == (True, 5, 5)


@pytest.mark.parametrize("table", ["ledger", "records", "facets"])
def test_the_database_refuses_changes_to_sealed_rows(backend, table):
    sly = (
        f"INSERT OR REPLACE INTO {table} SELECT * FROM {table}"
        if backend.db.sqlite
        else f"TRUNCATE {table} CASCADE"
    )
    for statement in (f"UPDATE {table} SET position = position", f"DELETE FROM {table}", sly):
        with pytest.raises(DBAPIError, match="sealed rows"), backend.db.write() as connection:
            connection.execute(text(statement))
    assert faults(backend) == set()


@pytest.mark.parametrize(
    ("statements", "fault"),
    [
        (
            ["UPDATE records SET body = replace(body, 'test', 'else') WHERE position = 2"],
            ("record_altered", "note_2"),
        ),
        (["UPDATE ledger SET actor = 'else' WHERE position = 2"], ("entry_altered", "note_2")),
        (["DELETE FROM records WHERE position = 4"], ("record_missing", "note_4")),
        (["DELETE FROM facets WHERE position = 4"], ("index_altered", "note_4")),
        (removing("= 3"), ("entry_missing", "entry 3")),
        (removing("= 1"), ("entry_missing", "entry 1")),
        (removing("> 3"), ("tail_cut", "entries 4 to 5")),
        (removing("> 0"), ("tail_cut", "entries 1 to 5")),
        (["UPDATE head SET position = 4"], ("head_mismatch", "head")),
        (["DELETE FROM head"], ("head_mismatch", "head")),
    ],
)
def test_a_forced_change_is_caught_and_named(backend, statements, fault):
    with unguarded(backend) as run:
        run(*statements)
    assert faults(backend) == {fault}


def test_an_entry_that_is_hashed_anew_breaks_the_link_to_the_next(backend):
    with backend.db.read() as connection:
        entry = catalog.sealed(connection)[1].entry
    forged = entry.model_copy(update={"digest": hashlib.sha256(b"no record").hexdigest()})
    with unguarded(backend) as run:
        run(
            "UPDATE records SET body = 'no record' WHERE position = 2",
            f"UPDATE ledger SET digest = '{forged.digest}', hash = '{forged.computed_hash()}' WHERE position = 2",
        )
    assert faults(backend) == {("index_altered", "note_2"), ("chain_broken", "note_3")}


def test_a_damaged_checkpoint_is_a_fault_and_stops_no_other_check(backend):
    with backend.blobs.draft() as draft:
        draft.write_bytes(b"{")
        backend.blobs.write(checkpoints.KEPT, draft, durable=False)
    result = verify(backend)
    assert ([fault.code for fault in result.faults], result.checked["entries"]) == (["checkpoint_forged"], 5)


def test_a_tail_that_is_cut_and_written_anew_is_caught_by_a_checkpoint(backend):
    mine = checkpoints.sign(backend)
    checkpoints.keep(backend)
    with unguarded(backend) as run:
        run(
            *removing("> 3"),
            "UPDATE head SET position = 3, hash = (SELECT hash FROM ledger WHERE position = 3)",
        )
    for number in range(4):
        seal(backend, f"other_{number}", backend.blobs.put(b"other"))
    checkpoints.keep(backend)
    assert faults(backend) == {("checkpoint_mismatch", "checkpoint 5")}
    backend.blobs.delete(checkpoints.KEPT)
    assert faults(backend) == set()
    assert faults(backend, mine) == {("checkpoint_mismatch", "checkpoint 5")}
    assert faults(backend, mine.model_copy(update={"position": 3})) == {("checkpoint_forged", "checkpoint 3")}


def test_swapped_and_missing_blobs_are_caught_and_named(backend):
    first, second = (backend.blobs.path(hashlib.sha256(b"file %d" % number).hexdigest()) for number in (1, 2))
    second.replace(first)
    assert faults(backend) == {("blob_altered", "note_1"), ("blob_missing", "note_2")}


def test_clean_up_and_sealing_cannot_cross(backend):
    kept, orphan = hashlib.sha256(b"file 1").hexdigest(), backend.blobs.put(b"not sealed yet")
    assert erasure.discard(backend, [kept, orphan]) == 1
    with pytest.raises(Unavailable):
        seal(backend, "late", orphan)
    assert faults(backend) == set()


WRITER = """
from mapledger.records.backend import Backend
from mapledger.records.ledger import writing
from mapledger.schemas.base import Record, new_id, now
from mapledger.settings import Settings

backend = Backend(Settings())
print(flush=True)
input()
for _ in range(60):
    with writing(backend) as writer:
        writer.seal("note.made", Record(id=new_id("note"), author="test", created_at=now()))
"""


def test_three_writers_at_once_never_fork_the_chain(backend, stores, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": environment(tmp_path, **stores)}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER], **pipes) for _ in range(3)]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.write(b"\n")
        writer.stdin.flush()
    for writer in writers:
        writer.communicate()
    assert [writer.returncode for writer in writers] == [0, 0, 0]
    result = verify(backend)
    assert (result.faults, result.checked["entries"]) == ([], 185)


@given(st.text(), st.integers(0, 2**53 - 1))
@settings(derandomize=True)
def test_an_entrys_hash_is_that_of_its_rfc_8785_form(actor, position):
    entry = {
        "position": position,
        "actor": actor,
        "at": "2030-01-01T00:00:00.000000Z",
        "action": "job.failed",
    }
    assert entry_hash(entry | {"hash": ""}) == hashlib.sha256(rfc8785.dumps(entry)).hexdigest()
