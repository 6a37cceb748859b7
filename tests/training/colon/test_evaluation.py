from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from sidelight.colon.findings import Finding
from sidelight.inference.explanation import Explanation
from sidelight.inference.registry import active_model
from sidelight.phantom.dicom import write_series
from sidelight_training.colon import evaluation_tables
from sidelight_training.colon.evaluation import AS_SCANNED, Tally, fresh_seeds, model_without
from sidelight_training.colon.labelling import KnownScan, Lesion, Region
from sidelight_training.colon.real_colons import REAL_SCANS, RealScan, real_jobs, varied_round
from sidelight_training.colon.rebuild import RECIPE, SIMULATED_SEEDS, make_table
from sidelight_training.protocol.sealing import seal_table
from tests.support.phantoms import SUPINE_ONLY, small_study

DETAILS = {"shape": "sessile", "on_fold": False, "under_fluid": False, "coated": False}


def mark(x_mm, diameter_mm=8.0):
    centre, explanation = (x_mm, 0, 0), Explanation(0.9, 2.2, -4.0, ())
    return Finding(centre, diameter_mm, (centre, centre), (1, 0, 0), False, explanation)


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hosts")
    (view,) = small_study(0, 3, SUPINE_ONLY).views
    write_series(view.volume, folder / "host" / "supine")
    real, doubtful = (polyp.center_lps_mm for polyp in view.polyps[:2])
    (folder / "host" / "polyps.csv").write_text(f"x_lps_mm,y_lps_mm,z_lps_mm\n{str(real)[1:-1]}\n")
    return folder, RealScan("host", "supine", 1, (0.9, 1.3), (doubtful,), has_polyp_list=True)


def test_misses_small_polyps_and_marks_that_count_neither_way():
    sizes = {0: 7, 100: 12, 200: 4}
    lesions = [Lesion(str(x), (x, 0, 0), size, details=DETAILS) for x, size in sizes.items()]
    scan = KnownScan("p", "supine", None, lesions, left_out=[Region((300, 0, 0), 25)])
    tally = Tally(implanted=False)
    tally.add(scan, [mark(1), mark(200), mark(310), mark(400)], condition=AS_SCANNED)
    table = dict(evaluation_tables.by_kind_of_polyp({"": tally}))
    assert table["6 mm or more"] == "50.0% (1/2)"
    assert table["10 mm or more"] == "0.0% (0/1)"
    assert table["Flat"] == "none"
    assert table["Other marks a series"] == "1.0"
    assert table["Mean size error, 6 to 15 mm"] == "1.00 mm"


def test_a_real_polyp_gives_no_row_however_its_scan_is_stretched(hosts, tmp_path):
    folder, scan = hosts
    known, plain = varied_round(folder, scan, 1000), scan.host(folder).volume
    (real,) = scan.real_polyps_lps_mm(folder)
    make_table(real_jobs(folder, [scan]), tmp_path / "table.csv")
    rows = pd.read_csv(tmp_path / "table.csv")
    factors = np.subtract(known.left_out[0].center_lps_mm, plain.origin_lps_mm)
    factors /= np.subtract(real, plain.origin_lps_mm)
    centres_mm = rows[["x_lps_mm", "y_lps_mm", "z_lps_mm"]].to_numpy()
    before_mm = (centres_mm - plain.origin_lps_mm) / factors
    assert np.linalg.norm(before_mm + plain.origin_lps_mm - real, axis=1).min() > 25
    assert rows["training_only"].all() and rows["label"].sum() > 20
    assert set(rows["weight"]) == {1, 0.02} and (rows.query("label == 0")["weight"] == 1).all()


def test_a_patients_model_owes_nothing_to_that_patient(tmp_path):
    rng, patients = np.random.default_rng(0), np.repeat(np.arange(24), 30)
    label = rng.random(len(patients)) < 0.2
    table = pd.DataFrame({"patient": [f"p{n}" for n in patients], "label": label.astype(int)})
    for name in ("height", "roundness", "density"):
        table[name] = rng.normal(label * 1.5)
    table.to_csv(tmp_path / "table.csv", index=False)
    recipe = RECIPE.changed(lesion=None, volume=None, weight=None, exclude=[])
    training = seal_table(tmp_path / "table.csv", recipe).training
    own = training.patients == 0
    scrambled = replace(training, values=np.where(own[:, None], -training.values, training.values))
    one, other = (model_without(training.patient_ids[0], d, recipe) for d in (training, scrambled))
    assert one.card == other.card
    rows = training.columns(one.card.features)
    np.testing.assert_array_equal(one.predict(rows), other.predict(rows))


def test_fresh_seeds_are_none_that_training_used():
    used = max(*SIMULATED_SEEDS, 1000 * (len(REAL_SCANS) + 1))
    assert next(fresh_seeds(active_model("colon", None), "")) > used
