"""The C-ECHO and C-STORE provider. It decides who may call, and hands on the bytes undecoded."""

import logging
import socketserver
import struct
import threading
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from ipaddress import IPv6Address, ip_address

from pydicom import Dataset
from pydicom.uid import (
    HTJ2K,
    JPEG2000,
    UID,
    ExplicitVRBigEndian,
    JPEGBaseline8Bit,
    JPEGLSNearLossless,
)
from pynetdicom import build_context, evt
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.presentation import PresentationContext
from pynetdicom.service_class import StorageServiceClass
from pynetdicom.sop_class import uid_to_service_class

from sidelight.errors import TemporaryError, UnusableInputError
from sidelight.imaging.headers import CT_CLASSES
from sidelight.imaging.pixels import READABLE_SYNTAXES
from sidelight.pacs.associations import VERIFICATION, application_entity
from sidelight.pacs.sockets import LimitedServer
from sidelight.pacs.tls import server_context
from sidelight.rates import RateLimiter
from sidelight.reports.encoding import IMPLEMENTATION_CLASS_UID
from sidelight.settings import DicomSettings

REFUSALS_RECORDED_PER_MINUTE = 60  # For one address. A stranger must not fill the disk with them.
_SUCCESS = 0x0000
_OUT_OF_RESOURCES = 0xA700
_CANNOT_UNDERSTAND = 0xC000
# An A-ASSOCIATE-RJ's result, source and reason (PS3.8, 9.3.4).
_UNKNOWN_CALLER = (1, 1, 3)
_UNKNOWN_CALLED = (1, 1, 7)
_LAST_RESORTS: dict[str, int] = {
    ExplicitVRBigEndian: 1,
    **dict.fromkeys((JPEG2000, HTJ2K, JPEGBaseline8Bit, JPEGLSNearLossless), 2),
}
_ASSOCIATION_REQUEST_SECONDS = 15

log = logging.getLogger(__name__)


class Listener:
    """`store(file, caller)` returns once the file is safe. `audit(action, caller, address)`."""

    def __init__(
        self,
        dicom: DicomSettings,
        store: Callable[[bytes, str], object],
        audit: Callable[[str, str, str], None],
    ) -> None:
        self._dicom = dicom
        self._store = store
        self._audit = audit
        self._refusals = RateLimiter()
        entity = application_entity(dicom.ae_title, dicom.timeout_seconds)
        entity.acse_timeout = min(_ASSOCIATION_REQUEST_SECONDS, dicom.timeout_seconds)
        entity.maximum_associations = dicom.max_associations
        entity.add_supported_context(VERIFICATION)
        try:
            self._server = entity.make_server(
                (dicom.host, dicom.port),
                evt_handlers=[
                    (evt.EVT_REQUESTED, self._on_requested),
                    (evt.EVT_ACCEPTED, self._record, ["dicom.association"]),
                    (evt.EVT_REJECTED, self._record, ["dicom.refused"]),
                    (evt.EVT_C_STORE, self._on_store),
                ],
                server_class=LimitedServer,
                tls=server_context(dicom),
                # With room for the command and the framing.
                max_message_bytes=(dicom.max_instance_mb + 1) * 2**20,
            )
        except OSError as error:
            raise UnusableInputError(
                "cannot_listen",
                f"The DICOM listener can't use {dicom.host}:{dicom.port}: {error.strerror}.",
            ) from None

    @property
    def port(self) -> int:
        return int(self._server.server_address[1])

    def start(self) -> None:
        threading.Thread(target=self._server.serve_forever, args=(0.2,), daemon=True).start()

    def stop(self, grace_seconds: float = 5) -> None:
        """Take no more callers, and give those who are sending a moment to finish."""
        socketserver.BaseServer.shutdown(self._server)
        self._server.server_close()
        deadline = time.monotonic() + grace_seconds
        for association in self._server.active_associations:
            if association.is_established:
                association.join(max(0, deadline - time.monotonic()))

    def _on_requested(self, event: evt.Event) -> None:
        association = event.assoc
        request = association.requestor.primitive
        assert request is not None
        refusal = None
        if not may_call(self._dicom, request.calling_ae_title, association.requestor.address):
            refusal = _UNKNOWN_CALLER
        elif self._dicom.allowed_callers and request.called_ae_title != self._dicom.ae_title:
            refusal = _UNKNOWN_CALLED
        if refusal:
            association.acse.send_reject(*refusal)
            self._record(event, "dicom.refused")
            association.kill()
        else:
            proposed = request.presentation_context_definition_list
            association.acceptor.supported_contexts = _supported(proposed)

    def _record(self, event: evt.Event, action: str) -> None:
        requestor = event.assoc.requestor
        assert requestor.primitive is not None
        fields = {"caller": requestor.primitive.calling_ae_title, "address": requestor.address}
        refused, now = action == "dicom.refused", datetime.now(UTC)
        if refused and not self._refusals.allows(
            requestor.address, REFUSALS_RECORDED_PER_MINUTE, now
        ):
            return
        log.log(logging.WARNING if refused else logging.DEBUG, action, extra=fields)
        try:
            self._audit(action, fields["caller"], fields["address"])
        except Exception:
            log.exception("could not write to the audit trail")

    def _on_store(self, event: evt.Event) -> int | Dataset:
        caller = event.assoc.requestor.ae_title
        try:
            self._store(_part_10(event), caller)
        except (UnusableInputError, TemporaryError) as error:
            log.warning("refused an instance", extra={"caller": caller, "cause": error.message})
            temporary = isinstance(error, TemporaryError)
            return _failure(_OUT_OF_RESOURCES if temporary else _CANNOT_UNDERSTAND, error.message)
        except Exception:
            log.exception("could not store an instance", extra={"caller": caller})
            return _failure(_OUT_OF_RESOURCES, "The instance could not be stored. Try again.")
        return _SUCCESS


