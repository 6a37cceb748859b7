"""Step D: open the sealed test set, once, and judge the model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sidelight.disk import file_sha256
from sidelight.errors import UnusableInputError
from sidelight.inference.bundle import update_card
from sidelight.inference.card import Card
from sidelight.inference.model import Model, load_model
from sidelight_training.classifiers.export import PROBABILITY_TOLERANCE
from sidelight_training.protocol.ledger import Ledger
from sidelight_training.protocol.method import method_of
from sidelight_training.protocol.recipe import Criteria, Recipe
from sidelight_training.protocol.report import render_report
from sidelight_training.protocol.run_file import RunFile
from sidelight_training.protocol.sealing import Sources, split_table
from sidelight_training.protocol.verdict import judge

PROBE_ROWS = 16


def open_test(
    out_dir: Path,
    reason: str | None = None,
    *,
    table: Path | None = None,
    test_table: Path | None = None,
) -> Card:
    """Score the sealed patients at the frozen threshold. Name a table only if it has moved."""
    model, run, ledger = _load(Path(out_dir))
    reason = (reason or "").strip()
    _require_first_or_reason(ledger, reason)
    sources = _locate(run.sources, table, test_table, model.card)
    _, test = split_table(sources, run.recipe, ledger)
    if test.counts() != model.card.provenance["sealed"]:
        raise UnusableInputError(
            "seal_changed", "The ledger no longer holds the seal that this model was fitted under."
        )
    with ledger.locked():
        _require_first_or_reason(ledger, reason)
        # Find out now if the result could not be saved, while that costs no opening.
        update_card(model.folder, model.card)
        opening = ledger.append("opened", model=model.card.version, reason=reason)
    figures = method_of(run.recipe).assess(model, test, run.recipe)
    card = _judged(model.card, figures, ledger, opening["id"])
    with ledger.locked():
        recorded = card.model_dump(mode="json")["test"]
        ledger.append("result", opening=opening["id"], test=recorded, **_signature(model))
    return _save(model.folder, card, run.recipe)


def restore_test(out_dir: Path) -> Card:
    """Give a rebuilt model the result that it had before, scoring nothing."""
    model, run, ledger = _load(Path(out_dir))
    ours = _signature(model)
    for result in ledger.entries("result"):
        same = all(result[key] == ours[key] for key in ("features", "criteria", "sealed"))
        # Another number of threads alone moves a network's probabilities by 2e-5.
        if same and np.allclose(
            result["answers"], ours["answers"], rtol=0, atol=PROBABILITY_TOLERANCE
        ):
            card = _judged(model.card, result["test"], ledger, result["opening"])
            return _save(model.folder, card, run.recipe)
    raise UnusableInputError(
        "never_tested", "The ledger has no test result for this model, threshold and criteria."
    )


def _load(folder: Path) -> tuple[Model, RunFile, Ledger]:
    model, run = load_model(folder), RunFile.load(folder)
    for path in run.ledgers:
        if not path.is_file():
            raise UnusableInputError(
                "ledger_missing", f"The ledger {path}, which holds this model's seal, is gone."
            )
    return model, run, Ledger(run.ledgers, named=run.sources.ledger is not None)


def _require_first_or_reason(ledger: Ledger, reason: str) -> None:
    if (openings := ledger.openings) and not reason:
        last = openings[-1]
        raise UnusableInputError(
            "test_already_opened",
            f"This data set's sealed test set was already opened, last on {last['at'][:10]} for "
            f"model {last['model']} (openings so far: {len(openings)}). Choosing between models "
            "by their test results voids the test. To open it again, state why with --reason: "
            "every later card will show the count.",
        )


def _locate(sources: Sources, table: Path | None, test_table: Path | None, card: Card) -> Sources:
    moved = Sources.of(Sources(table or sources.table, test_table=test_table))
    found = {
        kind: path
        for kind, path in vars(moved).items()
        if path and kind in card.provenance["sha256"] and (test_table if "test" in kind else table)
    }
    sources = replace(sources, **found)
    for kind, digest in card.provenance["sha256"].items():
        path = getattr(sources, kind)
        if not path.is_file() or file_sha256(path) != digest:
            raise UnusableInputError(
                "table_changed",
                f"{path} is missing, or is not the file that the model was fitted with. Fit again, "
                f"or name the original table with --{'test-' * ('test' in kind)}table.",
            )
    return sources


def _signature(model: Model) -> dict[str, Any]:
    """What makes two builds one model: the graph's bytes may differ between machines."""
    card = model.card
    steps = np.random.RandomState(0).uniform(0.1, 0.9, (PROBE_ROWS, len(card.features)))
    details = [card.detail(name) for name in card.features]
    low, high = np.array([(each.low or 0, each.high or 0) for each in details]).T
    return {
        "features": card.features,
        "criteria": card.extras["criteria"],
        "sealed": card.provenance["sealed"],
        "answers": [card.threshold, *model.predict(low + steps * (high - low)).round(8).tolist()],
    }


def _judged(card: Card, figures: dict[str, Any], ledger: Ledger, opening: str) -> Card:
    fields = card.model_dump()
    judgement = judge(fields["nested"], figures, Criteria.model_validate(card.extras["criteria"]))
    openings = ledger.openings
    fields["extras"]["verdict_reasons"] = judgement.reasons
    # The model was chosen from all designs tried until now, not only from those before its fit.
    fields["provenance"]["runs_tried"] = ledger.runs_tried
    fields["provenance"]["openings"] = [
        {"on": each["at"][:10], "reason": each["reason"], "this_model": each["id"] == opening}
        for each in openings
    ]
    changes = {"test": figures, "verdict": judgement.verdict, "test_openings": len(openings)}
    return Card.model_validate(fields | changes)


def _save(folder: Path, card: Card, recipe: Recipe) -> Card:
    return update_card(folder, card, render_report(card, method_of(recipe).sections(card)))
