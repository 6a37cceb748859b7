"""Addresses here are only values in a test client's environment. No socket is opened."""

import logging

import pytest

from sidelight.logs import JsonFormatter
from sidelight.storage import accounts, audit
from sidelight.web import access
from tests.support.review import add_study
from tests.support.web import Site

PROXIED = {
    "host": "0.0.0.0",
    "trusted_proxies": ["192.0.2.0/28"],
    "proxy_user_header": "Remote-User",
}


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


@pytest.fixture
def ask(tmp_path):
    with Site(tmp_path, web=PROXIED) as site:
        with site.database.session() as session:
            accounts.add_user(session, "admin1", "admin", "test")
            accounts.add_user(session, "gone1", "admin", "test").disabled = True

        def ask(peer, user, method="GET", path="/api/v1/audit", **headers):
            headers = {"Remote-User": user} | {k.replace("_", "-"): v for k, v in headers.items()}
            return site.anonymous().open(
                path, method=method, headers=headers, environ_base={"REMOTE_ADDR": peer}
            )

        yield ask


def test_a_declared_proxy_vouches_for_users_who_have_an_account(ask):
    answer = ask("192.0.2.1", "Admin1", X_Forwarded_For="203.0.113.9, 198.51.100.7, 192.0.2.2")
    assert answer.json["events"][0]["detail"] == "by proxy from 198.51.100.7"
    assert "Secure" in answer.headers["Set-Cookie"]
    assert "max-age" in answer.headers["Strict-Transport-Security"]
    assert [ask("192.0.2.1", name).status_code for name in ("nobody", "gone1", "")] == [
        403,
        403,
        401,
    ]
    assert ask("192.0.2.1", "admin1", "POST", "/api/v1/risk").json["error"]["code"] == "csrf_failed"


def test_nobody_else_may_vouch_or_go_round_the_proxy(ask):
    assert ask("127.0.0.1", "admin1").status_code == 401
    assert ask("192.0.2.99", "admin1", X_Forwarded_For="192.0.2.1").status_code == 403
    assert ask("192.0.2.99", "", path="/sign-in").status_code == 403
    assert ask("192.0.2.99", "", path="/healthz").json == {"status": "ready"}


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8080", 200),
        ("127.0.0.1", 200),
        ("[::1]:8080", 200),
        ("CAD.example:443", 200),
        ("rebound.invalid", 400),
        ("127.0.0.1.rebound.invalid", 400),
        ("[", 400),
    ],
)
def test_loopback_answers_only_to_its_own_names(tmp_path, host, status):
    with Site(tmp_path, web={"host_names": ["cad.example"]}) as site:
        answer = site.anonymous().get("/sign-in", environ_overrides={"HTTP_HOST": host})
        assert answer.status_code == status


def test_rates_are_limited_for_each_user_and_address(tmp_path, monkeypatch):
    monkeypatch.setattr(access, "ANONYMOUS_PER_MINUTE", 2)
    with Site(tmp_path, web={"requests_per_minute": 3}) as site:
        busy, other, anonymous = site.api(), site.api("engineer"), site.anonymous()
        assert [anonymous.get("/sign-in").status_code for _ in range(3)] == [200, 200, 429]
        assert [busy.get("/account").status_code for _ in range(4)] == [200, 200, 200, 429]
        assert 0 < int(busy.get("/account").headers["Retry-After"]) <= 60
        assert other.get("/account").status_code == anonymous.get("/healthz").status_code == 200
        site.clock.advance(minutes=1)
        assert busy.get("/account").status_code == 200


@pytest.mark.parametrize(
    "path", [f"/studies/{'9' * 30}", "/studies/4294967296", "/audit?actor=%00"]
)
def test_values_that_no_database_holds_are_refused(site, path):
    assert site.client("admin").get(path).status_code in (400, 404)


def test_a_fault_names_no_patient_in_the_answer_log_or_metrics(site, monkeypatch, caplog):
    name = "PHANTOM-SECRET"

    @access.requires()
    def broken(**_):
        raise KeyError(name)

    monkeypatch.setitem(site.app.view_functions, "models.card", broken)
    caplog.handler.setFormatter(JsonFormatter())
    client = site.api("engineer")
    with caplog.at_level(logging.DEBUG):
        answer = client.get(f"/api/v1/models/{name}/1?q={name}")
    metrics = client.get("/metrics").text
    assert (answer.status_code, answer.json["error"]["code"]) == (500, "internal_error")
    assert caplog.records[-1].reference in answer.text
    assert 'sidelight_http_requests_total{endpoint="models.card",status="500"}' in metrics
    assert name not in answer.text + caplog.text + metrics


def test_the_trail_says_who_saw_a_patient_and_who_was_refused(site):
    study_id = add_study(site, name="<b>PHANTOM</b>", patient_id="SIM-9")
    reader, admin = site.client(), site.client("admin")
    for client in (reader, reader, site.client("engineer")):
        client.get(f"/studies/{study_id}")
    events = admin.get("/api/v1/audit?subject=SIM-9").json["events"]
    assert [(event["action"], event["actor"]) for event in events] == [("study.view", "clinician")]
    assert admin.get("/api/v1/audit?action=access").json["events"][0]["actor"] == "engineer"
    assert "&lt;b&gt;PHANTOM" in admin.post("/audit", data={"subject": "SIM-9"}).text


def test_the_trail_is_paged_without_gaps(site):
    with site.database.session() as session:
        for number in range(150):
            audit.record(session, "test.event", "test", str(number))
    admin = site.api("admin")
    first = admin.get("/api/v1/audit?action=test").json
    second = admin.get(f"/api/v1/audit?action=test&before={first['older']}").json
    assert [int(e["subject"]) for e in first["events"] + second["events"]] == [*range(150)][::-1]
    assert second["older"] is None
