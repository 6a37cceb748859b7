"""The real server, on loopback ports that the tests open themselves."""

import re
import select
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack, suppress
from itertools import chain, repeat

import httpx
import pytest

from sidelight.errors import TemporaryError, UnusableInputError
from sidelight.settings import Settings
from sidelight.web.context import MAX_UPLOADS
from sidelight.web.server import SILENCE_SECONDS, WebServer
from tests.support.needs import program
from tests.support.service import wait_until
from tests.support.stow import CONTENT_TYPE, OPENING, instance, multipart
from tests.support.web import Site, bearer, sign_in_path

HEADROOM_MB = 192
FLOOD_MB = 256
CAPPED_SERVER = f"""
import resource, sys, psutil
from sidelight.settings import Settings
from sidelight.storage.database import open_database
from sidelight.web.server import WebServer

web, dicom = dict(port=0, threads=2), dict(max_instance_mb=32)
settings = Settings(data_dir=sys.argv[1], web=web, dicom=dicom)
server = WebServer(settings, open_database(settings))
server.start()
cap = psutil.Process().memory_info().data + ({HEADROOM_MB} << 20)
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
print(server.port, flush=True)
sys.stdin.read()
server.stop()
"""


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    """The port of a server with less free memory than any one flood, and a token's header."""
    with Site(tmp_path_factory.mktemp("site")) as site:
        command = [sys.executable, "-c", CAPPED_SERVER, site.settings.data_dir]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
            yield int(child.stdout.readline()), bearer(site.database)
            assert child.poll() is None


def exchange(port, path, headers, blocks):
    """Send as much as the server takes, and return the statuses of all its answers."""
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", *(f"{k}: {v}" for k, v in headers.items())]
    answer = b""
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        try:
            for block in chain(["\r\n".join([*lines, "", ""]).encode()], blocks):
                connection.sendall(block)
            connection.shutdown(socket.SHUT_WR)
        except OSError:
            pass  # It has answered and closed.
        try:
            while block := connection.recv(1 << 16):
                answer += block
        except ConnectionResetError:
            pass
    return [int(status) for status in re.findall(rb"HTTP/1\.1 (\d{3}) ", answer)]


FORM = "multipart/form-data; boundary=EDGE"
FILE = b'--EDGE\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n'
FLOODS = {
    "anonymous": ("/dicom-web/studies", CONTENT_TYPE, b"", {401}),
    "json": ("/api/v1/risk", "application/json", b"[", {413}),
    "sign-in": ("/sign-in", "application/x-www-form-urlencoded", b"name=", {413}),
    "instance": ("/dicom-web/studies", CONTENT_TYPE, OPENING + instance(), {413}),
    "part headers": ("/dicom-web/studies", CONTENT_TYPE, b"--EDGE\r\n", {400}),
    "table": ("/api/v1/risk/table", FORM, FILE, {413}),
    "upload": ("/api/v1/uploads", FORM, b"", {400, 413, 415, 422}),
}


@pytest.mark.parametrize("in_one_chunk", [False, True])
@pytest.mark.parametrize("case", FLOODS)
def test_a_flood_is_refused_under_a_memory_cap(capped, case, in_one_chunk):
    port, token = capped
    path, content_type, start, statuses = FLOODS[case]
    size = len(start) + (FLOOD_MB << 20)
    headers = {"Content-Type": content_type} | ({} if case in ("anonymous", "sign-in") else token)
    blocks = chain([start], repeat(b"1" * (1 << 20), FLOOD_MB))
    if in_one_chunk:
        headers["Transfer-Encoding"] = "chunked"
        blocks = chain([b"%x\r\n" % size], blocks, [b"\r\n0\r\n\r\n"])
    else:
        headers["Content-Length"] = size
    (status,) = exchange(port, path, headers, blocks)
    assert status in statuses
    assert httpx.get(f"http://127.0.0.1:{port}/healthz", timeout=60).status_code == 200


@pytest.mark.parametrize(
    ("headers", "body", "status"),
    [
        ({"Content-Length": -1}, b"{}", 400),
        ({"Content-Length": 99}, b"{", 400),
        ({"Transfer-Encoding": "chunked"}, b"-5\r\n", 400),
        ({"Transfer-Encoding": "chunked"}, b"9\r\n{", 400),
        ({"Transfer-Encoding": "chunked"}, b"1" * 5000, 400),
        ({"X-Padding": "x" * 40_000}, b"", 413),
    ],
    ids=range(6),
)
def test_malformed_framing_is_refused(capped, headers, body, status):
    port, token = capped
    headers = headers | token | {"Content-Type": "application/json"}
    assert exchange(port, "/api/v1/risk", headers, [body]) == [status]


