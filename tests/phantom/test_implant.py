from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import ConvexHull, distance

from sidelight.errors import UnusableInputError
from sidelight.phantom import other_scans
from sidelight.phantom.implant import implant_polyps, study_host
from sidelight.phantom.polyps import Shape
from tests.support.phantoms import SUPINE_ONLY, small_study, straight_colon

BLUR_MM = 0.7


@pytest.fixture(scope="module")
def pipe():
    return study_host(straight_colon(BLUR_MM))


def changed_lps_mm(before, after, by_hu=0):
    return before.to_lps_mm(np.argwhere(np.abs(after.hu - before.hu) > by_hu))


def test_blur_is_read_from_the_scan(pipe):
    assert pipe.blur_zyx_mm[1:] == pytest.approx(BLUR_MM, abs=0.12)


@pytest.mark.parametrize("shape", [Shape.SESSILE, Shape.FLAT, Shape.LOBULATED, Shape.MASS])
def test_stated_size_and_centre_are_those_in_the_image(pipe, shape):
    implanted, polyps = implant_polyps(
        pipe, 1, 3, shape=shape, under_fluid_share=0, on_fold_share=0
    )
    gas = pipe.volume.hu < -500
    standing = pipe.volume.to_lps_mm(np.argwhere(gas & (implanted.hu > -500)))
    dry = [polyp for polyp in polyps if polyp.center_lps_mm[1] + polyp.diameter_mm / 2 < 58]
    assert dry
    for polyp in dry:
        near = np.linalg.norm(standing - polyp.center_lps_mm, axis=1) < polyp.diameter_mm / 2 + 6
        hull = standing[near][ConvexHull(standing[near], qhull_options="QJ").vertices]
        assert distance.pdist(hull).max() == pytest.approx(polyp.diameter_mm, abs=1.3)
        assert standing[near].mean(axis=0) == pytest.approx(polyp.center_lps_mm, abs=1)


def test_the_stalk_is_no_part_of_the_diameter(pipe):
    _, polyps = implant_polyps(pipe, 2, 4, shape=Shape.PEDUNCULATED, diameter_range_mm=(10, 10))
    assert [polyp.diameter_mm for polyp in polyps] == pytest.approx([10] * 4, abs=1.5)


def test_submerged_polyps_are_soft_tissue_where_fluid_was(pipe):
    implanted, polyps = implant_polyps(
        pipe, 3, 4, shape=Shape.SESSILE, diameter_range_mm=(9, 12), under_fluid_share=1
    )
    submerged = [polyp for polyp in polyps if polyp.under_fluid]
    assert len(submerged) >= 2
    for polyp in submerged:
        index = tuple(np.rint(implanted.to_index_zyx(polyp.center_lps_mm)).astype(int))
        assert pipe.volume.hu[index] > 400
        assert -50 < implanted.hu[index] < 150


def test_nothing_changes_near_a_real_polyp_or_in_a_gap(pipe):
    scanned = np.arange(300) // 30 != 7
    volume, real = replace(pipe.volume, scanned=scanned), (49, 30, 130)
    original = volume.hu.copy()
    implanted, polyps = implant_polyps(volume, 4, 15, [real])
    assert len(polyps) >= 8
    assert np.linalg.norm(changed_lps_mm(volume, implanted) - real, axis=1).min() > 25
    assert np.array_equal(implanted.hu[~scanned], original[~scanned])
    assert np.array_equal(volume.hu, original)


def test_a_seed_gives_the_same_implants(pipe):
    (first, polyps), (again, same), (_, other) = (implant_polyps(pipe, s, 2) for s in (5, 5, 6))
    assert np.array_equal(first.hu, again.hu)
    assert polyps == same != other


def test_sites_are_in_the_colon_only():
    view = small_study(positions=SUPINE_ONLY).views[0]
    sites = study_host(view.volume).sites
    points = view.volume.to_lps_mm(sites.dry_zyx[::50])
    assert distance.cdist(points, view.centreline_lps_mm).min(axis=1).max() < 42


def test_a_chest_is_refused():
    with pytest.raises(UnusableInputError, match="no distended colon"):
        implant_polyps(other_scans.chest(), 0, 1)
