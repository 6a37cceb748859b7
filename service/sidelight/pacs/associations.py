"""Opening an association with a destination, with a reason in plain words when that fails."""

import queue
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import AE, _config, build_context, evt
from pynetdicom.association import Association

from sidelight.errors import TemporaryError
from sidelight.pacs.sockets import acknowledge_at_once
from sidelight.pacs.tls import client_context
from sidelight.reports.encoding import IMPLEMENTATION_CLASS_UID, IMPLEMENTATION_VERSION_NAME
from sidelight.settings import Destination, DicomSettings

VERIFICATION = UID("1.2.840.10008.1.1")
FIND = UID("1.2.840.10008.5.1.4.1.2.2.1")  # Both of the Study Root model.
MOVE = UID("1.2.840.10008.5.1.4.1.2.2.2")
_CONNECT_SECONDS = 10

# pynetdicom's documented switch. Its own log handlers cost time on every PDU, and quote patients.
_config.LOG_HANDLER_LEVEL = "none"


class _Answers(queue.Queue[Any]):
    """Gives a message only to whoever waits for it, which is the thread that sent the request.

    pynetdicom's reactor polls the same queue. On a busy machine it can miss its pause between two
    requests and take the answer, and then the request times out.
    """

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        if not block:
            raise queue.Empty
        return super().get(block, timeout)


def application_entity(ae_title: str, timeout_seconds: float) -> AE:
    entity = AE(ae_title)
    entity.implementation_class_uid = IMPLEMENTATION_CLASS_UID
    entity.implementation_version_name = IMPLEMENTATION_VERSION_NAME
    entity.maximum_pdu_size = 2**20
    entity.connection_timeout = min(_CONNECT_SECONDS, timeout_seconds)
    entity.acse_timeout = entity.dimse_timeout = entity.network_timeout = timeout_seconds
    return entity


@contextmanager
def associate(
    dicom: DicomSettings, destination: Destination, sop_classes: Iterable[str]
) -> Iterator[Association]:
    """An association that is established, unless the peer refused every one of the classes."""
    host, port, title = destination.host, destination.port, destination.ae_title
    assert host and port and title
    connections: list[socket.socket] = []

    def on_open(event: evt.Event) -> None:
        assert event.assoc.dul.socket and event.assoc.dul.socket.socket
        connection = event.assoc.dul.socket.socket
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(dicom.timeout_seconds)  # Or a peer that stalls holds us for ever.
        connections.append(connection)

    def on_sent(_: evt.Event) -> None:
        with suppress(OSError):
            acknowledge_at_once(connections[0])

    syntaxes = [ExplicitVRLittleEndian, ImplicitVRLittleEndian]
    try:
        association = application_entity(dicom.ae_title, dicom.timeout_seconds).associate(
            host,
            port,
            [build_context(sop_class, list(syntaxes)) for sop_class in sorted(set(sop_classes))],
            title,
            tls_args=(client_context(destination), host) if destination.tls else None,
            evt_handlers=[(evt.EVT_CONN_OPEN, on_open), (evt.EVT_DATA_SENT, on_sent)],
        )
    except OSError as error:
        raise TemporaryError("unreachable", f"{host} can't be found: {error.strerror}.") from None

    peer = f"{title} at {host}:{port}"
    if not connections:
        tls_hint = ", or its certificate is not trusted" if destination.tls else ""
        raise TemporaryError("unreachable", f"{peer} can't be reached{tls_hint}.")
    if association.is_rejected:
        assert association.acceptor.primitive is not None
        reason = association.acceptor.primitive.reason_str
        raise TemporaryError("rejected", f"{peer} rejected {dicom.ae_title}: {reason}.")
    if not association.is_established and not association.rejected_contexts:
        raise TemporaryError("no_answer", f"{peer} broke off or did not answer as a DICOM peer.")
    association.dimse.msg_queue = _Answers()
    try:
        yield association
    finally:
        association.release()
