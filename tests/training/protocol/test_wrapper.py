import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from sidelight_training.classifiers.design import Design
from sidelight_training.classifiers.pipeline import ClassifierPipeline
from sidelight_training.protocol.discriminant_lopo import (
    QUADRATIC_RIDGE,
    FisherLopo,
    FoldSums,
    QuadraticLopo,
)
from sidelight_training.protocol.folds import splits
from sidelight_training.protocol.logistic_lopo import LogisticLopo
from sidelight_training.protocol.recipe import Selection
from sidelight_training.protocol.selection import Step, forward_selection
from sidelight_training.protocol.wrapper import select_features, selected_names
from tests.support.candidate_tables import CANDIDATES, candidate_table, dataset, patient_table
from tests.support.noise import lopo_and_nested, patients_in_disguise, pure_noise


def refitted(classifier, values, labels, fold, weights):
    scores = np.empty(len(fold))
    for fitted, held in splits(fold):
        model = ClassifierPipeline(Design(classifier=classifier))
        model.fit(values[fitted], labels[fitted], weights[fitted])
        scores[held] = model.decision_function(values[held])
    return scores


@settings(max_examples=12)
@given(seed=st.integers(0, 10_000), order=st.permutations(range(7)))
def test_the_fisher_shortcut_equals_refitting_on_awkward_columns(seed, order):
    random = np.random.default_rng(seed)
    fold, labels = np.repeat(np.arange(6), 15), np.arange(90) % 5 == 0
    values = random.normal(size=(90, 7)) + labels[:, None]
    values[:, 0] = 1e6 + 1e3 * values[:, 0]
    values[:, 1:3][random.random((90, 2)) < 0.3] = np.nan
    values[:, 3] = 7.0
    values[:, 4] *= fold == 2
    values[:, 5] = 2 * values[:, 6]
    weights = random.uniform(0.5, 3, 90)
    lopo = FisherLopo(FoldSums(values, fold), labels, weights)
    for count, feature in enumerate(order, start=1):
        expected = refitted("fisher", values[:, order[:count]], labels, fold, weights)
        np.testing.assert_allclose(lopo.scores_with(feature), expected, atol=1e-6)
        lopo.add(feature)


def test_fisher_selection_follows_the_plain_scikit_learn_loop(tmp_path):
    data = dataset(candidate_table(12, 240, 5, shift=0.8), tmp_path)

    def error(columns):
        scores = cross_val_predict(
            LinearDiscriminantAnalysis(solver="lsqr"),
            data.values[:, columns],
            data.labels,
            groups=data.patients,
            cv=LeaveOneGroupOut(),
            method="decision_function",
        )
        return 1 - roc_auc_score(data.labels, scores)

    path, _ = select_features(data, CANDIDATES)
    for step, feature in enumerate(path.order):
        chosen = path.order[:step]
        errors = {new: error([*chosen, new]) for new in range(5) if new not in chosen}
        assert feature == min(errors, key=errors.get)
        assert path.errors[step] == pytest.approx(errors[feature])


def test_the_quadratic_shortcut_equals_two_gaussians_a_fold(tmp_path):
    data = dataset(candidate_table(12, 240, 3), tmp_path)
    lopo = QuadraticLopo(FoldSums(data.values, data.patients), data.labels, np.ones(240))
    for feature in (2, 0, 1):
        lopo.add(feature)
    for fitted, held in splits(data.patients):
        rows, labels = data.values[fitted], data.labels[fitted]
        ridge = QUADRATIC_RIDGE * np.diag(rows.var(axis=0))
        negative, positive = (
            multivariate_normal(own.mean(axis=0), np.cov(own.T, ddof=0) + ridge).logpdf(
                data.values[held]
            )
            + np.log(len(own))
            for own in (rows[~labels], rows[labels])
        )
        np.testing.assert_allclose(lopo.scores[held], positive - negative, atol=1e-8)


def test_the_logistic_shortcut_is_far_nearer_to_refitting_than_resubstitution_is(tmp_path):
    data = dataset(candidate_table(features=4, shift=1), tmp_path)
    weights = 1.0 + data.patients % 3
    lopo = LogisticLopo(data.values, data.labels, weights, data.patients)
    assert lopo.promise().argmin() == 3
    for feature in range(3):
        lopo.add(feature)
    exact = refitted("logistic", data.values, data.labels, data.patients, weights)
    whole = ClassifierPipeline(Design(classifier="logistic")).fit(data.values, data.labels, weights)
    leaky = np.abs(whole.decision_function(data.values) - exact).mean()
    assert np.abs(lopo.scores_with(3) - exact).mean() < leaky / 5


@pytest.mark.parametrize("criterion", ["auroc", "froc"])
@pytest.mark.parametrize("wrapper", ["fisher", "quadratic", "logistic", "linear-svm"])
def test_each_wrapper_finds_the_informative_features_first(tmp_path, wrapper, criterion):
    data = dataset(candidate_table(16, 320, informative=2, shift=1.8), tmp_path)
    selection = {"wrapper": wrapper, "criterion": criterion, "max_features": 2}
    path, _ = select_features(data, CANDIDATES.changed(selection=selection))
    assert set(path.order) == {0, 1}


def test_a_large_table_s_heat_on_a_sample_finds_the_same_features(tmp_path):
    data = dataset(candidate_table(160, 8000, informative=2, shift=1), tmp_path)
    selection = {"wrapper": "linear-svm", "max_features": 2}
    path, _ = select_features(data, CANDIDATES.changed(selection=selection, folds=3))
    assert set(path.order) == {0, 1}


def test_a_classifier_that_can_bend_keeps_the_features_of_a_ring(tmp_path):
    table = patient_table(200, 6, shift=0)
    table["label"] = (table.f2**2 + table.f4**2 > 1.4).astype(int)
    recipe = CANDIDATES.changed(lesion=None, volume=None, design={"classifier": "rbf-svm"})
    assert set(selected_names(dataset(table, tmp_path, recipe), recipe)) == {"f2", "f4"}


def test_selection_keeps_the_fewest_features_within_a_standard_error_of_the_best():
    errors = [0.30, 0.21, 0.18, 0.17, 0.19, 0.20, 0.01]

    def addition(chosen):
        return Step(len(chosen), errors[len(chosen)], 0.02)

    path = forward_selection(addition, 7, Selection(patience=2))
    assert (path.errors, path.chosen) == (errors[:6], [0, 1, 2])
    assert forward_selection(addition, 7, Selection(patience=2, min_features=5)).kept == 5


def test_selection_keeps_its_starting_features():
    def addition(chosen):
        return Step(3 - len(chosen), 0.5, 0.01)

    assert forward_selection(addition, 4, Selection(), [3]).chosen == [3, 2]


@pytest.mark.parametrize("make", [pure_noise, patients_in_disguise])
def test_the_nested_estimate_finds_nothing_where_selection_fools_lopo(tmp_path, make):
    tables = (make(24, 360, 20, seed) for seed in range(6))
    lopo, nested = np.mean([lopo_and_nested(dataset(t, tmp_path)) for t in tables], axis=0)
    assert nested <= 0.55 < lopo
