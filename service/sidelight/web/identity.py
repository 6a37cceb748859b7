"""Who is asking: a token's owner, the user whom a declared proxy names, or a session's."""

from datetime import timedelta

from flask import g, request, session

from sidelight.storage import accounts, audit
from sidelight.storage.accounts import Credential, Kind, User
from sidelight.web.context import current
from sidelight.web.network import is_from_proxy

# A page that polls sends this header, so that an unattended screen still signs out.
BACKGROUND_HEADER = "X-Sidelight-Background"
# Scrolling through slices must not write a row for each one.
USE_RECORDED_EVERY = timedelta(seconds=30)


def identify() -> User | None:
    if (secret := bearer_token()) is not None:
        return _owner(Kind.TOKEN, secret)
    if name := vouched_name():
        return _vouched_for(name)
    return _owner(Kind.SESSION, session["secret"]) if "secret" in session else None


def bearer_token() -> str | None:
    given = request.authorization
    return (given.token or "") if given and given.type == "bearer" else None


def vouched_name() -> str | None:
    header = current().settings.web.proxy_user_header
    if not header or not is_from_proxy():
        return None
    # WSGI hands over a header's bytes as Latin-1.
    return request.headers.get(header, "").encode("latin-1").decode(errors="replace")


def start_session(user: User, method: str) -> None:
    end_session()
    context = current()
    lifetime = timedelta(hours=context.settings.web.session_max_hours)
    with context.database.session() as db:
        owner = db.get_one(User, user.id)
        _, session["secret"] = accounts.issue(db, owner, Kind.SESSION, lifetime, now=context.now())
        audit.record(db, "sign_in", user.name, detail=f"by {method} from {request.remote_addr}")


def end_session() -> None:
    """On the server too, so that a copy of the cookie is worth nothing."""
    context = current()
    if "secret" in session:
        with context.database.session() as db:
            if found := accounts.find_credential(
                db, Kind.SESSION, session["secret"], context.now()
            ):
                accounts.spend(db, found)
                audit.record(db, "sign_out", found.user.name)
    session.clear()
    g.pop("csrf_token", None)


def _owner(kind: Kind, secret: str) -> User | None:
    context = current()
    now = context.now()
    with context.database.session() as db:
        found = accounts.find_credential(db, kind, secret, now)
        if found is None or _is_idle(found):
            return None
        is_due = found.used_at is None or now - found.used_at > USE_RECORDED_EVERY
        if is_due and BACKGROUND_HEADER not in request.headers:
            accounts.mark_used(db, found, now)
        return found.user


def _is_idle(credential: Credential) -> bool:
    context = current()
    unused_for = context.now() - (credential.used_at or credential.created_at)
    limit = timedelta(minutes=context.settings.web.session_idle_minutes)
    return credential.kind == Kind.SESSION and unused_for > limit


def _vouched_for(name: str) -> User | None:
    """The proxy says who it is. Whether they may enter, and as what, is decided here."""
    context = current()
    with context.database.session() as db:
        user = accounts.find_user(db, name)
        if user is None or user.disabled:
            return None
        if session.get("vouched") != user.name:
            session["vouched"] = user.name
            if context.rates.allows(("vouched", user.name), 1, context.now()):
                detail = f"by proxy from {request.remote_addr}"
                audit.record(db, "sign_in", user.name, detail=detail)
        return user
