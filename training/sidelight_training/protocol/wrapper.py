"""Step C: which features to keep, judged by a classifier's error on left-out patients."""

from functools import partial

import numpy as np

from sidelight_training.classifiers.design import Design
from sidelight_training.classifiers.folds import patient_folds
from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.discriminant_lopo import FisherLopo, FoldSums, QuadraticLopo
from sidelight_training.protocol.folds import in_threads, leave_patients_out, splits
from sidelight_training.protocol.held_out import fit_rows
from sidelight_training.protocol.logistic_lopo import LogisticLopo
from sidelight_training.protocol.metrics import RankingError
from sidelight_training.protocol.recipe import Recipe
from sidelight_training.protocol.selection import SelectionPath, Step, forward_selection

LINEAR_CLASSIFIERS = ("fisher", "logistic", "linear-svm", "dummy")
# Without an exact shortcut, a cheap heat over all features picks a few to judge in full.
HEAT_FOLDS = 3
# A large table enters the heat with a sample of its patients, at least this large.
HEAT_ROWS, HEAT_PATIENTS_A_CLASS = 4000, 50
FINALISTS = 3
LOGISTIC_FINALISTS = 10


def select_features(data: Dataset, recipe: Recipe) -> tuple[SelectionPath, str | None]:
    """The path, and the classifier that judged it."""
    count = len(data.features)
    if not recipe.selection.enabled:
        return SelectionPath(list(range(count)), [], [], count), None
    search = _Search(data, recipe)
    paths = {wrapper: search.run(wrapper) for wrapper in wrappers_of(recipe)}
    best = min(paths, key=lambda wrapper: paths[wrapper].errors[paths[wrapper].kept - 1])
    return paths[best], best


def selected_names(data: Dataset, recipe: Recipe) -> list[str]:
    return [data.features[index] for index in select_features(data, recipe)[0].chosen]


def wrappers_of(recipe: Recipe) -> tuple[str, ...]:
    """A classifier that can bend must not lose the features that only a bent boundary can use."""
    if recipe.selection.wrapper != "auto":
        return (recipe.selection.wrapper,)
    linear = recipe.design.classifier in LINEAR_CLASSIFIERS
    return ("fisher",) if linear else ("fisher", "quadratic")


class _Search:
    def __init__(self, data: Dataset, recipe: Recipe) -> None:
        fold = leave_patients_out(data.patients, data.labels, recipe.folds, recipe.seed)
        order = np.argsort(fold, kind="stable")
        self._data, self._fold, self._recipe = data.take(order), fold[order], recipe
        self._per_volume = data.negatives_per_volume
        self._error = self._error_on(self._data)

    def run(self, wrapper: str) -> SelectionPath:
        data, recipe = self._data, self._recipe
        weights = np.ones(len(data.labels)) if data.weights is None else data.weights
        if wrapper in ("fisher", "quadratic"):
            kind = FisherLopo if wrapper == "fisher" else QuadraticLopo
            lopo = kind(FoldSums(data.values, self._fold), data.labels, weights)
            addition = partial(self._by_discriminant, lopo)
        elif wrapper == "logistic":
            logistic = LogisticLopo(data.values, data.labels, weights, self._fold)
            addition = partial(self._by_logistic, logistic)
        else:
            same = wrapper == recipe.design.classifier
            design = recipe.design if same else Design(classifier=wrapper)
            one_fit = design.model_copy(update={"grid_search": False, "calibration": "none"})
            addition = partial(self._by_refitting, one_fit)
        return forward_selection(addition, len(data.features), recipe.selection)

    def _by_discriminant(self, lopo: FisherLopo | QuadraticLopo, chosen: list[int]) -> Step:
        best = min(self._remaining(chosen), key=lambda new: self._error(lopo.scores_with(new)))
        lopo.add(best)
        return self._best_of({best: lopo.scores})

    def _by_logistic(self, lopo: LogisticLopo, chosen: list[int]) -> Step:
        promise = lopo.promise()
        finalists = sorted(self._remaining(chosen), key=lambda new: -promise[new])
        step = self._best_of({new: lopo.scores_with(new) for new in finalists[:LOGISTIC_FINALISTS]})
        lopo.add(step.feature)
        return step

    def _by_refitting(self, design: Design, chosen: list[int]) -> Step:
        def scores_with(data: Dataset, fold: np.ndarray, new: int) -> np.ndarray:
            narrow = data.with_features([data.features[index] for index in [*chosen, new]])
            scores = np.empty(len(fold))
            for fitted, held in splits(fold):
                model = fit_rows(design, narrow, fitted)
                scores[held] = model.decision_function(narrow.values[held])
            return scores

        tried = self._remaining(chosen)
        if len(tried) > FINALISTS:
            sample, seed = self._heat_patients(), self._recipe.seed
            heat = patient_folds(sample.patients, sample.labels, HEAT_FOLDS, seed)
            error = self._error_on(sample)
            errors = in_threads(lambda new: error(scores_with(sample, heat, new)), tried)
            tried = [tried[place] for place in np.argsort(errors, kind="stable")[:FINALISTS]]
        scores = in_threads(partial(scores_with, self._data, self._fold), tried)
        return self._best_of(dict(zip(tried, scores, strict=True)))

    def _heat_patients(self) -> Dataset:
        data = self._data
        rarer = min(data.patients_with(rows).sum() for rows in (data.labels, ~data.labels))
        parts = max(1, min(len(data.labels) // HEAT_ROWS, rarer // HEAT_PATIENTS_A_CLASS))
        return data.take(patient_folds(data.patients, data.labels, parts, self._recipe.seed) == 0)

    def _error_on(self, data: Dataset) -> RankingError:
        by_froc = self._recipe.selection.criterion == "froc"
        return RankingError(data.labels, data.weights, self._per_volume if by_froc else None)

    def _remaining(self, chosen: list[int]) -> list[int]:
        return [index for index in range(len(self._data.features)) if index not in chosen]

    def _best_of(self, scores: dict[int, np.ndarray]) -> Step:
        best = min(scores, key=lambda new: self._error(scores[new]))
        spread = self._error.standard_error(scores[best], self._data.patients)
        return Step(best, self._error(scores[best]), spread)
