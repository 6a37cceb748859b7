"""What the training commands share: their options, progress bars and tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import Progress as ProgressBars
from rich.progress import TaskID

from sidelight import printing
from sidelight.errors import UnusableInputError
from sidelight.inference.card import Card
from sidelight.notes import RESEARCH_NOTICE
from sidelight_training.protocol.classifier_report import (
    caveats,
    figure_table,
    training_only_figures,
)
from sidelight_training.protocol.method import Progress
from sidelight_training.protocol.recipe import Recipe
from sidelight_training.protocol.report import describe_counts, evaluations
from sidelight_training.protocol.sealing import Sources

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

# Options that set a field of one part of the recipe. The others set a field of their own name.
PARTS = {
    "design": ("classifier", "grid_search", "scaling", "unit_rows", "balancing"),
    "selection": ("enabled", "wrapper", "max_features", "criterion"),
    "operating_point": ("false_marks", "sensitivity"),
}
LISTS = ("features", "exclude", "trusted")


def _option(*names: str, help: str, **settings: Any) -> Callable[[Any], Any]:
    return click.option(*names, help=help, default=None, **settings)


def _columns(*names: str, help: str) -> Callable[[Any], Any]:
    return _option(*names, help=help, metavar="COL,...", multiple=True)


TABLE_OPTIONS = [
    click.argument("table", type=FILE),
    _option("--patient", metavar="COL", help="The patient's id."),
    _option("--label", metavar="COL", help="1 or yes for a positive row."),
    _option("--positive", metavar="VALUE", help="The positive class, for other labels."),
    _option("--lesion", metavar="COL", help="Shared by all candidates on one lesion."),
    _option("--volume", metavar="COL", help="The scan that a candidate comes from."),
    _option("--weight", metavar="COL", help="How much each row counts in fitting."),
    _option("--training-only", metavar="COL", help="Yes for patients never to be sealed."),
    _columns("--features", help="The pool. [default: all numeric columns]"),
    _columns("--exclude", help="Columns to leave out of the pool."),
    _columns("--trust", "trusted", help="Keep columns that look like an id, date or leak."),
    _option("--inventory", type=FILE, help="All volumes and lesions. [default: *.inventory.csv]"),
    _option("--test-table", type=FILE, help="An external cohort, as the test set."),
    _option("--test-inventory", type=FILE, help="The external cohort's inventory."),
    _option("--test-share", type=float, help="The share of patients to seal. [default: 1/3]"),
    _option("--seed", type=int, help="Of the first seal, and of the folds. [default: 0]"),
    _option("--folds", type=int, help="Grouped folds. [default: LOPO; 10 above 300 patients]"),
    _option("--false-marks", type=float, help="Allow this many a volume. [default: up to 4]"),
    _option("--sensitivity", type=float, help="Or set the threshold to find this share."),
    _option("--max-features", type=int, help="The most to keep. [default: 15]"),
    _option("--recipe", type=FILE, help="Start from this recipe; options override it."),
    _option(
        "--ledger",
        type=click.Path(dir_okay=False, path_type=Path),
        help="The data set's ledger. [default: found by content, in your state folder]",
    ),
]
DESIGN_OPTIONS = [
    _option("--grid-search/--no-grid-search", help="Tune parameters inside the folds."),
    _option("--scaling", type=click.Choice(["standard", "range", "none"]), help="Of features."),
    _option("--unit-rows/--no-unit-rows", help="Unit-length rows: the cosine distance."),
    _option("--balancing", type=click.Choice(["none", "subsample", "weights"]), help="Of classes."),
    _option("--select/--no-select", "enabled", help="Wrapper selection. [default: select]"),
    _option("--wrapper", metavar="NAME", help="The classifier that selects. [default: auto]"),
    _option("--criterion", type=click.Choice(["auroc", "froc"]), help="What selection improves."),
]


def with_options(*groups: Sequence[Callable[[Any], Any]]) -> Callable[[Any], Any]:
    def decorate(function: Any) -> Any:
        for option in reversed([option for group in groups for option in group]):
            function = option(function)
        return function

    return decorate


def read_options(
    options: dict[str, Any], required: Sequence[str] = ("patient", "label")
) -> tuple[Sources, Recipe]:
    given = {name: value for name, value in options.items() if value not in (None, ())}
    files = {name: given.pop(name) for name in Sources.__annotations__ if name in given}
    if "recipe" in given:
        recipe = Recipe.load(given.pop("recipe"))
    else:
        recipe = Recipe()
        for name in required:
            if not given.get(name):
                raise click.UsageError(f"Missing option '--{name}'.")
    for name in given.keys() & LISTS:
        given[name] = [each.strip() for text in given[name] for each in text.split(",") if each]
    if given.keys() & PARTS["operating_point"]:
        given = dict.fromkeys(PARTS["operating_point"]) | given
    for part, names in PARTS.items():
        given[part] = {name: given.pop(name) for name in names if name in given}
    return Sources(**files), changed_by_options(recipe, **given)


def changed_by_options(recipe: Recipe, **changes: Any) -> Recipe:
    try:
        return recipe.changed(**changes)
    except UnusableInputError as error:
        raise click.UsageError(error.message) from error


@contextmanager
def progress_bars() -> Iterator[Progress]:
    console = Console(stderr=True)
    tasks: dict[str, TaskID] = {}
    with ProgressBars(console=console, transient=True, disable=not console.is_terminal) as bars:

        def show(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield show


def print_table(rows: Sequence[Sequence[str]]) -> None:
    header, *body = map(list, rows)
    click.echo()
    printing.print_table(header, body)
    click.echo()


def print_sealing(provenance: Mapping[str, Any], notes: Sequence[str]) -> None:
    click.echo(f"Training: {describe_counts(provenance['training'])}")
    click.echo(f"Sealed:   {describe_counts(provenance['sealed'])}")
    for note in notes:
        click.echo(f"Note:     {note}")


def print_card(card: Card, folder: Path) -> None:
    facts, figures = card.provenance, evaluations(card)
    print_sealing(facts, facts["notes"])
    click.echo(f"Model:    {card.classifier} on {', '.join(card.features)}")
    if horizon := card.extras.get("survival", {}).get("horizon"):
        click.echo(f"Horizon:  {horizon:g}, in the unit of the follow-up column")
    print_table(figure_table(figures))
    if apart := training_only_figures(figures):
        print_table(figure_table(apart))
    lines = [
        *caveats(figures),
        card.evidence,
        " ".join([f"Verdict: {card.verdict}.", *card.extras.get("verdict_reasons", [])]),
        f"Designs tried: {facts['runs_tried']}. Openings of the test set: {card.test_openings}.",
        f"Report: {folder / 'report.html'}",
        RESEARCH_NOTICE,
    ]
    click.echo("\n".join(lines))
