"""Whole simulated patients: what is colon, where a mark lies, and what is no colonography."""

from dataclasses import replace

import numpy as np
import pytest

from sidelight.colon.findings import Distension, Segment
from sidelight.colon.pairing import pair_lesions
from sidelight.colon.reading import read_view
from sidelight.inference.registry import active_model
from sidelight.phantom import other_scans
from sidelight.phantom.study import quick_study


def read(volume):
    return read_view(volume, active_model("colon", None))


def mark_on(reading, polyp):
    (mark,) = [
        finding
        for finding in reading.findings
        if np.linalg.norm(np.subtract(finding.center_lps_mm, polyp.center_lps_mm)) < 6
    ]
    return mark


@pytest.fixture(scope="module")
def study():
    return quick_study(3)


@pytest.fixture(scope="module")
def readings(study):
    return pair_lesions([read(view.volume) for view in study.views])


def test_each_polyp_is_placed_and_paired(study, readings):
    numbers = {}
    for view, reading in zip(study.views, readings, strict=True):
        assert (reading.distension, reading.unexamined) == (Distension.DISTENDED, ())
        for polyp in view.polyps:
            mark = mark_on(reading, polyp)
            expected_mm = polyp.distance_from_anus_mm
            assert mark.distance_from_anus_mm == pytest.approx(expected_mm, rel=0.12, abs=30)
            order = list(Segment)
            assert abs(order.index(mark.segment) - order.index(polyp.segment)) <= 1
            numbers.setdefault(polyp.lesion, set()).add(mark.lesion)
    assert sorted(map(tuple, numbers.values())) == sorted({tuple(n) for n in numbers.values()})
    assert all(len(each) == 1 for each in numbers.values())


def test_the_centreline_follows_the_colon_from_the_anus(study, readings):
    true_mm, found_mm = study.views[0].centreline_lps_mm, readings[0].centreline_lps_mm
    apart_mm = np.linalg.norm(found_mm[:, None] - true_mm, axis=-1)
    assert np.median(apart_mm.min(1)) < 5
    assert apart_mm[0].argmin() < 0.1 * len(true_mm) < 0.9 * len(true_mm) < apart_mm[-1].argmin()


def test_a_collapsed_stretch_is_not_examined(study):
    view = study.views[0]
    line_mm = view.centreline_lps_mm
    z, y, x = view.volume.to_index_zyx(line_mm[len(line_mm) * 2 // 5]).astype(int)
    hu = view.volume.hu.copy()
    hu[z - 20 : z + 20, y - 25 : y + 25, max(x - 25, 0) : x + 25] = 20
    (stretch,) = read(replace(view.volume, hu=hu)).unexamined
    assert stretch.reason == "collapsed"
    assert 40 < stretch.length_mm < 130


def test_colon_that_the_field_of_view_cuts_is_outside_the_scan(study):
    view = study.views[0]
    line_mm = view.centreline_lps_mm
    z, _, x = view.volume.to_index_zyx(line_mm[len(line_mm) * 2 // 5]).astype(int)
    hu = view.volume.hu.copy()
    hu[z - 20 : z + 20, :, x:] = -1024
    reading = read(replace(view.volume, hu=hu))
    assert {stretch.reason for stretch in reading.unexamined} == {"outside_scan"}


def test_a_scan_that_stops_short_of_the_rectum_says_so_and_gives_no_distances(study):
    volume = study.views[0].volume
    cut = len(volume.hu) // 2
    reading = read(replace(volume, hu=volume.hu[cut:], scanned=volume.scanned[cut:]))
    assert "outside_scan" in {stretch.reason for stretch in reading.unexamined}
    assert all(mark.distance_from_anus_mm is None for mark in reading.findings)


@pytest.mark.parametrize(
    ("scan", "distension", "tube"),
    [
        (other_scans.chest, Distension.NO_COLON, False),
        (other_scans.head, Distension.NO_COLON, False),
        (other_scans.unprepared_abdomen, Distension.TOO_LITTLE_GAS, False),
        (other_scans.deflated_colonography, Distension.TOO_LITTLE_GAS, True),
    ],
)
def test_scans_without_a_distended_colon_get_no_marks(scan, distension, tube):
    reading = read(scan(0))
    assert (reading.distension, reading.rectal_tube, reading.findings) == (distension, tube, ())
