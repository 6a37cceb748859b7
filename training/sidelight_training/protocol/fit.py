"""The one path by which a model is made: seal, develop, freeze."""

import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sidelight import __version__
from sidelight.errors import UnusableInputError
from sidelight.inference.bundle import read_card, write_bundle
from sidelight.inference.card import Card, describe_feature
from sidelight.inference.feature import Feature
from sidelight.notes import RESEARCH_NOTICE
from sidelight_training.classifiers.preprocessing import Preprocessor
from sidelight_training.protocol.checks import (
    FEWEST_TRAINING_PATIENTS,
    refuse_label_copies,
    require_both_classes,
    require_variation,
)
from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.folds import sharing_cores
from sidelight_training.protocol.ledger import short_hash
from sidelight_training.protocol.method import Development, Progress, method_of, no_progress
from sidelight_training.protocol.recipe import Recipe
from sidelight_training.protocol.report import render_report
from sidelight_training.protocol.run_file import RECIPE_FILE, RUN_FILE, RunFile
from sidelight_training.protocol.sealing import Sealed, Sources, seal_table

REPLACED_FOLDER = "replaced"


@dataclass(frozen=True)
class FitResult:
    card: Card
    training: Dataset
    development: Development


def seal_for_fitting(table: Path | Sources, recipe: Recipe) -> Sealed:
    """Seal, and stop unless a model can honestly be fitted to the training patients."""
    if not recipe.label:
        raise UnusableInputError("bad_recipe", "The recipe names no label column.")
    sealed = seal_table(table, recipe)
    require_both_classes(sealed.training, FEWEST_TRAINING_PATIENTS, "the training side")
    require_variation(sealed.training)
    refuse_label_copies(sealed.training, recipe.trusted)
    return sealed


def record_run(sealed: Sealed, recipe: Recipe) -> None:
    """Count a design as tried. Rewording the card does not make another."""
    design = recipe.model_dump_json(exclude={"name", "evidence", "credit", "inclusion_rules"})
    sealed.ledger.record_run(design + sealed.provenance["sha256"]["table"])


def fit(
    table: Path | Sources, recipe: Recipe, out_dir: Path, *, progress: Progress | None = None
) -> FitResult:
    """Write an untested bundle to `out_dir`. No sealed patient is scored."""
    sources, out_dir = Sources.of(table), Path(out_dir)
    sealed = seal_for_fitting(sources, recipe)
    if not sealed.provenance["sealed"]["rows"]:
        raise UnusableInputError(
            "no_test_set",
            "No patient is left to seal: all are training-only, or have been training patients "
            "before. Add patients, or name an external cohort with --test-table.",
        )
    out_dir.mkdir(parents=True, exist_ok=True)
    method = method_of(recipe)
    with sharing_cores():
        development = method.develop(sealed.training, recipe, progress or no_progress)
    _require_measurable_criteria(development)
    record_run(sealed, recipe)

    card = _make_card(sealed, recipe, development)
    report = render_report(card, method.sections(card))
    _keep_tested_bundle(out_dir)
    card = write_bundle(out_dir, development.onnx, card, report)
    recipe.save(out_dir / RECIPE_FILE)
    RunFile(sources=sources, ledgers=list(sealed.ledger.paths), recipe=recipe).save(out_dir)
    return FitResult(card, sealed.training, development)


def _make_card(sealed: Sealed, recipe: Recipe, development: Development) -> Card:
    training, features = sealed.training, development.features
    values, held_out = training.columns(features), development.lopo_scores
    marked = None if held_out is None else held_out.scores >= development.threshold
    today = datetime.now(UTC).date()
    content = short_hash(development.onnx + f"{features}{development.threshold}".encode())
    fields = {
        "name": recipe.name or ("colon" if sealed.meanings else "model"),
        "version": f"{today:%Y.%m.%d}-{content[:8]}",
        "features": features,
        "feature_details": {
            name: describe_feature(
                sealed.meanings.get(name, Feature(name)), column, training.labels, marked
            )
            for name, column in zip(features, values.T, strict=True)
        },
        "reference_row": Preprocessor.fit(values).fill.tolist(),
        "threshold": development.threshold,
        "classifier": development.classifier,
        "evidence": recipe.evidence
        or (
            f"Measured on a table of {len(training.patient_ids)} training and "
            f"{sealed.provenance['sealed']['patients']} sealed patients; whether they are real or "
            "simulated was not stated."
        ),
        "provenance": sealed.provenance
        | {
            "fitted_on": today.isoformat(),
            "sidelight_version": __version__,
            "runs_tried": sealed.ledger.runs_tried,
            "notes": sealed.notes,
            "credit": recipe.credit,
        },
        "lopo": development.lopo,
        "nested": development.nested,
        "test_openings": len(sealed.ledger.openings),
        "extras": {
            "notice": RESEARCH_NOTICE,
            "criteria": development.criteria.model_dump(),
            "codes": {name: recipe.codes[name] for name in features if name in recipe.codes},
            **development.extras,
        },
    }
    return Card.model_validate(fields | development.card_fields)


def _require_measurable_criteria(development: Development) -> None:
    """A misspelt figure must not cost the one opening of the test set."""
    known = [name for name, value in development.nested.items() if isinstance(value, float)]
    for criterion in development.criteria.figures:
        if criterion.figure not in known:
            raise UnusableInputError(
                "bad_recipe",
                f"The criteria name '{criterion.figure}', but the figures are {', '.join(known)}.",
            )


def _keep_tested_bundle(folder: Path) -> None:
    """A test cannot be repeated, so the model that had it is set aside, not overwritten."""
    try:
        card = read_card(folder)
    except UnusableInputError:
        return
    if card.test is not None:
        kept = folder / REPLACED_FOLDER / card.version
        kept.mkdir(parents=True, exist_ok=True)
        for name in (*card.checksums, RECIPE_FILE, RUN_FILE):
            if (folder / name).is_file() and Path(name).name == name:
                shutil.copyfile(folder / name, kept / name)
