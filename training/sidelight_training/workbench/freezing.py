"""From a run to a bundle, by the same path as `sidelight-train fit`."""

import shlex
from pathlib import Path

from sidelight.errors import UnusableInputError
from sidelight_training.protocol.fit import fit
from sidelight_training.protocol.method import Progress
from sidelight_training.protocol.recipe import Recipe
from sidelight_training.workbench.work import Frozen, Work


def freeze(work: Work, run: int, evidence: str, progress: Progress) -> None:
    if not work.recipe_file(run).is_file():
        raise UnusableInputError("no_such_run", f"There is no run {run}.")
    recipe = Recipe.load(work.recipe_file(run))
    recipe = recipe.changed(evidence=evidence or recipe.evidence)
    result = fit(work.table.sources, recipe, work.model_folder(run), progress=progress)
    recipe.save(work.recipe_file(run))
    figures = result.development.lopo
    summary = f"Frozen, with an AUROC of {figures['auroc']:.3f} by {figures['folds']}."
    if result.card.extras["holds_training_rows"]:
        summary += " The graph holds training rows: keep it as private as the table."
    with work.changing() as saved:
        others = [frozen for frozen in saved.frozen if frozen.run != run]
        saved.frozen = [*others, Frozen(run=run, summary=summary)]


def command_to_fit(work: Work, run: int) -> str:
    files = {name: path for name, path in vars(work.table.sources).items() if path}
    words = ["sidelight-train", "fit", _short(files.pop("table"))]
    for name, path in (
        files | {"recipe": work.recipe_file(run), "out": work.model_folder(run)}
    ).items():
        words += [f"--{name.replace('_', '-')}", _short(path)]
    return shlex.join(words)


def command_to_test(work: Work, run: int) -> str:
    return shlex.join(["sidelight-train", "test", _short(work.model_folder(run))])


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
