"""The `sidelight` command."""

import click

from sidelight import __version__
from sidelight.command_group import LazyGroup
from sidelight.notes import RESEARCH_NOTICE

SUMMARIES = {
    "demo": "Push a simulated study through the service and show its reports.",
    "analyze": "Mark polyps in folders of CT colonography and write the reports.",
    "risk": "Add five-year recurrence risks to a CSV or XLSX table.",
    "serve": "Run the DICOM listener, the worker and the web.",
    "check": "Test the settings, the models, the disk and each destination.",
    "models": "List, install, activate and roll back model bundles.",
    "users": "Manage accounts and API tokens.",
    "audit": "Print the audit trail.",
    "backup": "Copy everything that the service has stored.",
    "restore": "Bring a backup into an empty data folder.",
    "phantom": "Write a simulated study with known polyps.",
}


@click.group(
    cls=LazyGroup, package="sidelight.commands", summaries=SUMMARIES, epilog=RESEARCH_NOTICE
)
@click.version_option(__version__, prog_name="sidelight")
def main() -> None:
    """Explained polyp marks for CT colonography, and recurrence risk after prostatectomy."""
