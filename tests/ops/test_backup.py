"""Backup, restore, the move to PostgreSQL, and clean-up, through their commands."""

import os
import shutil
import time
from types import SimpleNamespace

import pytest

from mapledger import cli
from mapledger.records import backup, cleaning, datasets, erasure
from mapledger.records.actors import SERVICE
from mapledger.records.backend import Backend
from mapledger.schemas.ledger import ErasureSpec
from mapledger.settings import Settings
from mapledger.storage.blobs import Blobs
from tests.calls import TSNE, ok
from tests.manual import run_blocks
from tests.ops.cluster import Sweep, assert_sound, computing, figure_files, mapledger, paused
from tests.servers import Service


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A stopped service's folder, and a backup that was made while it ran, with a job in hand."""
    folder = tmp_path_factory.mktemp("original")
    with Service(folder, cores=1) as service, service.calls() as api:
        figure, erased = api.figure(api.run(embeddings=TSNE)), api.run()
        ok(api.post(f"/v1/datasets/{erased['dataset']}/erasure", json={"reason": "Asked for."}))
        analyst, files = api.as_new_key("analyst").key["key"], figure_files(api, figure)
        with paused(*computing(service)):
            unfinished = Sweep(api).submit()
            made = mapledger(service.env, "backup", folder / "backup")
            assert made.returncode == 0, made.stderr
            refused = mapledger(service.env, "restore", service.data_dir, "--data-dir", folder / "early")
            service.stop()
    return SimpleNamespace(
        data_dir=service.data_dir, backup=folder / "backup", figure=figure, files=files, analyst=analyst,
        unfinished=unfinished, refused_while_running=refused,
    )  # fmt: skip


@pytest.fixture
def run(monkeypatch, capsys):
    """A command, with settings as keywords. Gives its exit code and all that it printed."""

    def run(*arguments, **settings):
        with monkeypatch.context() as patch:
            for name, value in settings.items():
                patch.setenv(f"MAPLEDGER_{name.upper()}", str(value))
            code = cli.run(list(map(str, arguments)))
        return code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original.data_dir, tmp_path / "copy")


def files(folder, pattern="**/*"):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob(pattern) if path.is_file()}


def age(folder, days):
    for path in [folder, *folder.rglob("*")]:
        os.utime(path, (time.time() - days * 86400,) * 2)


def test_a_backup_restored_into_postgresql_carries_on(original, run, postgres, tmp_path, embedded_api):
    service = Service(tmp_path, database_url=postgres.new_database(), cores=1)
    code, said = run("restore", original.backup, **service.settings)
    assert code == 0, said
    with service, service.calls(original.analyst) as api:
        assert figure_files(api, original.figure) == original.files
        original.unfinished.api = api
        original.unfinished.ends_as_undisturbed(embedded_api)
        api.job()
        assert_sound(api)
        for name in ("signing.key", "admin.key"):
            assert (service.data_dir / name).read_text() == (original.data_dir / name).read_text()
        assert run("backup", tmp_path / "again", **service.settings)[0] == 0
    assert run("verify", "--data-dir", tmp_path / "again")[0] == 0


def test_the_database_alone_moves_to_postgresql(run, postgres, copy):
    settings, before = (
        {"data_dir": copy, "database_url": postgres.new_database()},
        files(copy, "blobs/sha256/*/*"),
    )
    code, said = run("restore", copy, **settings)
    assert code == 0, said
    (copy / "mapledger.db").unlink()
    assert run("verify", "--data-dir", copy, **settings)[0] == 0
    assert files(copy, "blobs/sha256/*/*") == before


def test_the_commands_in_the_guide_run(copy, tmp_path):
    stopped = Service(tmp_path, data_dir=copy, admin_key="not needed")
    assert run_blocks("docs/operating.md", "sh", stopped, tmp_path).count("Copied and verified") == 2


def test_a_backup_holds_every_needed_blob_and_no_cache(original):
    assert files(original.backup, "blobs/sha256/*/*") == files(original.data_dir, "blobs/sha256/*/*") != {}
    assert files(original.data_dir, "blobs/cache/*/*")
    assert not files(original.backup, "blobs/cache/*/*")
    assert original.backup.stat().st_mode & 0o077 == 0


