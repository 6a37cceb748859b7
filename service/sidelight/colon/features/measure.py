"""All features of all candidates, as one table."""

import numpy as np

from sidelight.colon.catalogue import FEATURES
from sidelight.colon.features.density import density_features
from sidelight.colon.features.outline import outline_features
from sidelight.colon.features.prominence import prominence_features
from sidelight.colon.features.setting import setting_features
from sidelight.colon.features.surface import surface_features
from sidelight.colon.grid import Floats, Grid
from sidelight.colon.outline import Outlines
from sidelight.colon.segmentation import Colon
from sidelight.colon.wall import Wall


def measure_features(colon: Colon, wall: Wall, candidates: Outlines) -> Floats:
    """A row for each candidate, with columns in the catalogue's order."""
    if len(candidates) == 0:
        return np.empty((0, len(FEATURES)))
    hu = Grid.of(colon.volume)
    features = (
        outline_features(candidates)
        | surface_features(wall, candidates)
        | density_features(hu, wall, candidates)
        | prominence_features(hu, wall, candidates)
        | setting_features(colon, hu, wall, candidates)
    )
    return np.stack([features[name] for name in FEATURES], -1).astype(np.float64)
