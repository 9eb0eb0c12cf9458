"""The OpenAPI document is complete and true, and no input that fits or breaks it gives a 500."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings, strategies
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.calls import TSNE
from tests.servers import Service

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 6))
"""For each operation. Raise it for a long hunt."""

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]


def test_every_operation_and_request_body_is_described(embedded_api):
    document = embedded_api.read("/openapi.json")
    for path, methods in document["paths"].items():
        for operation in methods.values():
            assert operation["description"], path
            assert ("security" in operation) == path.startswith("/v1/"), path
            body = (
                operation.get("requestBody", {})
                .get("content", {})
                .get("application/json", {})
                .get("schema", {})
            )
            if "$ref" in body:
                assert document["components"]["schemas"][body["$ref"].rpartition("/")[2]]["examples"], path


@pytest.fixture(scope="module")
def target(tmp_path_factory, postgres):
    """On PostgreSQL, the stricter database, with a record of each main kind for generated requests to name."""
    limits = {"max_runs_per_job": 13, "max_step_seconds": 120}
    with Service(
        tmp_path_factory.mktemp("fuzzed"), database_url=postgres.new_database(), **limits
    ) as service:
        with service.calls() as api:
            job = api.job(embeddings=TSNE)
            figure = api.figure({"id": job["runs"][0]})
        yield (
            service,
            {"dataset": job["dataset"], "job": job["id"], "run": figure["run"], "figure": figure["id"]},
        )


def test_no_request_gives_a_500_or_an_undocumented_answer(target):
    service, known = target
    schema = schemathesis.openapi.from_url(f"{service.url}/openapi.json")
    operations = [result.ok() for result in schema.exclude(path_regex="/events$").get_all_operations()]
    # Erasure comes last, since it takes away what the others work on.
    for operation in sorted(operations, key=lambda operation: "erasure" in operation.path):
        cases = strategies.one_of(
            [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]
        )

        @seed(0)
        @settings(
            max_examples=EXAMPLES if operation.method.upper() == "POST" else EXAMPLES // 2,
            deadline=None,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(cases, strategies.booleans())
        def send(case, real):
            if real:
                point_at(case, known)
            case.call_and_validate(
                headers={"Authorization": f"Bearer {service.key}", "Prefer": "wait=0"}, checks=CHECKS
            )

        send()
    assert b"request_crashed" not in service.log.read_bytes()


def point_at(case, known):
    """Name real records, so that a request gets past 404."""
    for kind, name in known.items():
        if f"/{kind}s/{{id}}" in case.path:
            case.path_parameters["id"] = name
        if isinstance(case.body, dict) and kind in case.body:
            case.body[kind] = name
