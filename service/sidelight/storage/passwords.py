"""Checking a password, with a throttle that all web processes share through the database."""

import threading
import unicodedata
from datetime import datetime, timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session
from werkzeug.security import check_password_hash

from sidelight.errors import TemporaryError
from sidelight.storage import accounts, audit
from sidelight.storage.accounts import SignInAttempt, User
from sidelight.storage.database import Database

WINDOW_MINUTES = 15
# One stranger cannot lock a user out, and many together cannot guess for long.
MAX_FOR_NAME_AND_ADDRESS = 5
MAX_FOR_NAME = 25
MAX_FOR_ADDRESS = 50

_hashing = threading.BoundedSemaphore(2)  # Each hash takes 32 MB.


class ThrottledError(TemporaryError):
    def __init__(self) -> None:
        super().__init__(
            "too_many_attempts", f"Too many wrong passwords. Try again in {WINDOW_MINUTES} minutes."
        )


def check_password(
    database: Database, name: str, password: str, address: str, now: datetime
) -> User | None:
    """The user, if the password is theirs. An unknown name takes as long and fails alike."""
    name_digest = accounts.digest(accounts.normal_name(name))
    since = now - timedelta(minutes=WINDOW_MINUTES)
    with database.session() as session:
        _require_room(session, name_digest, address, since, own_rows=0)
        session.execute(delete(SignInAttempt).where(SignInAttempt.at <= since))
        session.add(SignInAttempt(at=now, name_digest=name_digest, address=address))
    # Counted again once it is committed, so that guesses made at the same moment see each other.
    with database.session() as session:
        _require_room(session, name_digest, address, since, own_rows=1)
        user = accounts.find_user(session, name)
    stored = user and user.password_hash
    with _hashing:
        matches = check_password_hash(
            stored or f"{accounts.PASSWORD_HASH}$no$user", unicodedata.normalize("NFKC", password)
        )
    with database.session() as session:
        if user and matches and not user.disabled:
            session.execute(
                delete(SignInAttempt).filter_by(name_digest=name_digest, address=address)
            )
            return user
        # What was typed as an unknown name may well be a password.
        actor = user.name if user else "(unknown)"
        audit.record(session, "sign_in.refused", actor, detail=f"from {address}")
    return None


def _require_room(
    session: Session, name_digest: str, address: str, since: datetime, own_rows: int
) -> None:
    same_name = SignInAttempt.name_digest == name_digest
    same_address = SignInAttempt.address == address
    recent = session.execute(
        select(same_name, same_address).where(SignInAttempt.at > since, same_name | same_address)
    ).all()
    counts = [
        (sum(name and place for name, place in recent), MAX_FOR_NAME_AND_ADDRESS),
        (sum(name for name, _ in recent), MAX_FOR_NAME),
        (sum(place for _, place in recent), MAX_FOR_ADDRESS),
    ]
    if any(count - own_rows >= limit for count, limit in counts):
        raise ThrottledError
