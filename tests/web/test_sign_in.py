from concurrent.futures import ThreadPoolExecutor

import pytest

from sidelight.storage import accounts, audit, passwords
from sidelight.storage.accounts import Role
from sidelight.web.identity import BACKGROUND_HEADER
from tests.support.web import Site, sign_in_path

PASSWORD = "plainly a tést phrase"


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr(accounts, "PASSWORD_HASH", "scrypt:256:8:1")
    with Site(tmp_path) as site:
        with site.database.session() as session:
            user = accounts.add_user(session, "Reader1", Role.CLINICIAN, "test")
            user.password_hash = accounts.hash_password(PASSWORD, user.name)
        yield site


def sign_in(site, name="reader1", password=PASSWORD, address="127.0.0.1", **query):
    client = site.with_csrf(site.anonymous())
    client.environ_base["REMOTE_ADDR"] = address
    answer = client.post("/sign-in", data={"name": name, "password": password}, query_string=query)
    return client, answer


def is_signed_in(client, **options):
    return client.get("/account", **options).status_code == 200


def trail(site):
    with site.database.session() as session:
        return [(event.action, event.actor) for event in session.scalars(audit.matching("sign"))]


def test_a_password_signs_in_however_the_name_is_typed(site):
    client, answer = sign_in(site, " READER1 ", next="/studies/3")
    assert (answer.status_code, answer.location) == (303, "/studies/3")
    assert "HttpOnly" in answer.headers["Set-Cookie"]
    assert is_signed_in(client)
    assert trail(site) == [("sign_in", "reader1")]


@pytest.mark.parametrize("target", ["//a.invalid", "https://a.invalid", "/\\a.invalid", "/\t/a"])
def test_sign_in_never_leads_to_another_site(site, target):
    assert sign_in(site, next=target)[1].location == "/"


def test_refusals_look_alike_and_keep_what_was_typed_out_of_the_trail(site):
    sign_in_path(site.database, "admin")  # An account without a password.
    for name in ("reader1", PASSWORD, "admin"):
        client, answer = sign_in(site, name, "")
        assert "The name or password is wrong." in answer.text
        assert not is_signed_in(client)
    assert [actor for _, actor in trail(site)] == ["admin", "(unknown)", "reader1"]


def test_guessing_is_throttled_without_locking_the_user_out_elsewhere(site):
    statuses = [sign_in(site, password="guess")[1].status_code for _ in range(6)]
    assert statuses == [401] * 5 + [429]
    assert sign_in(site)[1].status_code == 429
    assert sign_in(site, address="192.0.2.2")[1].status_code == 303
    site.clock.advance(minutes=passwords.WINDOW_MINUTES)
    assert sign_in(site)[1].status_code == 303


def test_guessing_from_many_addresses_or_at_many_names_is_throttled(site):
    for number in range(passwords.MAX_FOR_NAME):
        sign_in(site, password="guess", address=f"192.0.2.{number}")
    assert sign_in(site, address="192.0.2.200")[1].status_code == 429
    statuses = [sign_in(site, f"u{n}")[1].status_code for n in range(passwords.MAX_FOR_ADDRESS + 1)]
    assert statuses[-2:] == [401, 429]


def test_guesses_at_one_moment_share_the_throttle(site):
    with ThreadPoolExecutor(12) as pool:
        answers = pool.map(lambda _: sign_in(site, password="guess")[1].status_code, range(12))
    assert list(answers).count(429) >= 12 - passwords.MAX_FOR_NAME_AND_ADDRESS


def test_an_idle_session_ends_although_its_page_polls(site):
    client, _ = sign_in(site)
    for _ in range(2):
        site.clock.advance(minutes=29)
        assert is_signed_in(client)
    site.clock.advance(minutes=29)
    assert is_signed_in(client, headers={BACKGROUND_HEADER: "1"})
    site.clock.advance(minutes=2)
    assert not is_signed_in(client)


def test_a_busy_session_ends_after_twelve_hours(site):
    client, _ = sign_in(site)
    states = []
    for _ in range(36):
        site.clock.advance(minutes=20)
        states.append(is_signed_in(client))
    assert states == [True] * 35 + [False]


def test_a_copied_cookie_dies_at_sign_out(site):
    client, copy = site.with_csrf(sign_in(site)[0]), site.anonymous()
    copy.set_cookie("sidelight", client.get_cookie("sidelight").value)
    assert is_signed_in(copy)
    client.post("/sign-out")
    assert not is_signed_in(copy)


def test_a_new_password_needs_the_old_and_ends_other_sessions(site):
    client, other = site.with_csrf(sign_in(site)[0]), sign_in(site)[0]

    def change(old, new):
        form = {"password": old, "new_password": new, "repeated_password": new}
        return client.post("/account", data=form)

    assert "current password is wrong" in change("guess", "another test phrase").text
    assert "12 to 256 characters" in change(PASSWORD, "short").text
    assert change(PASSWORD, "another test phrase").status_code == 303
    assert (is_signed_in(client), is_signed_in(other)) == (True, False)
    assert sign_in(site, password="another test phrase")[1].status_code == 303


def test_a_link_works_once_and_only_as_a_link(site):
    path, first = sign_in_path(site.database, "admin", "/models"), site.anonymous()
    as_token = {"Authorization": "Bearer " + path.split("=")[1].split("&")[0]}
    assert first.get("/api/v1/models", headers=as_token).status_code == 401
    first.head(path)
    assert first.get(path).location == "/models"
    assert is_signed_in(first)
    assert site.anonymous().get(path).status_code == 401


def test_links_and_tokens_expire(site):
    path, program = sign_in_path(site.database), site.api()
    site.clock.advance(minutes=61)
    assert site.anonymous().get(path).status_code == 401
    assert program.get("/api/v1/models").status_code == 200
    site.clock.advance(days=30)
    assert program.get("/api/v1/models").status_code == 401


def test_no_secret_is_stored(site):
    token = site.api().environ_base["HTTP_AUTHORIZATION"].split()[1]
    stored = b"".join(path.read_bytes() for path in site.settings.data_dir.glob("sidelight.db*"))
    assert b"reader1" in stored
    assert token.encode() not in stored
    assert PASSWORD.encode() not in stored
