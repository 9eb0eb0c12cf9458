"""The phases of a t-SNE optimisation, when each one ends, and whether the map had settled."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from mapledger.schemas.base import Finding

Curve = list[tuple[int, float]]

POLL = 50
UNSETTLED_SHARE = 0.02
UNSETTLED_NATS = 0.01
"""A map has not converged if its KL moved by more than both of these over its last `POLL` iterations."""
FOLDED_SPAN = 0.01


def _never(curve: Curve) -> bool:
    return False


@dataclass(frozen=True)
class Phase:
    length: str
    """The parameter that holds its iterations."""
    iterations: int
    exaggeration: float
    learning_rate: float
    momentum: float
    poll: int
    is_over: Callable[[Curve], bool] = _never
    """Judges the phase's own curve, whose iterations count from the phase's beginning."""


def phases(parameters: dict[str, Any]) -> list[Phase]:
    def phase(length: str, prefix: str, momentum: str, *rule: Any) -> Phase:
        iterations = parameters[length]
        return Phase(
            length,
            iterations,
            parameters[f"{prefix}exaggeration"],
            parameters[f"{prefix}learning_rate"],
            parameters[momentum],
            *(rule or [min(POLL, max(1, iterations // 5))]),
        )

    automatic = parameters["schedule"] == "opt_sne"
    early_rule = (3, lambda curve: _past_steepest_fall(curve, parameters["early_exaggeration"]))
    planned = [
        phase("early_exaggeration_iter", "early_", "initial_momentum", *(early_rule if automatic else ())),
        phase("n_iter", "", "final_momentum", *((5, _levelled_off) if automatic else ())),
    ]
    if "late_exaggeration" in parameters:
        planned.append(phase("late_exaggeration_iter", "late_", "final_momentum"))
    return planned


def _past_steepest_fall(curve: Curve, exaggeration: float) -> bool:
    """opt-SNE (Belkina et al. 2019) ends exaggeration three polls after the exaggerated KL fell fastest.

    Its own code counts any three slower polls, which the ripples on the opening plateau can supply.
    Here the curve must have left that plateau.
    """
    exaggerated = [kl + math.log(exaggeration) for _, kl in curve]
    falls = [1 - after / before for before, after in pairwise(exaggerated)]
    if curve[-1][0] <= 15 or exaggerated[-1] > 0.999 * exaggerated[0]:
        return False
    return max(falls[-3:]) < max(falls)


def _levelled_off(curve: Curve) -> bool:
    """opt-SNE stops when an iteration gains less than KL / 5000, unless the map has yet to start moving."""
    if curve[-1][0] <= 15:
        return False
    (_, first), (earlier, before), (iteration, kl) = curve[0], curve[-2], curve[-1]
    return kl < 0.99 * first and abs(before - kl) / (iteration - earlier) < kl / 5000


def unsettled(curve: Curve, span: float) -> list[Finding]:
    """`curve` is that of the phase after early exaggeration, and `span` the width of the map it left."""
    if len(curve) < 2 or span < FOLDED_SPAN:
        cause = "The optimisation ended before the map had unfolded."
    else:
        end, kl = curve[-1]
        since, before = next((point for point in reversed(curve) if point[0] <= end - POLL), curve[0])
        change = abs(before - kl) * POLL / (end - since)
        if change <= max(UNSETTLED_SHARE * kl, UNSETTLED_NATS):
            return []
        cause = f"The KL divergence went from {before:.3f} to {kl:.3f} in the last {end - since} iterations."
    return [
        Finding(
            code="not_converged",
            message=f"t-SNE has not converged. {cause} Shapes and gaps may still change; "
            "raise n_iter, or leave learning_rate out.",
        )
    ]
