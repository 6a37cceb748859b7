"""The `sidelight-train` command."""

from importlib.util import find_spec

import click

from sidelight import __version__
from sidelight.command_group import LazyGroup

SUMMARIES = {
    "fit": "Seal a test set, validate by LOPO and freeze a model.",
    "test": "Open a model's sealed test set, once.",
    "compare": "Compare classifiers on the same folds.",
    "pitfalls": "Rerun the four published experiments on a table's training patients.",
    "explore": "Open the visual workbench on a table.",
    "candidates": "Turn DICOM studies and polyp centres into a candidate table.",
    "colon": "Rebuild the colon model from simulated and implanted polyps.",
    "prostate": "Train a recurrence model from prostatectomy cohorts.",
}


class TrainingGroup(LazyGroup):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if find_spec("sklearn") is None:
            raise click.ClickException('Training needs the extra: pip install ".[train]"')
        return super().get_command(ctx, cmd_name)


@click.group(cls=TrainingGroup, package="sidelight_training.commands", summaries=SUMMARIES)
@click.version_option(__version__, prog_name="sidelight-train")
def main() -> None:
    """Train and validate Sidelight's models, offline."""
