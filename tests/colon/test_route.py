import numpy as np
import pytest

from sidelight.colon.centreline import STEP_MM, Piece
from sidelight.colon.route import choose_route
from sidelight.imaging.volume import Volume

SCAN = Volume(np.zeros((400, 1, 1), np.int16), (0, 0, 0), (1, 1, 1), np.ones(400, bool), 1)


def piece(start_zx_mm, end_zx_mm, radius_mm):
    count = int(np.hypot(*np.subtract(end_zx_mm, start_zx_mm)) / STEP_MM) + 1
    line_mm = np.insert(np.linspace(start_zx_mm, end_zx_mm, count), 1, 0, axis=1)
    none = np.empty(0)
    return Piece(none, line_mm, np.full(count, float(radius_mm)), none, none, none)


@pytest.mark.parametrize(("radius_mm", "is_colon"), [(11, True), (22, False)])
def test_a_slim_piece_across_the_upper_abdomen_is_colon_and_a_squat_one_stomach(
    radius_mm, is_colon
):
    left_colon = piece((0, 0), (340, 150), 18)
    across = piece((240, -125), (240, 65), radius_mm)
    route, others = choose_route(SCAN, [left_colon, across], midline_mm=0)
    assert len(route + others) == 1 + is_colon