def test_a_refused_body_is_never_taken_for_the_next_request(capped):
    smuggled = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
    for framing in ({"Transfer-Encoding": "chunked"}, {"Content-Length": len(smuggled)}):
        assert exchange(capped[0], "/api/v1/risk", framing, [smuggled]) == [401]


def test_a_study_larger_than_the_memory_cap_streams_in(capped):
    port, token = capped
    parts = (OPENING + instance(n, pixel_bytes=16 << 20) + b"\r\n" for n in range(FLOOD_MB // 16))
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=token, timeout=120) as client:
        body = chain(parts, [multipart()])
        answer = client.post(
            "/dicom-web/studies", content=body, headers={"Content-Type": CONTENT_TYPE}
        )
        assert (answer.status_code, len(answer.json()["00081199"]["Value"])) == (200, 16)
        assert client.get("/healthz").status_code == 200


def test_silent_connections_hold_up_nobody(capped):
    with ExitStack() as stack:
        for _ in range(100):
            stack.enter_context(socket.create_connection(("127.0.0.1", capped[0])))
        url = f"http://127.0.0.1:{capped[0]}/healthz"
        assert httpx.get(url, timeout=SILENCE_SECONDS - 1).status_code == 200


def test_slow_uploads_hold_up_no_page(tmp_path):
    with Site(tmp_path, web={"threads": 1}) as site, site.live() as url, ExitStack() as stack:
        headers = bearer(site.database) | {"Content-Type": CONTENT_TYPE}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        head = f"POST /dicom-web/studies HTTP/1.1\r\nHost: localhost\r\n{lines}"
        address = ("127.0.0.1", httpx.URL(url).port)
        senders = [
            stack.enter_context(socket.create_connection(address)) for _ in range(MAX_UPLOADS + 1)
        ]
        for sender in senders:
            sender.sendall(f"{head}Content-Length: 999\r\n\r\n".encode())
        (refused,) = select.select(senders, [], [], 60)[0]
        assert refused.recv(12) == b"HTTP/1.1 503"
        assert httpx.get(url + "/account", headers=headers, timeout=60).status_code == 200
        stack.close()
        post = {"content": multipart(instance()), "headers": headers, "timeout": 60}
        wait_until(lambda: httpx.post(url + "/dicom-web/studies", **post).is_success)


def test_an_underscore_cannot_smuggle_the_proxy_s_header(tmp_path):
    web = {"trusted_proxies": ["127.0.0.1"], "proxy_user_header": "Remote-User"}
    with Site(tmp_path, web=web) as site, site.live() as url:
        bearer(site.database, "admin")
        for header, status in (("Remote-User", 200), ("Remote_User", 401)):
            answer = httpx.get(f"{url}/api/v1/audit", headers={header: "admin"}, timeout=60)
            assert answer.status_code == status


def test_tls_serves_while_a_handshake_stalls(tmp_path):
    certificate, key = tmp_path / "web.pem", tmp_path / "web.key"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([program("openssl"), *options.split(), *names], check=True, capture_output=True)
    trust = ssl.create_default_context(cafile=certificate)
    with (
        Site(tmp_path, web={"tls_certificate": certificate, "tls_key": key}) as site,
        site.live() as url,
        httpx.Client(verify=trust, timeout=SILENCE_SECONDS - 1) as client,
        socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as stalled,
    ):
        stalled.sendall(b"\x16\x03")
        with suppress(httpx.TransportError):
            assert client.get(url.replace("https", "http") + "/healthz").status_code == 400
        cookie = client.get(url + sign_in_path(site.database)).headers["Set-Cookie"]
        assert cookie.startswith("__Host-sidelight=")
        assert "Secure" in cookie
        assert "max-age" in client.get(url + "/account").headers["Strict-Transport-Security"]
        headers = bearer(site.database) | {"Content-Type": CONTENT_TYPE}
        body = multipart(instance(pixel_bytes=1 << 20))
        assert client.post(url + "/dicom-web/studies", content=body, headers=headers).is_success
        key.write_text("not a key")
        with pytest.raises(UnusableInputError, match="not a readable certificate"):
            WebServer(site.settings, site.database)


def test_a_port_in_use_is_named(tmp_path):
    with Site(tmp_path) as site, socket.create_server(("127.0.0.1", 0)) as taken:
        settings = Settings(data_dir=tmp_path, web={"port": taken.getsockname()[1]})
        server = WebServer(settings, site.database)
        with pytest.raises(TemporaryError, match="cannot listen on"):
            server.start()
        server.stop()


def test_health_waits_for_the_service(tmp_path):
    ready = []
    with Site(tmp_path) as site:
        client = WebServer(site.settings, site.database, lambda: bool(ready)).app.test_client()
        assert client.get("/healthz").status_code == 503
        ready.append(True)
        assert client.get("/healthz").status_code == 200
