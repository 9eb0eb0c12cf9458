"""Arrays in, frozen results out; no SQL, HTTP or Celery."""

import os
from pathlib import Path

from platformdirs import user_cache_path

# numba reads this once, on import. The default, beside the source, is often read-only and lost on upgrade.
COMPILE_CACHE = Path(os.environ.setdefault("NUMBA_CACHE_DIR", str(user_cache_path("mapledger") / "numba")))

# At each of a map's thousands of barriers, an OpenMP thread spins for milliseconds by default. On a busy
# machine it then holds the core that its partner needs, and a run takes ten times as long.
os.environ.setdefault("GOMP_SPINCOUNT", "5000")
