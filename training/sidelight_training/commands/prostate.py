"""`sidelight-train prostate`."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import click

from sidelight.notes import RESEARCH_NOTICE
from sidelight.tables import write_csv
from sidelight_training.classifiers.catalogue import CLASSIFIERS
from sidelight_training.prostate.cohorts import MONTHS_IN, SiteColumns, labelled_table, read_cohort
from sidelight_training.prostate.comparison import compare
from sidelight_training.prostate.preparation import make_recipe, write_tables
from sidelight_training.protocol import terminal
from sidelight_training.protocol.fit import fit, record_run, seal_for_fitting
from sidelight_training.protocol.recipe import Recipe
from sidelight_training.protocol.sealing import Sources

COX = "cox"
COHORT = click.Path(exists=True, path_type=Path)
MODEL = click.Choice([COX, *CLASSIFIERS], case_sensitive=False)
COMPARED = (COX, "logistic", "knn", "forest", "linear-svm", "rbf-svm", "glvq", "gmlvq", "dummy")
PRIVATE_FOLDER = "private"


def _option(*names: str, **settings: Any) -> Any:
    return click.option(*names, show_default=True, **settings)


COHORT_OPTIONS = [
    click.argument("cohorts", nargs=-1, required=True, type=COHORT),
    _option("--patient", metavar="COL", default=SiteColumns.patient, help="The man's id."),
    _option("--label", metavar="COL", default=SiteColumns.label, help="1 or yes if it recurred."),
    _option("--time", metavar="COL", default=SiteColumns.time, help="To recurrence or last visit."),
    _option("--time-unit", type=click.Choice(list(MONTHS_IN)), default=SiteColumns.time_unit),
]
DESIGN_OPTIONS = [
    _option("--test", type=COHORT, help="An external cohort to seal, instead of a random third."),
    _option("--features", metavar="NAME,...", default="", help="The pool, if not all there are."),
    _option("--select/--no-select", default=None, help="Wrapper selection. [default: for cox]"),
    _option("--folds", type=int, help="Grouped folds. [default: LOPO; 10 above 300 men]"),
    _option("--seed", default=0, help="Of the first seal, and of the folds."),
    _option("--ledger", type=click.Path(dir_okay=False, path_type=Path), help="As for `fit`."),
    _option("--alpha", default=10.0, help="Classifiers: the step from one T number to the next."),
    _option("--beta", default=1.0, help="Classifiers: the step from one stage letter to the next."),
    _option(
        "--balancing", type=click.Choice(["none", "subsample", "weights"]), default="subsample"
    ),
    _option("--scaling", type=click.Choice(["standard", "range", "none"]), default="standard"),
    _option("--unit-rows", is_flag=True, help="Classifiers: the cosine distance."),
    _option("--grid-search", is_flag=True, help="Classifiers: tune parameters inside the folds."),
]


@click.group(epilog=RESEARCH_NOTICE)
def command() -> None:
    """Train a recurrence model from prostatectomy cohorts.

    A cohort is a site's own table, with the columns of `sidelight risk` (any subset) and an id, a
    follow-up time and a recurrence; or Taylor's, Hieronymus's or Cleveland's original files.
    """


@command.command("fit")
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path))
@_option("--model", type=MODEL, default=COX, help="Penalised Cox, or a classifier of the label.")
@terminal.with_options(COHORT_OPTIONS, DESIGN_OPTIONS)
@click.option("--evidence", help="One sentence for the card: real or simulated men, and whose.")
@click.option("--population", help='For the page: "It learned from 400 men treated at ...".')
@click.option("--definition", help='For the page: "Recurrence means ...".')
@click.option("--resamples", type=click.IntRange(20), help="For intervals. [default: 1000]")
def fit_command(out: Path, model: str, evidence: str | None, **options: Any) -> None:
    """Seal a test set, validate by LOPO and freeze a model, ready for `sidelight-train test`."""
    sources, recipe = _prepare(out / PRIVATE_FOLDER, options)
    given = {name: options[name] for name in ("population", "definition", "resamples")}
    recipe = _with_model(recipe, model, options, {k: v for k, v in given.items() if v})
    with terminal.progress_bars() as progress:
        result = fit(
            sources, recipe.changed(evidence=evidence or recipe.evidence), out, progress=progress
        )
    click.echo("\n".join(recipe.inclusion_rules[1:]))
    terminal.print_card(result.card, out)
    click.echo(f"{out / PRIVATE_FOLDER} holds patients' rows until the test. Do not share it.")
    if model != COX and CLASSIFIERS[model].holds_rows:
        click.echo(f"A {model} graph holds the training rows too: it is as private as the table.")


@command.command("compare")
@_option("--model", "models", type=MODEL, multiple=True, default=COMPARED)
@_option("--repeats", type=click.IntRange(1), default=5, help="Of five stratified folds.")
@terminal.with_options(COHORT_OPTIONS, DESIGN_OPTIONS)
def compare_command(models: tuple[str, ...], repeats: int, **options: Any) -> None:
    """Compare the Cox model and the published route on the same folds of the training men."""
    with tempfile.TemporaryDirectory() as folder:
        sources, base = _prepare(Path(folder), options)
        sealed = seal_for_fitting(sources, base)
    rows = [["Model", "IPCW AUROC (SD of folds)", "C", "Brier", "Mean risk", "Kaplan-Meier"]]
    with terminal.progress_bars() as progress:
        for done, model in enumerate(models):
            progress("Comparing", done, len(models))
            recipe = _with_model(base, model, options, {})
            record_run(sealed, recipe)
            each = compare(sealed.training, recipe, repeats)
            scores = (f"{each.concordance:.3f}", f"{each.brier:.3f}")
            risks = (f"{each.expected_risk:.1%}", f"{each.observed_risk:.1%}")
            rows.append([model, f"{each.auroc:.3f} ({each.auroc_spread:.3f})", *scores, *risks])
    terminal.print_table(rows)
    click.echo(f"Means over {5 * repeats} folds of {len(sealed.training.labels)} training men.")
    click.echo(RESEARCH_NOTICE)


@command.command("table")
@terminal.with_options(COHORT_OPTIONS)
def table_command(**options: Any) -> None:
    """Write the men whose five-year state is known as CSV, for `sidelight-train explore`."""
    write_csv(labelled_table(options["cohorts"], _site_columns(options)), sys.stdout.buffer)


def _site_columns(options: dict[str, Any]) -> SiteColumns:
    return SiteColumns(*(options[name] for name in ("patient", "label", "time", "time_unit")))


def _prepare(folder: Path, options: dict[str, Any]) -> tuple[Sources, Recipe]:
    columns, external = _site_columns(options), options["test"]
    training = read_cohort(options["cohorts"], columns)
    test = read_cohort([external], columns, for_testing=True) if external else None
    for source in training.sources:
        if source.unused_headers:
            click.echo(f"{source.name}: not used: {', '.join(source.unused_headers)}.", err=True)
    features = options["features"].replace(",", " ").lower().split()
    recipe = terminal.changed_by_options(
        make_recipe(training, test, features), seed=options["seed"], folds=options["folds"]
    )
    return write_tables(training, test, folder, options["ledger"]), recipe


def _with_model(recipe: Recipe, model: str, options: dict[str, Any], own: dict[str, Any]) -> Recipe:
    selection = {"enabled": model == COX if options["select"] is None else options["select"]}
    if model == COX:
        return recipe.changed(selection=selection, options=recipe.options | own)
    design = {name: options[name] for name in ("balancing", "scaling", "unit_rows", "grid_search")}
    route = {"route": "classifier", "alpha": options["alpha"], "beta": options["beta"]}
    return terminal.changed_by_options(
        recipe,
        selection=selection,
        design={"classifier": model, "seed": recipe.seed, **design},
        options=recipe.options | route | own,
    )
