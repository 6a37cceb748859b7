"""The shipped model on shapes drawn from formulas."""

from dataclasses import replace

import numpy as np
import pytest

from sidelight.colon.catalogue import FEATURES
from sidelight.colon.findings import Distension
from sidelight.colon.reading import measure_view, read_view
from sidelight.imaging.volume import Position, Volume
from sidelight.inference.registry import active_model
from tests.support.tubes import MIDDLE_MM, tube, wall_point_lps


def read(volume):
    return read_view(volume, active_model("colon", None))


def only_mark(volume, centre):
    (mark,) = read(volume).findings
    assert np.linalg.norm(mark.center_lps_mm - centre) < mark.diameter_mm / 2
    return mark


@pytest.mark.parametrize("diameter_mm", [6.5, 9, 14])
@pytest.mark.parametrize("voxel_mm", [0.6, 1.0])
def test_a_half_ball_is_marked_once_and_measured(diameter_mm, voxel_mm):
    centre = wall_point_lps(120)
    volume = tube([(centre, diameter_mm, 45)], folds_z_mm=(20, 70), voxel_mm=voxel_mm)
    mark = only_mark(volume, centre)
    assert mark.diameter_mm == pytest.approx(diameter_mm, abs=1.2)
    assert np.dot(mark.toward_lumen_lps, wall_point_lps(300) - centre) > 35
    explanation = mark.explanation
    total = explanation.baseline_log_odds + sum(c.log_odds for c in explanation.contributions)
    assert total == pytest.approx(explanation.log_odds, abs=1e-4)


def test_a_mass_is_one_mark():
    centre = wall_point_lps(180)
    assert only_mark(tube([(centre, 34, 45)]), centre).diameter_mm == pytest.approx(32, abs=4)


@pytest.mark.parametrize("fluid_hu", [300, 600, 1100])
def test_a_submerged_polyp_is_found_and_the_fluid_level_makes_no_mark(fluid_hu):
    centre = wall_point_lps(0)
    volume = tube([(centre, 10, 45)], fluid_hu=fluid_hu, folds_z_mm=(20, 70))
    mark = only_mark(volume, centre)
    assert mark.under_fluid
    assert mark.diameter_mm == pytest.approx(10, abs=1.5)


def test_fluid_levels_outrank_a_wrong_position_in_the_header():
    centre = wall_point_lps(0)
    volume = replace(tube([(centre, 10, 45)], fluid_hu=600), position=Position.PRONE)
    assert only_mark(volume, centre).under_fluid


@pytest.mark.parametrize("ball_hu", [300, 600])
def test_tagged_stool_is_not_marked(ball_hu):
    assert read(tube([(wall_point_lps(100), 11, ball_hu)])).findings == ()


def test_a_lipoma_may_be_marked_but_scores_far_below_a_polyp():
    centre = wall_point_lps(100)
    polyp = only_mark(tube([(centre, 11, 45)]), centre).explanation
    lipoma = [mark.explanation.log_odds for mark in read(tube([(centre, 11, -100)])).findings]
    assert max(lipoma, default=-np.inf) < polyp.log_odds - 3


def test_untagged_fluid_is_reported_as_not_examined():
    reading = read(tube(fluid_hu=10, depth_mm=12))
    (flooded,) = [s for s in reading.unexamined if s.reason == "untagged_fluid"]
    assert flooded.length_mm > 50
    assert "colon_untagged_fluid" in [note.code for note in reading.notes]
    assert "untagged_fluid" not in [s.reason for s in read(tube()).unexamined]


@pytest.mark.parametrize(("ring_hu", "reported"), [(45, True), (-90, False)])
def test_a_mass_that_encircles_the_colon_is_reported_and_a_mere_waist_is_not(ring_hu, reported):
    volume = tube()
    z, y, x = np.ix_(*(np.arange(size) * 0.8 for size in volume.hu.shape))
    from_axis = np.hypot(y - MIDDLE_MM, x - MIDDLE_MM)
    volume.hu[(np.abs(z - 45) < 15) & (from_axis > 7) & (from_axis < 25)] = ring_hu
    notes = [note.code for note in read(volume).notes]
    assert ("colon_stricture" in notes) is reported


def test_missing_slices_get_no_mark_and_are_named():
    volume = tube([(wall_point_lps(120), 10, 45)])
    z_mm = np.arange(len(volume.hu)) * volume.spacing_zyx_mm[0]
    reading = read(replace(volume, scanned=np.abs(z_mm - 45) > 4))
    assert reading.findings == ()
    assert any(s.reason == "outside_scan" and s.length_mm for s in reading.unexamined)


def test_every_feature_is_finite_and_has_a_label():
    features = measure_view(tube([(wall_point_lps(0), 9, 45)], fluid_hu=500, noise_hu=80)).features
    assert len(features) > 0
    assert features.shape[1] == len({feature.label for feature in FEATURES.values()}) >= 60
    assert np.isfinite(features).all()


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 3, 2), (1, 64, 64), (40, 40, 40)])
@pytest.mark.parametrize("hu", [-1024, 0, 3000])
def test_blank_and_tiny_volumes_have_no_colon(shape, hu):
    volume = Volume(np.full(shape, hu, np.int16), (0, 0, 0), (1, 1, 1), np.ones(shape[0], bool), 1)
    reading = read(volume)
    assert reading.distension is Distension.NO_COLON
    assert reading.notes
