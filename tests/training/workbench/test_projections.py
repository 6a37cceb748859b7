from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from sklearn.datasets import make_blobs
from sklearn.neighbors import KNeighborsClassifier

from sidelight.errors import SidelightError
from sidelight_training.workbench import layouts
from sidelight_training.workbench.projections import METHODS, learned_plane, project


def quiet(*_):
    pass


def tilted_plane(seed, count=60):
    """Points of a plane, and the same points turned into six dimensions."""
    random = np.random.default_rng(seed)
    points = random.normal(size=(count, 2)) * [3, 1]
    basis, _ = np.linalg.qr(random.normal(size=(6, 2)))
    return points, points @ basis.T + random.normal(size=6)


@pytest.mark.parametrize("name", ["pca", "lamp", "idmap", "sammon"])
def test_a_tilted_plane_is_recovered_exactly(name):
    points, rows = tilted_plane(0)
    projection = project(name, rows, quiet)
    np.testing.assert_allclose(pdist(projection.points), pdist(points), atol=1e-5)
    assert projection.trustworthiness == pytest.approx(1)
    assert projection.distance_correlation == pytest.approx(1)


@given(st.integers(0, 10_000))
def test_lamp_follows_its_control_points(seed):
    points, rows = tilted_plane(seed)
    np.testing.assert_allclose(layouts.lamp(rows, rows[:8], points[:8]), points, atol=1e-6)


def test_lsp_spaces_a_ring_evenly_between_its_control_points():
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    ring = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(40)])
    controls = np.arange(0, 40, 5)
    points = layouts.lsp(ring, controls, ring[controls, :2], neighbors=2)
    np.testing.assert_allclose(points, ring[:, :2], atol=0.02)


@pytest.mark.parametrize("layout", [layouts.sammon, layouts.idmap])
def test_a_tetrahedron_flattens_to_a_square_with_the_least_stress(layout):
    corners = np.eye(4) + np.random.default_rng(0).normal(0, 1e-3, (4, 4))
    lengths = np.sort(pdist(layout(corners, quiet))) / np.sqrt(2)
    side = (2 + np.sqrt(2)) / 4  # minimises 4 (s - 1)^2 + 2 (s sqrt 2 - 1)^2
    np.testing.assert_allclose(lengths, [side] * 4 + [side * np.sqrt(2)] * 2, atol=0.12)


@pytest.mark.parametrize("name", METHODS)
def test_clusters_stay_apart_when_most_rows_are_placed_among_landmarks(name, monkeypatch):
    rows, cluster = make_blobs(300, 8, centers=3, random_state=0)
    monkeypatch.setitem(METHODS, name, replace(METHODS[name], most_rows=100))
    projection = project(name, rows, quiet)
    assert (
        KNeighborsClassifier().fit(projection.points, cluster).score(projection.points, cluster)
        == 1
    )
    assert "100 landmarks" in projection.note


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("columns", [1, 3])
def test_repeated_rows_and_a_single_feature_give_finite_points(name, columns):
    rows = np.random.default_rng(0).integers(0, 2, (40, columns)).astype(float)
    points = project(name, rows, quiet).points
    assert points.shape == (40, 2)
    assert np.isfinite(points).all()


def test_faithfulness_is_low_for_noise_in_many_dimensions():
    projection = project("pca", np.random.default_rng(0).normal(size=(300, 100)), quiet)
    assert projection.trustworthiness < 0.65
    assert projection.distance_correlation < 0.35


def test_the_learned_plane_shows_a_direction_that_pca_misses():
    random = np.random.default_rng(0)
    rows = random.normal(size=(300, 5)) * [3, 3, 1, 1, 1]
    plane = learned_plane(rows, rows[:, 4] > 0.5)
    assert np.corrcoef(plane.points[:, 0], rows[:, 4])[0, 1] > 0.95


def test_identical_rows_are_refused_with_the_reason():
    with pytest.raises(SidelightError, match="differs between them"):
        project("pca", np.ones((20, 3)), quiet)


def test_the_learned_plane_is_no_line_when_features_repeat_each_other():
    random = np.random.default_rng(0)
    rows = random.normal(size=(300, 6))
    labels = rows[:, 0] + random.normal(size=300) > 0
    points = learned_plane(np.hstack([rows, rows]), labels).points
    assert points[:, 1].std() == pytest.approx(points[:, 0].std())
