import numpy as np
import pytest

from sidelight.inference.card import Card, describe_feature
from sidelight.inference.drift import measure_drift
from sidelight.inference.feature import Feature

RANDOM = np.random.default_rng


def states(training, recent, cases=None, marked=None, marks_only=False):
    details = {"x": describe_feature(Feature("X"), training, marked=marked)}
    card = Card(name="m", version="1", features=["x"], reference_row=[0], feature_details=details)
    cases = np.arange(len(recent)) if cases is None else cases
    (drift,) = measure_drift(card, np.c_[recent].astype(float), cases, marks_only=marks_only)
    return drift.state


@pytest.mark.parametrize("count", [20, 200, 2000])
@pytest.mark.parametrize("with_ties", [False, True])
def test_the_same_population_seldom_raises_an_alarm(count, with_ties):
    samples = RANDOM(0).lognormal(size=(200, 300 + count)).round(0 if with_ties else 9)
    found = [states(values[:300], values[300:]) for values in samples]
    assert found.count("steady") >= 0.98 * len(found)


@pytest.mark.parametrize(("shift", "scale"), [(1, 1), (-1, 1), (0, 4), (0, 0.1)])
def test_a_shift_or_another_spread_is_seen(shift, scale):
    assert states(RANDOM(0).normal(size=500), RANDOM(1).normal(shift, scale, 300)) == "drifted"


def test_shown_marks_are_set_against_training_marks_and_not_all_candidates():
    training, candidates = RANDOM(0).normal(size=(2, 5000))
    marks = candidates[candidates > 2]
    assert states(training, marks) == "drifted"
    assert states(training, marks, marked=training > 2, marks_only=True) == "steady"
    assert states(training, marks, marks_only=True) == "no_reference"


def test_one_study_s_many_marks_are_not_many_cases():
    training = RANDOM(0).normal(size=500)
    assert states(training, np.full(100, 9), np.arange(100) % 3) == "too_few"
    one_odd_study = np.r_[training[:25], np.full(100, 9)]
    assert states(training, one_odd_study, np.r_[np.arange(25), np.full(100, 99)]) == "steady"


def test_values_that_were_not_entered_are_not_cases():
    assert states(RANDOM(0).normal(size=500), np.full(50, np.nan)) == "too_few"
