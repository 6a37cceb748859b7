"""Run every benchmark, or the named areas, and print one Markdown table an area."""

import os
import platform
import tempfile
from importlib import import_module
from pathlib import Path

import click

from benchmarks.harness import Row

AREAS = ("analysis", "service", "web", "review", "risk", "training", "workbench")


def _line(row: Row) -> str:
    beside = ""
    if row.theirs is not None:
        beside = f"{row.peer}: {row.theirs:.3g} {row.unit} (ratio {row.theirs / row.ours:.3g})"
    return f"| {row.work} | {row.ours:.3g} {row.unit} | {beside} | {row.target} |"


@click.command(help=__doc__)
@click.argument("areas", nargs=-1, type=click.Choice(AREAS))
def main(areas: tuple[str, ...]) -> None:
    click.echo(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    for area in areas or AREAS:
        click.echo(f"\n### {area.capitalize()}\n\n| Work | Sidelight | Beside it | Target |")
        click.echo("|---|---|---|---|")
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["SIDELIGHT_LEDGER_DIR"] = str(Path(scratch) / "ledgers")
            for row in import_module(f"benchmarks.{area}").measure(Path(scratch)):
                click.echo(_line(row))


if __name__ == "__main__":
    main()
