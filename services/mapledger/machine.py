"""What this process is really allowed to use, which in a container is less than the machine has."""

from pathlib import Path

import psutil

_CGROUP_MEMORY = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def cores() -> int:
    from joblib import cpu_count  # It knows affinity and cgroup quotas, and is slow to import.

    return int(cpu_count())


def memory() -> int:
    """In bytes."""
    limits = [path.read_text().strip() for path in _CGROUP_MEMORY if path.exists()]
    return min([int(psutil.virtual_memory().total), *(int(text) for text in limits if text.isdigit())])
