"""What the prototype classifiers show of their training: learning curves and relevances."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sidelight_training.classifiers.pipeline import ClassifierPipeline
from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.metrics import auroc

MOST_ROWS = 10_000  # over all splits together
MOST_FEATURES_SHOWN = 12


@dataclass(frozen=True)
class Trace:
    """Some rows' labels, and their scores at each iteration: [iterations + 1, rows]."""

    labels: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, model: ClassifierPipeline, data: Dataset, rows: np.ndarray, splits: int) -> Self:
        rows = np.random.default_rng(0).permutation(rows)[: MOST_ROWS // splits]
        prepared = model.preprocessor_.transform(data.values[rows])
        stages = model.estimator_.staged_decision_function(prepared)
        return cls(data.labels[rows], np.array(list(stages)))


def learning_curves(training: list[Trace], validation: list[Trace]) -> dict[str, Any]:
    """One trace of each kind for each split."""
    return {"training": _curves(training, training), "validation": _curves(validation, training)}


def _curves(traces: list[Trace], training: list[Trace]) -> dict[str, Any]:
    """A row's call is the class of its nearest prototype."""
    labels = np.concatenate([trace.labels for trace in traces])
    wrong = (np.hstack([trace.scores for trace in traces]) > 0) != labels
    sides = {"error": labels | True, "positive_error": labels, "negative_error": ~labels}
    curves = {name: wrong[:, rows].mean(axis=1) for name, rows in sides.items() if rows.any()}
    if not all(0 < trace.labels.mean() < 1 for trace in traces):
        # Splits that lack a class must be pooled, so put each one's scores on its training scale.
        scaled = [
            (trace.scores - own.scores.mean(axis=1, keepdims=True))
            / np.maximum(own.scores.std(axis=1, keepdims=True), 1e-12)
            for trace, own in zip(traces, training, strict=True)
        ]
        traces = [Trace(labels, np.hstack(scaled))]
    areas = [[auroc(trace.labels, stage) for stage in trace.scores] for trace in traces]
    return curves | {"auroc": np.mean(areas, axis=0)}


def relevances(matrices: list[np.ndarray], features: list[str]) -> dict[str, Any]:
    """The mean over the splits, for the most relevant features."""
    matrix = np.mean(matrices, axis=0)
    best = np.argsort(-np.diag(matrix))[:MOST_FEATURES_SHOWN]
    return {"features": [features[at] for at in best], "matrix": matrix[np.ix_(best, best)]}
