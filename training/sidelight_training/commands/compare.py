"""`sidelight-train compare`."""

from typing import Any

import click

from sidelight.notes import RESEARCH_NOTICE
from sidelight_training.classifiers.catalogue import CLASSIFIERS
from sidelight_training.protocol.classifier_report import FIGURES, caveats
from sidelight_training.protocol.compare import compare
from sidelight_training.protocol.fit import seal_for_fitting
from sidelight_training.protocol.report import with_interval
from sidelight_training.protocol.terminal import (
    DESIGN_OPTIONS,
    TABLE_OPTIONS,
    print_sealing,
    print_table,
    progress_bars,
    read_options,
    with_options,
)


@click.command()
@click.option(
    "--classifier",
    "classifiers",
    metavar="NAME,...",
    multiple=True,
    help=f"[default: {', '.join(CLASSIFIERS)}]",
)
@with_options(TABLE_OPTIONS, DESIGN_OPTIONS)
def command(classifiers: tuple[str, ...], **options: Any) -> None:
    """Compare classifiers on the same folds of the training patients. Nothing is frozen."""
    sources, recipe = read_options(options)
    names = [name for text in classifiers for name in text.split(",")] or list(CLASSIFIERS)
    sealed = seal_for_fitting(sources, recipe)
    with progress_bars() as progress:
        standings = compare(sealed, recipe, names, progress)

    lopo, nested = standings[0].lopo, standings[0].nested
    cost = "false_marks_per_volume" if sealed.training.detection else "specificity"
    shown = {name: FIGURES[name] for name in ("sensitivity", cost)}
    header = ["Classifier", "AUROC", "Nested AUROC", "Behind the best by", "By fold"]
    rows = [
        [
            each.classifier,
            with_interval(each.lopo, "auroc"),
            with_interval(each.nested, "auroc"),
            "{:.3f} to {:.3f}".format(*each.behind_best) if place else "",
            with_interval(each.nested, "auroc_by_fold"),
            *(
                f"{each.nested[n]:{'.1%' if percent else '.2f'}}"
                for n, (_, percent) in shown.items()
            ),
        ]
        for place, each in enumerate(standings)
    ]
    print_sealing(sealed.provenance, sealed.notes)
    print_table([header + [title for title, _ in shown.values()], *rows])
    lines = [
        f"The first AUROC is by {lopo['folds']}, with features chosen on all training patients. "
        "The other figures are nested. 'By fold' averages the folds' own AUROCs.",
        "A 95% interval that spans 0 in 'Behind the best by' shows no difference.",
        *caveats({"Nested": nested | {"folds": lopo["folds"]}}),
        f"Designs tried on this data set: {sealed.ledger.runs_tried}.",
        RESEARCH_NOTICE,
    ]
    click.echo("\n".join(lines))
