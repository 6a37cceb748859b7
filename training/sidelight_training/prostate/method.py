"""The protocol's survival method: for any table with follow-up, and for prostate cohorts."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from sidelight.inference.card import describe_feature
from sidelight.inference.model import Model
from sidelight.prostate.catalogue import FEATURES
from sidelight.prostate.facts import EXTRAS_KEY, HORIZON_YEARS, MODEL_NAME, Facts, likeness
from sidelight.prostate.record import REQUIRED, Records
from sidelight_training.prostate.cohorts import records_of
from sidelight_training.prostate.comparators import NOMOGRAM, nomogram_risk, point_scores
from sidelight_training.prostate.figures import Figures, Forecast, ipcw_auroc, measure
from sidelight_training.prostate.models import RiskModel, SurvivalModel
from sidelight_training.prostate.report import sections
from sidelight_training.prostate.search import (
    FEWEST_PATIENTS,
    Choice,
    Fit,
    Options,
    Sample,
    choose,
    fitter,
    held_out_risks,
    nested_risks,
    outcomes_of,
    training_sample,
)
from sidelight_training.prostate.survival import Outcomes
from sidelight_training.prostate.terms import Limits
from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.folds import describe_folds, repeated_folds, splits
from sidelight_training.protocol.method import Development, Progress
from sidelight_training.protocol.recipe import Criteria, Criterion, Recipe

__all__ = ["assess", "develop", "sections"]

OUTER_FOLDS = 10
LONGEST_CURVE_YEARS = 10
SHARE_STILL_FOLLOWED = 0.1
HIGHEST_POINTS = 10

# Established scores reach 0.66 to 0.81 on other hospitals' men. Two AUROCs from cohorts of a few
# hundred differ by up to about 0.15 by chance. A risk that is off by half or double misleads.
CRITERIA = Criteria(
    figures=[
        Criterion(figure="auroc", at_least=0.65, margin=0.15),
        Criterion(figure="observed_to_expected", at_least=0.5, at_most=2),
    ],
    min_events=20,
)


def develop(training: Dataset, recipe: Recipe, progress: Progress) -> Development:
    options, pool = Options(**recipe.options), training_sample(training, recipe)
    outcomes = pool.outcomes
    threshold = round(outcomes.observed_risk(), 4)  # Above or below the cohort's own risk.
    progress("Choosing the penalty and the features", 0, 1)
    choice = choose(pool, recipe)
    sample, fit = pool.only(choice.features), fitter(choice, recipe)
    model = fit(sample)

    progress("Leaving patients out", 0, 1)
    fold, men = sample.folds(recipe.folds, recipe.seed), _comparable_men(training, recipe)
    rivals = _rivals(men, partial(_held_out_point_risks, outcomes, fold))
    risks = held_out_risks(sample, fit, fold)
    lopo = measure(outcomes, risks, threshold, rivals, recipe.seed, options.resamples)
    lopo["folds"] = describe_folds(training.patients, fold)
    lopo["auroc_by_repeated_folds"] = _auroc_by_fold(sample, fit, recipe.seed)

    outer, nested = list(splits(pool.folds(OUTER_FOLDS, recipe.seed))), np.empty(len(outcomes))
    for done, (train, held) in enumerate(outer):
        progress("Repeating the search in outer folds", done, len(outer))
        nested[held] = nested_risks(pool, recipe, train, held)

    progress("Freezing", 0, 1)
    extras = {"survival": _summary(pool, choice, men, options)}
    card_fields: dict[str, Any] = {"reference_row": Limits.fit(sample.values).typical.tolist()}
    if recipe.name == MODEL_NAME:
        extras[EXTRAS_KEY] = _facts(training, sample, model, options).model_dump(mode="json")
        card_fields["feature_details"] = {
            name: describe_feature(FEATURES[name], column)
            for name, column in zip(sample.features, sample.values.T, strict=True)
        }
    return Development(
        features=choice.features,
        onnx=model.to_onnx(sample.values, recipe.seed),
        classifier="cox" if options.route == "cox" else recipe.design.classifier,
        threshold=threshold,
        lopo=lopo,
        nested=measure(outcomes, nested, threshold, {}, recipe.seed, options.resamples),
        criteria=recipe.criteria or CRITERIA,
        extras=extras,
        card_fields=card_fields,
    )


def assess(model: Model, test: Dataset, recipe: Recipe) -> Figures:
    frozen = model.card.extras["survival"]
    tables = frozen["risk_by_points"]
    men = _comparable_men(test, recipe) if tables else None
    rivals = _rivals(men, lambda name, points: np.array(tables[name])[points])
    risks = model.predict(test.columns(model.card.features))
    outcomes = outcomes_of(test, frozen["horizon"])
    resamples = Options(**recipe.options).resamples
    return measure(outcomes, risks, model.card.threshold, rivals, recipe.seed, resamples)


def _comparable_men(dataset: Dataset, recipe: Recipe) -> Records | None:
    """The men, if all have what the published scores need."""
    if recipe.name != MODEL_NAME:
        return None
    men = records_of(dataset.frame)
    return None if np.isnan(men.features(REQUIRED)).any() else men


def _rivals(
    men: Records | None, risks_of: Callable[[str, np.ndarray], np.ndarray]
) -> dict[str, Forecast]:
    """Points become risks by the training men's outcomes, so no rival is judged on old rates."""
    if men is None:
        return {}
    scored = {name: Forecast(risks_of(name, p), p) for name, p in point_scores(men).items()}
    return {**scored, NOMOGRAM: Forecast(nomogram_risk(men))}