def test_an_erasure_in_the_middle_of_a_backup_reaches_it(original, copy, tmp_path, monkeypatch):
    source, take, dataset = Backend(Settings(data_dir=copy)), Blobs.take, original.figure["dataset"]
    upload = datasets.get(source, dataset).blobs["upload"]

    def take_and_then_erase(target, store, key):
        found = take(target, store, key)
        if upload in key:
            erasure.erase(source, dataset, ErasureSpec(reason="Consent was withdrawn."), SERVICE)
        return found

    monkeypatch.setattr(Blobs, "take", take_and_then_erase)
    assert backup.back_up(source, tmp_path / "backup").ok
    assert datasets.get(Backend(Settings(data_dir=tmp_path / "backup")), dataset).erased
    assert files(tmp_path / "backup", "blobs/sha256/*/*") == files(copy, "blobs/sha256/*/*")


def test_nothing_is_copied_over_what_exists(original, run, copy, tmp_path):
    before = files(copy, "blobs/**/*")
    for arguments, words in [
        (("backup", copy, "--data-dir", original.data_dir), "is not empty"),
        (("restore", original.backup, "--data-dir", copy), "already has"),
        (("restore", tmp_path, "--data-dir", copy), "holds no mapledger.db"),
        (("backup", tmp_path / "new", "--data-dir", tmp_path / "typo"), "holds no ledger"),
    ]:
        code, said = run(*arguments)
        assert (code, words in said) == (1, True), said
    code, said = run(
        "restore", original.backup, data_dir=tmp_path / "new", blob_url=(copy / "blobs").as_uri()
    )
    assert (code, "blob store belongs to a ledger" in said) == (1, True), said
    assert files(copy, "blobs/**/*") == before
    assert "stop it first" in original.refused_while_running.stderr


def test_a_restore_does_not_change_the_signing_key_unasked(run, copy, tmp_path):
    other = {"data_dir": tmp_path / "new", "signing_key": "ab" * 32}
    code, said = run("restore", copy, **other)
    assert (code, "MAPLEDGER_SIGNING_KEY" in said) == (1, True), said
    assert run("restore", copy, "--new-signing-key", **other)[0] == 0


def test_a_backup_of_a_damaged_store_fails(run, copy, tmp_path):
    next(copy.glob("blobs/sha256/*/*")).write_bytes(b"rot")
    code, said = run("backup", tmp_path / "backup", "--data-dir", copy)
    assert (code, "blob_altered" in said) == (1, True), said


def test_cleaning_takes_old_leftovers_and_nothing_else(run, copy):
    store, records = Backend(Settings(data_dir=copy)).blobs, files(copy, "blobs/sha256/*/*")
    store.put(b"an old orphan")
    (copy / "blobs/drafts/left").mkdir()
    (copy / "blobs/drafts/left/draft").write_bytes(b"half")
    age(copy / "blobs", days=2)
    young = store.path(store.put(b"about to be sealed"))
    with store.draft() as draft:
        draft.write_bytes(b"arriving")
        code, said = run("clean", "--data-dir", copy)
        assert list(copy.glob("blobs/drafts/*")) == [draft.parent]
    assert (code, "Orphaned blobs deleted: 1\n" in said) == (0, True), said
    assert not files(copy, "blobs/cache/*/*")
    assert files(copy, "blobs/sha256/*/*") == records | {young.relative_to(copy): b"about to be sealed"}
    assert run("clean", "--hours", 0, "--data-dir", copy)[0] == 0
    assert files(copy, "blobs/sha256/*/*") == records
    assert run("verify", "--data-dir", copy)[0] == 0


@pytest.mark.parametrize("checkpoint", ["kept", "lost"])
def test_cleaning_against_the_wrong_database_deletes_nothing(run, copy, tmp_path, checkpoint):
    if checkpoint == "lost":
        shutil.rmtree(copy / "blobs/checkpoints")
    wrong, before = {"data_dir": tmp_path / "other", "blob_url": (copy / "blobs").as_uri()}, files(copy)
    assert run("migrate", **wrong)[0] == 0
    code, said = run("clean", "--hours", 0, **wrong)
    assert (code, "belong together" in said) == (1, True), said
    assert files(copy) == before


def test_the_cache_is_trimmed_to_its_limit_by_last_use(copy):
    entries = sorted(copy.glob("blobs/cache/*/*"))
    age(copy / "blobs/cache", days=1)
    used = min(entries, key=lambda path: path.stat().st_size)
    backend = Backend(Settings(data_dir=copy, max_cache_bytes=used.stat().st_size))
    backend.blobs.find(str(used.relative_to(copy / "blobs")))
    assert cleaning.trim_cache(backend) == len(entries) - 1 > 0
    assert list(copy.glob("blobs/cache/*/*")) == [used]
