from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from sidelight_training.classifiers.folds import patient_folds
from sidelight_training.protocol.bootstrap import patient_intervals
from sidelight_training.protocol.classification import default_criteria, validate
from sidelight_training.protocol.figures import measure
from sidelight_training.protocol.folds import describe_folds, leave_patients_out
from sidelight_training.protocol.method import no_progress
from sidelight_training.protocol.metrics import RankingError, auroc
from sidelight_training.protocol.nested import nested_estimate, select_in_folds
from sidelight_training.protocol.recipe import Criteria, Criterion, OperatingPoint
from sidelight_training.protocol.thresholds import choose_threshold
from sidelight_training.protocol.verdict import judge
from tests.support.candidate_tables import (
    CANDIDATES,
    PATIENTS,
    candidate_table,
    dataset,
    patient_table,
    saved,
)

CASES = pd.DataFrame(
    [
        ("a", "supine", "1", 1, 0.9),
        ("a", "prone", "1", 1, 0.2),
        ("a", "prone", "", 0, 0.8),
        ("b", "supine", "1", 1, 0.4),
        ("b", "supine", "", 0, 0.6),
        ("b", "supine", "", 0, 0.1),
    ],
    columns=["patient", "volume", "lesion", "label", "score"],
)
INVENTORY = pd.DataFrame(
    [
        ("a", "supine", "1", 12),
        ("a", "prone", "1", 12),
        ("b", "supine", "1", 7),
        ("b", "prone", "", None),
        ("c", "supine", "1", 11),
    ],
    columns=["patient", "volume", "lesion", "diameter_mm"],
)


def test_a_lesion_is_found_in_any_view_among_candidates(tmp_path):
    figures = measure(dataset(CASES, tmp_path), CASES.score.to_numpy(), 0.5)
    assert figures["counted_over"] == "among candidates"
    assert (figures["events"], figures["sensitivity"]) == (2, 1 / 2)
    assert figures["false_marks_per_volume"] == pytest.approx(2 / 3)
    assert figures["auroc"] == pytest.approx(roc_auc_score(CASES.label, CASES.score))


def test_an_inventory_adds_the_lesions_and_volumes_without_a_candidate(tmp_path):
    saved(INVENTORY, tmp_path / "whole.inventory.csv")
    figures = measure(dataset(CASES, tmp_path), CASES.score.to_numpy(), 0.5)
    assert (figures["patients"], figures["volumes"], figures["events"]) == (3, 5, 3)
    assert figures["sensitivity"] == pytest.approx(1 / 3)
    assert figures["sensitivity_10mm"] == pytest.approx(1 / 2)
    assert figures["false_marks_per_volume"] == pytest.approx(2 / 5)
    froc = figures["curves"]["froc"]
    assert np.interp([0.1, 0.35, 0.5], froc["x"], froc["y"]) == pytest.approx(
        [1 / 3, 1 / 3, 2 / 3], abs=1e-3
    )


@pytest.mark.parametrize(
    ("rule", "threshold"),
    [
        ({"false_marks": 0}, 0.85),
        ({"false_marks": 0.34}, 0.7),
        ({"false_marks": 0.7}, 0.15),
        ({"false_marks": 0.7, "lowest": 0.3}, 0.3),
        ({"sensitivity": 1}, 0.3),
        ({}, 0.85),
    ],
)
def test_the_operating_point_follows_its_rule(tmp_path, rule, threshold):
    data = dataset(CASES, tmp_path)
    chosen = choose_threshold(data, CASES.score.to_numpy(), OperatingPoint(**rule))
    assert chosen == pytest.approx(threshold)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 4), st.integers(1, 3)), max_size=30))
def test_auroc_equals_scikit_learns_with_ties_and_weights(rows):
    labels, scores, weights = np.array([(True, 1, 1), (False, 2, 1), *rows]).T
    expected = roc_auc_score(labels, scores, sample_weight=weights)
    assert auroc(labels, scores, weights) == pytest.approx(expected)
    assert auroc(labels, scores) == pytest.approx(roc_auc_score(labels, scores))


@pytest.mark.parametrize("per_volume", [None, 10.0])
def test_the_standard_error_agrees_with_a_bootstrap_over_patients(tmp_path, per_volume):
    data = dataset(candidate_table(80, 1600), tmp_path)
    scores = data.values[:, 0]
    ((low, high),) = patient_intervals(
        lambda rows: RankingError(data.labels[rows], None, per_volume)(scores[rows]),
        data.patients,
        seed=0,
    )
    spread = RankingError(data.labels, None, per_volume).standard_error(scores, data.patients)
    assert spread == pytest.approx((high - low) / 3.92, rel=0.15)


