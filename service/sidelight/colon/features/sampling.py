"""Fixed patterns of points at which a candidate is sampled."""

import numpy as np

from sidelight.colon.grid import Floats
from sidelight.colon.outline import RIBS, Outlines


def _spiral(count: int) -> Floats:
    """Directions spread evenly over a sphere."""
    height = 1 - (2 * np.arange(count) + 1) / count
    turn = np.arange(count) * np.pi * (3 - np.sqrt(5))
    radius = np.sqrt(1 - height**2)
    return np.stack([height, radius * np.cos(turn), radius * np.sin(turn)], -1)


SPHERE = _spiral(64)
BALL = _spiral(48) * np.cbrt((np.arange(48) * 0.7548777 + 0.5) % 1)[:, None]


def in_frame(bumps: Outlines, offsets_mm: Floats) -> Floats:
    """Turn offsets along each bump's axis and two of its spokes into the volume's axes."""
    return offsets_mm @ np.stack([bumps.axis, bumps.spokes[:, 0], bumps.spokes[:, RIBS // 4]], 1)
