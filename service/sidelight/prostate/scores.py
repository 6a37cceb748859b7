"""The published scores that urologists know, for many men at once."""

import numpy as np

from sidelight.prostate.record import Records
from sidelight.prostate.stage import read_stage

T2A, T2B, T2C, T3, T4 = (read_stage(stage).encode() for stage in ("T2a", "T2b", "T2c", "T3", "T4"))
RISK_GROUPS = ("low", "intermediate", "high")


def capra(men: Records) -> tuple[np.ndarray, np.ndarray]:
    """UCSF-CAPRA (Cooperberg 2005): the lowest and highest total, equal where cores are known.

    The published table starts above a PSA of 2 and ends at T3a; its end rows are extended.
    """
    without_cores = (
        np.searchsorted([6, 10, 20, 30], men.psa)
        + np.select([men.gleason_primary >= 4, men.gleason_secondary >= 4], [3, 1], 0)
        + (men.scored_stage >= T3)
        + (men.age >= 50)
    )
    share = men.percent_positive
    return without_cores + (share >= 34), without_cores + ~(share < 34)


def capra_group(points: np.ndarray) -> np.ndarray:
    """An index into RISK_GROUPS."""
    return np.searchsorted([2, 5], points)


def damico(men: Records) -> np.ndarray:
    """D'Amico's groups (1998), as an index into RISK_GROUPS. A PSA of exactly 10 is low."""
    grade, stage = men.grade_group, men.scored_stage
    high = (men.psa > 20) | (grade >= 4) | (stage >= T2C)
    intermediate = (men.psa > 10) | (grade >= 2) | (stage >= T2B)
    return np.select([high, intermediate], [2, 1], 0)


def cambridge(men: Records) -> np.ndarray:
    """The Cambridge Prognostic Group, 1 to 5. It was built for death from prostate cancer."""
    grade, stage = men.grade_group, men.scored_stage
    high = np.sum([grade == 4, men.psa > 20, stage >= T3], axis=0)
    intermediate = np.sum([grade == 2, men.psa >= 10], axis=0)
    groups = [
        (high >= 2) | (grade == 5) | (stage >= T4),
        high == 1,
        (intermediate == 2) | (grade == 3),
        intermediate == 1,
    ]
    return np.select(groups, [5, 4, 3, 2], 1)
