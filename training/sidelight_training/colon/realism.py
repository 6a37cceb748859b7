"""Checks that noise and texture alone do not tell an implant from real tissue."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict

from sidelight.imaging.volume import Point, Volume
from sidelight.phantom.growth import box_around
from sidelight.phantom.implant import implant_polyps, study_host

CUBE = 5  # Voxels a side: it fits inside a polyp of 9 mm.
SOFT_TISSUE_HU = (-20, 110)
NEAR_MM = 30.0
LUMEN_HU = (-500, 300)
FOLDS = 5


@dataclass(frozen=True)
class Realism:
    auroc: float  # 0.5 means that the two cannot be told apart.
    pairs: int


def check_realism(
    scans: Sequence[tuple[Volume, Sequence[Point]]], seeds: Sequence[int], count: int = 60
) -> Realism:
    """Set a cube inside each implant against a cube of real soft tissue near it.

    Each scan comes with the centres of its real polyps. Both cubes are chosen by one rule, and
    the mean HU is withheld from the classifier, which is scored on rounds that it has not seen.
    """
    rng = np.random.default_rng(0)
    cubes, rounds = [], []
    for volume, real_polyps_lps_mm in scans:
        host = study_host(volume)
        for seed in seeds:
            implanted, polyps = implant_polyps(host, seed, count, real_polyps_lps_mm)
            for polyp in polyps:
                center = volume.to_index_zyx(polyp.center_lps_mm)
                inside = _tissue_cube(implanted, center, polyp.diameter_mm / 2, rng, volume)
                real = None if inside is None else _tissue_cube(volume, center, NEAR_MM, rng)
                if inside is not None and real is not None:
                    cubes += [texture(inside), texture(real)]
                    rounds += [seed, seed]
    implant = np.arange(len(cubes)) % 2 == 0
    forest = RandomForestClassifier(200, min_samples_leaf=5, random_state=0)
    folds = GroupKFold(min(FOLDS, len(seeds)))
    scores = cross_val_predict(
        forest, np.array(cubes), implant, groups=rounds, cv=folds, method="predict_proba"
    )
    return Realism(float(roc_auc_score(implant, scores[:, 1])), len(cubes) // 2)


def texture(cube: NDArray[np.float64]) -> list[float]:
    """Strength, skewness and kurtosis, and the roughness at two lags along each axis."""
    spread = cube.std()
    roughness = [
        (np.moveaxis(cube, axis, 0)[lag:] - np.moveaxis(cube, axis, 0)[:-lag]).std() / spread
        for axis in range(3)
        for lag in (1, 2)
    ]
    return [spread, stats.skew(cube, axis=None), stats.kurtosis(cube, axis=None), *roughness]


def _tissue_cube(
    volume: Volume,
    center_zyx: NDArray[np.float64],
    reach_mm: float,
    rng: np.random.Generator,
    before: Volume | None = None,
) -> NDArray[np.float64] | None:
    """A random cube of soft tissue that is clear of any edge, and was lumen `before` if given."""
    box = box_around(volume, center_zyx, reach_mm)
    hu = volume.hu[box].astype(np.float32)
    smooth = ndimage.uniform_filter(hu, 3)
    soft = (smooth > SOFT_TISSUE_HU[0]) & (smooth < SOFT_TISSUE_HU[1])
    soft &= volume.scanned[box[0], None, None]
    places = ndimage.minimum_filter(soft, CUBE, mode="constant")
    if before is not None:
        places &= (before.hu[box] < LUMEN_HU[0]) | (before.hu[box] > LUMEN_HU[1])
    if not places.any():
        return None
    corner = rng.choice(np.argwhere(places)) - CUBE // 2
    return hu[tuple(map(slice, corner, corner + CUBE))].astype(np.float64)
