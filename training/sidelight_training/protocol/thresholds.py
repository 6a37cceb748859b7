"""The operating point: a row is marked when its score is at or above the threshold."""

import numpy as np

from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.recipe import OperatingPoint

DEFAULT_FALSE_MARKS = 4.0
# Where volumes have few candidates, four false marks would mark nearly all of them.
DEFAULT_MOST_MARKED = 0.2


def settle_rule(rule: OperatingPoint, data: Dataset) -> OperatingPoint:
    """Candidates get a budget of false marks unless a rule was chosen."""
    if not data.detection or rule.false_marks is not None or rule.sensitivity is not None:
        return rule
    budget = min(DEFAULT_FALSE_MARKS, DEFAULT_MOST_MARKED * data.negatives_per_volume)
    return rule.model_copy(update={"false_marks": float(f"{budget:.2g}")})


def describe_rule(rule: OperatingPoint) -> str:
    if rule.false_marks is not None:
        words = f"the lowest threshold that gives at most {rule.false_marks:g} false marks a volume"
    elif rule.sensitivity is not None:
        words = f"the highest threshold that gives a sensitivity of {rule.sensitivity:.0%}"
    else:
        words = "the threshold with the highest sum of sensitivity and specificity"
    return words + (f", but not under {rule.lowest:g}" if rule.lowest else "")


def lesion_scores(data: Dataset, scores: np.ndarray) -> np.ndarray:
    """Each lesion's best score in any view: -inf for one that gave no candidate."""
    best = np.full(len(data.lesion_patients), -np.inf)
    np.maximum.at(best, data.lesions[data.labels], scores[data.labels])
    return best


def choose_threshold(data: Dataset, scores: np.ndarray, rule: OperatingPoint) -> float:
    """Thresholds lie midway between scores, so that rounding in the frozen graph moves no mark."""
    edges = np.unique(np.concatenate([[0.0], scores, [1.0]]))
    cuts = (edges[:-1] + edges[1:]) / 2
    negatives, lesions = np.sort(scores[~data.labels]), np.sort(lesion_scores(data, scores))
    false_marks = len(negatives) - negatives.searchsorted(cuts)
    found = len(lesions) - lesions.searchsorted(cuts)
    if rule.false_marks is not None:
        allowed = cuts[false_marks <= rule.false_marks * data.volume_counts.sum()]
        threshold = allowed[0] if len(allowed) else 1.0
    elif rule.sensitivity is not None:
        threshold = cuts[found / len(lesions) >= min(rule.sensitivity, found[0] / len(lesions))][-1]
    else:
        threshold = cuts[np.argmax(found / len(lesions) - false_marks / len(negatives))]
    return max(float(threshold), rule.lowest)
