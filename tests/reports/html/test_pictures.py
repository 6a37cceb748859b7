from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidelight.imaging.volume import Position, Volume
from sidelight.reports.html.lumen import SIZE_PX, lumen_picture
from sidelight.reports.html.slices import PLANES, WINDOWS, slice_picture
from tests.support.review import LOW, tube

TOWARD = {
    "L": (1, 0, 0), "R": (-1, 0, 0),
    "P": (0, 1, 0), "A": (0, -1, 0),
    "H": (0, 0, 1), "F": (0, 0, -1),
}  # fmt: skip


def air(shape=(9, 11, 13), origin=(0, 0, 0), spacing=(1, 1, 1)):
    return Volume(np.full(shape, -1000, np.int16), origin, spacing, np.ones(shape[0], bool), 1)


def brightest(volume, plane, lps_mm):
    picture = slice_picture(volume, plane, plane.index_at(volume, lps_mm), WINDOWS["polyp"])
    return np.unravel_index(np.argmax(picture), picture.size[::-1]), picture.size


@pytest.mark.parametrize("name", PLANES)
@pytest.mark.parametrize("edge", ["left", "right", "top", "bottom"])
def test_each_label_names_the_side_that_is_drawn_there(name, edge):
    volume, plane = air(), PLANES[name]
    spot = np.array([6, 5, 4]) + 3 * np.array(TOWARD[getattr(plane, edge)])
    volume.hu[tuple(spot[::-1])] = 1000

    (row, column), (width, height) = brightest(volume, plane, spot)

    expected = {"left": (0, -3), "right": (0, 3), "top": (-3, 0), "bottom": (3, 0)}[edge]
    assert (row - height // 2, column - width // 2) == expected


def test_the_planes_follow_the_radiological_convention():
    seen = {name: plane.left + plane.top for name, plane in PLANES.items()}
    assert seen == {"axial": "RA", "coronal": "RH", "sagittal": "AH"}


@given(
    index=st.tuples(st.integers(0, 8), st.integers(0, 10), st.integers(0, 12)),
    origin=st.tuples(*[st.floats(-900, 900)] * 3),
    spacing=st.tuples(*[st.floats(0.3, 5)] * 3),
)
def test_a_ring_at_a_voxels_place_lies_on_its_pixel(index, origin, spacing):
    volume = air(origin=origin, spacing=spacing)
    volume.hu[index] = 1000
    place = volume.to_lps_mm(index)
    for plane in PLANES.values():
        (row, column), (columns, rows) = brightest(volume, plane, place)
        left, top, width, height = plane.extent_mm(volume)
        centre = left + (column + 0.5) * width / columns, top + (row + 0.5) * height / rows
        assert centre == pytest.approx(plane.project_mm(place), abs=1e-6)


def test_a_window_spreads_its_width_from_black_to_white():
    volume = air((1, 1, 5))
    volume.hu[0, 0] = -1000, -160, 40, 240, 3000
    picture = slice_picture(volume, PLANES["axial"], 0, WINDOWS["soft"])
    assert np.asarray(picture)[0].tolist() == [0, 0, 128, 255, 255]


def test_a_gap_is_hatched_and_not_shown_as_anatomy():
    volume = air()
    volume.scanned[7:] = False
    coronal = np.asarray(slice_picture(volume, PLANES["coronal"], 0, WINDOWS["polyp"]))
    axial = np.asarray(slice_picture(volume, PLANES["axial"], 8, WINDOWS["polyp"]))
    assert len(np.unique(coronal[:2])) == len(np.unique(axial)) == 2
    assert coronal[:2].min() > 0 == coronal[2:].max()


def look(volume, **angles):
    return np.asarray(lumen_picture(volume, LOW, (0, -1, 0), 10, **angles).convert("L"), float)


def test_the_lumen_view_is_no_mirror_image():
    """From the front, with the head up, the patient's left is on the viewer's right."""
    change = abs(look(tube(bumps=[(7, 16, -163)])) - look(tube(bumps=[])))
    rows, columns = np.nonzero(change > 25)
    assert rows.mean() < 0.35 * SIZE_PX
    assert columns.mean() > 0.65 * SIZE_PX


@pytest.mark.parametrize(("position", "back"), [(Position.SUPINE, 1), (Position.PRONE, -1)])
def test_a_polyp_under_tagged_fluid_looks_as_it_does_in_gas(position, back):
    center = (0, 17 * back, -170)
    dry, bare = tube(position, [center]), tube(position, [])
    lumen = ((40 - dry.hu) / 1040).clip(0, 1)
    submerged = np.clip(back * (np.arange(64) - 32)[:, None] / 2 - 1, 0, 1)
    wet = replace(dry, hu=(dry.hu + 1600 * lumen * submerged).astype(np.int16))

    wet, dry, bare = (
        np.asarray(lumen_picture(volume, center, (0, -back, 0), 10), float)[60:-60, 60:-60]
        for volume in (wet, dry, bare)
    )
    assert abs(wet - dry).mean() < abs(bare - dry).mean() / 5


@pytest.mark.parametrize("toward", [(0, 0, 1), (0, 1, 0), (0, 0, 0)])
def test_any_direction_gives_a_picture(toward):
    assert lumen_picture(tube(), LOW, toward, 10, 80, -80).size == (SIZE_PX, SIZE_PX)
