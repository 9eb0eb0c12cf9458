"""The parser process: it answers each request with a result or an error."""

import errno
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pyarrow as pa

from mapledger.errors import Invalid, MapledgerError, Unavailable
from mapledger.formats.contents import describe
from mapledger.formats.maps import coordinates
from mapledger.formats.upload import Upload
from mapledger.processes import parent

TASKS: dict[str, Callable[..., Any]] = {"dataset": describe, "map": coordinates}


def answer(task: str, upload: Upload, *more: Upload | None) -> Any:
    try:
        return TASKS[task](upload, *more)
    except MapledgerError as error:
        return error
    except MemoryError:
        return upload.budget.out_of_memory()
    except Exception as error:  # Each library has its own ways to fail on a damaged file.
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return Unavailable(f"the blob store failed: {error.strerror}", "blob_store_unavailable")
        cause = str(error).replace(str(upload.path), upload.name).replace(str(upload.folder), "")
        return Invalid(
            f"cannot read {upload.name} ({type(error).__name__}: {ascii(cause[:300])[1:-1]}); "
            "check that the file is whole and that its ending names its format",
            "unreadable_file",
        )


def main() -> None:
    pipe = parent()
    warnings.simplefilter("ignore")  # Libraries warn of old layouts, which is no news for the server's log.
    pa.array([0])  # Arrow imports pandas on first use.
    with suppress(EOFError, BrokenPipeError):
        while True:
            request = pipe.recv()
            pipe.send(None)
            pipe.send(answer(*request))
            pa.default_memory_pool().release_unused()


if __name__ == "__main__":
    main()
