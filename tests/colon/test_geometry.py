import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from sidelight.colon.curvature import curvatures
from sidelight.colon.grid import Grid
from sidelight.colon.regions import depth_mm, dilated, face_steps, regions
from sidelight.colon.wall import Scale

seeds = st.integers(0, 2**32 - 1)


def random_mask(seed, share=0.35):
    return np.pad(np.random.default_rng(seed).random((7, 8, 9)) < share, 3)


def grid_like(mask, spacing_mm=(1, 1, 1)):
    return Grid(np.zeros(mask.shape, np.int16), np.zeros(3), np.array(spacing_mm, float))


@given(seeds)
def test_sampling_agrees_with_scipy_inside_and_beyond_the_edge(seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(-1000, 1000, (5, 6, 7)).astype(np.int16)
    grid = Grid(values, rng.normal(0, 50, 3), rng.uniform(0.4, 5, 3))
    index = rng.uniform(-2, 8, (30, 3))
    expected = ndimage.map_coordinates(values.astype(float), index.T, order=1, mode="nearest")
    assert grid.at(index * grid.spacing_mm + grid.origin_mm) == pytest.approx(expected, abs=6)


@given(seeds)
def test_regions_are_scipys_components_largest_first(seed):
    mask = random_mask(seed)
    labels, count = ndimage.label(mask)
    found = regions(np.flatnonzero(mask), mask.size, face_steps(grid_like(mask)))
    expected = {frozenset(np.flatnonzero(labels == n + 1)) for n in range(count)}
    assert set(map(frozenset, found)) == expected
    assert list(map(len, found)) == sorted(map(len, found), reverse=True)


@given(seeds, st.tuples(*[st.floats(1.5, 2.5)] * 3))
def test_depth_is_close_to_the_euclidean_distance(seed, spacing_mm):
    mask = random_mask(seed, 0.97)
    depth = depth_mm(grid_like(mask, spacing_mm), np.flatnonzero(mask))
    exact = ndimage.distance_transform_edt(mask, sampling=spacing_mm)
    assert depth == pytest.approx(exact.ravel(), rel=0.16)


@given(seeds, st.tuples(*[st.integers(0, 2)] * 3))
def test_dilation_is_by_a_box(seed, reach):
    mask = random_mask(seed, 0.02)
    box = np.ones(2 * np.array(reach) + 1, bool)
    assert np.array_equal(dilated(mask, np.array(reach)), ndimage.binary_dilation(mask, box))


@given(st.floats(4, 9), st.sampled_from([1.0, 2.0]))
def test_a_ball_bends_both_ways_and_a_rod_one_way(radius_voxels, voxel_mm):
    z, y, x = np.mgrid[-15:16, -15:16, -15:16]
    point_mm = np.array([[0, 0, round(radius_voxels)]]) * voxel_mm
    expected = 1 / point_mm[0, 2]
    for distance, least in ((np.sqrt(z**2 + y**2 + x**2), expected), (np.hypot(y, x), 0)):
        values = (300 * (distance - radius_voxels)).astype(np.int16)
        grid = Grid(values, np.full(3, -15 * voxel_mm), np.full(3, voxel_mm))
        found = curvatures(Scale(grid, 1.0, np.empty((0, 4), int)), point_mm)
        assert (found[0][0], found[1][0]) == pytest.approx((least, expected), abs=0.12 * expected)
