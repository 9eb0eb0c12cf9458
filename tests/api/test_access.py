"""Keys, roles and limits. The routes come from the OpenAPI document, so a new one cannot be left out."""

import re
from contextlib import closing
from datetime import UTC, datetime, timedelta

import httpx2
import pytest

from tests.calls import PCA, TSNE, blobs, npy, ok, refusal
from tests.servers import Redis, Service

OPEN = ("/healthz", "/readyz", "/metrics", "/public/")
AUDITOR_MAY_POST = {"look_up_figure", "submit_replay", "cancel_replay", "verify_ledger"}
ADMIN_ONLY = {"create_key", "list_keys", "revoke_key", "erase_dataset"}


@pytest.fixture(scope="module")
def operations(embedded_api):
    return [
        (operation["operationId"], method.upper(), re.sub(r"{\w+}", "1", path))
        for path, methods in embedded_api.read("/openapi.json")["paths"].items()
        for method, operation in methods.items()
        if not path.startswith(OPEN)
    ]


def test_every_route_refuses_a_missing_unknown_revoked_or_expired_key(embedded, embedded_api, operations):
    revoked = embedded_api.as_new_key("admin")
    assert revoked.read("/v1/keys/me")["role"] == "admin"
    ok(embedded_api.delete(f"/v1/keys/{revoked.key['id']}"))
    expired = embedded_api.as_new_key(
        "admin", expires_at=(datetime.now(UTC) - timedelta(seconds=1)).isoformat()
    )
    assert len(operations) > 50
    for caller in (httpx2.Client(base_url=embedded.url), embedded.calls("mlk_unknown"), revoked, expired):
        with closing(caller):
            for _, method, path in operations:
                response = caller.request(method, path, content=b"{")
                refusal(response, 401)
                assert response.headers["WWW-Authenticate"] == "Bearer"


@pytest.mark.parametrize("role", ["auditor", "analyst", "admin"])
def test_every_route_refuses_exactly_the_keys_that_are_too_weak(embedded_api, operations, role):
    writes = {name for name, method, _ in operations if method != "GET"} - AUDITOR_MAY_POST
    expected = {"auditor": writes | ADMIN_ONLY, "analyst": ADMIN_ONLY, "admin": set()}[role]
    with embedded_api.as_new_key(role) as caller:
        statuses = {
            name: caller.request(method, path, json={}).status_code for name, method, path in operations
        }
    assert {name for name, status in statuses.items() if status == 403} == expected
    assert max(statuses.values()) < 500


def test_only_its_author_or_an_admin_cancels_retracts_or_shares(embedded_api):
    with embedded_api.as_new_key("analyst") as author, embedded_api.as_new_key("analyst") as other:
        figure = author.figure()
        job = author.read(f"/v1/runs/{figure['run']}")["job"]
        refusal(other.post(f"/v1/jobs/{job}/cancel"), 403)
        refusal(other.post(f"/v1/figures/{figure['id']}/visibility", json={"public": True}), 403)
        refusal(other.post(f"/v1/figures/{figure['id']}/retraction", json={"reason": "Mine is better"}), 403)
        assert ok(author.post(f"/v1/figures/{figure['id']}/visibility", json={"public": True}))["public"]
    assert ok(embedded_api.post(f"/v1/figures/{figure['id']}/retraction", json={"reason": "Wrong data"}))[
        "retraction"
    ]


def test_a_secret_is_shown_once_and_kept_nowhere(embedded, embedded_api):
    def create():
        spec = {"name": "once", "role": "auditor"}
        return ok(embedded_api.post("/v1/keys", json=spec, headers={"Idempotency-Key": "once"}), 201)

    key = create()
    assert create() == key | {"key": None}
    assert key["id"] in [listed["id"] for listed in embedded_api.read("/v1/keys")["items"]]
    for path in (embedded.log, embedded.data_dir / "mapledger.db"):
        assert key["key"].encode() not in path.read_bytes()
        assert embedded.key.encode() not in path.read_bytes()
    assert (embedded.data_dir / "admin.key").stat().st_mode & 0o777 == 0o600


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("broker")) as server:
        yield server.url


