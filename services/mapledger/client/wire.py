"""Python values as the API takes them, and the API's problems as Python errors."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ValidationError

from mapledger import errors
from mapledger.schemas.base import Record
from mapledger.schemas.problems import Problem

if TYPE_CHECKING:
    import httpx2

_BY_STATUS = {kind.status: kind for kind in errors.MapledgerError.__subclasses__() if kind.status != 500}
_FROM_PROXY = {413: errors.TooLarge, 429: errors.Throttled} | dict.fromkeys(
    (502, 503, 504), errors.Unavailable
)


def plain(value: Any) -> Any:
    """JSON values from records (their ids), schemas, ranges, dates and numpy's or pandas' types."""
    match value:
        case None | bool() | int() | float() | str():
            return value
        case Record():
            return value.id
        case BaseModel():
            # A default that is spelled out would be recorded as asked for. `op` tells which step this is.
            return plain({name: item for name, item in value if name in {"op", *value.model_fields_set}})
        case Mapping():
            return {str(name): plain(item) for name, item in value.items()}
        case date():
            return value.isoformat()
        case _ if hasattr(value, "tolist"):
            return plain(value.tolist())
        case Iterable():
            return [plain(item) for item in value]
    return str(value)


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    """None means left out."""
    return {name: plain(value) for name, value in values.items() if value is not None}


def listed(value: Any) -> list[Any]:
    """One value stands for a list of one."""
    value = plain(value)
    return value if isinstance(value, list) else [value]


def error_of(response: httpx2.Response) -> errors.MapledgerError:
    """`details["retry_after"]` holds the header Retry-After, whether mapledger or a proxy sent it."""
    status, asked = response.status_code, response.headers.get("retry-after", "")
    wait = {"retry_after": int(asked)} if asked.isdecimal() else {}
    try:
        problem = Problem.model_validate_json(response.read())
    except ValidationError:
        kind = _FROM_PROXY.get(status, errors.MapledgerError)
        hint = f"it points to {response.headers['location']}" if response.has_redirect_location else None
        return kind(
            f"{response.url.netloc.decode()} answered {status} {response.reason_phrase}, and not as mapledger "
            f"does; {hint or 'check the address and any proxy before it'}",
            "unexpected_answer",
            details=wait,
        )
    return _BY_STATUS.get(status, errors.MapledgerError)(
        problem.detail, problem.code, problem.field, problem.details | wait
    )
