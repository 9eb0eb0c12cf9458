"""The software and hardware that a run's bytes may depend on."""

import hashlib
import os
import platform
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

import mapledger
from mapledger.schemas.base import digest
from mapledger.schemas.runs import Environment

LIBRARIES = (
    "llvmlite",
    "numba",
    "numpy",
    "openTSNE",
    "pynndescent",
    "scikit-learn",
    "scipy",
    "umap-learn",
)


@cache
def environment() -> Environment:
    import_module("scipy.linalg")  # A BLAS shows only once it is loaded.
    blas = {
        " ".join(str(pool.get(key)) for key in ("internal_api", "version", "architecture") if pool.get(key))
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    simd = np.show_config(mode="dicts")["SIMD Extensions"]
    return Environment(
        mapledger=version("mapledger"),
        source=_source(),
        python=platform.python_version(),
        platform=platform.platform(),
        cpu=_cpu(),
        cpu_features=[*simd["baseline"], *simd.get("found", [])],
        blas=sorted(blas),
        libraries={name: version(name) for name in LIBRARIES},
        threads=int(os.environ.get("NUMBA_NUM_THREADS", 1)),
    )


@cache
def environment_key() -> str:
    """Equal wherever the same recipe gives the same bytes."""
    return digest(environment().model_dump(exclude={"threads", "platform"}))


def _source() -> str:
    root, hasher = Path(mapledger.__file__).parent, hashlib.sha256()
    for path in sorted(path for part in ("planning", "science") for path in (root / part).rglob("*.py")):
        hasher.update(path.read_bytes())
    return hasher.hexdigest()


def _cpu() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())
