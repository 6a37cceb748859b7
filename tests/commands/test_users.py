import json

import pytest
from click.testing import CliRunner

from sidelight.cli import main
from sidelight.storage import accounts, audit
from sidelight.storage.passwords import check_password
from tests.support.web import Site

PASSWORD = "plainly a test phrase"


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr(accounts, "PASSWORD_HASH", "scrypt:256:8:1")
    monkeypatch.setenv("SIDELIGHT_DATA_DIR", str(tmp_path / "data"))
    with Site(tmp_path / "data") as site:
        yield site


def run(line, typed=None, status=0):
    result = CliRunner().invoke(main, line.split(), input=typed, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


def test_there_is_no_account_until_one_is_made(site):
    assert run("users list").split() == ["User", "Role", "Password", "State"]
    run("users add Reader1 --role clinician", f"{PASSWORD}\n{PASSWORD}\n")
    assert check_password(site.database, "reader1", PASSWORD, "", site.clock()).role == "clinician"
    run("users password reader1 --password-stdin", "another test phrase\r\n")
    assert check_password(site.database, "reader1", "another test phrase", "", site.clock())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("users add other1 --role admin --password-stdin", "12 to 256 characters"),
        ("users add PACS --role admin --no-password", "exists already"),
        ("users add shell:root --role admin --no-password", "A user name has"),
        ("users token nobody", "no user named"),
        ("users revoke 7", "no token 7"),
    ],
)
def test_mistakes_are_named_and_change_nothing(site, line, cause):
    run("users add pacs --role clinician --no-password")
    before = run("users list")
    assert cause in run(line, "short\n", status=1)
    assert run("users list") == before


def test_changes_reach_tokens_and_sessions_in_use_and_are_audited(site):
    run("users add user1 --role engineer --no-password")
    first, second = ({"Authorization": f"Bearer {run('users token user1').strip()}"} for _ in "12")
    browser = site.anonymous()
    browser.get(run("users link user1").strip().split(":8080")[1])

    def statuses():
        programs = [site.anonymous().get("/metrics", headers=h) for h in (first, second)]
        return [answer.status_code for answer in (*programs, browser.get("/metrics"))]

    assert statuses() == [200, 200, 200]
    run("users revoke 1")
    assert statuses() == [401, 200, 200]
    run("users role user1 clinician")
    assert statuses() == [401, 403, 403]
    run("users sign-out user1")
    assert statuses() == [401, 403, 401]
    run("users disable user1")
    run("users enable user1")
    assert statuses() == [401, 401, 401]
    events = [
        json.loads(line) for line in run("audit --json --subject user1 --last 5").splitlines()
    ]
    assert [event["action"] for event in events] == [
        "user.enable", "user.disable", "user.sign_out", "user.role", "token.revoke"
    ]  # fmt: skip


def test_a_caller_cannot_forge_lines_in_the_trail(site):
    with site.database.session() as session:
        audit.record(session, "dicom.association", "A\nB\x1b[2J\0")
    assert run("audit --since 2020-01-01").split()[2:] == ["dicom.association", "A", "B", "[2J"]
    assert run("audit --since 2999-01-01") == ""


def test_the_wrong_folder_is_not_an_empty_trail(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "holds no Sidelight data" in run("audit", status=1)
    assert not list(tmp_path.iterdir())
