import numpy as np
import pytest

from sidelight.colon.catalogue import FEATURES
from sidelight.colon.reading import MeasuredView
from sidelight_training.colon.labelling import (
    KnownScan,
    Lesion,
    Region,
    candidate_rows,
    inventory_rows,
    match_distance_mm,
)


def labels(xs_mm, **known):
    """The lesion of each candidate that gets a row, by its place on the x axis."""
    ends = np.zeros((len(xs_mm), 2, 3))
    ends[:, :, 0] = np.reshape(xs_mm, (-1, 1))
    view = MeasuredView(ends, np.zeros((len(xs_mm), len(FEATURES))))
    rows = candidate_rows(KnownScan("p", "v", None, **known), view)
    assert all(row["label"] == bool(row["lesion"]) for row in rows)
    return {row["x_lps_mm"]: row["lesion"] for row in rows}


@pytest.mark.parametrize(("diameter", "reach"), [(4, 6), (6, 6), (20, 13), (60, 25), (np.nan, 6)])
def test_match_distance(diameter, reach):
    assert match_distance_mm(diameter) == reach


def test_a_candidate_takes_the_nearest_polyp_that_reaches_it():
    lesions = [Lesion("small", (0, 0, 0), 6), Lesion("large", (18, 0, 0), 20)]
    found = labels([-6.1, -6, 5.5, 7, 31.5], lesions=lesions)
    assert found == {-6.1: "", -6: "small", 5.5: "small", 7: "large", 31.5: ""}


def test_tiny_and_hidden_polyps_and_regions_count_neither_way():
    lesions = [Lesion("tiny", (0, 0, 0), 5.4), Lesion("hidden", (50, 0, 0), 9, hidden=True)]
    known = {"lesions": lesions, "left_out": [Region((100, 0, 0), 25)]}
    assert labels([0, 50, 124, 126], **known) == {126: ""}
    assert [row["lesion"] for row in inventory_rows(KnownScan("p", "v", None, **known))] == [""]


def test_a_scan_not_read_to_the_end_gives_only_judged_places():
    known = {"lesions": [Lesion("a", (0, 0, 0), 8)], "refuted": [Region((50, 0, 0), 6)]}
    assert labels([0, 50, 100], complete=False, **known) == {0: "a", 50: ""}


def test_a_lesion_without_candidates_is_in_the_inventory():
    lesions = [Lesion("a", (0, 0, 0), 5.5)]
    assert labels([], lesions=lesions) == {}
    assert [row["lesion"] for row in inventory_rows(KnownScan("p", "v", None, lesions))] == ["a"]