@pytest.fixture(scope="module")
def strict(tmp_path_factory, broker):
    """With tight limits, and no worker."""
    limits = {
        "max_requests_per_minute": 8,
        "max_queued_steps": 10,
        "max_upload_bytes": 10**6,
        "max_step_bytes": 2**30,
    }
    with Service(
        tmp_path_factory.mktemp("strict"), admin_key="first", broker_url=broker, **limits
    ) as service:
        yield service


def test_a_key_past_its_rate_is_told_when_to_come_back(strict):
    with strict.calls() as admin, admin.as_new_key("auditor") as eager, admin.as_new_key("auditor") as other:
        answers = [eager.get("/v1/keys/me") for _ in range(10)]
        assert [answer.status_code for answer in answers[:8]] == [200] * 8
        assert refusal(answers[-1], 429)["code"] == "rate_limited"
        assert 1 <= int(answers[-1].headers["Retry-After"]) <= 8
        assert other.get("/v1/keys/me").is_success
        assert all(admin.get("/v1/keys/me").is_success for _ in range(20))


def test_a_key_with_a_full_queue_must_wait_or_cancel(strict):
    with strict.calls() as admin, admin.as_new_key("analyst") as eager:
        spec = {"dataset": admin.upload()["id"], "embeddings": PCA, "seeds": [0, 1, 2, 3]}
        first = ok(eager.post("/v1/jobs", json=spec), 202)
        refused = eager.post("/v1/jobs", json=spec)
        assert (refusal(refused, 429)["code"], "Retry-After" in refused.headers) == ("queue_full", True)
        ok(admin.post("/v1/jobs", json=spec), 202)
        assert "none is running" in admin.read(f"/v1/jobs/{first['id']}")["progress"]["message"]
        assert [
            job["id"] for job in admin.read("/v1/jobs", state="queued", author=first["author"])["items"]
        ] == [first["id"]]
        ok(eager.post(f"/v1/jobs/{first['id']}/cancel"))
        ok(eager.post("/v1/jobs", json=spec), 202)


def test_a_job_too_big_for_the_workers_is_refused_with_the_estimate(strict):
    with strict.calls() as admin:
        spec = {
            "dataset": admin.upload(blobs(rows=60_000, columns=3)[0])["id"],
            "embeddings": [TSNE[0] | {"perplexity": 3000}],
        }
        problem = refusal(admin.post("/v1/jobs", json=spec), 422)
    assert problem["details"]["estimated_bytes"] > problem["details"]["available_bytes"] == 2**30


@pytest.mark.parametrize("chunked", [False, True])
def test_an_upload_past_the_limit_is_refused_and_leaves_nothing(strict, chunked):
    content = npy(blobs(rows=60_000)[0])
    with strict.calls() as admin:
        response = admin.post(
            "/v1/datasets?filename=big.npy", content=iter([content]) if chunked else content
        )
    assert "1,000,000" in refusal(response, 413)["detail"]
    assert not list((strict.data_dir / "blobs").glob("drafts/*"))


def test_a_new_admin_key_ends_the_old_one_on_the_record(tmp_path, broker):
    with Service(tmp_path, admin_key="first", broker_url=broker) as service, service.calls() as old:
        refusal(old.delete(f"/v1/keys/{old.read('/v1/keys/me')['id']}"), 409)
    with Service(tmp_path, admin_key="second", broker_url=broker) as service, service.calls() as new:
        refusal(new.get("/v1/runs", headers={"Authorization": "Bearer first"}), 401)
        actions = [entry["action"] for entry in new.read("/v1/ledger", action="key")["items"]]
    assert actions == ["key.created", "key.revoked", "key.created"]
