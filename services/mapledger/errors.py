"""Every error that mapledger means to raise. The API sends them as RFC 9457 and the client raises them again."""

from typing import Any, ClassVar


class MapledgerError(Exception):
    """`message` names the value, the cause and the way out; `code` is stable; `field` is the input at fault."""

    status: ClassVar[int] = 500
    default_code: ClassVar[str] = "internal_error"

    def __init__(
        self,
        message: str,
        code: str | None = None,
        field: str | None = None,
        details: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.default_code
        self.field = field
        self.details = details or {}


class Unauthenticated(MapledgerError):
    status = 401
    default_code = "unauthenticated"


class Forbidden(MapledgerError):
    status = 403
    default_code = "forbidden"


class NotFound(MapledgerError):
    status = 404
    default_code = "not_found"


class Conflict(MapledgerError):
    status = 409
    default_code = "conflict"


class Erased(MapledgerError):
    status = 410
    default_code = "erased"


class TooLarge(MapledgerError):
    status = 413
    default_code = "too_large"


class Invalid(MapledgerError):
    status = 422
    default_code = "invalid"


class Throttled(MapledgerError):
    """`details["retry_after"]` is the wait in seconds."""

    status = 429
    default_code = "throttled"


class Unavailable(MapledgerError):
    """The database or the blob store is away; the same call may work later."""

    status = 503
    default_code = "unavailable"


class ComputationFailed(MapledgerError):
    """Work that was accepted ended without a result."""

    default_code = "computation_failed"
