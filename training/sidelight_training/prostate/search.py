"""Choosing the penalty and the features by their loss on left-out patients."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from sidelight.errors import UnusableInputError
from sidelight.prostate.catalogue import SOURCES
from sidelight.prostate.facts import MODEL_NAME
from sidelight_training.prostate.models import LabelModel, RiskModel, StageEncoding, SurvivalModel
from sidelight_training.prostate.survival import Outcomes
from sidelight_training.prostate.terms import Basis
from sidelight_training.protocol.bootstrap import RESAMPLES
from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.folds import leave_patients_out, splits
from sidelight_training.protocol.recipe import Recipe
from sidelight_training.protocol.selection import SelectionPath, Step, forward_selection

PENALTIES = (1.0, 4.0, 16.0, 64.0)
# Every published model has these, so a small cohort is not asked to discover them again.
ESTABLISHED = ("psa", "grade_group", "gleason_primary", "gleason_secondary", "clinical_stage")
FEWEST_PATIENTS = 10


class Options(BaseModel):
    """A survival recipe's `options`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    route: Literal["cox", "classifier"] = "cox"
    alpha: float = 10
    beta: float = 1
    resamples: int = Field(default=RESAMPLES, ge=20)
    population: str = "one hospital"
    definition: str = (
        "PSA that rises again after surgery (commonly to 0.2 ng/mL or more), as the hospital "
        "recorded it"
    )
    caveats: list[str] = []


@dataclass(frozen=True)
class Sample:
    """Patients, with a column of `values` for each of `features`."""

    features: list[str]
    values: np.ndarray
    outcomes: Outcomes

    def take(self, rows: np.ndarray) -> "Sample":
        return Sample(self.features, self.values[rows], self.outcomes.take(rows))

    def only(self, features: list[str]) -> "Sample":
        columns = [self.features.index(name) for name in features]
        return Sample(features, self.values[:, columns], self.outcomes)

    def folds(self, count: int | None, seed: int) -> np.ndarray:
        return leave_patients_out(np.arange(len(self.values)), self.outcomes.cases, count, seed)


Fit = Callable[[Sample], RiskModel]


@dataclass(frozen=True)
class Choice:
    features: list[str]
    penalty: float
    loss_by_penalty: dict[float, float]
    path: SelectionPath | None


def outcomes_of(dataset: Dataset, horizon: float) -> Outcomes:
    times = dataset.times
    if times is None or not (times >= 0).all():
        raise UnusableInputError("bad_follow_up", "Every row needs a follow-up time of 0 or more.")
    if len(np.unique(dataset.patients)) < len(times) or dataset.weights is not None:
        raise UnusableInputError(
            "not_one_row_a_patient", "A survival model needs one unweighted row for each patient."
        )
    return Outcomes(times, dataset.labels, horizon)


def training_sample(training: Dataset, recipe: Recipe) -> Sample:
    """The pool of features that suits the recipe's route, and the outcomes."""
    times = np.zeros(1) if training.times is None else training.times
    outcomes = outcomes_of(training, recipe.horizon or float(np.median(times)))
    cases, followed = outcomes.cases.sum(), (outcomes.known & ~outcomes.cases).sum()
    if min(cases, followed) < FEWEST_PATIENTS:
        raise UnusableInputError(
            "too_few_patients",
            f"By time {outcomes.horizon:g}, {cases} training patients had the event and {followed} "
            f"were still followed without it. At least {FEWEST_PATIENTS} of each are needed. "
            "Is the unit of time right?",
        )
    pool = training.features
    if recipe.name == MODEL_NAME and {"grade_group", *SOURCES["grade_group"]} <= set(pool):
        by_cox = Options(**recipe.options).route == "cox"
        spare = SOURCES["grade_group"] if by_cox else ("grade_group",)
        pool = [name for name in pool if name not in spare]
    return Sample(pool, training.columns(pool), outcomes)


def cox_fitter(features: list[str], penalty: float, recipe: Recipe) -> Fit:
    clinical = recipe.name == MODEL_NAME
    basis = Basis.clinical(features) if clinical else Basis.straight(len(features))
    return lambda sample: SurvivalModel.fit(sample.values, sample.outcomes, basis, penalty)


def fitter(choice: Choice, recipe: Recipe) -> Fit:
    options = Options(**recipe.options)
    if options.route == "cox":
        return cox_fitter(choice.features, choice.penalty, recipe)
    is_stage = np.isin(choice.features, ["clinical_stage"] if recipe.name == MODEL_NAME else [])
    encoding = StageEncoding(is_stage, options.alpha, options.beta)
    return lambda sample: LabelModel.fit(sample.values, sample.outcomes, encoding, recipe.design)


def held_out_risks(sample: Sample, fit: Fit, fold: np.ndarray) -> np.ndarray:
    risks = np.empty(len(fold))
    for train, held in splits(fold):
        risks[held] = fit(sample.take(train)).risk(sample.values[held])
    return risks


def nested_risks(sample: Sample, recipe: Recipe, train: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Risks of the held-out patients, from the whole search repeated without them."""
    choice = choose(sample.take(train), recipe)
    chosen = sample.only(choice.features)
    return fitter(choice, recipe)(chosen.take(train)).risk(chosen.values[held])


def choose(sample: Sample, recipe: Recipe) -> Choice:
    """The penalty with all the features, then the features. The Cox model is always the wrapper."""
    if Options(**recipe.options).route == "classifier" and not recipe.selection.enabled:
        return Choice(sample.features, PENALTIES[0], {}, None)
    fold = sample.folds(recipe.folds, recipe.seed)
    weights, cases = sample.outcomes.censoring_weights(), sample.outcomes.cases

    @cache
    def losses(features: frozenset[str], penalty: float) -> np.ndarray:
        names = [name for name in sample.features if name in features]
        risks = held_out_risks(sample.only(names), cox_fitter(names, penalty, recipe), fold)
        return -weights * np.log(np.where(cases, risks, 1 - risks).clip(1e-9))

    pool = sample.features
    by_penalty = {each: float(losses(frozenset(pool), each).mean()) for each in PENALTIES}
    choice = Choice(pool, min(by_penalty, key=by_penalty.__getitem__), by_penalty, None)
    if not recipe.selection.enabled:
        return choice
    kept = [i for i, name in enumerate(pool) if name in ESTABLISHED and recipe.name == MODEL_NAME]

    def loss(columns: list[int]) -> np.ndarray:
        return losses(frozenset(pool[column] for column in columns), choice.penalty)

    def best_addition(chosen: list[int]) -> Step:
        # The first step completes the established features, so that the search may stop there.
        owed = [column for column in kept if column not in chosen]
        others = owed or [column for column in range(len(pool)) if column not in chosen]
        best = min(others, key=lambda column: loss([*chosen, column]).mean())
        after = loss([*chosen, best])
        # The error of the step's own gain: that of the loss itself is mostly the outcome's chance.
        gain = loss(chosen) - after if chosen and not owed else np.zeros(2)
        return Step(best, float(after.mean()), float(gain.std(ddof=1) / np.sqrt(len(gain))))

    path = forward_selection(best_addition, len(pool), recipe.selection, kept[:-1])
    return replace(choice, features=[pool[column] for column in sorted(path.chosen)], path=path)
