import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.special import expit
from sklearn.datasets import make_circles
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from sidelight.errors import SidelightError
from sidelight_training.classifiers.calibration import fit_sigmoid
from sidelight_training.classifiers.catalogue import CLASSIFIERS
from sidelight_training.classifiers.design import Design
from sidelight_training.classifiers.folds import patient_folds
from sidelight_training.classifiers.pipeline import ClassifierPipeline
from sidelight_training.classifiers.preprocessing import Preprocessor


def cohort(count, seed=0):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(count, 3))
    risk = expit(2 * rows[:, 0] - 2.5)
    return rows * [1, 50, 0.01], random.random(count) < risk, risk


def pipeline(**choices):
    return ClassifierPipeline(Design(**choices))


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_each_classifier_learns_inside_scikit_learns_tools(name):
    rows, labels, _ = cohort(300)
    auroc = cross_val_score(pipeline(classifier=name), rows, labels, cv=2, scoring="roc_auc").mean()
    assert auroc == 0.5 if name == "dummy" else auroc > 0.7


@pytest.mark.parametrize("name", ["logistic", "linear-svm", "gmlvq"])
@pytest.mark.parametrize("balancing", ["none", "subsample", "weights"])
def test_probabilities_are_the_true_risk_however_the_classes_were_balanced(name, balancing):
    rows, labels, risk = cohort(4000)
    fitted = pipeline(classifier=name, balancing=balancing).fit(rows, labels)
    assert np.abs(fitted.predict_proba(rows)[:, 1] - risk).mean() < 0.025


@pytest.mark.parametrize("balancing", ["subsample", "weights"])
def test_balancing_evens_the_classes(balancing):
    rows, labels, _ = cohort(200)
    fitted = pipeline(classifier="dummy", balancing=balancing, calibration="none").fit(rows, labels)
    assert fitted.predict_proba(rows)[0, 1] == pytest.approx(0.5)


@pytest.mark.parametrize("name", ["dummy", "knn"])
def test_sample_weights_set_the_calibrated_prevalence(name):
    rows, labels, _ = cohort(600)
    weights = np.where(labels, 3.0, 1.0) * (np.arange(600) % 7 > 0)
    fitted = pipeline(classifier=name, calibration="sigmoid")
    fitted.fit(rows, labels, weights, groups=np.arange(600) // 2)
    predicted = np.average(fitted.predict_proba(rows)[:, 1], weights=weights)
    assert predicted == pytest.approx(np.average(labels, weights=weights), abs=0.03)


def test_subsampling_keeps_the_asked_ratio():
    rows, labels, _ = cohort(400)
    choices = {"balancing": "subsample", "subsample_ratio": 3, "calibration": "none"}
    fitted = pipeline(classifier="dummy", **choices).fit(rows, labels)
    assert fitted.predict_proba(rows)[0, 1] == pytest.approx(0.25)


def test_a_learned_metric_lets_neighbours_ignore_noise():
    rows = np.random.default_rng(0).normal(size=(400, 30))
    labels = rows[:, 0] > 0
    plain, learned = (
        cross_val_score(pipeline(classifier="knn", learned_metric=on), rows, labels, cv=2).mean()
        for on in (False, True)
    )
    assert learned > plain + 0.1


def test_common_spellings_name_a_classifier():
    assert Design(classifier="Random_Forest") == Design(classifier="forest")


def test_calibration_never_flips_scores():
    scores = np.linspace(-1, 1, 100)
    slope, _ = fit_sigmoid(scores, scores < 0, np.ones(100))
    assert slope > 0


def test_one_wild_score_does_not_flatten_the_calibration():
    rows, labels, _ = cohort(2000)
    scores = rows[:, 0].copy()
    scores[np.flatnonzero(~labels)[0]] = 1e6
    assert fit_sigmoid(scores, labels, np.ones(2000))[0] == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize("name", ["fisher", "logistic", "gmlvq"])
def test_a_constant_saved_with_two_roundings_has_no_effect(name):
    rows, labels, _ = cohort(200)
    rows[:, 2] = np.where(np.arange(200) % 3, -0.00789993417, -0.0078999342)
    fitted = pipeline(classifier=name).fit(rows, labels)
    changed = fitted.predict_proba(rows + np.array([0, 0, 1]))
    np.testing.assert_allclose(changed, fitted.predict_proba(rows))


def test_calibration_holds_patients_out_so_memorising_them_earns_no_confidence():
    random = np.random.default_rng(0)
    patients = np.repeat(np.arange(60), 20)
    rows = random.normal(size=(60, 5))[patients] + random.normal(0, 0.01, (1200, 5))
    fitted = pipeline(classifier="knn", calibration="sigmoid")
    fitted.fit(rows, patients % 2, groups=patients)
    assert np.abs(fitted.predict_proba(rows)[:, 1] - 0.5).max() < 0.2


def test_grid_search_picks_what_generalises_and_keeps_fixed_parameters():
    rows, labels = make_circles(150, noise=0.08, factor=0.5, random_state=0)
    fitted = pipeline(classifier="rbf-svm", grid_search=True, parameters={"C": 2}).fit(rows, labels)
    assert fitted.parameters_ == {"C": 2, "gamma": "scale"}


def test_one_positive_patient_is_enough_to_fit():
    rows = np.arange(12.0)[:, None]
    fitted = pipeline(classifier="linear-svm", grid_search=True).fit(rows, rows[:, 0] > 10)
    assert (np.diff(fitted.decision_function(rows)) > 0).all()


@pytest.mark.parametrize(
    ("scaling", "peer"), [("standard", StandardScaler), ("range", MinMaxScaler)]
)
def test_scaling_matches_scikit_learn_after_gaps_take_the_median(scaling, peer):
    rows = np.array([[1, 7, np.nan], [2, 7, np.nan], [np.nan, 7, np.nan], [9, 7, np.nan]])
    filled = np.array([[1, 7, 0], [2, 7, 0], [2, 7, 0], [9, 7, 0]])
    scaled = Preprocessor.fit(rows, scaling).transform(rows)
    np.testing.assert_allclose(scaled, peer().fit_transform(filled), atol=1e-12)


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"classifier": "tree"}, "use fisher, kernel-fisher"),
        ({"parameters": {"depth": 3}}, "no parameter depth"),
        ({"classifier": "knn", "balancing": "weights"}, "balance by subsampling"),
    ],
)
def test_a_wrong_design_names_its_fault(choices, cause):
    with pytest.raises(ValidationError, match=cause):
        Design(**choices)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("logistic", {"C": -1}),
        ("knn", {"n_neighbors": 0}),
        ("knn", {"n_neighbors": 2.5}),
        ("fisher", {"ridge": -1}),
        ("kernel-fisher", {"max_centers": 0}),
        ("gmlvq", {"prototypes_per_class": "two"}),
    ],
)
def test_a_wrong_parameter_value_is_named(name, parameters):
    rows, labels, _ = cohort(100)
    with pytest.raises(SidelightError, match=next(iter(parameters))):
        pipeline(classifier=name, parameters=parameters).fit(rows, labels)


@given(st.lists(st.tuples(st.integers(0, 30), st.booleans()), min_size=1), st.integers(2, 6))
def test_dealing_keeps_patients_whole_and_shares_out_the_positive_ones(rows, folds):
    patients, labels = (np.array(column) for column in zip(*rows, strict=True))
    fold = patient_folds(patients, labels, folds, seed=1)
    assert all(len(set(fold[patients == patient])) == 1 for patient in patients)
    positives = [len(set(patients[labels & (fold == number)])) for number in range(folds)]
    assert max(positives) - min(positives) <= 1
