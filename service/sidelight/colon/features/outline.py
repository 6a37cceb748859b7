"""Size and profile: what the outline itself says."""

import numpy as np

from sidelight.colon.candidates import least_turn
from sidelight.colon.grid import Floats
from sidelight.colon.outline import Outlines, opposite_sum


def outline_features(bumps: Outlines) -> dict[str, Floats]:
    diameter_mm, height_mm = bumps.diameter_mm, bumps.height_mm
    reach_mm = np.maximum(bumps.along(bumps.out_mm, bumps.widest), 0.1)
    rises_mm = opposite_sum(bumps.drop_mm) / 2
    steepest = np.degrees(bumps.steepest)
    past_rim = np.degrees(bumps.along(bumps.slope, bumps.rim + 3))
    before_rim = np.degrees(bumps.along(bumps.slope, bumps.rim - 2))
    neck = np.maximum(before_rim - past_rim, 0) * bumps.has_neck
    halfway = bumps.along(bumps.slope, bumps.rim / 2)
    # Along a fold, the ribs in line with it neither drop nor end in a neck.
    turning = np.minimum(steepest, neck)
    return {
        "distinct_all_round": np.sqrt(np.maximum(turning, 0)).mean(1) ** 2,
        "rim_raggedness": np.abs(bumps.rim - np.roll(bumps.rim, 1, 1)).mean(1)
        / np.maximum(bumps.rim.mean(1), 1),
        "diameter": diameter_mm,
        "short_diameter": bumps.ellipse[1],
        "height": height_mm,
        "lesion_volume": np.pi / 6000 * diameter_mm * bumps.ellipse[1] * height_mm,
        "height_to_width": height_mm / diameter_mm,
        "roundness": bumps.widths_mm.min(1) / np.maximum(bumps.widths_mm.max(1), 0.1),
        "outline_irregularity": reach_mm.std(1) / reach_mm.mean(1),
        "least_rise": rises_mm.min(1),
        "least_rise_to_width": rises_mm.min(1) / diameter_mm,
        "rise_evenness": rises_mm.min(1) / np.maximum(rises_mm.max(1), 0.1),
        "lowest_side": np.quantile(bumps.drop_mm, 0.12, axis=1),
        "base_unevenness": bumps.drop_mm.std(1) / diameter_mm,
        "flank_slope": steepest.mean(1),
        "least_turn": np.degrees(least_turn(bumps)),
        "gentlest_flank": np.quantile(steepest, 0.12, axis=1),
        "flank_variation": steepest.std(1) / np.maximum(steepest.mean(1), 1),
        "overhang": 100 * (steepest > 90).mean(1),
        "neck_share": 100 * bumps.has_neck.mean(1),
        "neck_angle": neck.mean(1),
        "weakest_neck": opposite_sum(neck).min(1) / 2,
        "surroundings_slope": past_rim.mean(1),
        "dome": halfway.mean(1) / np.maximum(bumps.steepest.mean(1), 0.05),
    }
