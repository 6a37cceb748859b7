import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid

from sidelight.errors import UnusableInputError
from sidelight.imaging.assembly import assemble, load_series
from sidelight.imaging.headers import read_files
from sidelight.imaging.selection import select_scans
from tests.support.ct_files import (
    COLUMNS,
    ORIGIN_LPS_MM,
    ROWS,
    ct_series,
    enhanced,
    ramp_hu,
    save,
)
from tests.support.needs import shared

UPRIGHT = [
    orientation
    for a in (1, -1)
    for b in (1, -1)
    for orientation in ((a, 0, 0, 0, b, 0), (0, a, 0, b, 0, 0))
]
UNCOMPRESSED = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian]


def stack_of(paths):
    return select_scans(read_files(paths).instances).scans[0].stacks[0]


def stranger():
    """Another picture at z = 4, in the first series."""
    return ct_series([4], number=2, SeriesInstanceUID="2.25.2001", stored=np.ones((ROWS, COLUMNS)))


def true_hu(volume):
    return ramp_hu(volume.to_lps_mm(np.moveaxis(np.indices(volume.hu.shape), 0, -1)))


def codes(assembly):
    return [note.code for note in assembly.notes]


@given(
    orientation=st.sampled_from(UPRIGHT),
    order=st.permutations(range(9)),
    syntax=st.sampled_from(UNCOMPRESSED),
    storage=st.sampled_from([(1, 0, 1), (1, -1024, 0), (0.5, -2000, 0), (-1, 100, 1)]),
    one_file=st.booleans(),
)
def test_the_same_anatomy_gives_the_same_voxels(orientation, order, syntax, storage, one_file):
    slope, intercept, signed = storage
    images = ct_series(
        order,
        orientation=orientation,
        RescaleSlope=slope,
        RescaleIntercept=intercept,
        PixelRepresentation=signed,
    )
    with tempfile.TemporaryDirectory() as folder:
        volume = load_series(save(enhanced(images) if one_file else images, Path(folder), syntax))
    assert volume.hu.shape == (9, ROWS, COLUMNS)
    assert (volume.origin_lps_mm, volume.spacing_zyx_mm) == (ORIGIN_LPS_MM, (1, 2, 1))
    assert volume.hu.flags.c_contiguous
    np.testing.assert_array_equal(volume.hu, true_hu(volume))


@pytest.mark.parametrize(("tilt", "turn"), [(20, 0), (-15, 0), (0, 25), (10, 170)])
def test_tilted_and_turned_slices_keep_their_patient_coordinates(tmp_path, tilt, turn):
    tilt, turn = np.radians([tilt, turn])
    across = np.cos(turn), np.sin(turn), 0
    down = -np.sin(turn) * np.cos(tilt), np.cos(turn) * np.cos(tilt), np.sin(tilt)
    assembly = assemble(stack_of(save(ct_series(range(20), orientation=across + down), tmp_path)))
    middle = assembly.volume.crop((0, 0, 10), 3)
    assert codes(assembly) == ["resampled"]
    np.testing.assert_allclose(middle.hu, true_hu(middle), atol=1.5)


def test_a_gap_under_tilt_is_where_the_note_says(tmp_path):
    orientation = 1, 0, 0, 0, np.cos(0.3), np.sin(0.3)
    images = ct_series([*range(10), *range(20, 30)], orientation=orientation)
    assembly = assemble(stack_of(save(images, tmp_path)))
    unscanned = np.flatnonzero(~assembly.volume.scanned)
    z_mm = assembly.volume.origin_lps_mm[2] + unscanned * assembly.volume.spacing_zyx_mm[0]
    assert assembly.gaps_z_mm == ((9, 20),)
    np.testing.assert_allclose(z_mm, range(10, 20), atol=0.5)


@given(steps=st.lists(st.floats(0.8, 1.4), min_size=8, max_size=12))
def test_uneven_steps_keep_each_slice_at_its_true_position(steps):
    with tempfile.TemporaryDirectory() as folder:
        volume = load_series(save(ct_series(np.cumsum([0, *steps])), Path(folder)))
    assert volume.scanned.all()
    np.testing.assert_allclose(volume.hu[:-1], true_hu(volume)[:-1], atol=2)


def test_positions_that_differ_by_rounding_are_not_resampled(tmp_path):
    assembly = assemble(stack_of(save(ct_series(np.round(0.625 * np.arange(41), 1)), tmp_path)))
    assert (assembly.volume.hu.shape[0], assembly.volume.spacing_zyx_mm[0]) == (41, 0.625)
    assert not assembly.notes


