"""`sidelight audit`"""

import json
from datetime import UTC, datetime
from pathlib import Path

import click

from sidelight.commands.config import config_option
from sidelight.commands.operator import operator, site_database, site_settings
from sidelight.storage import audit


@click.command()
@click.option("--action", default="", help='An action or its beginning, such as "study".')
@click.option("--actor", default="", help="A user or an AE title.")
@click.option("--subject", default="", help="A study UID, patient ID, accession number or user.")
@click.option("--since", type=click.DateTime(), help="A date or time, in UTC.")
@click.option("--last", type=click.IntRange(1, 10**9), help="Only this many of the newest events.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
@config_option
def command(
    action: str,
    actor: str,
    subject: str,
    since: datetime | None,
    last: int | None,
    as_json: bool,
    config: Path | None,
) -> None:
    """Print the audit trail, newest first. Times are in UTC."""
    database = site_database(site_settings(config))
    query = audit.matching(action, actor, subject, since and since.replace(tzinfo=UTC))
    try:
        with database.session() as session:
            for event in session.scalars(query.limit(last).execution_options(yield_per=1000)):
                click.echo(json.dumps(event.as_dict()) if as_json else _line(event))
    finally:
        with database.session() as session:
            audit.record(session, "audit.read", operator())


def _line(event: audit.AuditEvent) -> str:
    what = "  ".join(filter(None, [event.subject, event.detail]))
    return f"{event.at:%Y-%m-%d %H:%M:%S}  {event.action:20}  {event.actor:16}  {what}".rstrip()
