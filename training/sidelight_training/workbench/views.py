"""What the linked views show. Each leaves out the excluded rows."""

from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.manifold import smacof

from sidelight.errors import UnusableInputError
from sidelight_training.classifiers.preprocessing import Preprocessor
from sidelight_training.protocol.method import Progress
from sidelight_training.workbench import layouts, projections, scores
from sidelight_training.workbench.choices import Comparison, View
from sidelight_training.workbench.work import Work

BINS = 16


def observation_map(work: Work, view: View, progress: Progress) -> dict[str, Any]:
    table, included = work.table, work.included()
    values = table.encoded(view).columns(table.in_use(view))[included]
    if not values.size:
        raise UnusableInputError("no_features", "Tick at least one feature.")
    rows = Preprocessor.fit(values, view.scaling, view.distance == "cosine").transform(values)
    labels = table.data.labels[included]
    if view.projection == "gmlvq":
        projection = projections.learned_plane(rows, labels)
    elif view.distance == "learned":
        projection = projections.project_by_learned_metric(view.projection, rows, labels, progress)
    else:
        projection = projections.project(view.projection, rows, progress)
    points = np.full((len(included), 2), np.nan)
    points[included] = projection.points / (np.ptp(projection.points) or 1)
    x, y = points.T.round(6)
    return {
        "x": x,
        "y": y,
        "trustworthiness": projection.trustworthiness,
        "distance_correlation": projection.distance_correlation,
        "note": projection.note,
    }


def feature_scores(work: Work, comparison: Comparison, progress: Progress) -> dict[str, Any]:
    table, included, name = work.table, work.included(), comparison.view.score
    values = np.asfortranarray(table.encoded(comparison.view).values[included])
    chosen = table.mask(comparison.rows)[included]
    if name == "consensus":
        result = scores.consensus(values, chosen, progress)
    else:
        result = scores.score_features(name, values, chosen, progress)
    return vars(result) | {"histograms": [_histogram(column, chosen) for column in values.T]}


def usual_range(values: np.ndarray) -> tuple[float, float]:
    """Without the outermost hundredths, so that one outlier does not flatten a scale."""
    # A regular sample is enough for a scale, and keeps a selection instant on large tables.
    low, high = np.quantile(values[:: 1 + len(values) // 2000], [0.01, 0.99], method="nearest")
    return (low, high) if low < high else (values.min(), values.max())


def feature_map(work: Work, view: View, progress: Progress) -> dict[str, Any]:
    """Multidimensional scaling of 1 - |correlation|."""
    names, values = work.table.data.features, work.table.encoded(view).values[work.included()]
    progress("Correlating", 0, 0)
    if view.correlation == "spearman":
        values = rankdata(values, axis=0, nan_policy="omit")
    standard = Preprocessor.fit(values).transform(values)
    correlations = standard.T @ standard / len(standard)
    if len(names) == 1:
        return {"x": [0], "y": [0], "closest": [None]}
    distances = np.clip(1 - np.abs(correlations), 1e-3, 1)
    np.fill_diagonal(distances, 0)
    points = layouts.pca(smacof(distances, n_init=2, random_state=0)[0])
    x, y = (points - (points.min(axis=0) + points.max(axis=0)) / 2).T
    np.fill_diagonal(distances, np.inf)
    closest = [
        {"name": names[other], "correlation": correlations[at, other]}
        for at, other in enumerate(distances.argmin(axis=1))
    ]
    return {"x": x, "y": y, "closest": closest}


def _histogram(column: np.ndarray, chosen: np.ndarray) -> dict[str, Any]:
    known = ~np.isnan(column)
    values, chosen = column[known], chosen[known]
    low, high = usual_range(values) if known.any() else (0.0, 0.0)
    count = int(min(BINS, high - low + 1)) if (values == values.round()).all() else BINS
    bins = np.clip((values - low) * (count / (high - low or 1)), 0, count - 1).astype(int)
    rest, inside = np.bincount(bins + count * chosen, minlength=2 * count).reshape(2, count)
    return {"chosen": inside, "rest": rest, "low": low, "high": high}