def _held_out_point_risks(
    outcomes: Outcomes, fold: np.ndarray, name: str, points: np.ndarray
) -> np.ndarray:
    return held_out_risks(Sample([name], points[:, None] * 1.0, outcomes), _calibrate, fold)


def _calibrate(sample: Sample) -> SurvivalModel:
    return SurvivalModel.calibrating(sample.values[:, 0], sample.outcomes)


def _auroc_by_fold(sample: Sample, fit: Fit, seed: int) -> float:
    """Pooling left-out patients is biased low; averaging over stratified folds is not."""
    outcomes, weights = sample.outcomes, sample.outcomes.censoring_weights()
    aurocs = []
    for fold in repeated_folds(np.arange(len(outcomes)), outcomes.cases, seed):
        risks = held_out_risks(sample, fit, fold)
        aurocs += [ipcw_auroc(outcomes.take(h), risks[h], weights[h]) for _, h in splits(fold)]
    return round(float(np.nanmean(aurocs)), 4)


def _summary(pool: Sample, choice: Choice, men: Records | None, options: Options) -> dict[str, Any]:
    every_score = np.arange(HIGHEST_POINTS + 1.0)[:, None]
    path = choice.path
    return {
        "horizon": pool.outcomes.horizon,
        "route": options.route,
        "penalty": choice.penalty,
        "loss_by_penalty": [
            [each, round(loss, 5)] for each, loss in choice.loss_by_penalty.items()
        ],
        "pool": pool.features,
        "order": [pool.features[column] for column in path.order] if path else [],
        "losses": np.round(path.errors, 5).tolist() if path else [],
        "risk_by_points": {
            name: SurvivalModel.calibrating(points * 1.0, pool.outcomes).risk(every_score).tolist()
            for name, points in (point_scores(men) if men else {}).items()
        },
        "caveats": options.caveats,
    }


def _facts(training: Dataset, sample: Sample, model: RiskModel, options: Options) -> Facts:
    outcomes = sample.outcomes
    enough = max(FEWEST_PATIENTS, round(SHARE_STILL_FOLLOWED * len(outcomes)))
    year = outcomes.horizon / HORIZON_YEARS
    supported = np.clip(
        np.sort(outcomes.times)[-enough] // year, HORIZON_YEARS, LONGEST_CURVE_YEARS
    )
    years = np.arange(4 * supported + 1) / 4
    limits = Limits.fit(training.values)
    ranges = dict(zip(training.features, zip(limits.low, limits.high, strict=True), strict=True))
    if "grade_group" in sample.features:
        ranges = {name: ends for name, ends in ranges.items() if not name.startswith("gleason")}
    return Facts(
        population=options.population,
        definition=options.definition,
        men=len(outcomes),
        recurrences=int(outcomes.events.sum()),
        training_range=ranges,
        curve_years=years.tolist(),
        curve_hazard_share=model.hazard_share(years * year).round(4).tolist(),
        men_alike=dict(
            sorted(Counter(likeness(records_of(training.frame), sample.features)).items())
        ),
    )
