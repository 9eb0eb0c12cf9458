"""Colours that readers with red-green colour blindness can tell apart, as rows of 8-bit RGB."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

Colors = NDArray[np.uint8]

MAX_CLASSES = 240
MISSING = "#d0d0d0"
OTHER = "#8c8c8c"

# Okabe & Ito's set, without the yellow that vanishes on white paper.
_FIRST = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#222222")
VIRIDIS = ("#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30", "#fde725")

# Linear RGB as seen with full colour vision, protanopia and deuteranopia (Machado et al. 2009).
_VISIONS = np.array(
    [
        np.eye(3),
        [[0.152286, 1.052583, -0.204868], [0.114503, 0.786281, 0.099216], [-0.003882, -0.048116, 1.051998]],
        [[0.367322, 0.860646, -0.227968], [0.280085, 0.672501, 0.047413], [-0.011820, 0.042940, 0.968881]],
    ]
)
# The two matrices of Oklab, in which distance follows perceived difference.
_CONES = np.array([[0.41222, 0.53633, 0.05145], [0.21190, 0.68070, 0.10740], [0.08830, 0.28172, 0.62998]])
_OKLAB = np.array([[0.21045, 0.79362, -0.00407], [1.97800, -2.42859, 0.45059], [0.02590, 0.78277, -0.80868]])


def rgb(*codes: str) -> Colors:
    return np.array([list(bytes.fromhex(code[1:])) for code in codes], dtype=np.uint8)


def hex_code(color: Colors) -> str:
    return "#" + color.tobytes().hex()


def categorical(count: int) -> Colors:
    """Up to `MAX_CLASSES` colours. Adding a class never changes the colours of those before it."""
    return _sequence()[:count]


def continuous(steps: int) -> Colors:
    positions, anchors = np.linspace(0, len(VIRIDIS) - 1, steps), np.arange(len(VIRIDIS))
    channels = [np.interp(positions, anchors, channel) for channel in rgb(*VIRIDIS).T]
    return np.stack(channels, axis=1).round().astype(np.uint8)


def _as_seen(colors: Colors) -> NDArray[np.float64]:
    """Shape (visions, colours, 3)."""
    linear = ((colors / 255) ** 2.2 @ _VISIONS.transpose(0, 2, 1)).clip(0, 1)
    return np.asarray(np.cbrt(linear @ _CONES.T) @ _OKLAB.T)


@cache
def _sequence() -> Colors:
    """Each new colour is the one furthest from all before it, for the reader who sees it worst."""
    levels = np.linspace(20, 235, 10).astype(np.uint8)
    grid = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(-1, 3)
    lightness, *hue = _as_seen(grid)[0].T
    grid = grid[(lightness > 0.33) & (lightness < 0.86) & (np.hypot(*hue) > 0.05) & (np.hypot(*hue) < 0.2)]
    seen = _as_seen(grid)
    # Full colour vision is held to a wider gap, or most readers would get many shades of two hues.
    weights = np.array([[0.6], [1], [1]])

    def gap_to(color: Colors) -> NDArray[np.float64]:
        return np.asarray((np.linalg.norm(seen - _as_seen(color[None]), axis=2) * weights).min(axis=0))

    chosen = list(rgb(*_FIRST))
    gaps = np.min([gap_to(color) for color in rgb(*_FIRST, MISSING, "#ffffff")], axis=0)
    while len(chosen) < MAX_CLASSES:
        chosen.append(grid[gaps.round(6).argmax()])
        gaps = np.minimum(gaps, gap_to(chosen[-1]))
    sequence = np.array(chosen)
    sequence.flags.writeable = False
    return sequence
