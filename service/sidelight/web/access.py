"""Who may call what. Each view declares its rule, and one gate enforces them all."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from flask import Flask, abort, current_app, g, request
from flask_wtf.csrf import CSRFError, validate_csrf
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import ServiceUnavailable, TooManyRequests, Unauthorized
from wtforms import ValidationError

from sidelight.storage import audit
from sidelight.storage.accounts import Role, User
from sidelight.web import identity
from sidelight.web.context import MAX_UPLOADS, current
from sidelight.web.network import require_known_route_in

__all__ = ["Role", "actor", "current_user", "may", "public", "record_access", "requires"]

DEFAULT_BODY_MB = 1
ANONYMOUS_PER_MINUTE = 600
SAFE_METHODS = {"GET", "HEAD", "OPTIONS"}

View = TypeVar("View", bound=Callable[..., Any])


@dataclass(frozen=True)
class Rule:
    roles: frozenset[Role] | None  # None admits the anonymous.
    max_body_mb: int | None = DEFAULT_BODY_MB  # None is the setting web.max_upload_mb.


PUBLIC = Rule(None)
ANY_USER = Rule(frozenset(Role))


def requires(
    *roles: Role | str, max_body_mb: int | None = DEFAULT_BODY_MB
) -> Callable[[View], View]:
    """Admit these roles and admins or, with none named, any user."""
    admitted = frozenset({*map(Role, roles or Role), Role.ADMIN})
    return lambda view: _declare(view, Rule(admitted, max_body_mb))


def public(view: View) -> View:
    return _declare(view, PUBLIC)


def _declare(view: View, rule: Rule) -> View:
    vars(view)["access_rule"] = rule
    return view


def rule_of(app: Flask, endpoint: str) -> Rule:
    if endpoint.rpartition(".")[2] == "static":
        return PUBLIC if endpoint == "static" else ANY_USER  # The sign-in page needs its style.
    rule: Rule | None = getattr(app.view_functions[endpoint], "access_rule", None)
    if rule is None:
        raise TypeError(f"The view {endpoint} declares no access: decorate it with @requires.")
    return rule


def current_user() -> User | None:
    return g.get("user")


def actor() -> str:
    """The name of the user, in a view that requires one."""
    return g.user.name


def may(endpoint: str) -> bool:
    """Whether to offer the user a link to this view."""
    roles, user = rule_of(current_app, endpoint).roles, current_user()
    return roles is None or (user is not None and user.role in roles)


def record_access(action: str, subject: str = "", detail: str = "") -> None:
    """Audit that the user saw something. Repeats within a minute make one event."""
    context = current()
    key = (actor(), action, subject, detail)
    if not context.rates.has_counted(key, context.now()):
        with context.database.session() as session:
            audit.record(session, action, actor(), subject, detail)
        context.rates.allows(key, 1, context.now())


def guard() -> None:
    """Runs before every view. Nothing of a body is read until its sender is known."""
    if request.endpoint == "operations.health":
        return  # A load balancer asks by address, and learns nothing.
    require_known_route_in()
    if request.endpoint == "static":
        return
    g.user = identity.identify()
    _require_moderate_rate()
    if request.endpoint is None:
        return  # No such route.
    rule = rule_of(current_app, request.endpoint)
    _require_role(rule)
    _limit_body(rule)
    # A browser adds cookies to a forged request, but never a token.
    if request.method not in SAFE_METHODS and not (g.user and identity.bearer_token()):
        _require_csrf_token()
    _refuse_nul()


def _require_moderate_rate() -> None:
    context = current()
    now = context.now()
    if user := current_user():
        key, limit = ("user", user.name), context.settings.web.requests_per_minute
    else:
        key, limit = ("address", request.remote_addr or ""), ANONYMOUS_PER_MINUTE
    if not context.rates.allows(key, limit, now):
        raise TooManyRequests(
            f"The limit is {limit:,} requests a minute.", retry_after=60 - now.second
        )


def _require_role(rule: Rule) -> None:
    if rule.roles is None:
        return
    if (user := current_user()) is None:
        if identity.bearer_token() is not None:
            message = "The token is unknown, expired or revoked."
        elif identity.vouched_name():
            abort(403, "You have no account in Sidelight. Ask its administrator for one.")
        else:
            message = "Sign in, or send a token as 'Authorization: Bearer TOKEN'."
        raise Unauthorized(
            message, www_authenticate=WWWAuthenticate("bearer", {"realm": "Sidelight"})
        )
    if user.role not in rule.roles:
        record_access("access.refused", detail=f"{request.method} {request.url_rule}")
        needed = " or ".join(role for role in Role if role in rule.roles)
        abort(403, f"This needs the role {needed}, and yours is {user.role}.")


def _limit_body(rule: Rule) -> None:
    site_mb = current().settings.web.max_upload_mb
    request.max_content_length = limit = min(rule.max_body_mb or site_mb, site_mb) << 20
    if (request.content_length or 0) > limit:
        abort(413)
    if rule.max_body_mb != DEFAULT_BODY_MB:
        g.is_upload = current().uploads.acquire(blocking=False)
        if not g.is_upload:
            raise ServiceUnavailable(f"{MAX_UPLOADS} uploads are under way.", retry_after=10)


def end_upload(error: BaseException | None) -> None:
    if g.pop("is_upload", False):
        current().uploads.release()


def _require_csrf_token() -> None:
    try:
        validate_csrf(request.headers.get("X-CSRFToken") or request.form.get("csrf_token"))
    except ValidationError:
        raise CSRFError("This page is out of date. Go back, reload it and try again.") from None


def _refuse_nul() -> None:
    """PostgreSQL cannot store or compare it, and no person types it."""
    texts = [request.path, *(text for _, text in request.args.items(multi=True))]
    if request.mimetype == "application/x-www-form-urlencoded" and "form" in vars(request):
        texts += [text for _, text in request.form.items(multi=True)]
    if any("\0" in text for text in texts):
        abort(400, "The request holds a NUL character.")
