"""The shipped model on a real patient. These are regression checks, not evidence of accuracy."""

import csv

import numpy as np
import pytest

from sidelight.colon.reading import read_view
from sidelight.imaging.assembly import load_series
from sidelight.inference.registry import active_model
from tests.support.needs import shared


@pytest.fixture(scope="module")
def reading():
    volume = load_series(shared("data/ct/acrin-0518/supine").iterdir())
    return read_view(volume, active_model("colon", None))


def test_the_real_19_mm_polyp_is_marked_once_and_measured(reading):
    with shared("data/ct/acrin-0518/polyps.csv").open() as file:
        (polyp,) = [row for row in csv.DictReader(file) if float(row["diameter_mm"]) == 19]
    centre = np.array([float(polyp[f"{axis}_lps_mm"]) for axis in "xyz"])
    (mark,) = [m for m in reading.findings if np.linalg.norm(m.center_lps_mm - centre) < 10]
    assert mark.diameter_mm == pytest.approx(19, abs=4)


def test_the_colon_in_the_scans_gaps_is_not_examined(reading):
    assert "outside_scan" in {stretch.reason for stretch in reading.unexamined}
