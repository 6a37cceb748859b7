import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.datasets import load_breast_cancer, load_wine, make_circles
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from sidelight_training.classifiers.fisher import FisherDiscriminant, KernelFisherDiscriminant
from sidelight_training.classifiers.lvq import GLVQ, GMLVQ, Cost, Position
from sidelight_training.classifiers.neighbors import NeighborVote, vote_log_odds


@pytest.mark.parametrize(
    "make", [FisherDiscriminant, KernelFisherDiscriminant, NeighborVote, GLVQ, GMLVQ]
)
def test_passes_scikit_learns_checks(make):
    results = check_estimator(make(), on_skip=None, on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(results) > 40
    assert not failed


def test_fisher_without_a_ridge_is_linear_discriminant_analysis():
    rows, labels = load_breast_cancer(return_X_y=True)
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(rows, labels).decision_function(rows)
    ours = FisherDiscriminant(ridge=0).fit(rows, labels).decision_function(rows)
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_fisher_ignores_scale_and_constant_columns():
    rows, labels = load_breast_cancer(return_X_y=True)
    changed = np.column_stack([rows * np.logspace(-4, 4, 30) + 5, np.full(len(rows), 0.1)])
    first, second = (
        FisherDiscriminant(ridge=0.1).fit(x, labels).decision_function(x) for x in (rows, changed)
    )
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_kernel_fisher_separates_rings_and_a_narrow_kernel_only_memorises():
    rows, labels = make_circles(400, noise=0.08, factor=0.5, random_state=0)
    usual, narrow = (
        KernelFisherDiscriminant(gamma).fit(rows[:200], labels[:200]) for gamma in (1.0, 1e6)
    )
    assert usual.score(rows[200:], labels[200:]) > 0.97
    assert narrow.score(rows[:200], labels[:200]) == 1
    assert narrow.score(rows[200:], labels[200:]) < 0.6


def test_neighbors_match_scikit_learn_without_ties():
    rows, labels = load_breast_cancer(return_X_y=True)
    rows = rows / rows.std(axis=0)
    share = KNeighborsClassifier(15).fit(rows[:400], labels[:400]).predict_proba(rows[400:])[:, 1]
    ours = NeighborVote(15).fit(rows[:400], labels[:400]).decision_function(rows[400:])
    np.testing.assert_allclose(ours, vote_log_odds(share))


@pytest.mark.parametrize("width", [1, 12])
def test_every_tied_neighbor_votes(width):
    rows = np.tile(np.c_[[0.1, 0.1, -0.1, -0.1, 0.5]], width) + 0.3
    model = NeighborVote(1).fit(rows, [1, 1, 1, 0, 0])
    assert model.decision_function([[0.3] * width]) == pytest.approx(vote_log_odds(0.75))


def test_lvq_gradient_is_the_costs():
    random = np.random.default_rng(0)
    own = random.integers(0, 2, 40) == np.c_[[0, 0, 1, 1]]
    cost = Cost(random.normal(size=(40, 3)), own, random.random(40))
    flat = random.normal(size=21)

    def at(values):
        return cost(Position(values[:12].reshape(4, 3), values[12:].reshape(3, 3)))

    analytic = np.concatenate([part.ravel() for part in at(flat)[1]])
    np.testing.assert_allclose(analytic, approx_fprime(flat, lambda v: at(v)[0]), atol=1e-5)


def test_gmlvq_finds_the_one_feature_that_matters():
    rows = np.random.default_rng(0).normal(size=(400, 6))
    model = GMLVQ().fit(rows, rows[:, 2] > 0)
    assert np.trace(model.relevance_matrix_) == pytest.approx(1)
    assert model.relevance_matrix_[2, 2] > 0.9
    stages = list(model.staged_decision_function(rows))
    assert len(stages) == 51
    np.testing.assert_allclose(stages[-1], model.decision_function(rows))
    assert model.costs_[-1] < model.costs_[0]


@pytest.mark.parametrize("make", [GLVQ, GMLVQ])
def test_two_prototypes_a_class_solve_exclusive_or(make):
    random = np.random.default_rng(0)
    corners = random.choice([-1, 1], (300, 2))
    rows, labels = corners + random.normal(0, 0.3, (300, 2)), corners.prod(axis=1)
    assert make(prototypes_per_class=2).fit(rows, labels).score(rows, labels) > 0.98


@pytest.mark.parametrize(("load", "sklvq"), [(load_breast_cancer, 0.9679), (load_wine, 0.9888)])
def test_gmlvq_is_as_accurate_as_sklvq(load, sklvq):
    """benchmarks/sklvq_reference.py measured sklvq 0.1.2 on the same folds."""
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=4, random_state=0)
    model = make_pipeline(StandardScaler(), GMLVQ())
    accuracy = cross_val_score(model, *load(return_X_y=True), cv=folds).mean()
    assert accuracy == pytest.approx(sklvq, abs=0.005)
