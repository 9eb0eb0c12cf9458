"""The limits on what one upload, job or key may ask for."""

from pydantic import PositiveFloat, PositiveInt

from mapledger.schemas.base import Model

GIB = 2**30


class Limits(Model):
    max_upload_bytes: PositiveInt = 16 * GIB
    """Size of an upload as sent."""
    max_expanded_bytes: PositiveInt = 32 * GIB
    """Size of a compressed upload once unpacked."""
    max_values: PositiveInt = 4_000_000_000
    """Rows × columns of a dense matrix, or stored values of a sparse one."""
    max_rows: PositiveInt = 100_000_000
    """Rows of a dataset."""
    max_columns: PositiveInt = 5_000_000
    """Columns of a dataset."""
    max_expansion: PositiveFloat = 400
    """How many times its own size an upload may unpack to, once that is more than 256 MiB."""
    max_parse_seconds: PositiveFloat = 1800
    """Time to read one upload."""
    max_parse_bytes: PositiveInt | None = None
    """Memory to read one upload. Unless set, three quarters of what the API process may use."""
    max_runs_per_job: PositiveInt = 1000
    """Settings × seeds in one job."""
    max_queued_steps: PositiveInt = 5000
    """Unfinished steps that one key may have; a run is one step."""
    max_requests_per_minute: PositiveInt = 6000
    """Requests from one key to one API process. Admin keys have no limit."""
    max_step_seconds: PositiveFloat = 6 * 3600
    """Time for one step."""
    max_step_bytes: PositiveInt | None = None
    """Memory for one step. Unless set, three quarters of what the worker may use."""
