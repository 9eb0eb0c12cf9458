"""Blobs on a real S3 server, with an API and a worker that share no disk."""

from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from mapledger.errors import Unavailable
from mapledger.storage.blobs import BLOBS, Blobs
from tests.calls import npy, ok, refusal
from tests.ops import cluster
from tests.ops.cluster import QUICK, Sweep, figure_files, mapledger, paused, readiness, retries
from tests.ops.s3 import S3
from tests.servers import Redis, Service, Worker, environment, eventually


@pytest.fixture(scope="module")
def servers(tmp_path_factory, postgres):
    folder = tmp_path_factory.mktemp("s3")
    with ExitStack() as stack:
        s3, broker = stack.enter_context(S3(folder)), stack.enter_context(Redis(folder))
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        s3.configure(patch)
        url = postgres.new_database()
        stores = {"database_url": url, "broker_url": broker.url, "blob_url": s3.new_url()}
        service = stack.enter_context(Service(folder, **stores, **QUICK))
        worker = stack.enter_context(Worker(service, data_dir=folder / "worker", tidy_seconds=3))
        api = stack.enter_context(service.calls())
        yield SimpleNamespace(s3=s3, url=url, service=service, worker=worker, api=api, folder=folder)


def test_the_store_away_and_back(servers, embedded_api):
    api, sweep = servers.api, Sweep(servers.api)
    with cluster.midway(sweep, servers.worker, servers.url):
        servers.s3.kill()
    assert readiness(api) == (503, {"blobs"})
    refused = refusal(api.post("/v1/datasets?filename=a.npy", content=npy(sweep.values + 1)), 503)
    assert refused["code"] == "blob_store_unavailable"
    eventually(lambda: retries(api))
    servers.s3.start()
    sweep.ends_as_undisturbed(embedded_api)


def test_a_frozen_store_shows_in_readiness(servers):
    with paused(psutil.Process(servers.s3.process.pid)):
        assert readiness(servers.api) == (503, {"blobs"})
    eventually(lambda: readiness(servers.api) == (200, set()))


def test_a_bucket_that_does_not_exist_is_not_ready(servers, tmp_path):
    with pytest.raises(Unavailable):
        Blobs("s3://no_such_bucket/maps", tmp_path).probe()


def test_a_blob_of_many_parts_comes_back_whole(servers, tmp_path):
    url, content = servers.s3.new_url(), np.random.default_rng(0).bytes(12 * 2**20)
    digest = Blobs(url, tmp_path / "one").put(content)
    other = Blobs(url, tmp_path / "other")
    assert (other.get(digest), other.measure(digest)) == (content, digest)


def test_an_erasure_reaches_the_bucket_and_the_workers_copies(servers):
    run, store = servers.api.run(), servers.service.backend().blobs
    assert list(servers.folder.glob(f"worker/copies/{BLOBS}/*/*"))
    ok(servers.api.post(f"/v1/datasets/{run['dataset']}/erasure", json={"reason": "Asked for."}))
    assert not store.holds(run["blobs"]["coordinates"])
    eventually(lambda: not list(servers.folder.glob("worker/copies/[sc]*/*/*")))
    cluster.assert_sound(servers.api)


def test_clean_back_up_and_restore_to_another_prefix(servers, tmp_path):
    figure, store = servers.api.figure(), servers.service.backend().blobs
    orphan = store.put(b"an orphan")
    eventually(lambda: store.read("checkpoints/latest.json"))
    target = {"data_dir": tmp_path / "new", "blob_url": servers.s3.new_url()}
    for env, arguments in [
        (servers.service.env, ("clean", "--hours", 0)),
        (servers.service.env, ("backup", tmp_path / "backup")),
        (environment(tmp_path, **target), ("restore", tmp_path / "backup")),
    ]:
        done = mapledger(env, *arguments)
        assert done.returncode == 0, done.stderr
    assert not store.holds(orphan)
    restored = Blobs(target["blob_url"], tmp_path / "fresh")
    assert restored.get(figure["blobs"]["image.png"]) == figure_files(servers.api, figure)["image.png"]
