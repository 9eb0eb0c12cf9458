"""Whether the islands of a map, or the classes of a claim, are groups in the original space."""

import numpy as np

from mapledger.science.evidence.claim import audit_claim
from mapledger.science.evidence.communities import communities
from mapledger.science.evidence.job import audit_job
from mapledger.science.evidence.record import Audited
from mapledger.science.evidence.stability import Map

__all__ = ["Audited", "Map", "audit_claim", "audit_job", "warm_up"]


def warm_up() -> None:
    """Compile, or load from numba's cache, all that an audit calls."""
    communities(np.array([[1], [0]]))