def test_a_lone_missing_slice_is_bridged_and_noted(tmp_path):
    assembly = assemble(stack_of(save(ct_series([*range(5), *range(6, 12)]), tmp_path)))
    assert (codes(assembly), assembly.complete) == (["slice_bridged"], True)
    assert "z = 5 mm" in assembly.notes[0].message
    assert assembly.volume.scanned.all()
    np.testing.assert_array_equal(assembly.volume.hu, true_hu(assembly.volume))


def test_a_bridged_thick_slice_leaves_the_scan_incomplete(tmp_path):
    images = ct_series([z for z in range(0, 60, 5) if z != 25], SliceThickness=5)
    assembly = assemble(stack_of(save(images, tmp_path)))
    assert (codes(assembly), assembly.complete) == (["slice_bridged", "thick_slices"], False)
    assert "small polyps may be missed" in assembly.notes[1].message


@pytest.mark.parametrize("resume_mm", [20, 20.4])
def test_both_sides_of_a_gap_are_kept_and_the_gap_is_named(tmp_path, resume_mm):
    z_mm = [*range(10), *(resume_mm + np.arange(10))]
    assembly = assemble(stack_of(save(ct_series(z_mm), tmp_path)))
    volume = assembly.volume
    assert not assembly.complete
    assert assembly.notes[0].message.startswith("No images from z = 20 to 9 mm")
    assert np.flatnonzero(~volume.scanned).tolist() == list(range(10, 20))
    np.testing.assert_allclose(volume.hu[21:], true_hu(volume)[21:], atol=1)
    np.testing.assert_array_equal(volume.hu[12], volume.hu[9])


@pytest.mark.parametrize("cut", [0, 5, 11])
def test_a_truncated_image_is_noted_and_never_taken_for_tissue(tmp_path, cut):
    paths = save(ct_series(), tmp_path)
    paths[cut].write_bytes(paths[cut].read_bytes()[:-50])
    assembly = assemble(stack_of(paths))
    volume = assembly.volume
    assert assembly.notes[0].message == "Could not read 1 image: the file is cut short."
    assert not assembly.complete
    assert volume.scanned[cut] == (cut == 5)
    np.testing.assert_array_equal(volume.hu[volume.scanned], true_hu(volume)[volume.scanned])


@pytest.mark.parametrize(
    ("images", "code"),
    [
        (lambda: ct_series(RescaleIntercept=None, RescaleSlope=None), "no_rescale"),
        (lambda: ct_series(RescaleType="MGML"), "no_rescale"),
        (lambda: ct_series() + stranger(), "duplicate_positions"),
        (lambda: ct_series([*range(11), 9000]), "too_large"),
        (lambda: ct_series(Rows=60000, Columns=60000), "too_large"),
        (lambda: ct_series([*np.arange(11) / 40, 2000], Rows=512, Columns=512), "too_large"),
        (lambda: ct_series(Rows=9), "undecodable"),
    ],
)
def test_what_cannot_be_trusted_is_refused_with_its_reason(tmp_path, images, code):
    with pytest.raises(UnusableInputError) as refusal:
        load_series(save(images(), tmp_path))
    assert refusal.value.code == code


def test_a_centre_that_jumps_is_refused(tmp_path):
    images = ct_series()
    for image in images[6:]:
        image.ImagePositionPatient[1] += 30
    with pytest.raises(UnusableInputError, match="one line"):
        load_series(save(images, tmp_path))


@given(orientation=st.sampled_from(UPRIGHT), index=st.tuples(*[st.integers(0, 7)] * 3))
def test_a_point_is_located_on_the_pixel_that_shows_it(orientation, index):
    images = ct_series(range(8), orientation=orientation)
    with tempfile.TemporaryDirectory() as folder:
        stack = stack_of(save(images, Path(folder)))
        volume = assemble(stack).volume
    frame, x, y = stack.locate(volume.to_lps_mm(index))
    [image] = [one for one in images if one.SOPInstanceUID == frame.instance.sop_instance_uid]
    assert (x % 1, y % 1) == pytest.approx((0.5, 0.5))
    assert image.pixel_array[int(y), int(x)] == volume.hu[index]


def test_the_real_gaps_are_found_from_the_headers_and_a_few_slices():
    paths = sorted(shared("data/ct/acrin-0518/supine").iterdir())[:30]
    assembly = assemble(stack_of(paths))
    assert [round(high - low) for low, high in assembly.gaps_z_mm] == [7]
    assert assembly.volume.spacing_zyx_mm == pytest.approx((0.8, 0.859375, 0.859375), abs=1e-4)
    assert assembly.volume.scanned.sum() == 30