def may_call(dicom: DicomSettings, ae_title: str, address: str) -> bool:
    if not dicom.allowed_callers:
        return True  # The settings allow that on loopback only.
    peer = ip_address(address)
    if isinstance(peer, IPv6Address):
        peer = peer.ipv4_mapped or peer
    return any(
        caller.ae_title == ae_title
        and (not caller.addresses or any(peer in network for network in caller.addresses))
        for caller in dicom.allowed_callers
    )


def _supported(proposed: Iterable[PresentationContext]) -> list[PresentationContext]:
    """Any storage class, so that a PACS may route whole studies; CT only as we can decode it.

    The caller's order of syntaxes stands, since its first needs no transcoding, but a syntax that
    may lose detail is taken only where there is no other.
    """
    syntaxes: dict[UID, list[UID]] = {}
    for context in proposed:
        sop_class = context.abstract_syntax or UID("")
        if sop_class == VERIFICATION or uid_to_service_class(sop_class) is StorageServiceClass:
            syntaxes.setdefault(sop_class, []).extend(
                syntax
                for syntax in context.transfer_syntax
                if sop_class not in CT_CLASSES or syntax in READABLE_SYNTAXES
            )
    return [
        build_context(sop_class, sorted(offered, key=lambda uid: _LAST_RESORTS.get(uid, 0)))
        for sop_class, offered in syntaxes.items()
        if offered
    ]


def _part_10(event: evt.Event) -> bytes:
    """As `event.encoded_dataset()`, whose meta header costs as much time as all our own work."""
    request = event.request
    assert isinstance(request, C_STORE)
    uids = {
        0x02: request.AffectedSOPClassUID,
        0x03: request.AffectedSOPInstanceUID,
        0x10: event.context.transfer_syntax,
        0x12: IMPLEMENTATION_CLASS_UID,
    }
    meta = struct.pack("<HH2s2xI2B", 2, 1, b"OB", 2, 0, 1)
    for element, uid in uids.items():
        value = str(uid).encode()
        value += bytes(len(value) % 2)
        meta += struct.pack("<HH2sH", 2, element, b"UI", len(value)) + value
    opening = bytes(128) + b"DICM" + struct.pack("<HH2sHI", 2, 0, b"UL", 4, len(meta))
    return b"".join((opening, meta, event.encoded_dataset(include_meta=False)))


def _failure(status: int, comment: str) -> Dataset:
    answer = Dataset()
    answer.Status = status
    answer.ErrorComment = comment[:64]
    return answer
