"""A run: one design, as a recipe, validated on the training patients."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.metrics import roc_curve

from sidelight.errors import UnusableInputError
from sidelight_training.classifiers.catalogue import CLASSIFIERS
from sidelight_training.classifiers.lvq import GLVQ
from sidelight_training.protocol.checks import refuse_label_copies
from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.figures import point_figures
from sidelight_training.protocol.fit import record_run
from sidelight_training.protocol.folds import in_threads
from sidelight_training.protocol.held_out import fit_rows
from sidelight_training.protocol.method import Progress
from sidelight_training.protocol.metrics import auroc
from sidelight_training.protocol.recipe import Exclusion, Recipe
from sidelight_training.protocol.thresholds import choose_threshold, settle_rule
from sidelight_training.workbench.choices import NamedRows, RunRequest
from sidelight_training.workbench.learning import Trace, learning_curves, relevances
from sidelight_training.workbench.sampling import sample_both_sides
from sidelight_training.workbench.table import Table
from sidelight_training.workbench.validation import Plan, Split, plan_validation
from sidelight_training.workbench.work import Work

# The training rows with which five folds of 20 features take well under ten seconds.
MOST_TRAINING_ROWS = {
    "kernel-fisher": 6000,
    "knn": 20_000,
    "forest": 3000,
    "boosting": 8000,
    "rbf-svm": 2500,
    "mlp": 5000,
}
ROC_POINTS = np.linspace(0, 1, 201) ** 1.5


@dataclass(frozen=True)
class Outcome:
    """One split's held-out rows. A margin is the log-odds less the training rows' own."""

    rows: np.ndarray
    probabilities: np.ndarray
    margins: np.ndarray
    parameters: dict[str, Any]
    traces: list[Trace]
    relevance: np.ndarray | None


def make_recipe(table: Table, request: RunRequest, exclusions: list[NamedRows]) -> Recipe:
    view = request.view
    if not table.labelled:
        raise UnusableInputError("no_label", "Classifiers need a label: start with --label.")
    if not (features := table.in_use(view)):
        raise UnusableInputError("no_features", "Tick at least one feature.")
    return table.recipe.changed(
        features=features,
        codes=table.codes_in_use(view),
        exclusions=table.recipe.exclusions
        + [Exclusion(rows=table.data.row_keys(e.rows), reason=e.name) for e in exclusions],
        selection={"enabled": False},
        design={
            "classifier": request.classifier,
            "parameters": request.parameters,
            "grid_search": request.grid_search,
            "balancing": request.balancing,
            "scaling": view.scaling,
            "unit_rows": view.distance == "cosine",
            "learned_metric": view.distance == "learned",
        },
    )


def run(work: Work, request: RunRequest, progress: Progress) -> int:
    """Validate, count the design in the ledger, save the run, and return its number."""
    table, saved = work.table, work.saved
    recipe = make_recipe(table, request, saved.exclusions)
    included = work.included(saved.exclusions)
    data = table.encoded(request.view).take(included).with_features(recipe.features)
    groups = {group.name: table.mask(group.rows)[included] for group in saved.groups}
    plan = plan_validation(data, request.validation, recipe, groups)
    refuse_label_copies(data, recipe.trusted)

    name = recipe.design.classifier
    most_rows = len(included) if request.all_rows else MOST_TRAINING_ROWS.get(name, len(included))
    validate = partial(_validate, recipe, data, most_rows, len(plan.splits))
    outcomes = in_threads(validate, plan.splits, partial(progress, "Validating"))

    sampled = any(len(fitted) > most_rows for fitted, _ in plan.splits)
    margins = np.full(len(included), np.nan)
    margins[included] = _by_row(outcomes, "margins", len(data.labels))
    notes = [*_lesion_notes(data, recipe, outcomes), *plan.notes, *_search_notes(recipe, outcomes)]
    if sampled:
        notes.append(f"Each fit used a sample of {most_rows:,} rows. Freezing uses them all.")
    figures, roc = _measure(data, outcomes, plan)
    title = CLASSIFIERS[name].title
    summary = _summary(table, request, plan, sampled, excluded=int((~included).sum()))
    details = {"title": title, "classifier": name, "view": request.view, "notes": notes}
    details |= {"margins": margins, "roc": roc, **_learning(data, outcomes)}
    record_run(table.sealed, recipe)
    return work.add_run(recipe, {"title": title, "summary": summary, "figures": figures}, details)


def _validate(recipe: Recipe, data: Dataset, most_rows: int, splits: int, split: Split) -> Outcome:
    fitted, held = split
    fitted = fitted[sample_both_sides(data.labels[fitted], most_rows)]
    model = fit_rows(recipe.design, data, fitted)
    log_odds = model.decision_function(data.values[held])
    weights = None if data.weights is None else data.weights[fitted]
    margins = log_odds - logit(np.average(data.labels[fitted], weights=weights))
    if recipe.design.classifier == "dummy":
        margins[:] = 0  # What calibration leaves here would tell which class was held out.
    traced = [fitted, held] if isinstance(model.estimator_, GLVQ) else []
    # Under a learned metric, the estimator's axes are mixtures of the features.
    matrix = (
        None
        if recipe.design.learned_metric
        else getattr(model.estimator_, "relevance_matrix_", None)
    )
    traces = [Trace.of(model, data, rows, splits) for rows in traced]
    return Outcome(held, expit(log_odds), margins.round(6), model.parameters_, traces, matrix)


def _joined(outcomes: list[Outcome], field: str) -> np.ndarray:
    return np.concatenate([getattr(outcome, field) for outcome in outcomes])


def _by_row(outcomes: list[Outcome], field: str, count: int) -> np.ndarray:
    """Each row's median over the splits that held it out, or NaN."""
    values = pd.Series(_joined(outcomes, field), index=_joined(outcomes, "rows"))
    return values.groupby(level=0).median().reindex(range(count)).to_numpy()


