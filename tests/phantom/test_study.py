from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import distance

from sidelight.colon.findings import Segment
from sidelight.imaging.volume import Position
from sidelight.phantom.course import NODE_MM, draw_course, pose
from sidelight.phantom.patient import Patient, draw_patient, draw_radii_mm
from sidelight.phantom.scanner import Scanner
from sidelight.phantom.study import quick_study, simulate_study
from tests.support.phantoms import SUPINE_ONLY, small_study


def hu_at(volume, lps_mm):
    return volume.hu[tuple(np.rint(volume.to_index_zyx(lps_mm)).astype(int).T)]


def test_the_quick_study_has_the_same_plain_polyps_in_both_positions():
    supine, prone = small_study().views
    assert (supine.volume.position, prone.volume.position) == (Position.SUPINE, Position.PRONE)
    assert [polyp.lesion for polyp in supine.polyps] == [1, 2, 3]
    for one, other in zip(supine.polyps, prone.polyps, strict=True):
        assert (one.lesion, one.shape, one.segment) == (other.lesion, other.shape, other.segment)
        assert min(one.diameter_mm, other.diameter_mm) >= 8
        assert one.diameter_mm == pytest.approx(other.diameter_mm, abs=1.5)
        assert one.distance_from_anus_mm == pytest.approx(other.distance_from_anus_mm, rel=0.15)
        assert hu_at(supine.volume, one.center_lps_mm) == pytest.approx(45, abs=90)
        assert hu_at(prone.volume, other.center_lps_mm) == pytest.approx(45, abs=90)


@pytest.mark.parametrize(("index", "down"), [(0, 1), (1, -1)])
def test_the_colon_is_open_and_its_fluid_follows_gravity(index, down):
    view = small_study().views[index]
    pieces, _ = ndimage.label(view.volume.hu < -700)
    along = hu_at(replace(view.volume, hu=pieces), view.centreline_lps_mm[12:])
    colon = pieces == np.bincount(along).argmax()
    assert (along == np.bincount(along).argmax()).mean() > 0.9
    assert 600 < colon.sum() * np.prod(view.volume.spacing_zyx_mm) / 1000 < 2500
    tagged = view.volume.hu > 400
    below, above = ((np.roll(colon, side * 3, axis=1) & tagged).sum() for side in (down, -down))
    assert below > 10 * above + 500


def test_a_seed_gives_the_same_voxels():
    again = quick_study(positions=SUPINE_ONLY).views[0]
    assert np.array_equal(again.volume.hu, small_study(positions=SUPINE_ONLY).views[0].volume.hu)


@pytest.mark.parametrize("seed", range(4))
def test_every_polyp_of_a_hard_patient_shows_in_some_position(seed):
    patient = replace(
        draw_patient(np.random.default_rng(seed)),
        scanner=Scanner(),
        collapse_chance=1,
        hip_prosthesis=True,
        ileal_reflux=True,
    )
    supine, prone = simulate_study(seed, patient=patient, polyp_count=5).views
    assert len(supine.polyps) >= 3
    assert supine.volume.hu.min() >= -1024
    assert supine.volume.hu.max() > 2500
    for one, other in zip(supine.polyps, prone.polyps, strict=True):
        assert not (one.hidden and other.hidden)
        assert hu_at(supine.volume, one.center_lps_mm) > -500


def test_the_scanner_gives_its_slices_and_noise():
    scanner = Scanner(pixel_mm=1.5, thickness_mm=5, step_mm=5, noise_hu=40)
    study = simulate_study(
        0, patient=Patient(scanner=scanner), polyp_count=0, positions=SUPINE_ONLY
    )
    volume = study.views[0].volume
    assert volume.spacing_zyx_mm == (5, 1.5, 1.5)
    bladder = volume.crop(study.views[0].centreline_lps_mm[0] + (0, -72, 52), 9)
    assert bladder.hu.std() == pytest.approx(45, abs=10)


@settings(max_examples=15)
@given(st.integers(0, 10_000), st.sampled_from([1.0, -1.0]))
def test_loops_stay_apart_and_inside_the_body(seed, down):
    rng = np.random.default_rng(seed)
    patient = draw_patient(rng)
    rest = draw_course(rng, patient.build, patient.wander)
    radii_mm = draw_radii_mm(rng, patient, rest)
    course = pose(rest, patient.build, radii_mm, patient.sway_mm, down, rng)
    nodes, stations = course.nodes_lps_mm, np.arange(len(radii_mm))
    far_along = np.abs(stations[:, None] - stations) * NODE_MM > 160
    gaps_mm = distance.cdist(nodes, nodes) - radii_mm[:, None] - radii_mm
    assert gaps_mm[far_along].min() > 0
    inside_mm = np.array([patient.build.half_width_mm, patient.build.half_depth_mm])
    assert np.linalg.norm(nodes[:, :2] / (inside_mm - radii_mm[:, None]), axis=1).max() < 1
    assert 1000 < course.distance_from_anus_mm(course.last_station) < 2100
    assert list(dict.fromkeys(map(course.segment, stations))) == list(Segment)
