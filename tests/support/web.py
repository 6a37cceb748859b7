"""The web on a fresh data folder: signed-in clients, a live server and a clock that tests move."""

from contextlib import contextmanager
from datetime import timedelta

from flask.testing import FlaskClient
from itsdangerous import URLSafeTimedSerializer

from sidelight.settings import Settings
from sidelight.storage import accounts
from sidelight.storage.base import utc_now
from sidelight.storage.database import open_database
from sidelight.web.app import create_app
from sidelight.web.server import WebServer


class Clock:
    def __init__(self):
        self.time = utc_now()

    def __call__(self):
        return self.time

    def advance(self, **span):
        self.time += timedelta(**span)


def sign_in_path(database, role="clinician", next_path="/"):
    """A one-time link for the user who is named after `role`."""
    with database.session() as session:
        return accounts.one_time_sign_in(session, role, role, next_path, actor="test")


def token(database, role="clinician"):
    with database.session() as session:
        user = accounts.find_user(session, role) or accounts.add_user(session, role, role, "test")
        return accounts.issue_token(session, user, "test", timedelta(days=30), "test")[1]


def bearer(database, role="clinician"):
    return {"Authorization": f"Bearer {token(database, role)}"}


class Site:
    """Use as a context manager. Keyword arguments are settings."""

    def __init__(self, data_dir, **settings):
        settings["web"] = {"port": 0} | settings.get("web", {})
        self.settings = Settings(data_dir=data_dir, **settings)
        self.database = open_database(self.settings)
        self.clock = Clock()
        self.app = create_app(self.settings, self.database, now=self.clock)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.database.close()

    def anonymous(self) -> FlaskClient:
        return self.app.test_client()

    def client(self, role="clinician") -> FlaskClient:
        """A browser's session, which sends its CSRF token with every request."""
        client = self.app.test_client()
        assert client.get(sign_in_path(self.database, role)).status_code == 303
        return self.with_csrf(client)

    def with_csrf(self, client):
        with client.session_transaction() as session:
            secret = session.setdefault("csrf_token", "test")
        signer = URLSafeTimedSerializer(self.app.secret_key, salt="wtf-csrf-token")
        client.environ_base["HTTP_X_CSRFTOKEN"] = signer.dumps(secret)
        return client

    def api(self, role="clinician") -> FlaskClient:
        """A program with a token."""
        client = self.app.test_client()
        client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token(self.database, role)}"
        return client

    @contextmanager
    def live(self):
        """A real server on a free loopback port. Yields its address."""
        server = WebServer(self.settings, self.database)
        server.start()
        try:
            yield server.url
        finally:
            server.stop()

    def sign_in(self, page, url, role="clinician", next_path="/"):
        """Sign a Playwright page in, and open `next_path`."""
        page.goto(url + sign_in_path(self.database, role, next_path))
