"""A design as one estimator, so that every fitted step stays inside whichever fold fits it."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score
from sklearn.utils import Tags

from sidelight.errors import UnusableInputError
from sidelight_training.classifiers.base import LogOddsClassifier
from sidelight_training.classifiers.calibration import fit_sigmoid
from sidelight_training.classifiers.catalogue import CLASSIFIERS
from sidelight_training.classifiers.design import Design
from sidelight_training.classifiers.folds import patient_folds
from sidelight_training.classifiers.lvq import GLVQ, GMLVQ
from sidelight_training.classifiers.neighbors import vote_log_odds
from sidelight_training.classifiers.preprocessing import Preprocessor

INNER_FOLDS = 3

# The network's limit on iterations is part of its regularisation. Folds are fitted on threads,
# where catch_warnings is not safe.
warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn.neural_network")


class Rows(NamedTuple):
    features: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    def take(self, chosen: np.ndarray) -> "Rows":
        return Rows(*(column[chosen] for column in self))


class ClassifierPipeline(LogOddsClassifier):
    """Impute, scale, balance, classify and calibrate.

    The grid search and the calibration use held-out scores from inner folds over `groups`, the
    patients. Those scores are not balanced, so calibrated probabilities suit the true prevalence.
    """

    def __init__(self, design: Design) -> None:
        self.design = design

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        rows = Rows(*self._training_rows(X, y, sample_weight))
        patients = np.arange(len(rows.labels)) if groups is None else np.asarray(groups)
        if groups is not None and sample_weight is not None:
            patients = patients[np.asarray(sample_weight) > 0]

        choices = self.design.parameter_sets()
        inner = len(choices) > 1 or self.design.calibrates
        folds = self._inner_folds(rows.labels, patients) if inner else []
        trials = [self._held_out_scores(rows, folds, parameters) for parameters in choices]
        best = _best_trial(trials, rows, folds) if len(choices) > 1 else 0

        self.parameters_ = choices[best]
        self.preprocessor_, self.estimator_ = self._fit_once(rows, self.parameters_)
        self.slope_, self.intercept_ = 1.0, 0.0
        if self.design.calibrates:
            # With too few patients of a class to hold any out, only the training scores are left.
            center, spread = _score_scale(self.preprocessor_, self.estimator_, rows.features)
            scores = (
                trials[best] if folds else (self.decision_function(rows.features) - center) / spread
            )
            slope, intercept = fit_sigmoid(scores, rows.labels, rows.weights)
            self.slope_, self.intercept_ = slope / spread, intercept - slope * center / spread
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        rows = self._new_rows(X)
        scores = _scores(self.estimator_, self.preprocessor_.transform(rows))
        return self.slope_ * scores + self.intercept_

    def _inner_folds(self, labels: np.ndarray, patients: np.ndarray) -> list[np.ndarray]:
        fold = patient_folds(patients, labels, INNER_FOLDS, self.design.seed)
        held_out = [fold == number for number in np.unique(fold)]
        return held_out if all(_both_classes(labels[~held]) for held in held_out) else []

    def _held_out_scores(
        self, rows: Rows, folds: list[np.ndarray], parameters: dict[str, Any]
    ) -> np.ndarray:
        scores = np.zeros(len(rows.labels))
        for held in folds:
            preprocessor, estimator = self._fit_once(rows.take(~held), parameters)
            center, spread = _score_scale(preprocessor, estimator, rows.features[~held])
            raw = _scores(estimator, preprocessor.transform(rows.features[held]))
            scores[held] = (raw - center) / spread
        return scores

    def _fit_once(
        self, rows: Rows, parameters: dict[str, Any]
    ) -> tuple[Preprocessor, BaseEstimator]:
        design = self.design
        preprocessor = Preprocessor.fit(rows.features, design.scaling, design.unit_rows)
        features, labels, weights = _balanced(rows, design)
        if design.learned_metric:
            metric = GMLVQ().fit(preprocessor.transform(features), labels, weights)
            preprocessor = replace(preprocessor, omega=metric.omega_)
        estimator = design.estimator(parameters)
        weighted = (weights != 1).any() and CLASSIFIERS[design.classifier].takes_weights
        extra = {"sample_weight": weights} if weighted else {}
        try:
            estimator.fit(preprocessor.transform(features), labels, **extra)
        except (ValueError, TypeError) as error:
            message = f"{design.classifier} can't be fitted with {parameters}: {error}"
            raise UnusableInputError("cannot_fit", message) from error
        return preprocessor, estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _balanced(rows: Rows, design: Design) -> Rows:
    if design.balancing == "weights":
        totals = np.bincount(rows.labels, rows.weights)
        return rows._replace(weights=rows.weights * (totals.mean() / totals)[rows.labels])
    if design.balancing == "subsample":
        fewer, more = sorted((np.flatnonzero(rows.labels == c) for c in (0, 1)), key=len)
        sample = np.random.default_rng(design.seed).permutation(more)
        sample = sample[: design.subsample_ratio * len(fewer)]
        return rows.take(np.sort(np.concatenate([fewer, sample])))
    return rows


def _scores(estimator: BaseEstimator, features: np.ndarray) -> np.ndarray:
    if hasattr(estimator, "decision_function"):
        return estimator.decision_function(features)
    probability = estimator.predict_proba(features)[:, 1]
    if isinstance(estimator, RandomForestClassifier):
        return vote_log_odds(probability)
    return logit(np.clip(probability, 1e-15, 1 - 1e-15))


def _score_scale(
    preprocessor: Preprocessor, estimator: BaseEstimator, features: np.ndarray
) -> tuple[float, float]:
    """Where a model's scores lie. Prototypes drift, so two fits' raw scores can't be pooled."""
    if not isinstance(estimator, GLVQ):
        return 0.0, 1.0
    scores = _scores(estimator, preprocessor.transform(features))
    return float(scores.mean()), float(scores.std()) or 1.0


def _best_trial(trials: list[np.ndarray], rows: Rows, folds: list[np.ndarray]) -> int:
    """By AUROC summed over the folds. The first wins a tie."""
    usable = [held for held in folds if _both_classes(rows.labels[held])]
    merits = [
        sum(
            roc_auc_score(rows.labels[held], scores[held], sample_weight=rows.weights[held])
            for held in usable
        )
        for scores in trials
    ]
    return int(np.argmax(merits))


def _both_classes(labels: np.ndarray) -> bool:
    return bool(0 < labels.sum() < len(labels))
