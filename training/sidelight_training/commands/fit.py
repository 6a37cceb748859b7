"""`sidelight-train fit`."""

from pathlib import Path
from typing import Any

import click

from sidelight_training.classifiers.catalogue import CLASSIFIERS
from sidelight_training.protocol.fit import fit
from sidelight_training.protocol.terminal import (
    DESIGN_OPTIONS,
    TABLE_OPTIONS,
    print_card,
    progress_bars,
    read_options,
    with_options,
)


@click.command()
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the model, its card and its report.",
)
@click.option("--classifier", metavar="NAME", help=f"{', '.join(CLASSIFIERS)}. [default: logistic]")
@with_options(TABLE_OPTIONS, DESIGN_OPTIONS)
@click.option("--time", metavar="COL", help="Follow-up: fit a survival model, with censoring.")
@click.option("--horizon", type=float, help="The time of the risk, in the unit of --time.")
@click.option("--rule", "inclusion_rules", multiple=True, help="An inclusion rule, to record.")
@click.option("--evidence", help="One sentence: real patients, implants or phantoms, and whose.")
@click.option("--name", help="The model's name on its card.")
def command(out: Path, **options: Any) -> None:
    """Seal a test set, select features, validate by LOPO and nested folds, and freeze a model."""
    if options["time"]:
        options["method"] = "survival"
    sources, recipe = read_options(options)
    if recipe.horizon and not recipe.time:
        raise click.UsageError("--horizon needs --time.")
    if recipe.method == "survival" and options["classifier"]:
        recipe = recipe.changed(options=recipe.options | {"route": "classifier"})
    with progress_bars() as progress:
        result = fit(sources, recipe, out, progress=progress)
    print_card(result.card, out)
