"""Signing in, and a page whose work waits. The service here has no worker until a test starts one."""

import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
from playwright.sync_api import expect

from mapledger.records import keys, signin
from tests.calls import PCA, ok, refusal
from tests.servers import Redis, Service, Worker, eventually

COOKIE = "mapledger_session"


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("idle")
    with Redis(folder) as broker, Service(folder, broker_url=broker.url) as service:
        yield service


@pytest.fixture
def other_site(tmp_path):
    """Another port of the same host, whose pages a browser sends the cookie from."""
    (tmp_path / "index.html").write_text(
        "<link rel=icon href=data:,><form method=post><button>Go</button></form>"
    )
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def queue(service):
    api = service.calls()
    return ok(api.post("/v1/jobs", json={"dataset": api.upload()["id"], "embeddings": PCA}), 202)["id"]


def with_cookie(service, token, method="GET", path="/v1/keys/me", **headers):
    return httpx2.request(
        method, service.url + path, headers={"Cookie": f"{COOKIE}={token}"} | headers, timeout=60
    )


def test_the_link_that_serve_prints_signs_in_once(visitor, idle):
    link = eventually(lambda: re.search(r"http\S+ticket=\S+", idle.log.read_text()))[0]
    page = visitor(None, idle)
    page.goto(link)
    assert page.url == idle.url + "/"
    expect(page.locator(".empty")).to_contain_text("No studies yet")
    (cookie,) = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    assert idle.key not in cookie["value"]

    latecomer = visitor(None, idle, refusals=[401])
    assert latecomer.goto(link).status == 401
    expect(latecomer.locator(".notice")).to_contain_text("This link was used")
    assert idle.log.read_text().count(link.partition("=")[2]) == 1

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("API key")).to_be_visible()
    assert page.context.cookies() == []


def test_signing_in_leads_to_the_page_that_was_asked_for(visitor, idle):
    address, page = f"/jobs/{queue(idle)}", visitor(None, idle, refusals=[401])
    assert page.goto(address).status == 401
    page.get_by_label("API key").fill("mlk_wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not known")
    page.get_by_label("API key").fill(idle.key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("none is running")
    assert page.url == idle.url + address

    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#outcome")).to_contain_text("This job was cancelled")
    expect(page.locator("#sweep")).to_contain_text("No map was finished")


def test_another_site_cannot_act_with_the_cookie(visitor, idle, other_site):
    job, page = queue(idle), visitor(idle.key, idle, refusals=[403])
    for path in (f"/v1/jobs/{job}/cancel", "/sign-out", "/sign-in"):
        page.goto(other_site)
        page.locator("form").evaluate("(form, address) => (form.action = address)", idle.url + path)
        with page.expect_response(idle.url + path) as answer:
            page.get_by_role("button").click()
        assert COOKIE in answer.value.request.all_headers()["cookie"]
        assert answer.value.status == 403
        page.wait_for_url(idle.url + path)
    assert idle.calls().read(f"/v1/jobs/{job}")["state"] == "queued"


def test_without_fetch_metadata_the_origin_decides(idle):
    backend = idle.backend()
    token = signin.session(backend, keys.authenticate(backend, idle.key))
    post = partial(with_cookie, idle, token, "POST", "/v1/ledger/verification")
    assert ok(post(Origin=idle.url))["ok"]
    for headers in ({}, {"Origin": "null"}, {"Origin": idle.url + "0"}):
        assert refusal(post(**headers), 403)["code"] == "cross_site"


def test_a_session_ends_with_its_time_or_its_key_and_cannot_be_edited(idle):
    api, backend = idle.calls(), idle.backend()
    key, admin = keys.current(backend, api.as_new_key("auditor").key["id"]), api.read("/v1/keys/me")["id"]
    token = signin.session(backend, key)
    assert ok(with_cookie(idle, token))["role"] == "auditor"
    for edited in (token.replace(key.id, admin), token.replace(".", ".9", 1), "nonsense"):
        assert refusal(with_cookie(idle, edited), 401)["code"] == "session_invalid"
    assert refusal(with_cookie(idle, signin.session(backend, key, 0)), 401)["code"] == "session_ended"
    ok(api.delete(f"/v1/keys/{key.id}"))
    assert refusal(with_cookie(idle, token), 401)["code"] == "key_revoked"
    assert httpx2.get(signin.link(backend, idle.url, 0), timeout=60).status_code == 401


@pytest.mark.parametrize("path", ["/runs/r/map", "/runs/r/name", "/runs/r/matches", "/playground/film"])
def test_what_the_scripts_ask_for_needs_a_key(idle, path):
    refusal(httpx2.get(idle.url + path, timeout=60), 401)


def test_a_job_page_fills_in_without_being_reloaded(visitor, idle):
    page = visitor(idle.key, idle)
    page.goto(f"/jobs/{queue(idle)}")
    expect(page.locator(".card.waiting")).to_have_count(1)
    page.evaluate("window.sameDocument = true")
    with Worker(idle):
        expect(page.locator(".verdict")).to_be_visible()
    expect(page.locator("small-map[data-drawn]")).to_have_count(1)
    expect(page.get_by_role("progressbar")).to_have_count(0)
    assert page.evaluate("window.sameDocument")

    page.goto("/audit")
    page.get_by_role("button", name="Verify the ledger").click()
    expect(page.locator("#verification")).to_contain_text("The ledger is intact")
