"""Two web processes on one PostgreSQL database behave as one site."""

import re
import subprocess
import sys
from contextlib import ExitStack

import httpx

from sidelight.storage import accounts, audit
from tests.support.postgres import running_postgres
from tests.support.stow import CONTENT_TYPE, instance, multipart
from tests.support.web import Site, bearer, sign_in_path

SERVER = """
import sys
from tests.support.web import Site

with Site(sys.argv[1], database_url=sys.argv[2]) as site, site.live() as url:
    print(url, flush=True)
    sys.stdin.read()
"""


def csrf_token(page):
    return re.search(r'name="csrf_token" value="([^"]+)"', page.text)[1]


def test_sessions_links_throttle_and_images_are_shared(tmp_path, monkeypatch, pytestconfig):
    monkeypatch.setattr(accounts, "PASSWORD_HASH", "scrypt:256:8:1")
    with ExitStack() as stack:
        database_url = stack.enter_context(running_postgres()).new_database()
        command = [sys.executable, "-c", SERVER, tmp_path, database_url]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": pytestconfig.rootpath}
        children = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(2)]
        first, second = (child.stdout.readline().decode().strip() for child in children)
        site = stack.enter_context(Site(tmp_path, database_url=database_url))
        browser = stack.enter_context(httpx.Client(timeout=60))

        link = sign_in_path(site.database, "admin")
        assert browser.get(first + link).status_code == 303
        assert httpx.get(second + link, timeout=60).status_code == 401
        for path in ("/models", "/audit?subject=SIM&actor=a&since=2020-01-01", "/metrics"):
            assert browser.get(second + path).status_code == 200
        form = {"csrf_token": csrf_token(browser.get(first + "/account"))}
        cookies = dict(browser.cookies)
        assert browser.post(second + "/sign-out", data=form).status_code == 303
        assert httpx.get(first + "/metrics", cookies=cookies, timeout=60).status_code == 401

        with site.database.session() as session:
            user = accounts.require_user(session, "admin")
            user.password_hash = accounts.hash_password("plainly a test phrase", user.name)
            audit.record(session, "test.long", "".join(map(chr, range(0x20000, 0x21000))))
        form = {"csrf_token": csrf_token(browser.get(first + "/sign-in")), "name": "admin"}
        guesses = [browser.post(url + "/sign-in", data=form) for url in (first, second) * 3]
        assert [answer.status_code for answer in guesses] == [401] * 5 + [429]
        assert browser.post(first + "/sign-in", data=form | {"name": "\0"}).status_code == 400

        headers = bearer(site.database) | {"Content-Type": CONTENT_TYPE}
        for url in (first, second):
            body = multipart(instance(1), instance(2))
            assert browser.post(
                url + "/dicom-web/studies", content=body, headers=headers
            ).is_success
        assert len(list(tmp_path.rglob("*.dcm"))) == 2
