"""How well each feature separates some rows from the rest. Higher is better, and 0 is useless."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import chi2_contingency, rankdata
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_selection import RFE, f_classif
from sklearn.linear_model import LogisticRegression

from sidelight.errors import UnusableInputError
from sidelight_training.classifiers.fisher import FisherDiscriminant
from sidelight_training.classifiers.preprocessing import Preprocessor
from sidelight_training.protocol.method import Progress
from sidelight_training.workbench.sampling import sample_both_sides

LARGEST_SCORE = 1e12  # a feature that is constant on each side has an infinite F


def anova(rows: np.ndarray, chosen: np.ndarray, _: Progress) -> np.ndarray:
    with np.errstate(divide="ignore"):
        statistic = f_classif(rows, chosen)[0]
    # Rounding can leave a perfect feature's within-group variance just under zero.
    return np.minimum(np.abs(statistic), LARGEST_SCORE)


def chi_squared(rows: np.ndarray, chosen: np.ndarray, _: Progress) -> np.ndarray:
    """Pearson's statistic over up to ten bins, less what chance gives (the degrees of freedom)."""
    scores = []
    for column in rows.T:
        values, bins = np.unique(column, return_inverse=True)
        if len(values) > 10:
            deciles = np.quantile(column, np.linspace(0.1, 0.9, 9))
            bins = np.digitize(column, deciles) + np.digitize(column, deciles, right=True)
        counts = np.stack([np.bincount(bins, side) for side in (chosen, ~chosen)])
        test = chi2_contingency(counts[:, counts.any(axis=0)], correction=False)
        scores.append(max(test.statistic - test.dof, 0))
    return np.array(scores)


def iterative_relief(rows: np.ndarray, chosen: np.ndarray, progress: Progress) -> np.ndarray:
    """I-Relief (Sun 2007): weights that widen each row's expected margin, nearest miss less hit."""
    same = chosen[:, None] == chosen
    hits = same & ~np.eye(len(rows), dtype=bool)
    shares = 1 / same.sum(axis=1)
    weights = np.full(rows.shape[1], rows.shape[1] ** -0.5)
    rounds = 12
    for number in range(rounds):
        progress("I-Relief", number, rounds)
        distances = cdist(rows * weights, rows * weights, "cityblock")
        closeness = -distances / max(distances.std(), 1e-12)
        pull = softmax(np.where(same, -np.inf, closeness), axis=1)
        pull -= softmax(np.where(hits, closeness, -np.inf), axis=1)
        nearness = softmax(np.where(hits | ~same, closeness, -np.inf), axis=1)
        inlier = (nearness * shares * hits).sum(axis=1)
        pull *= (shares * inlier)[:, None]
        margins = np.array([np.vdot(pull, np.abs(column[:, None] - column)) for column in rows.T])
        if margins.max() <= 0:
            return np.zeros_like(weights)
        previous, weights = weights, np.maximum(margins, 0) / np.linalg.norm(margins[margins > 0])
        if np.abs(weights - previous).max() < 0.005:
            break
    return weights


def extra_trees(rows: np.ndarray, chosen: np.ndarray, _: Progress) -> np.ndarray:
    trees = ExtraTreesClassifier(100, min_samples_leaf=5, class_weight="balanced", random_state=0)
    return trees.fit(rows, chosen).feature_importances_


def randomized_logistic(rows: np.ndarray, chosen: np.ndarray, progress: Progress) -> np.ndarray:
    """Stability selection (Meinshausen and Buehlmann 2010): how often the lasso keeps a feature.

    Each round takes half of each side's rows, and halves a random half of the features.
    """
    random = np.random.default_rng(0)
    sides = [np.flatnonzero(side) for side in (chosen, ~chosen)]
    strongest = np.abs(rows[chosen].mean(axis=0) - rows[~chosen].mean(axis=0)).max()
    kept, rounds = np.zeros(rows.shape[1]), 60
    for number, slack in enumerate(np.geomspace(1.5, 15, rounds)):
        progress("Randomised logistic regression", number, rounds)
        half = np.concatenate([random.permutation(side)[: (len(side) + 1) // 2] for side in sides])
        # At a slack of 1 the penalty is just strong enough to drop even the best feature.
        inverse_penalty = slack * 4 / (len(half) * max(strongest, 1e-6))
        lasso = LogisticRegression(
            C=inverse_penalty,
            l1_ratio=1,
            solver="liblinear",
            class_weight="balanced",
            tol=1e-3,
            random_state=0,
        )
        lasso.fit(rows[half] * random.choice([0.5, 1], rows.shape[1]), chosen[half])
        kept += lasso.coef_[0] != 0
    return kept / rounds


def recursive_elimination(rows: np.ndarray, chosen: np.ndarray, _: Progress) -> np.ndarray:
    """How many rounds a feature outlasts, when Fisher's discriminant drops its least weight."""
    if rows.shape[1] == 1:
        return np.ones(1)
    step = 1 + rows.shape[1] // 150
    ranking = RFE(FisherDiscriminant(0.1), n_features_to_select=1, step=step).fit(rows, chosen)
    return (ranking.ranking_.max() + 1 - ranking.ranking_).astype(float)


@dataclass(frozen=True)
class Method:
    title: str
    score: Callable[[np.ndarray, np.ndarray, Progress], np.ndarray]
    most_rows: float = np.inf


METHODS = {
    "anova": Method("One-way ANOVA", anova),
    "chi2": Method("Chi-squared", chi_squared),
    "relief": Method("I-Relief", iterative_relief, 600),
    "trees": Method("Extremely randomised trees", extra_trees, 20_000),
    "stability": Method("Randomised logistic regression", randomized_logistic, 20_000),
    "elimination": Method("Recursive elimination", recursive_elimination, 20_000),
}


@dataclass(frozen=True)
class Scores:
    """`ranks` is set by the consensus: each method's rank of each feature, from 1."""

    values: np.ndarray
    note: str = ""
    ranks: dict[str, np.ndarray] | None = None


def score_features(name: str, rows: np.ndarray, chosen: np.ndarray, progress: Progress) -> Scores:
    if min(chosen.sum(), (~chosen).sum()) < 2:
        message = "Scoring needs at least two rows on each side of the comparison."
        raise UnusableInputError("nothing_to_compare", message)
    method, note = METHODS[name], ""
    if len(rows) > method.most_rows:
        sample = sample_both_sides(chosen, int(method.most_rows))
        rows, chosen = rows[sample], chosen[sample]
        note = f"{method.title} used a sample of {len(sample):,} rows."
    rows = Preprocessor.fit(rows).transform(rows)
    varies = np.ptp(rows, axis=0) > 0
    values = np.zeros(rows.shape[1])
    if varies.any():
        values[varies] = method.score(rows[:, varies], chosen, progress)
    return Scores(values, note)


def consensus(rows: np.ndarray, chosen: np.ndarray, progress: Progress) -> Scores:
    """Borda's count over all the methods: 1 means first in every one of them."""
    results = {}
    for number, (name, method) in enumerate(METHODS.items()):

        def report(*_: object, title: str = method.title, done: int = number) -> None:
            progress(title, done, len(METHODS))

        report()
        results[name] = score_features(name, rows, chosen, report)
    ranks = {name: rankdata(-result.values) for name, result in results.items()}
    values = 1 - (np.mean(list(ranks.values()), axis=0) - 1) / rows.shape[1]
    return Scores(values, " ".join(r.note for r in results.values() if r.note), ranks)
