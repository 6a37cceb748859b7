import os
from functools import partial

import numpy as np
import pytest
from PIL import Image

from sidelight.colon.reading import measure_view
from sidelight.errors import TemporaryError, UnusableInputError
from sidelight_training.colon.building import build_table
from sidelight_training.colon.synthetic import implanted_scan
from tests.support.phantoms import SUPINE_ONLY, small_study


@pytest.fixture(scope="module")
def view():
    return small_study(positions=SUPINE_ONLY).views[0]


def test_a_stopped_build_resumes_and_gives_the_same_table(tmp_path, view):
    real = [polyp.center_lps_mm for polyp in view.polyps]
    calls = []

    def job(seed):
        calls.append(seed)
        if calls == [1, 2]:
            raise KeyboardInterrupt
        yield implanted_scan("host", f"round-{seed}", view.volume, seed, 4, real)

    jobs, table = {str(seed): partial(job, seed) for seed in (1, 2)}, tmp_path / "table.csv"
    with pytest.raises(KeyboardInterrupt):
        build_table(jobs, table)
    assert not table.exists()
    built = build_table(jobs, table)
    written = table.read_bytes()
    assert (calls, built.reused) == ([1, 2, 2], 1)
    assert build_table(jobs, table).reused == 2
    assert table.read_bytes() == written

    assert set(built.inventory.patient) == {"host"}
    assert built.inventory.lesion.is_unique
    assert set() < set(built.candidates.lesion) - {""} <= set(built.inventory.lesion)
    centers = built.candidates.filter(like="_lps_").to_numpy()
    assert np.linalg.norm(centers[:, None] - real, axis=2).min() > 24.9
    largest = built.candidates[built.candidates.label == 1].nlargest(1, "diameter").iloc[0]
    assert Image.open(tmp_path / largest.thumbnail).getpixel((32, 32)) > 100


def test_a_refused_job_costs_no_other_and_a_copy_counts_once(tmp_path, view):
    def refuse():
        raise UnusableInputError("undecodable", "Bad pixels.")

    def clean():
        yield implanted_scan("host", "untouched", view.volume, 0, 0)

    jobs = {"a": refuse, "b": clean, "c": clean, "d": [].pop}
    built = build_table(jobs, tmp_path / "t.csv", thumbnails=False)
    assert built.refused == {
        "a": "Bad pixels.",
        "d": "The analysis stopped on a fault (IndexError).",
    }
    assert len(built.inventory) == 1
    assert len(built.candidates) == len(measure_view(view.volume).features)


def test_a_dead_worker_is_reported(tmp_path):
    jobs = dict.fromkeys("ab", partial(os._exit, 1))
    with pytest.raises(TemporaryError, match="fewer workers"):
        build_table(jobs, tmp_path / "table.csv", workers=2)
