"""What our estimators share of scikit-learn's interface."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

ROUNDING = 1e-6


def varying_columns(rows: np.ndarray) -> np.ndarray:
    """A constant that was saved with 8 digits here and 9 there must not be scaled up to 1."""
    low, high = rows.min(axis=0), rows.max(axis=0)
    return high - low > ROUNDING * np.maximum(np.abs(low), np.abs(high))


class Classifier(ClassifierMixin, BaseEstimator):
    """Input checks and `predict` for an estimator that defines `decision_function`."""

    def _training_rows(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rows, class numbers and weights, without the rows of weight 0. Sets `classes_`."""
        rows, labels = validate_data(self, X, y, dtype=np.float64, **self._gaps())
        check_classification_targets(labels)
        weights = _check_sample_weight(sample_weight, rows, ensure_non_negative=True)
        kept = weights > 0
        self.classes_, classes = np.unique(labels[kept], return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("The training rows hold only one class.")
        if len(self.classes_) > 2 and not self.__sklearn_tags__().classifier_tags.multi_class:
            raise ValueError("Only binary classification is supported.")
        return rows[kept], classes, weights[kept]

    def _new_rows(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False, **self._gaps())

    def _gaps(self) -> dict[str, Any]:
        allowed = self.__sklearn_tags__().input_tags.allow_nan
        return {"ensure_all_finite": "allow-nan" if allowed else True}

    def predict(self, X: ArrayLike) -> np.ndarray:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]


class LogOddsClassifier(Classifier):
    """A classifier of two classes whose `decision_function` is the second one's log-odds."""

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        log_odds = self.decision_function(X)
        return expit(np.column_stack([-log_odds, log_odds]))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
