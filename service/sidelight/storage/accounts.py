"""Users, and the secrets that stand for them. Only a secret's hash is stored."""

import hashlib
import re
import secrets
import unicodedata
from datetime import datetime, timedelta
from enum import StrEnum
from urllib.parse import urlencode

from sqlalchemy import ForeignKey, delete, select, update
from sqlalchemy.orm import Mapped, Session, mapped_column, relationship
from werkzeug.security import generate_password_hash

from sidelight.errors import UnusableInputError
from sidelight.storage import audit
from sidelight.storage.base import Base, utc_now

NAME_PATTERN = r"\w[\w.@+\\-]{0,127}"
MIN_PASSWORD_LENGTH = 12
MAX_PASSWORD_LENGTH = 256
PASSWORD_HASH = "scrypt:32768:8:3"
LINK_LIFETIME = timedelta(hours=1)
LINK_PATH = "/sign-in/once"


class Role(StrEnum):
    CLINICIAN = "clinician"
    ENGINEER = "engineer"
    ADMIN = "admin"


class Kind(StrEnum):
    TOKEN = "token"
    SESSION = "session"
    LINK = "link"


class User(Base):
    """Never deleted, so that a name in the audit trail always means one person."""

    __tablename__ = "users"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    role: Mapped[str]
    password_hash: Mapped[str | None]
    disabled: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=utc_now)


class Credential(Base):
    """An API token, a browser's session or a one-time link. Revoking deletes it."""

    __tablename__ = "credentials"
    __table_args__ = ({"sqlite_autoincrement": True},)  # A revoked token's number is not reused.

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), index=True)
    kind: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    label: Mapped[str]
    created_at: Mapped[datetime]
    expires_at: Mapped[datetime]
    used_at: Mapped[datetime | None]

    user: Mapped[User] = relationship(lazy="joined", innerjoin=True)


class SignInAttempt(Base):
    """A password attempt that has not succeeded."""

    __tablename__ = "sign_in_attempts"

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(index=True)
    name_digest: Mapped[str]
    address: Mapped[str]


class CookieKey(Base):
    """The one key with which every web process signs cookies."""

    __tablename__ = "cookie_keys"

    id: Mapped[int] = mapped_column(primary_key=True)
    key: Mapped[str]


def normal_name(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def find_user(session: Session, name: str) -> User | None:
    return session.scalar(select(User).where(User.name == normal_name(name)))


def require_user(session: Session, name: str) -> User:
    if (user := find_user(session, name)) is None:
        raise UnusableInputError("user_unknown", f"There is no user named {name!r}.")
    return user


def add_user(session: Session, name: str, role: Role | str, actor: str) -> User:
    """An account without a password: until it has one, only a token, link or proxy opens it."""
    if not re.fullmatch(NAME_PATTERN, normal_name(name)):
        raise UnusableInputError(
            "bad_user_name", r"A user name has 1 to 128 letters, digits and . _ @ + - \ signs."
        )
    if find_user(session, name):
        raise UnusableInputError("user_exists", f"A user named {name!r} exists already.")
    user = User(name=normal_name(name), role=Role(role).value)
    session.add(user)
    session.flush()
    audit.record(session, "user.add", actor, user.name, user.role)
    return user


def hash_password(password: str, name: str) -> str:
    """Slow by design: call it outside a transaction."""
    if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
        raise UnusableInputError(
            "bad_password",
            f"A password has {MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH} characters.",
        )
    if len(set(password)) < 5 or normal_name(password) == normal_name(name):
        raise UnusableInputError("bad_password", "That password is too easy to guess.")
    return generate_password_hash(unicodedata.normalize("NFKC", password), PASSWORD_HASH)


def set_password(session: Session, user: User, password_hash: str, actor: str) -> None:
    user.password_hash = password_hash
    revoke_all(session, user, Kind.SESSION, Kind.LINK)
    session.execute(delete(SignInAttempt).where(SignInAttempt.name_digest == digest(user.name)))
    audit.record(session, "user.password", actor, user.name)


def set_role(session: Session, user: User, role: Role, actor: str) -> None:
    audit.record(session, "user.role", actor, user.name, f"{user.role} to {role}")
    user.role = role.value


def set_disabled(session: Session, user: User, disabled: bool, actor: str) -> None:
    user.disabled = disabled
    if disabled:
        revoke_all(session, user, *Kind)
    audit.record(session, "user.disable" if disabled else "user.enable", actor, user.name)


def issue(
    session: Session,
    user: User,
    kind: Kind,
    lifetime: timedelta,
    label: str = "",
    now: datetime | None = None,
) -> tuple[Credential, str]:
    """A new credential and its secret, which cannot be read again."""
    if user.disabled:
        raise UnusableInputError("user_disabled", f"The user {user.name} is disabled.")
    now = now or utc_now()
    session.execute(
        delete(Credential).where(Credential.expires_at < now, Credential.kind != Kind.TOKEN)
    )
    secret = f"sl_{secrets.token_urlsafe(32)}"
    credential = Credential(
        user=user,
        kind=kind.value,
        digest=digest(secret),
        label=label,
        created_at=now,
        expires_at=now + lifetime,
    )
    session.add(credential)
    session.flush()
    return credential, secret


def issue_token(
    session: Session, user: User, label: str, lifetime: timedelta, actor: str
) -> tuple[Credential, str]:
    token, secret = issue(session, user, Kind.TOKEN, lifetime, label)
    audit.record(session, "token.issue", actor, user.name, f"token {token.id} {label}".strip())
    return token, secret


def revoke_token(session: Session, token_id: int, actor: str) -> None:
    token = session.get(Credential, token_id)
    if token is None or token.kind != Kind.TOKEN:
        raise UnusableInputError("token_unknown", f"There is no token {token_id}.")
    session.delete(token)
    audit.record(session, "token.revoke", actor, token.user.name, f"token {token.id}")


def revoke_all(session: Session, user: User, *kinds: Kind) -> None:
    session.execute(
        delete(Credential).where(Credential.user_id == user.id, Credential.kind.in_(kinds))
    )


def find_credential(session: Session, kind: Kind, secret: str, now: datetime) -> Credential | None:
    found = session.scalar(select(Credential).where(Credential.digest == digest(secret)))
    if found and found.kind == kind and now < found.expires_at and not found.user.disabled:
        return found
    return None


def mark_used(session: Session, credential: Credential, now: datetime) -> None:
    session.execute(update(Credential).where(Credential.id == credential.id).values(used_at=now))


def spend(session: Session, credential: Credential) -> bool:
    """Delete a credential. Of several who try at once, one alone gets True."""
    gone = delete(Credential).where(Credential.id == credential.id).returning(Credential.id)
    return session.scalar(gone) is not None


def one_time_sign_in(
    session: Session,
    name: str,
    role: Role | str = Role.ADMIN,
    next_path: str = "/",
    actor: str = "demo",
) -> str:
    """A path that signs a browser in once. A user who does not exist is added, with `role`."""
    user = find_user(session, name) or add_user(session, name, role, actor)
    _, secret = issue(session, user, Kind.LINK, LINK_LIFETIME)
    audit.record(session, "user.link", actor, user.name)
    query = {"code": secret} | ({"next": next_path} if next_path != "/" else {})
    return f"{LINK_PATH}?{urlencode(query, safe='/')}"
