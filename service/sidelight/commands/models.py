"""`sidelight models`"""

from pathlib import Path

import click

from sidelight.commands.config import config_option
from sidelight.commands.operator import operator, site_database, site_settings
from sidelight.inference.card import Card, Verdict
from sidelight.inference.registry import SHIPPED
from sidelight.notes import RESEARCH_NOTICE
from sidelight.printing import print_table
from sidelight.storage import bundles

name_argument = click.argument("name", type=click.Choice(list(bundles.CATALOGUES)))


@click.group(invoke_without_command=True)
@config_option
@click.pass_context
def command(context: click.Context, config: Path | None) -> None:
    """List, install, activate and roll back model bundles.

    A running service follows each change at once, and the audit trail records it.
    """
    if context.invoked_subcommand is None:
        context.invoke(list_bundles, config=config)


@command.command("list")
@config_option
def list_bundles(config: Path | None) -> None:
    """Show every bundle, and which are active."""
    data_dir = site_settings(config).data_dir
    found = [b for name in bundles.CATALOGUES for b in bundles.installed_bundles(name, data_dir)]
    print_table(
        ["Model", "Version", "State", "Verdict", "Nested AUROC", "Test AUROC"],
        [_row(bundle) for bundle in found],
    )
    click.echo()
    for bundle in found:
        if bundle.problem:
            click.echo(bundle.problem)
        if bundle.card and bundle.card.evidence:
            click.echo(f"{bundle.name} {bundle.card.version}: {bundle.card.evidence}")
    click.echo(RESEARCH_NOTICE)


def _row(bundle: bundles.Installed) -> list[str]:
    flags = {"active": bundle.active, SHIPPED: bundle.slot == SHIPPED, "unfit": bundle.problem}
    state = ", ".join(word for word, holds in flags.items() if holds) or "installed"
    if (card := bundle.card) is None:
        return [bundle.name, bundle.slot, state, "-", "-", "-"]
    aurocs = [
        "-" if figures is None or figures.auroc is None else f"{figures.auroc:.3f}"
        for figures in (card.nested, card.test)
    ]
    return [bundle.name, card.version, state, card.verdict, *aurocs]


@command.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--activate", "and_activate", is_flag=True, help="Also start serving it.")
@config_option
def install(folder: Path, and_activate: bool, config: Path | None) -> None:
    """Copy the bundle that `sidelight-train` wrote to FOLDER into the data folder."""
    settings = site_settings(config)
    database = site_database(settings, create=True)
    card = bundles.install(database, settings.data_dir, folder, operator())
    click.echo(f"Installed {card.name} {card.version} ({card.verdict}) in {settings.data_dir}.")
    if and_activate:
        _announce(
            bundles.activate(database, settings.data_dir, card.name, card.version, operator())
        )
    else:
        click.echo(f"To serve it: sidelight models activate {card.name} {card.version}")


@command.command()
@name_argument
@click.argument("version")
@config_option
def activate(name: str, version: str, config: Path | None) -> None:
    """Serve an installed VERSION, or "shipped".

    Refuses a bundle that is damaged, untested or rejected, or whose features have changed meaning.
    """
    settings = site_settings(config)
    database = site_database(settings)
    _announce(bundles.activate(database, settings.data_dir, name, version, operator()))


@command.command()
@name_argument
@config_option
def rollback(name: str, config: Path | None) -> None:
    """Go back to the bundle that was active before."""
    settings = site_settings(config)
    _announce(bundles.roll_back(site_database(settings), settings.data_dir, name, operator()))


def _announce(card: Card) -> None:
    click.echo(f"The active {card.name} model is {card.version}.")
    if card.verdict is Verdict.INCONCLUSIVE:
        click.echo("Its validation was inconclusive, and it is labelled so.")
