"""Walks the route map, so a new view is covered the moment that it exists."""

import re

import pytest

from sidelight.storage.accounts import Role
from sidelight.web.access import SAFE_METHODS, rule_of
from sidelight.web.openapi import METHODS, path_shape
from tests.support.web import Site

# The policy is stated here apart from the views: any route that is not named needs a clinician.
OPEN = r"/healthz|/sign-in(/once)?|/static/<[^>]+>"
ADMITTED = {
    r"(/api/v1)?/audit": {"admin"},
    r"/metrics": {"engineer", "admin"},
    r"/api/v1/verdicts\.csv": {"clinician", "engineer", "admin"},
    r"/|/account|/sign-out|/api/v1/openapi\.json|(/api/v1)?/models.*|.*/static/.*|.*\.css": set(
        Role
    ),
    r".*": {"clinician", "admin"},
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        yield site


def calls(site):
    """The method, address and admitted roles of every route but the open ones."""
    for rule in site.app.url_map.iter_rules():
        if re.fullmatch(OPEN, rule.rule):
            continue
        path = re.sub(r"<any\(\W*([\w-]+)[^>]*>", r"\1", rule.rule)
        path = re.sub(r"<[^>]+>", "1", path)
        roles = next(each for key, each in ADMITTED.items() if re.fullmatch(key, rule.rule))
        for method in sorted(rule.methods - {"OPTIONS"}):
            assert site.app.url_map.bind("").match(path, method)[0] == rule.endpoint
            yield method, path, roles


def test_every_route_refuses_the_anonymous(site):
    anonymous = site.with_csrf(site.anonymous())
    assert len(list(calls(site))) > 50
    for method, path, _ in calls(site):
        answer = anonymous.open(path, method=method)
        assert answer.status_code == 401 or answer.location.startswith("/sign-in"), (method, path)
        forged = anonymous.open(path, method=method, headers={"Authorization": "Bearer sl_guess"})
        assert forged.status_code == 401, (method, path)


@pytest.mark.parametrize("role", Role)
@pytest.mark.parametrize("way_in", ["api", "client"])
def test_every_route_admits_its_roles_and_no_other(site, role, way_in):
    client = getattr(site, way_in)(role)
    for method, path, roles in sorted(calls(site), key=lambda call: call[1] == "/sign-out"):
        status = client.open(path, method=method).status_code
        if role in roles:
            assert status not in (401, 403, 500), (method, path)
        else:
            assert status == 403, (method, path)


def test_every_change_by_a_browser_needs_its_csrf_token(site):
    client = site.client("admin")
    changes = [(method, path) for method, path, _ in calls(site) if method not in SAFE_METHODS]
    for method, path in [*changes, ("POST", "/sign-in")]:
        for token in ("", "guess"):
            client.environ_base["HTTP_X_CSRFTOKEN"] = token
            answer = client.open(path, method=method, headers={"Accept": "application/json"})
            assert answer.json["error"]["code"] == "csrf_failed", (method, path)


@pytest.mark.parametrize(
    "body",
    [b"[" * 100_000, b'{"a": NaN}', b"\xff\xfe", b'"\\ud800"', b"null", b"[]", b"9" * 9000],
    ids=range(7),
)
def test_no_route_breaks_on_malformed_json(site, body):
    client = site.api("admin")
    for method, path, _ in calls(site):
        takes_any_file = path == "/api/v1/uploads"
        if method not in SAFE_METHODS and path.startswith("/api/") and not takes_any_file:
            answer = client.open(path, method=method, data=body, content_type="application/json")
            assert 400 <= answer.status_code < 500, (method, path)
            assert answer.json["error"]["message"]


def test_every_route_refuses_a_body_over_its_limit_unread(site):
    client, claim = site.api("admin"), {"CONTENT_LENGTH": str(1 << 40)}
    for method, path, _ in calls(site):
        assert client.open(path, method=method, environ_overrides=claim).status_code == 413


def test_every_answer_carries_the_strict_policy(site):
    client = site.api("admin")
    for path in [path for method, path, _ in calls(site) if method == "GET"] + ["/no/such/page"]:
        headers = client.get(path).headers
        assert "default-src 'none'" in headers["Content-Security-Policy"], path
        assert "unsafe" not in headers["Content-Security-Policy"], path
        assert "public" not in headers["Cache-Control"], path


def test_a_view_without_a_rule_is_an_error(site, monkeypatch):
    monkeypatch.setitem(site.app.view_functions, "forgotten", lambda: "")
    with pytest.raises(TypeError, match="declares no access"):
        rule_of(site.app, "forgotten")


def test_openapi_describes_the_whole_api(site):
    answer = site.api().get("/api/v1/openapi.json")
    described = {
        (path_shape(path), method.upper())
        for path, item in answer.json["paths"].items()
        for method in item.keys() & METHODS
    }
    assert described == {
        (path_shape(rule.rule), method)
        for rule in site.app.url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
        if rule.rule.startswith(("/api/", "/dicom-web/", "/metrics", "/healthz"))
    }
    for kind, name in re.findall(r'"#/components/(\w+)/([^"]+)"', answer.text):
        assert name in answer.json["components"][kind]
    assert answer.json["paths"]["/api/v1/audit"]["get"]["x-roles"] == ["admin"]
