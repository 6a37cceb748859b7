"""The Flask application: pages and the JSON API behind one gate."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from flask import Flask, Response, current_app, redirect, request
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import generate_csrf
from sqlalchemy import select

from sidelight import __version__
from sidelight.notes import RESEARCH_NOTICE
from sidelight.settings import Settings
from sidelight.storage.accounts import CookieKey
from sidelight.storage.base import utc_now
from sidelight.storage.database import Database
from sidelight.web import access, account, audit_trail, failures, openapi, operations, stow
from sidelight.web.bodies import GuardedRequest, IdConverter, StrictJson
from sidelight.web.context import Context
from sidelight.web.models import routes as models
from sidelight.web.network import trust_proxies
from sidelight.web.review import routes as review
from sidelight.web.risk import routes as risk

PARTS = (review, risk, models, stow, audit_trail, account, operations, openapi)
SECTIONS = {
    "Studies": "/studies",
    "Recurrence risk": "/risk",
    "Models": "/models",
    "Audit": "/audit",
}
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
PROTECTIVE_HEADERS = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


@dataclass(frozen=True)
class Section:
    title: str
    path: str
    is_current: bool


def create_app(
    settings: Settings,
    database: Database,
    ready: Callable[[], bool] = lambda: True,
    now: Callable[[], datetime] = utc_now,
) -> Flask:
    app = Flask(__name__)
    app.extensions["sidelight"] = Context(settings, database, ready, now)
    _configure(app, settings, database)
    app.before_request(operations.start_timing)
    app.before_request(access.guard)
    app.after_request(operations.count_answer)
    app.after_request(_protect)
    app.teardown_request(access.end_upload)
    failures.register(app)

    app.add_url_rule("/", view_func=home)
    for part in PARTS:
        app.register_blueprint(part.blueprint)
    for endpoint in app.view_functions:
        access.rule_of(app, endpoint)  # A view without a rule stops the start.
    app.extensions["openapi"] = openapi.describe(app, PARTS)
    return app


def _configure(app: Flask, settings: Settings, database: Database) -> None:
    is_encrypted = bool(settings.web.tls_certificate or settings.web.trusted_proxies)
    with database.session() as session:
        app.secret_key = session.scalars(select(CookieKey.key)).one()
    app.config.update(
        SESSION_COOKIE_NAME="__Host-sidelight" if is_encrypted else "sidelight",
        SESSION_COOKIE_SECURE=is_encrypted,
        SESSION_COOKIE_SAMESITE="Lax",
        WTF_CSRF_TIME_LIMIT=None,  # A form lasts as long as its session.
        MAX_CONTENT_LENGTH=access.DEFAULT_BODY_MB << 20,
    )
    app.request_class = GuardedRequest
    app.json = StrictJson(app)
    app.url_map.converters["int"] = IdConverter
    app.wsgi_app = trust_proxies(app.wsgi_app, settings.web)  # type: ignore[method-assign, assignment]
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.globals.update(
        csrf_token=generate_csrf,
        current_user=access.current_user,
        may=access.may,
        research_notice=RESEARCH_NOTICE,
        sections=_sections,
        sidelight_version=__version__,
    )


def _sections() -> list[Section]:
    """The parts of the site that the user may open."""
    routes = current_app.url_map.bind("")
    return [
        Section(title, path, request.path.startswith(path))
        for title, path in SECTIONS.items()
        if access.may(routes.match(path)[0])
    ]


@access.requires()
def home() -> ResponseReturnValue:
    return redirect(_sections()[0].path)


def _protect(response: Response) -> Response:
    for name, value in PROTECTIVE_HEADERS.items():
        response.headers.setdefault(name, value)
    if request.is_secure:
        response.headers["Strict-Transport-Security"] = "max-age=31536000"
    return response