def _measure(
    data: Dataset, outcomes: list[Outcome], plan: Plan
) -> tuple[dict[str, float | None], dict[str, np.ndarray]]:
    labels = data.labels[_joined(outcomes, "rows")]
    right = (_joined(outcomes, "margins") > 0) == labels
    parts = [(data.labels[outcome.rows], outcome.probabilities) for outcome in outcomes]
    if plan.pooled:
        parts = [(labels, _joined(outcomes, "probabilities"))]
    areas = [auroc(*part) for part in parts]
    figures = {
        "auroc": float(np.mean(areas)),
        "auroc_spread": float(np.std(areas, ddof=1)) if len(areas) > 1 else None,
        "accuracy": float(right.mean()),
        "sensitivity": float(right[labels].mean()),
        "specificity": float(right[~labels].mean()),
    }
    curve = np.mean([np.interp(ROC_POINTS, *roc_curve(*part)[:2]) for part in parts], axis=0)
    return figures, {"x": np.append(0, ROC_POINTS).round(4), "y": np.append(0, curve).round(4)}


def _learning(data: Dataset, outcomes: list[Outcome]) -> dict[str, Any]:
    shown: dict[str, Any] = {}
    if outcomes[0].traces:
        training, validation = ([each.traces[side] for each in outcomes] for side in (0, 1))
        shown["learning"] = learning_curves(training, validation)
    if matrices := [each.relevance for each in outcomes if each.relevance is not None]:
        shown["relevances"] = relevances(matrices, data.features)
    return shown


def _lesion_notes(data: Dataset, recipe: Recipe, outcomes: list[Outcome]) -> list[str]:
    scores = _by_row(outcomes, "probabilities", len(data.labels))
    if not data.detection or np.isnan(scores).any():
        return []
    threshold = choose_threshold(data, scores, settle_rule(recipe.operating_point, data))
    figures = point_figures(data, scores, threshold)
    return [
        f"FROC: {figures['sensitivity']:.0%} of {len(data.lesion_patients):,} lesions at "
        f"{figures['false_marks_per_volume']:.1f} false marks a volume"
        + ("." if data.listed else ", among candidates.")
    ]


def _search_notes(recipe: Recipe, outcomes: list[Outcome]) -> list[str]:
    if len(recipe.design.parameter_sets()) == 1:
        return []
    chosen = [_spelled(outcome.parameters) for outcome in outcomes]
    usual = max(chosen, key=chosen.count)
    return [f"The grid search chose {usual} in {chosen.count(usual)} of {len(chosen)} fits."]


def _spelled(parameters: dict[str, Any]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in parameters.items())


def _summary(table: Table, request: RunRequest, plan: Plan, sampled: bool, excluded: int) -> str:
    """Whatever tells this run from a plain one."""
    view, features = request.view, table.in_use(request.view)
    facts = [
        plan.title,
        f"{len(features)} features" if len(features) > 1 else features[0],
        _spelled(request.parameters),
        request.grid_search and "grid search",
        {"subsample": "subsampled", "weights": "weighted"}.get(request.balancing),
        {"range": "range-scaled", "none": "unscaled"}.get(view.scaling),
        view.distance != "euclidean" and f"{view.distance} distance",
        set(table.stage_columns) & set(features) and f"stage {view.alpha:g}/{view.beta:g}",
        excluded and f"{excluded:,} rows excluded",
        sampled and "on a sample",
    ]
    return " · ".join(str(fact) for fact in facts if fact)
