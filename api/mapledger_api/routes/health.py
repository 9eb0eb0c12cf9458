"""For load balancers and monitors. These need no key, and tell nothing of any record."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from mapledger.errors import Unavailable
from mapledger.records import status
from mapledger_api.auth import Stores

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def get_liveness() -> dict[str, bool]:
    """Whether this process answers."""
    return {"alive": True}


@router.get("/readyz")
def get_readiness(backend: Stores) -> dict[str, bool]:
    """503 unless the database, the blob store and the broker answer. `workers` tells if any is alive."""
    parts = status.readiness(backend)
    # With no worker, records can still be read and jobs queued, so the API is worth sending requests to.
    if away := [name for name, answers in parts.items() if not answers and name != "workers"]:
        raise Unavailable(f"not ready: no answer from the {', '.join(away)}", "not_ready", details=parts)
    return parts


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def get_metrics(request: Request) -> Response:
    """For Prometheus."""
    return Response(request.app.state.metrics.text(), media_type=CONTENT_TYPE_LATEST)
