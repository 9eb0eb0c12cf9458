"""A bad network between the client and the real service, and a service that restarts."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import numpy as np
import pytest

from mapledger import Client
from mapledger.errors import MapledgerError, Unauthenticated, Unavailable
from tests.calls import blobs
from tests.servers import Service, free_port


class Relay(BaseHTTPRequestHandler):
    """Passes requests on. Each of its server's `faults` spoils one: `lose` or `cut` its answer, or a status."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(fault, int):
            return self.send_error(fault)
        answer = httpx2.request(
            self.command,
            self.server.target + self.path,
            headers=dict(self.headers),
            content=body,
            timeout=120,
        )
        if fault != "lose":
            self.send_response(answer.status_code)
            self.send_header("Content-Type", answer.headers["content-type"])
            self.send_header("Content-Length", len(answer.content))
            self.end_headers()
            self.wfile.write(answer.content[: 10 if fault == "cut" else None])
        return None

    do_GET = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass


@pytest.fixture
def relay(embedded):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.target, server.faults = embedded.url, []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with Client(f"http://127.0.0.1:{server.server_port}", embedded.key) as server.client:
            server.client.me()
            yield server
        server.shutdown()


def test_work_whose_answer_was_lost_is_done_once(client, relay):
    values, codes = blobs()
    relay.faults += ["lose", "cut"]
    dataset = relay.client.upload(values, codes)
    relay.faults += ["lose", 502, "cut"]
    job = dataset.submit(method="pca", evidence=False)
    run = job.run()
    relay.faults += ["lose"]
    figure = run.publish()

    assert relay.faults == []
    assert [record.id for record in client.jobs(dataset=dataset)] == [job.id]
    assert [record.id for record in client.figures(dataset=dataset)] == [figure.id]
    assert len(list(client.ledger(subject=dataset.id))) == 1


def test_a_key_whose_secret_was_lost_is_revoked_and_replaced(client, embedded, relay):
    relay.faults += ["lose"]
    key = relay.client.create_key("lost-once")
    assert Client(embedded.url, key.key).me().id == key.id
    assert [each.id for each in client.api_keys() if each.name == "lost-once" and not each.revoked_at] == [
        key.id
    ]


def test_a_download_appears_whole_or_not_at_all(made, embedded, relay, tmp_path):
    figure = relay.client.figure(made.figure.id)
    relay.faults += ["cut"]
    assert figure.save("out/figure.png").read_bytes() == made.figure.image()

    hasty = Client(relay.client.url, embedded.key, patience=0).figure(figure.id)
    relay.faults += ["cut"]
    with pytest.raises(Unavailable):
        hasty.save("out/figure.svg")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["figure.png"]


def test_a_refusal_from_something_else_is_named_and_not_repeated(relay):
    relay.faults += [404, 404]
    with pytest.raises(MapledgerError, match="404 Not Found, and not as mapledger does"):
        relay.client.me()
    assert relay.faults == [404]


def test_an_address_that_never_answered_is_given_up():
    port = free_port()
    with pytest.raises(Unavailable, match=f"no answer from 127.0.0.1:{port}"):
        Client(f"http://127.0.0.1:{port}", "key", patience=3600).me()


def test_progress_carries_on_across_a_killed_server(tmp_path):
    seen, killed_at = [], []

    def watch(progress):
        seen.append(progress)
        if progress.done >= 2 and not killed_at:
            killed_at.append(len(seen))
            service.kill()
            service.start()

    with Service(tmp_path, cores=1) as service, Client(service.url, service.key, progress=watch) as client:
        dataset = client.upload(blobs(rows=200)[0])
        job = dataset.submit(init="random", n_iter=2000, seeds=range(6), evidence=False)

        assert any(0 < progress.fraction < 1 for progress in seen[killed_at[0] :])
        assert [each.id for each in client.jobs()] == [job.id]
        assert sorted(run.seed for run in client.runs()) == list(range(6))
        assert np.isfinite(job.run(5).coordinates()).all()
        assert client.verify().ok


def test_a_running_server_is_found_and_its_key_goes_to_no_other_address(embedded, relay, monkeypatch):
    with pytest.raises(Unavailable, match="no server is running"):
        Client()
    monkeypatch.setenv("XDG_STATE_HOME", embedded.env["XDG_STATE_HOME"])
    assert Client().url == embedded.url
    assert Client(embedded.url.replace("127.0.0.1", "localhost")).me().role == "admin"
    with pytest.raises(Unauthenticated, match="needs a key"):
        Client(relay.client.url)
