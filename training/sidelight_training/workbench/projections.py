"""The observation map: a projection of the rows, and how faithful it is."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from sklearn.manifold import TSNE, trustworthiness
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from sidelight.errors import UnusableInputError
from sidelight_training.classifiers.lvq import GMLVQ
from sidelight_training.protocol.method import Progress
from sidelight_training.workbench import layouts

JUDGED_ROWS = 600
FLATTERS = "Learned from these labels, so the separation flatters."


@dataclass(frozen=True)
class Projection:
    """`trustworthiness`: are neighbours on the map true neighbours? (0.5 is chance, 1 is best.)

    `distance_correlation`: Spearman's, between distances on the map and in the table.
    """

    points: np.ndarray
    trustworthiness: float
    distance_correlation: float
    note: str = ""


def _lamp(rows: np.ndarray, progress: Progress) -> np.ndarray:
    controls = rows[layouts.control_rows(rows, int(np.clip(3 * np.sqrt(len(rows)), 10, 200)))]
    return layouts.lamp(rows, controls, layouts.idmap(controls, progress))


def _lsp(rows: np.ndarray, progress: Progress) -> np.ndarray:
    controls = layouts.control_rows(rows, int(np.clip(len(rows) / 5, 10, 500)))
    return layouts.lsp(rows, controls, layouts.idmap(rows[controls], progress))


def _tsne(rows: np.ndarray, progress: Progress) -> np.ndarray:
    progress("Running t-SNE", 0, 0)
    start = layouts.pca(rows)
    perplexity = min(30, (len(rows) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, init=1e-4 * start / start.std(), max_iter=500, angle=0.7)
    with threadpool_limits(1, "openmp"):  # Its threads spin whenever another job holds a core.
        return tsne.fit_transform(rows).astype(float)


def _place_by_distances(rows: np.ndarray, landmarks: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Start from LAMP, then keep each row's distances to some landmarks, as the landmarks did."""
    landmarks, points = landmarks[:150], points[:150]
    placed = layouts.lamp(rows, landmarks, points)
    return layouts.triangulate(rows, placed, landmarks, points)


def _place_by_neighbors(rows: np.ndarray, landmarks: np.ndarray, points: np.ndarray) -> np.ndarray:
    distances, nearest = NearestNeighbors(n_neighbors=5).fit(landmarks).kneighbors(rows)
    around = points[nearest]
    # A neighbour in another island would drag the row into the sea between them.
    apart = np.linalg.norm(around - around[:, :1], axis=2)
    weights = (apart <= 0.1 * np.ptp(points)) / np.maximum(distances, layouts.TINY) ** 2
    return np.einsum("nk,nkp->np", weights / weights.sum(axis=1, keepdims=True), around)


@dataclass(frozen=True)
class Method:
    """Past `most_rows`, lay out that many landmarks and `place` the other rows among them."""

    title: str
    layout: Callable[[np.ndarray, Progress], np.ndarray]
    most_rows: float = np.inf
    place: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray] = _place_by_neighbors


METHODS = {
    "pca": Method("PCA", lambda rows, _: layouts.pca(rows)),
    "lsp": Method("LSP", _lsp, 20_000),
    "lamp": Method("LAMP", _lamp),
    "idmap": Method("IDMAP", layouts.idmap, 1500, _place_by_distances),
    "sammon": Method("Sammon", layouts.sammon, 1000, _place_by_distances),
    "tsne": Method("t-SNE", _tsne, 1500),
}


def project(name: str, rows: np.ndarray, progress: Progress) -> Projection:
    _require_spread(rows)
    method = METHODS[name]
    if len(rows) <= method.most_rows:
        return _judged(rows, method.layout(rows, progress))
    chosen = np.random.default_rng(0).permutation(len(rows))[: int(method.most_rows)]
    _require_spread(rows[chosen])
    landmark_points = method.layout(rows[chosen], progress)
    progress("Placing the other rows", 0, 0)
    points = method.place(rows, rows[chosen], landmark_points)
    points[chosen] = landmark_points
    note = f"Laid out on {len(chosen):,} landmarks; the other rows are placed among them."
    return _judged(rows, points, note)


def project_by_learned_metric(
    name: str, rows: np.ndarray, labels: np.ndarray, progress: Progress
) -> Projection:
    projection = project(name, rows @ _learn_metric(rows, labels).T, progress)
    return replace(projection, note=f"{projection.note} {FLATTERS}".strip())


def learned_plane(rows: np.ndarray, labels: np.ndarray) -> Projection:
    """The rows' main axes under GMLVQ's metric, drawn equally long, with positives to the right.

    The metric's own axes won't do: it never unlearns a direction in which the rows do not vary.
    """
    # The metric often shrinks to one direction. A trace of the plain one then picks the second.
    stretched = np.hstack([rows @ _learn_metric(rows, labels).T, 1e-3 * rows])
    points = layouts.pca(stretched)
    shares = points.var(axis=0) / stretched.var(axis=0).sum()
    points /= np.where(shares > layouts.TINY, points.std(axis=0), np.inf)
    points *= np.where(points[labels].mean(axis=0) < points[~labels].mean(axis=0), -1, 1)
    note = "The axes hold {:.0%} and {:.0%} of the learned distance.".format(*shares)
    return _judged(rows, points, f"{note} {FLATTERS}")


def _learn_metric(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Omega, from a GMLVQ that weighs the classes equally."""
    _require_spread(rows)
    if labels.all() or not labels.any():
        raise UnusableInputError("one_class", "A learned distance needs rows of both classes.")
    return GMLVQ().fit(rows, labels, 1 / np.bincount(labels)[labels.astype(int)]).omega_


def _require_spread(rows: np.ndarray) -> None:
    if len(rows) < 5 or not np.ptp(rows, axis=0).any():
        message = "A map needs five rows, and a feature in use that differs between them."
        raise UnusableInputError("nothing_to_project", message)


def _judged(rows: np.ndarray, points: np.ndarray, note: str = "") -> Projection:
    sample = np.random.default_rng(1).permutation(len(rows))[:JUDGED_ROWS]
    rows, shown = rows[sample], points[sample]
    if not np.ptp(rows, axis=0).any():
        return Projection(points, np.nan, np.nan, note)
    trust = trustworthiness(rows, shown, n_neighbors=min(10, (len(rows) - 1) // 2))
    return Projection(points, trust, spearmanr(pdist(rows), pdist(shown)).statistic, note)
