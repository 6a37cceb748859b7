"""`sidelight-train pitfalls`."""

from typing import Any

import click

from sidelight.notes import RESEARCH_NOTICE
from sidelight_training.classifiers.catalogue import CLASSIFIERS
from sidelight_training.protocol.fit import seal_for_fitting
from sidelight_training.protocol.pitfalls import PUBLISHED, run_pitfalls
from sidelight_training.protocol.terminal import (
    TABLE_OPTIONS,
    print_sealing,
    print_table,
    progress_bars,
    read_options,
    with_options,
)


@click.command()
@with_options(TABLE_OPTIONS)
@click.option(
    "--repeats", type=click.IntRange(1), default=5, show_default=True, help="Splits to average."
)
def command(repeats: int, **options: Any) -> None:
    """Rerun the four published experiments, and compare folds that leak with folds by patient.

    Only training patients take part: some of them stand in for the test set.
    """
    sources, recipe = read_options(options)
    sealed = seal_for_fitting(sources, recipe)
    with progress_bars() as progress:
        results = run_pitfalls(sealed.training, recipe, repeats, progress)

    print_sealing(sealed.provenance, sealed.notes)
    rows = [
        [*key, _operating_point(figures), f"{figures['auroc']:.3f}", PUBLISHED[key]]
        for key, figures in results.experiments.items()
    ]
    print_table([["Experiment", "Estimate", "This table", "AUROC", "Published"], *rows])
    click.echo(
        "'88% at 5.4' is the sensitivity per lesion, and the false marks a volume"
        f"{'' if sealed.training.listed else ', among candidates'}. The published figures are "
        "those of Dundar et al., on their own 105 patients. 'Test' means training patients who "
        "stand in for a test set."
    )
    titles = [f"AUROC, {CLASSIFIERS[name].title}" for name in results.folds["patient"]]
    rows = [[unit, *(f"{v:.3f}" for v in each.values())] for unit, each in results.folds.items()]
    print_table([["Ten folds by", *titles], *rows])
    click.echo(f"Only folds by patient keep a patient on one side.\n{RESEARCH_NOTICE}")


def _operating_point(figures: dict[str, float]) -> str:
    if "false_marks_per_volume" in figures:
        return f"{figures['sensitivity']:.0%} at {figures['false_marks_per_volume']:.1f}"
    return f"{figures['sensitivity']:.0%} at {figures['specificity']:.0%} specificity"
