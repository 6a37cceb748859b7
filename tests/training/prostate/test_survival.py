import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.utils import concordance_index
from scipy.optimize import minimize

from sidelight.prostate.record import read_record
from sidelight_training.prostate.comparators import nomogram_risk
from sidelight_training.prostate.cox import fit_cox
from sidelight_training.prostate.figures import Forecast, measure
from sidelight_training.prostate.survival import Outcomes
from tests.support.prostate import simulate_cohort


def regression(seed, effects, count=200):
    random = np.random.default_rng(seed)
    design = random.normal(size=(count, len(effects))) + random.normal(size=(count, 1))
    recurs = random.exponential(size=count) / np.exp(design @ effects)
    leaves = random.exponential(size=count)
    return design, Outcomes(np.minimum(recurs, leaves), recurs < leaves, horizon=0.5)


@given(st.integers(0, 1000))
def test_agrees_with_lifelines_on_tied_times_and_scores(seed):
    random = np.random.default_rng(seed)
    times, scores = random.integers(1, 12, (2, 60)).astype(float)
    outcomes = Outcomes(times, random.random(60) < 0.5, horizon=6)
    risk = 1 - KaplanMeierFitter().fit(times, outcomes.events).predict(6)
    assert outcomes.observed_risk() == pytest.approx(risk)
    assert np.mean(outcomes.censoring_weights() * outcomes.cases) == pytest.approx(risk)
    expected = concordance_index(times, -scores, outcomes.events)
    assert outcomes.concordance(scores) == pytest.approx(expected)


def test_cox_agrees_with_lifelines():
    design, outcomes = regression(0, [0.8, -0.5, 0])
    design -= design.mean(axis=0)
    frame = pd.DataFrame(design, columns=[*"abc"]).assign(t=outcomes.times, e=outcomes.events)
    theirs, ours = CoxPHFitter().fit(frame, "t", "e"), fit_cox(design, outcomes, penalty=1e-9)
    assert ours.coefficients == pytest.approx(theirs.params_.to_numpy(), abs=1e-4)
    baseline = theirs.baseline_cumulative_hazard_.iloc[:, 0]
    assert ours.hazard_at(baseline.index[10:]) == pytest.approx(baseline.to_numpy()[10:], rel=1e-3)


@given(st.integers(0, 1000))
def test_bounded_cox_finds_the_bounded_optimum(seed):
    design, outcomes = regression(seed, [0.8, -0.5, 0, -0.1], count=60)
    at_risk = outcomes.times >= outcomes.times[outcomes.events, None]

    def loss(beta):
        linear = design @ beta
        return np.log(at_risk @ np.exp(linear)).sum() - linear[outcomes.events].sum() + beta @ beta

    best = minimize(loss, np.zeros(4), bounds=[(0, None)] * 3 + [(None, None)], tol=1e-12)
    ours = fit_cox(design, outcomes, penalty=2, rising=np.array([True, True, True, False]))
    assert ours.coefficients == pytest.approx(best.x, abs=1e-3)


def test_figures_see_through_censoring():
    cohort = simulate_cohort(20_000, seed=1)
    truth = cohort.true_risk.to_numpy()
    outcomes = Outcomes(cohort.months.to_numpy(), cohort.recurrence.to_numpy(bool), 60)
    dummy = Forecast(np.full(len(truth), truth.mean() / 2))
    figures = measure(outcomes, truth, 0.2, {"dummy": dummy}, seed=0, resamples=20)

    assert figures["censored_before_horizon"] > 0.55 * len(truth)
    assert figures["observed_risk"] == pytest.approx(truth.mean(), abs=0.01)
    assert figures["brier"] == pytest.approx(np.mean(truth * (1 - truth)), abs=0.005)
    assert figures["calibration_slope"] == pytest.approx(1, abs=0.05)
    assert figures["calibration_observed"] == pytest.approx(
        figures["calibration_expected"], abs=0.03
    )
    gain = np.mean((truth >= 0.2) * (truth - (1 - truth) / 4))
    assert figures["net_benefit"][3] == pytest.approx(gain, abs=0.01)
    found = np.average(truth >= 0.2, weights=truth)
    assert figures["sensitivity"] == pytest.approx(found, abs=0.03)
    order = np.argsort(truth)
    beaten = np.cumsum(1 - truth[order]) / np.sum(1 - truth)
    assert figures["auroc"] == pytest.approx(np.average(beaten, weights=truth[order]), abs=0.015)
    rival = figures["comparators"]["dummy"]
    assert rival["auroc"] == rival["concordance"] == 0.5
    assert rival["observed_to_expected"] == pytest.approx(2, abs=0.1)
    assert rival["our_lead_in_auroc_interval"][0] > 0.2


@pytest.mark.parametrize(
    ("age", "psa", "gleason", "stage", "risk"),
    [(55, 5, "3+3", "T1c", 0.0600), (65, 8, "4+3", "T2a", 0.4925), (70, 25, "5+4", "T3a", 0.9284)],
)
def test_nomogram_gives_the_worked_risks(age, psa, gleason, stage, risk):
    man = read_record({"age": age, "psa": psa, "gleason_primary": gleason, "clinical_stage": stage})
    assert nomogram_risk(man)[0] == pytest.approx(risk, abs=1e-4)