def test_repeating_each_patients_rows_does_not_narrow_the_interval(tmp_path):
    data = dataset(candidate_table(), tmp_path)
    repeated = data.take(np.tile(np.arange(600), 4))
    once, often = (measure(d, 1 / (1 + np.exp(-d.values[:, 0])), 0.5) for d in (data, repeated))
    assert once["auroc_interval"] == pytest.approx(often["auroc_interval"])
    assert once["auroc_interval"][0] < once["auroc"] < once["auroc_interval"][1]


@given(st.lists(st.tuples(st.integers(0, 25), st.booleans()), min_size=1), st.integers(3, 10))
def test_folds_never_part_a_patient(rows, count):
    patients, labels = np.array(rows).T
    for fold in (patient_folds(patients, labels, count, 0), leave_patients_out(patients, labels)):
        assert len(set(zip(patients, fold, strict=True))) == len(set(patients))


@pytest.mark.parametrize(
    ("count", "words"), [(300, "leave-one-patient-out"), (301, "10 folds grouped by patient")]
)
def test_many_patients_get_grouped_folds_that_say_so(count, words):
    patients = np.arange(count)
    assert describe_folds(patients, leave_patients_out(patients, patients % 2)) == words


def test_a_patients_scores_and_threshold_owe_nothing_to_their_own_rows(tmp_path):
    data = dataset(candidate_table(16, 320), tmp_path)
    own = data.patients == 0
    probe = np.flatnonzero(own)[5]
    values = np.where(own[:, None], 50 - 30 * data.values, data.values)
    values[probe] = data.values[probe]
    recipe = CANDIDATES.changed(design={"balancing": "weights"})

    def held_out(each):
        outer = select_in_folds(each, recipe, lambda *_: None)
        nested, _ = nested_estimate(each, recipe, outer, lambda *_: None)
        return validate(each, recipe, no_progress)[0], nested

    for before, after in zip(held_out(data), held_out(replace(data, values=values)), strict=True):
        assert after.scores[probe] == pytest.approx(before.scores[probe])
        assert after.thresholds[probe] == pytest.approx(before.thresholds[probe])
        assert not np.allclose(after.scores[~own], before.scores[~own])


def test_the_dummy_scores_0_when_pooled_and_a_half_by_fold(tmp_path):
    recipe = PATIENTS.changed(design={"classifier": "dummy"})
    _, figures = validate(dataset(patient_table(30), tmp_path, recipe), recipe, no_progress)
    assert (figures["auroc"], figures["stratified_auroc"]) == (0, 0.5)


@pytest.mark.parametrize(
    ("nested", "test", "half_interval", "events", "verdict"),
    [
        (0.85, 0.80, 0.1, 30, "accepted"),
        (0.65, 0.72, 0.1, 30, "rejected"),
        (0.75, 0.68, 0.1, 30, "rejected"),
        (0.95, 0.80, 0.1, 30, "rejected"),
        (0.75, 0.95, 0.1, 30, "rejected"),
        (0.85, 0.85, 0.1, 19, "inconclusive"),
        (0.85, 0.60, 0.2, 19, "inconclusive"),
        (0.85, 0.50, 0.1, 19, "rejected"),
        (0.50, 0.85, 0.1, 19, "rejected"),
    ],
)
def test_the_verdict_needs_both_figures_good_and_similar(
    nested, test, half_interval, events, verdict
):
    criteria = Criteria(figures=[Criterion(figure="auroc", at_least=0.7, margin=0.1)])
    sides = (
        {"auroc": v, "auroc_interval": [v - half_interval, v + half_interval], "events": events}
        for v in (nested, test)
    )
    assert judge(*sides, criteria).verdict == verdict


@pytest.mark.parametrize("rule", [{}, {"sensitivity": 0.9}, {"false_marks": 4}])
@pytest.mark.parametrize("marked", [0, 1])
def test_a_threshold_that_marks_nobody_or_everybody_fails_a_good_auroc(rule, marked):
    nested = {"auroc": 0.9, "sensitivity": 0.9, "specificity": 0.8, "false_marks_per_volume": 4}
    collapsed = {"sensitivity": marked, "specificity": 1 - marked}
    collapsed["false_marks_per_volume"] = 20 * marked
    criteria = default_criteria(OperatingPoint(**rule))
    assert judge(nested, nested | {"events": 50}, criteria).verdict == "accepted"
    assert judge(nested, nested | collapsed | {"events": 50}, criteria).verdict == "rejected"
