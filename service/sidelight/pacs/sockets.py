"""Sockets that hold a peer to limits which pynetdicom does not enforce.

pynetdicom gathers a PDU and a message of any size in memory, waits for the rest of a PDU for ever,
and shakes hands for TLS in the one thread that accepts everybody.
"""

import logging
import queue
import select
import socket
import ssl
import threading
from io import BytesIO
from typing import Any

from pynetdicom import evt
from pynetdicom.pdu_primitives import A_ASSOCIATE
from pynetdicom.transport import ThreadedAssociationServer

MAX_PDU_BYTES = 4 * 2**20
MAX_REQUEST_BYTES = 2**19  # What a caller may send before it is accepted.
LARGE_MESSAGE_BYTES = 8 * 2**20
LARGE_MESSAGES_AT_ONCE = 2
_PDU_HEADER_BYTES = 6
_LAST_DATA_FRAGMENT = b"\x02"  # A message control header (PS3.8, E.2).
_LINGER_SECONDS = 0.002
_REQUEST_SECONDS = 0.005
_ANSWER_SECONDS = 0.1
_ABORTED = (None, None)  # What pynetdicom queues in place of a request.

log = logging.getLogger(__name__)


def acknowledge_at_once(connection: socket.socket) -> None:
    """Peers that leave Nagle's algorithm on would wait 40 ms a message for a delayed ACK."""
    if hasattr(socket, "TCP_QUICKACK"):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


class LimitedSocket(socket.socket):
    """Reads a whole PDU at a time, and fails once one PDU or one message is too long.

    A large message waits for one of `large_turns`, which bounds the memory of all callers together.
    """

    large_turns: threading.Semaphore
    max_message_bytes = MAX_REQUEST_BYTES
    _message_bytes = 0
    _has_turn = False
    _pdu = BytesIO()

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        return self._pdu.read(size) or self._next_pdu().read(size)

    def send(self, data: Any, flags: int = 0, /) -> int:
        sent = super().send(data, flags)
        self._linger()
        return sent

    def end_message(self) -> None:
        self._message_bytes = 0
        if self._has_turn:
            self._has_turn = False
            self.large_turns.release()

    def _next_pdu(self) -> BytesIO:
        header = self._read(_PDU_HEADER_BYTES)
        length = int.from_bytes(header[2:], "big")
        self._message_bytes += length
        if length > MAX_PDU_BYTES or self._message_bytes > self.max_message_bytes:
            log.warning("closed a connection: its data is too long, or is not DICOM")
            raise ConnectionAbortedError("too long")
        if self._message_bytes > LARGE_MESSAGE_BYTES and not self._has_turn:
            self._has_turn = self.large_turns.acquire(timeout=self.gettimeout())
            if not self._has_turn:
                log.warning("closed a connection: other large instances took too long")
                raise TimeoutError
        acknowledge_at_once(self)
        body = self._read(length)
        if body[5:6] != _LAST_DATA_FRAGMENT:
            self._linger()
        self._pdu = BytesIO(header + body)
        return self._pdu

    def _read(self, size: int) -> bytes:
        """`size` bytes, or fewer if the peer has closed the connection."""
        parts = []
        while size and (part := super().recv(size)):
            parts.append(part)
            size -= len(part)
        return b"".join(parts)

    def _linger(self) -> None:
        """Wait for data that is about to come: pynetdicom sleeps 1 ms whenever it finds none."""
        select.select([self], [], [], _LINGER_SECONDS)


class LimitedTlsSocket(LimitedSocket, ssl.SSLSocket):  # type: ignore[misc]
    pass


class _Requests(queue.Queue[Any]):
    """Passes a request from the thread that reads to the thread that serves it.

    pynetdicom has each look for the other's work once a millisecond. Here each waits for it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.answered = threading.Event()

    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None:
        self.answered.clear()
        super().put(item)
        if item != _ABORTED:
            self.answered.wait(_ANSWER_SECONDS)

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        return super().get(timeout=timeout if block else _REQUEST_SECONDS)


class LimitedServer(ThreadedAssociationServer):
    """Each connection has a thread from its handshake to its end, and takes one of a fixed few."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(
        self, *arguments: Any, tls: ssl.SSLContext | None, max_message_bytes: int, **options: Any
    ) -> None:
        super().__init__(*arguments, **options)
        self._tls = tls
        if tls:
            tls.sslsocket_class = LimitedTlsSocket
        self._max_message_bytes = max_message_bytes
        # Spare places let the associations over the limit get a proper rejection.
        self._places = threading.Semaphore(2 * self.ae.maximum_associations)
        self._large_turns = threading.Semaphore(LARGE_MESSAGES_AT_ONCE)
        self._opened = threading.local()
        self.bind(evt.EVT_CONN_OPEN, self._on_open)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._places.acquire(blocking=False)

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        try:
            with self._limit(request) as connection:
                connection.large_turns = self._large_turns
                self._opened.connection = connection
                self.finish_request(connection, client_address)
                self._opened.association.join()
                # Half a message would stay in memory until the next garbage collection.
                self._opened.association.dimse.message = None
                connection.end_message()
        except OSError as error:
            cause = getattr(error, "reason", None) or error.strerror or "timed out"
            log.warning("connection failed", extra={"address": client_address[0], "cause": cause})
        finally:
            self._places.release()

    def _limit(self, request: socket.socket) -> LimitedSocket:
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection = LimitedSocket(fileno=request.detach())
        connection.settimeout(self.ae.acse_timeout)
        if self._tls:
            secured = self._tls.wrap_socket(connection, server_side=True)
            assert isinstance(secured, LimitedTlsSocket)
            return secured
        return connection

    def _on_open(self, event: evt.Event) -> None:
        connection: LimitedSocket = self._opened.connection
        self._opened.association = event.assoc
        requests = event.assoc.dimse.msg_queue = _Requests()

        def on_answer(sent: evt.Event) -> None:
            answer = sent.primitive  # type: ignore[attr-defined]
            if isinstance(answer, A_ASSOCIATE) and answer.result == 0:
                connection.max_message_bytes = self._max_message_bytes
                connection.settimeout(self.ae.network_timeout)
                connection.end_message()

        def on_response(_: evt.Event) -> None:
            # Counting from our answer also bounds a peer that sends on without waiting for one.
            connection.end_message()
            requests.answered.set()

        # EVT_ACCEPTED would come too late: by then the caller may be sending its first image.
        event.assoc.bind(evt.EVT_ACSE_SENT, on_answer)
        event.assoc.bind(evt.EVT_DIMSE_SENT, on_response)
