"""The shipped bundle, on made-up men. Nothing here reads the external cohort."""

from itertools import product

import numpy as np
import onnx
import pandas as pd
import pytest

from sidelight.inference.registry import active_model
from sidelight.prostate.answer import explain_risk
from sidelight.prostate.record import read_record, read_records
from sidelight.prostate.risk import estimate_risks
from tests.support.prostate import MAN

PSAS = [0.01, 0.5, 2, 4, 7, 10, 20, 45, 76, 150, 500, 10_000]
GRADES = ["2+2", "3+3", "3+4", "4+3", "3+5", "4+4", "5+3", "4+5", "5+5"]
STAGES = ["T1a", "T1", "T1c", "T2a", "T2", "T2b", "T2c", "T3", "T3a", "T3b", "T4"]


@pytest.fixture(scope="module")
def model():
    return active_model("prostate")


def answer(model, **changes):
    man = read_record(MAN | changes)
    return explain_risk(man, estimate_risks(man, model), model)


def test_risk_never_falls_as_psa_grade_or_stage_rises(model):
    columns = ["psa", "gleason_primary", "clinical_stage"]
    table = pd.DataFrame(product(PSAS, GRADES, STAGES), columns=columns).assign(age=60).astype(str)
    risks = estimate_risks(read_records(table)[0], model)
    grid = risks.risk.reshape(len(PSAS), len(GRADES), len(STAGES))
    for axis in range(3):
        assert np.diff(grid, axis=axis).min() >= 0
        assert (grid.take(-1, axis) > grid.take(0, axis)).all()
    assert ((risks.low > 0) & (risks.low < risks.risk) & (risks.risk < risks.high)).all()
    assert grid.max() < 0.99


def test_beyond_the_data_the_risk_is_held_level_and_the_answer_says_so(model):
    high, higher = answer(model, psa=100), answer(model, psa=900)
    assert high.risk_5y == higher.risk_5y
    assert high.notes[0].code == "outside_training_data"
    assert "true risk may be higher" in high.notes[0].message
    assert "Age is outside" in answer(model, age=88).notes[0].message
    assert answer(model).notes == []


def test_entries_that_the_model_lacks_have_no_effect_and_are_named(model):
    plain, full = answer(model), answer(model, cores_positive="11/12", prostate_volume=20)
    assert (full.risk_5y, full.contributions) == (plain.risk_5y, plain.contributions)
    assert {"prostate_volume", "cores_total", "cores_positive"} <= set(full.not_used)
    assert (plain.scores.capra, full.scores.capra) == ((3, 4), (4, 4))


def test_reasons_and_curve_agree_with_the_risk(model):
    found = answer(model, psa=3)
    total = found.typical_risk_5y + sum(reason.risk for reason in found.contributions)
    assert total == pytest.approx(found.risk_5y, abs=3e-4)
    signs = {reason.feature: np.sign(reason.risk) for reason in found.contributions}
    assert signs == {"psa": -1, "grade_group": 1, "clinical_stage": 1}
    curve = {point.years: point.recurrence_free for point in found.curve}
    assert (curve[0], curve[5]) == (1, pytest.approx(1 - found.risk_5y))
    assert list(curve.values()) == sorted(curve.values(), reverse=True)


def test_the_graph_holds_no_patient_rows(model):
    graph = onnx.load(model.folder / "model.onnx").graph
    assert max(size for constant in graph.initializer for size in constant.dims or [1]) < 25
