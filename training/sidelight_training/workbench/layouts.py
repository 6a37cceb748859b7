"""The projections that scikit-learn lacks. Each maps rows [n, k] to points [n, 2]."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.sparse.linalg import lsqr
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import pairwise_distances_argmin
from sklearn.neighbors import kneighbors_graph

from sidelight_training.protocol.method import Progress

TINY = 1e-12
ROWS_AT_ONCE = 4000


def in_plane(coordinates: np.ndarray) -> np.ndarray:
    """The first two columns, with zeros for any that is missing."""
    return np.pad(coordinates[:, :2], [(0, 0), (0, max(0, 2 - coordinates.shape[1]))])


def pca(rows: np.ndarray) -> np.ndarray:
    return in_plane(PCA(min(2, *rows.shape), random_state=0).fit_transform(rows))


def fastmap(rows: np.ndarray) -> np.ndarray:
    """Each axis joins two far-apart rows (Faloutsos and Lin 1995)."""
    axes = []
    for _ in range(2):
        first = rows[np.linalg.norm(rows - rows[0], axis=1).argmax()]
        offsets = rows - first
        direction = offsets[np.linalg.norm(offsets, axis=1).argmax()]
        direction = direction / max(float(np.linalg.norm(direction)), TINY)
        axes.append(offsets @ direction)
        rows = offsets - np.outer(axes[-1], direction)
    return np.column_stack(axes)


def idmap(rows: np.ndarray, progress: Progress, sweeps: int = 40) -> np.ndarray:
    """FastMap, improved by the Force Scheme (Minghim, Paulovich and Lopes 2006)."""
    wanted = squareform(pdist(rows))
    points = fastmap(rows) @ np.array([1, 1j])
    random = np.random.default_rng(0)
    for sweep in range(sweeps):
        progress("Moving points", sweep, sweeps)
        pace = (1 - sweep / sweeps) / 8
        for anchor in random.permutation(len(rows)):
            offsets = points - points[anchor]
            lengths = np.abs(offsets)
            points += offsets * (pace * (wanted[anchor] - lengths) / np.maximum(lengths, TINY))
    return np.column_stack([points.real, points.imag])


def sammon(rows: np.ndarray, progress: Progress, iterations: int = 150) -> np.ndarray:
    """Minimise the sum of (wanted - shown)^2 / wanted over all pairs (Sammon 1969)."""
    wanted = pdist(rows)
    weights = np.where(wanted > TINY, 1 / np.maximum(wanted, TINY), 0) / wanted.sum()
    steps = iter(range(iterations + 1))

    def stress(flat: np.ndarray) -> tuple[float, np.ndarray]:
        points = flat.reshape(-1, 2)
        shown = pdist(points)
        error = weights * (shown - wanted)
        pull = squareform(2 * error / np.maximum(shown, TINY))
        gradient = pull.sum(axis=1)[:, None] * points - pull @ points
        return error @ (shown - wanted), gradient.ravel()

    result = minimize(
        stress,
        pca(rows).ravel(),
        jac=True,
        method="L-BFGS-B",
        callback=lambda _: progress("Lowering the stress", next(steps), iterations),
        options={"maxiter": iterations, "gtol": 0, "ftol": 1e-8},
    )
    return result.x.reshape(-1, 2)


def control_rows(rows: np.ndarray, count: int) -> np.ndarray:
    """The indices of about `count` rows that cover the table: those nearest k-means centres."""
    sample = np.unique(np.random.default_rng(0).permutation(rows)[:4000], axis=0)
    clusters = KMeans(min(count, len(sample)), n_init=1, max_iter=10, random_state=0).fit(sample)
    return np.unique(pairwise_distances_argmin(clusters.cluster_centers_, rows))


def lamp(rows: np.ndarray, controls: np.ndarray, control_points: np.ndarray) -> np.ndarray:
    """Give each row the rigid map that best fits the control rows near it (Joia et al. 2011)."""
    products = np.einsum("ck,cp->ckp", controls, control_points).reshape(len(controls), -1)
    placed = []
    for start in range(0, len(rows), ROWS_AT_ONCE):
        block = rows[start : start + ROWS_AT_ONCE]
        weights = 1 / np.maximum(cdist(block, controls, "sqeuclidean"), TINY)
        weights /= weights.sum(axis=1, keepdims=True)
        center, image = weights @ controls, weights @ control_points
        covariance = (weights @ products).reshape(len(block), -1, 2)
        covariance -= center[:, :, None] * image[:, None, :]
        left, _, right = np.linalg.svd(covariance, full_matrices=False)
        placed.append(np.einsum("nk,nkp->np", block - center, left @ right) + image)
    return np.vstack(placed)


def lsp(
    rows: np.ndarray, control_indices: np.ndarray, control_points: np.ndarray, neighbors: int = 10
) -> np.ndarray:
    """Put each row amid its neighbours, and the control rows in place (Paulovich et al. 2008)."""
    count, neighbors = len(rows), min(neighbors, len(rows) - 1)
    identity = sparse.identity(count, format="csr")
    laplacian = identity - kneighbors_graph(rows, neighbors) / neighbors
    system = sparse.vstack([laplacian, identity[control_indices]]).tocsr()
    wanted = np.vstack([np.zeros((count, 2)), control_points])
    # A clique of rows that reaches no control row stays where its start puts it.
    start = control_points[pairwise_distances_argmin(rows, rows[control_indices])]
    axes = [lsqr(system, wanted[:, axis], x0=start[:, axis], iter_lim=400)[0] for axis in (0, 1)]
    return np.column_stack(axes)


def triangulate(
    rows: np.ndarray, start: np.ndarray, landmarks: np.ndarray, landmark_points: np.ndarray
) -> np.ndarray:
    """Move each point so that its distances to fixed landmarks come near its row's."""
    placed = []
    for first in range(0, len(rows), ROWS_AT_ONCE):
        wanted = cdist(rows[first : first + ROWS_AT_ONCE], landmarks)
        points = start[first : first + ROWS_AT_ONCE]
        for _ in range(8):  # Guttman's update, for one free point
            ratio = wanted / np.maximum(cdist(points, landmark_points), TINY)
            push = ratio.sum(axis=1)[:, None] * points - ratio @ landmark_points
            points = landmark_points.mean(axis=0) + push / len(landmarks)
        placed.append(points)
    return np.vstack(placed)
