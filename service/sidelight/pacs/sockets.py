"""Sockets that hold a peer to limits which pynetdicom does not enforce.

pynetdicom gathers a PDU and a message of any size in memory, waits for the rest of a PDU for ever,
and shakes hands for TLS in the one thread that accepts everybody.
"""

import logging
import socket
import ssl
import threading
from typing import Any

from pynetdicom import evt
from pynetdicom.transport import ThreadedAssociationServer

MAX_PDU_BYTES = 4 * 2**20
_PDU_HEADER_BYTES = 6

log = logging.getLogger(__name__)


def acknowledge_at_once(connection: socket.socket) -> None:
    """Peers that leave Nagle's algorithm on would wait 40 ms a message for a delayed ACK."""
    if hasattr(socket, "TCP_QUICKACK"):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


class LimitedSocket(socket.socket):
    """Follows the PDUs that pass, and fails once one of them or one message is too long."""

    max_message_bytes = MAX_PDU_BYTES
    _header = b""
    _left_in_pdu = 0
    _message_bytes = 0

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        if self._left_in_pdu:
            data = super().recv(min(size, self._left_in_pdu), flags)
            self._left_in_pdu -= len(data)
            return data
        data = super().recv(min(size, _PDU_HEADER_BYTES - len(self._header)), flags)
        self._header += data
        if len(self._header) == _PDU_HEADER_BYTES:
            self._begin_pdu(int.from_bytes(self._header[2:], "big"))
        return data

    def _begin_pdu(self, length: int) -> None:
        self._header = b""
        self._left_in_pdu = length
        self._message_bytes += length
        if length > MAX_PDU_BYTES or self._message_bytes > self.max_message_bytes:
            log.warning("closed a connection: its data is too long, or is not DICOM")
            raise ConnectionAbortedError("too long")
        acknowledge_at_once(self)

    def end_message(self) -> None:
        self._message_bytes = 0


class LimitedTlsSocket(LimitedSocket, ssl.SSLSocket):  # type: ignore[misc]
    pass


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
        self._opened = threading.local()
        self.bind(evt.EVT_CONN_OPEN, self._on_open)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._places.acquire(blocking=False)

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        try:
            with self._limit(request) as connection:
                self._opened.connection = connection
                self.finish_request(connection, client_address)
                self._opened.association.join()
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

        def on_accepted(_: evt.Event) -> None:
            connection.max_message_bytes = self._max_message_bytes
            connection.settimeout(self.ae.network_timeout)

        event.assoc.bind(evt.EVT_ACCEPTED, on_accepted)
        # Counting from our answer also bounds a peer that sends on without waiting for one.
        event.assoc.bind(evt.EVT_DIMSE_SENT, lambda _: connection.end_message())
