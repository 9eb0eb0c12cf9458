"""The process that `hosting` starts: `mapledger serve`, until its parent says to stop."""

import os
from pathlib import Path

from mapledger import logs, processes, service
from mapledger.client.hosting import LOG
from mapledger.errors import Invalid, MapledgerError
from mapledger.settings import Settings


def main() -> None:
    pipe = processes.parent()
    data_dir: Path = pipe.recv()
    try:
        _log_to(data_dir)
        with service.serving(Settings(data_dir=data_dir), hosted=True):
            pipe.send(None)
            pipe.recv()
    except MapledgerError as error:
        pipe.send(error)
    pipe.close()


def _log_to(data_dir: Path) -> None:
    """The terminal is the parent's."""
    try:
        data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        with (data_dir / LOG).open("ab") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
    except OSError as error:
        raise Invalid(f"cannot write to {data_dir} ({error.strerror}); choose another folder") from error
    logs.configure("warning")


if __name__ == "__main__":
    main()
