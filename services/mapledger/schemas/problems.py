"""An error as the API sends it."""

from pydantic import ConfigDict, Field

from mapledger.schemas.base import Model, Values


class FieldError(Model):
    field: str
    message: str


class Problem(Model):
    """RFC 9457."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "type": "urn:mapledger:problem:invalid",
                    "title": "Unprocessable Entity",
                    "status": 422,
                    "detail": "perplexity 100 needs at least 101 rows and this dataset has 80; use 79 or less",
                    "code": "invalid",
                    "field": "perplexity",
                }
            ]
        }
    )

    type: str
    title: str
    status: int
    detail: str
    """The value, the cause and the way out."""
    code: str
    """Stable, for programs."""
    field: str | None = None
    """The input at fault."""
    details: Values = Field(default_factory=dict)
    errors: list[FieldError] = Field(default_factory=list)
    """Each input at fault, when a request does not fit its schema."""
