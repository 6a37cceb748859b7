"""`sidelight users`"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

import click
from sqlalchemy import select
from sqlalchemy.orm import Session

from sidelight.commands.config import config_option
from sidelight.commands.operator import operator, site_database, site_settings
from sidelight.printing import print_table
from sidelight.storage import accounts, audit
from sidelight.storage.accounts import Credential, Kind, Role, User
from sidelight.web.network import address_of

ROLES = click.Choice([role.value for role in Role], case_sensitive=False)
name_argument = click.argument("name")
stdin_option = click.option(
    "--password-stdin", is_flag=True, help="Read the password from standard input."
)


@click.group()
@config_option
def command(config: Path | None) -> None:
    """Manage accounts and API tokens. There is no default account."""


@contextmanager
def _user(name: str, config: Path | None) -> Iterator[tuple[Session, User]]:
    with site_database(site_settings(config)).session() as session:
        yield session, accounts.require_user(session, name)


def _new_password_hash(name: str, from_stdin: bool) -> str:
    if from_stdin:
        return accounts.hash_password(sys.stdin.readline().rstrip("\r\n"), name)
    typed = click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    return accounts.hash_password(typed, name)


@command.command()
@name_argument
@click.option("--role", type=ROLES, required=True)
@click.option("--no-password", is_flag=True, help="For a program's token, or single sign-on.")
@stdin_option
@config_option
def add(name: str, role: str, no_password: bool, password_stdin: bool, config: Path | None) -> None:
    """Make an account."""
    if no_password and password_stdin:
        raise click.UsageError("Give --no-password or --password-stdin, not both.")
    settings = site_settings(config)
    password_hash = None if no_password else _new_password_hash(name, password_stdin)
    with site_database(settings, create=True).session() as session:
        user = accounts.add_user(session, name, role, operator())
        user.password_hash = password_hash
    where = "the shared database" if settings.database_url else settings.data_dir
    click.echo(f"Added {user.name} as {user.role} in {where}.")


@command.command("list")
@config_option
def list_users(config: Path | None) -> None:
    """Show the accounts and their tokens."""
    with site_database(site_settings(config)).session() as session:
        users = session.scalars(select(User).order_by(User.name)).all()
        tokens = session.scalars(
            select(Credential).filter_by(kind=Kind.TOKEN).order_by(Credential.id)
        ).all()
    print_table(
        ["User", "Role", "Password", "State"],
        [[u.name, u.role, "set" if u.password_hash else "none", _state(u)] for u in users],
    )
    if tokens:
        click.echo()
        print_table(
            ["Token", "User", "Label", "Expires", "Last used"],
            [
                [str(t.id), t.user.name, t.label, _day(t.expires_at), _day(t.used_at)]
                for t in tokens
            ],
        )


def _state(user: User) -> str:
    return "disabled" if user.disabled else "enabled"


def _day(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d}" if time else "never"


@command.command()
@name_argument
@stdin_option
@config_option
def password(name: str, password_stdin: bool, config: Path | None) -> None:
    """Set a password. This ends the user's sessions, and lifts a lock-out."""
    password_hash = _new_password_hash(name, password_stdin)
    with _user(name, config) as (session, user):
        accounts.set_password(session, user, password_hash, operator())
    click.echo(f"The password of {user.name} is set.")


@command.command("role")
@name_argument
@click.argument("role", type=ROLES)
@config_option
def change_role(name: str, role: str, config: Path | None) -> None:
    """Change a role, also for sessions and tokens in use."""
    with _user(name, config) as (session, user):
        accounts.set_role(session, user, Role(role), operator())
    click.echo(f"The role of {user.name} is {user.role}.")


@command.command()
@name_argument
@config_option
def disable(name: str, config: Path | None) -> None:
    """Close an account, and revoke its sessions and tokens."""
    with _user(name, config) as (session, user):
        accounts.set_disabled(session, user, True, operator())
    click.echo(f"{user.name} is disabled, and has no session or token.")


@command.command()
@name_argument
@config_option
def enable(name: str, config: Path | None) -> None:
    """Open a disabled account again."""
    with _user(name, config) as (session, user):
        accounts.set_disabled(session, user, False, operator())
    click.echo(f"{user.name} is enabled.")


@command.command("sign-out")
@name_argument
@config_option
def sign_out(name: str, config: Path | None) -> None:
    """End a user's sessions in every browser."""
    with _user(name, config) as (session, user):
        accounts.revoke_all(session, user, Kind.SESSION, Kind.LINK)
        audit.record(session, "user.sign_out", operator(), user.name)
    click.echo(f"{user.name} is signed out.")


@command.command()
@name_argument
@config_option
def link(name: str, config: Path | None) -> None:
    """Print an address that signs the user in once, within an hour."""
    with _user(name, config) as (session, user):
        path = accounts.one_time_sign_in(session, user.name, actor=operator())
    web = site_settings(config).web
    click.echo(address_of(web, web.port) + path)


@command.command()
@name_argument
@click.option("--label", default="", help="What the token is for.")
@click.option("--days", type=click.IntRange(1, 3650), default=365, show_default=True)
@config_option
def token(name: str, label: str, days: int, config: Path | None) -> None:
    """Print a new API token with the user's role. It is shown only this once."""
    with _user(name, config) as (session, user):
        issued, secret = accounts.issue_token(session, user, label, timedelta(days), operator())
    click.echo(secret)
    click.echo(f"Token {issued.id} of {user.name} expires on {_day(issued.expires_at)}.", err=True)


@command.command()
@click.argument("token_number", type=click.IntRange(1, 2**31 - 1))
@config_option
def revoke(token_number: int, config: Path | None) -> None:
    """Revoke a token, by its number in `sidelight users list`."""
    with site_database(site_settings(config)).session() as session:
        accounts.revoke_token(session, token_number, operator())
    click.echo(f"Token {token_number} is revoked.")
