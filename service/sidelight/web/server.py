"""The production server: cheroot, set up so that no single client can stall or swamp it."""

import io
import logging
import re
import socket
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO

from cheroot import wsgi
from cheroot.server import HeaderReader, HTTPConnection, HTTPRequest
from cheroot.ssl.builtin import BuiltinSSLAdapter

from sidelight.errors import TemporaryError, UnusableInputError
from sidelight.logs import describe
from sidelight.settings import Settings
from sidelight.storage.database import Database
from sidelight.web.app import create_app
from sidelight.web.context import MAX_UPLOADS
from sidelight.web.network import address_of

MAX_HEADER_BYTES = 32 << 10
MAX_TRAILERS = 20
MAX_IDLE_CONNECTIONS = 256
SILENCE_SECONDS = 20
LINGER_SECONDS = 2

log = logging.getLogger(__name__)


class WebServer:
    def __init__(
        self, settings: Settings, database: Database, ready: Callable[[], bool] = lambda: True
    ) -> None:
        self._web = web = settings.web
        self.app = create_app(settings, database, ready)
        self._server = _Server(
            (web.host, web.port),
            self.app,
            numthreads=web.threads + MAX_UPLOADS,  # Long uploads never take the pages' threads.
            server_name="Sidelight",
            request_queue_size=128,
            timeout=SILENCE_SECONDS,
        )
        self._server.gateway = _Gateway
        if web.tls_certificate:
            try:
                self._server.ssl_adapter = _Tls(str(web.tls_certificate), str(web.tls_key))
            except OSError as error:
                raise UnusableInputError(
                    "bad_certificate",
                    f"{web.tls_certificate} and {web.tls_key} are not a readable certificate and "
                    f"its key in PEM format: {describe(error)}.",
                ) from None
        self._thread = threading.Thread(target=self._server.serve, name="web", daemon=True)

    @property
    def port(self) -> int:
        """The port in use, which the system chooses where the setting is 0."""
        return int(self._server.bind_addr[1])

    @property
    def url(self) -> str:
        return address_of(self._web, self.port)

    def start(self) -> None:
        """Returns once the port is open."""
        try:
            self._server.prepare()
        except OSError as error:
            raise TemporaryError(
                "port_unavailable",
                f"The web cannot listen on {self._web.host}:{self._web.port}. Another program may "
                f"have that port; choose one with web.port. {error}",
            ) from None
        self._thread.start()

    def stop(self) -> None:
        """Lets the requests under way finish, for a few seconds."""
        self._server.stop()
        if self._thread.is_alive():
            self._thread.join()


class _Headers(HeaderReader):
    def __call__(self, rfile: Any, hdict: Any = None) -> Any:
        headers = super().__call__(rfile, hdict)
        if not headers.get(b"Content-Length", b"0").isdigit():
            raise ValueError("Malformed Content-Length.")
        return headers

    def _allow_header(self, key_name: bytes) -> bool:
        # WSGI would take Remote_User, which a proxy does not strip, for Remote-User.
        return b"_" not in key_name


class _Chunks(io.RawIOBase):
    """cheroot's own reader holds a whole chunk in memory, however large it claims to be."""

    def __init__(self, source: BinaryIO) -> None:
        self._source = source
        self._left = 0
        self.finished = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._left and not self.finished:
            self._left = int(self._line(rb"([0-9A-Fa-f]{1,12})(;.*)?")[1], 16)
            if not self._left:
                self._skip_trailers()
        if self.finished:
            return 0
        data = self._source.read(min(len(buffer), self._left))
        if not data:
            raise OSError("The body ends inside a chunk.")
        buffer[: len(data)] = data
        self._left -= len(data)
        if not self._left:
            self._line(b"")
        return len(data)

    def _skip_trailers(self) -> None:
        self.finished = any(not self._line(rb"(.*)")[1] for _ in range(MAX_TRAILERS))
        if not self.finished:
            raise OSError("The body has too many trailers.")

    def _line(self, pattern: bytes) -> re.Match[bytes]:
        if match := re.fullmatch(pattern + rb"\r\n", self._source.readline(1024)):
            return match
        raise OSError("The body's chunks are malformed.")


class _Request(HTTPRequest):
    header_reader = _Headers()

    def has_unread_body(self) -> bool:
        return not self.rfile.raw.finished if self.chunked_read else self.rfile.remaining > 0

    def send_headers(self) -> None:
        # To keep the connection, cheroot would read the rest of a refused body into memory.
        self.close_connection = self.close_connection or self.has_unread_body()
        super().send_headers()


class _Gateway(wsgi.Gateway_10):
    def get_environ(self) -> Any:
        if self.req.chunked_read:
            self.req.rfile = io.BufferedReader(_Chunks(self.req.conn.rfile))
        environ = super().get_environ()
        if not self.req.chunked_read:  # Werkzeug takes the key's presence to mean true.
            del environ["wsgi.input_terminated"]
        return environ

    def respond(self) -> None:
        super().respond()
        if self.req.has_unread_body():
            self._linger()

    def _linger(self) -> None:
        """Closing on a client that is still sending would reset it before it reads the refusal."""
        deadline = time.monotonic() + LINGER_SECONDS
        self.req.conn.socket.settimeout(LINGER_SECONDS / 4)
        with suppress(OSError):
            while time.monotonic() < deadline and self.req.conn.socket.recv(1 << 18):
                pass


class _Connection(HTTPConnection):
    RequestHandlerClass = _Request


class _Tls(BuiltinSSLAdapter):
    def wrap(self, sock: socket.socket) -> tuple[ssl.SSLSocket, dict[str, str]]:
        """Shake hands at the first read, on a worker: the accepting thread must never wait."""
        wrapped = self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False)
        return wrapped, {"wsgi.url_scheme": "https"}


class _Server(wsgi.Server):
    ConnectionClass = _Connection
    max_request_header_size = MAX_HEADER_BYTES
    keep_alive_conn_limit = MAX_IDLE_CONNECTIONS
    expiration_interval = 0.2

    def process_conn(self, conn: HTTPConnection) -> None:
        """A new connection gets a thread only once it has something to say."""
        if conn.last_used is None:
            self.put_conn(conn)
        else:
            super().process_conn(conn)

    def error_log(self, msg: str = "", level: int = 20, traceback: bool = False) -> None:
        # cheroot's own text may quote the request.
        log.log(min(level, logging.WARNING), "web connection failed", exc_info=traceback)
