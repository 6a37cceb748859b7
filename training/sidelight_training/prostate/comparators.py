"""The published scores, as rivals on the same men."""

import numpy as np

from sidelight.prostate import scores
from sidelight.prostate.facts import HORIZON_YEARS
from sidelight.prostate.record import Records

NOMOGRAM = "MSKCC nomogram"

# The pre-operative nomogram without cores, from a third party's capture of June 2022 that was not
# checked against MSKCC's calculator. It is therefore a comparator only, and never shown for a man.
_KNOTS = (0.2, 4.78, 7.3, 307)
_INTERCEPT, _AGE, _PSA, _SPLINES = 7.00157453, -0.00642905, -0.48533206, (0.00414155, -0.01158187)
_GRADE_GROUPS = np.array([0, -1.12333324, -2.1860852, -2.64539245, -3.00742926])
_STAGES = np.array([0, -0.45329289, -0.84437351, -0.91932975, -1.33843876])
_GAMMA = 1.11543002
_HIGHEST_PSA = 75  # Above this the spline turns, and the risk would fall.


def point_scores(men: Records) -> dict[str, np.ndarray]:
    """Scores that rank men but are not risks. Unknown cores add no point to CAPRA."""
    return {"CAPRA": scores.capra(men)[0], "D'Amico": scores.damico(men)}


def nomogram_risk(men: Records) -> np.ndarray:
    psa = np.minimum(men.psa, _HIGHEST_PSA)
    cubes = [np.maximum(psa - knot, 0) ** 3 for knot in _KNOTS]
    third, last = _KNOTS[2:]
    splines = sum(
        weight * (cube + (cubes[3] * (third - knot) - cubes[2] * (last - knot)) / (last - third))
        for weight, cube, knot in zip(_SPLINES, cubes, _KNOTS, strict=False)
    )
    starts = [scores.T2A, scores.T2B, scores.T2C, scores.T3]
    predictor = (
        _INTERCEPT
        + _AGE * men.age
        + _PSA * psa
        + splines
        + _GRADE_GROUPS[men.grade_group.astype(int) - 1]
        + _STAGES[np.searchsorted(starts, men.scored_stage, "right")]
    )
    return 1 - 1 / (1 + (HORIZON_YEARS * np.exp(-predictor)) ** (1 / _GAMMA))
