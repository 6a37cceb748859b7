import socket
import struct
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from io import BytesIO

import pytest
from pydicom import dcmread, uid
from pynetdicom import AE

from sidelight.errors import TemporaryError, UnusableInputError
from sidelight.pacs.associations import associate
from sidelight.pacs.listener import Listener
from sidelight.pacs.sending import open_sender, verify
from sidelight.pacs.sockets import LARGE_MESSAGE_BYTES, LARGE_MESSAGES_AT_ONCE
from sidelight.settings import Destination, DicomSettings
from tests.support.certificates import certificate
from tests.support.needs import program
from tests.support.service import storescu, wait_until
from tests.support.tiny_studies import tiny_image, tiny_study, written

IMAGE = tiny_image("2.25.1", 1, 0)


@contextmanager
def listening(store=None, audit=None, **dicom):
    files, events = [], []
    listener = Listener(
        DicomSettings(port=0, **dicom),
        store or (lambda file, caller: files.append(file)),
        audit or (lambda *event: events.append(event)),
    )
    listener.files, listener.events = files, events
    listener.start()
    try:
        yield listener
    finally:
        listener.stop(grace_seconds=0)


@contextmanager
def calling(listener, caller="PACS", called="SIDELIGHT", syntaxes=uid.ExplicitVRLittleEndian):
    entity = AE(caller)
    entity.add_requested_context(uid.CTImageStorage, syntaxes)
    association = entity.associate("127.0.0.1", listener.port, ae_title=called)
    yield association
    association.release()


def is_closed(connection):
    connection.settimeout(60)
    with suppress(ConnectionError):
        while connection.recv(4096):
            pass
    return True


def test_dcmtk_echoes_and_stores_valid_files(tmp_path):
    with listening() as listener:
        subprocess.run([program("echoscu"), "127.0.0.1", str(listener.port)], check=True)
        assert storescu(listener.port, written(tiny_study(), tmp_path), nodelay=False).wait() == 0
    received = [dcmread(BytesIO(file)) for file in listener.files]
    assert received == tiny_study()
    assert all(r.file_meta.MediaStorageSOPInstanceUID == r.SOPInstanceUID for r in received)


@pytest.mark.parametrize(
    ("caller", "called", "accepted"),
    [
        ("PACS", "SIDELIGHT", True),
        ("NEAR", "SIDELIGHT", True),
        ("FAR", "SIDELIGHT", False),
        ("STRANGER", "SIDELIGHT", False),
        ("PACS", "SOMEONE", False),
    ],
)
def test_only_allowed_callers_from_their_addresses_get_in(caller, called, accepted):
    callers = [
        "PACS",
        {"ae_title": "NEAR", "addresses": ["127.0.0.0/8"]},
        {"ae_title": "FAR", "addresses": ["192.0.2.7"]},
    ]
    with listening(allowed_callers=callers) as listener:
        with calling(listener, caller, called) as association:
            assert (association.is_established, association.is_rejected) == (accepted, not accepted)
        action = "dicom.association" if accepted else "dicom.refused"
        assert wait_until(lambda: listener.events) == [(action, caller, "127.0.0.1")]


def test_a_stranger_who_keeps_calling_is_refused_but_cannot_fill_the_trail(monkeypatch):
    monkeypatch.setattr("sidelight.pacs.listener.REFUSALS_RECORDED_PER_MINUTE", 1)
    with listening(allowed_callers=["PACS"]) as listener:
        for caller in [*(f"STRANGER{number}" for number in range(6)), "PACS"]:
            with calling(listener, caller) as association:
                assert association.is_established == (caller == "PACS")
        wait_until(lambda: ("dicom.association", "PACS", "127.0.0.1") in listener.events)
    assert len(listener.events) <= 3  # A new minute may have begun.


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (TemporaryError("disk_full", "Full."), 0xA700),
        (UnusableInputError("bad_uid", "Bad."), 0xC000),
        (KeyError("unforeseen"), 0xA700),
    ],
)
def test_failures_become_statuses(error, status):
    def store(file, caller):
        raise error

    with listening(store) as listener, calling(listener) as association:
        assert association.send_c_store(IMAGE).Status == status


@pytest.mark.parametrize(
    ("offered", "taken"),
    [
        ([uid.JPEGLSLossless, uid.ExplicitVRLittleEndian], [uid.JPEGLSLossless]),
        ([uid.JPEG2000, uid.ImplicitVRLittleEndian], [uid.ImplicitVRLittleEndian]),
        ([uid.MPEG2MPML], []),
    ],
)
def test_the_callers_syntax_is_taken_unless_it_may_lose_detail_or_is_unreadable(offered, taken):
    with listening() as listener, calling(listener, syntaxes=offered) as association:
        assert [context.transfer_syntax[0] for context in association.accepted_contexts] == taken


def test_an_image_may_come_before_the_association_is_audited():
    audited = []

    def slow_audit(*event):
        # By now the image is waiting, whole, to be handed to `store`.
        (association,) = listener._server.active_associations
        audited.append(wait_until(lambda: association.dimse.peek_msg()[1], 30))

    with listening(audit=slow_audit) as listener, calling(listener) as association:
        assert association.send_c_store(tiny_image("2.25.1", 1, 0, size=600)).Status == 0
    assert audited


def test_an_oversized_instance_ends_its_association_and_no_other(tmp_path):
    fitting = written([tiny_image("2.25.1", 1, n, size=700) for n in range(4)], tmp_path)
    oversized = written([tiny_image("2.25.2", 1, 0, size=1300)], tmp_path)
    with listening(max_instance_mb=1) as listener:
        assert storescu(listener.port, oversized).wait() != 0
        assert storescu(listener.port, fitting).wait() == 0
    assert len(listener.files) == 4


def test_large_instances_take_turns_and_hold_up_no_small_one(tmp_path):
    stored, go_on = [], threading.Event()

    def store(file, caller):
        stored.append(is_large := len(file) > LARGE_MESSAGE_BYTES)
        assert not is_large or go_on.wait(120)

    large, small = written([tiny_image("2.25.1", 1, 1, size=2200), IMAGE], tmp_path)
    with listening(store) as listener:
        senders = [storescu(listener.port, [large]) for _ in range(LARGE_MESSAGES_AT_ONCE + 2)]
        wait_until(lambda: len(stored) >= LARGE_MESSAGES_AT_ONCE)
        assert storescu(listener.port, [small] * 20).wait() == 0
        assert sum(stored) == LARGE_MESSAGES_AT_ONCE
        go_on.set()
        assert not any(sender.wait() for sender in senders)


@pytest.mark.parametrize(
    "opening",
    [
        b"",
        b"\x01\x00\x00\x00\x01\x00half",
        struct.pack(">BxI", 1, 2**32 - 1),
        b"GET / HTTP/1.1\r\n",
    ],
)
def test_silent_stalled_and_foreign_connections_are_closed(opening):
    with listening(timeout_seconds=0.3) as listener:
        connection = socket.create_connection(("127.0.0.1", listener.port))
        with connection:
            connection.sendall(opening)
            assert is_closed(connection)


def test_a_senders_answer_is_left_for_it_by_pynetdicoms_reactor():
    with listening() as listener:
        peer = Destination(name="x", ae_title="SIDELIGHT", host="127.0.0.1", port=listener.port)
        with associate(DicomSettings(), peer, [uid.CTImageStorage]) as association:
            association.dimse.msg_queue.put((1, "an answer"))
            assert association.dimse.get_msg(block=False) == (None, None)  # As the reactor asks.
            assert association.dimse.get_msg(block=True) == (1, "an answer")
            assert association.send_c_store(IMAGE).Status == 0


def test_callers_past_the_limit_are_told_to_come_back():
    with listening(max_associations=1) as listener, calling(listener), calling(listener) as second:
        assert second.is_rejected and second.acceptor.primitive.result == 2  # Transient.


def test_tls_in_both_directions_with_both_ends_checked(tmp_path):
    server, client, stranger = (certificate(tmp_path, name) for name in ("server", "client", "x"))
    files = written([tiny_image("2.25.1", 1, n, size=300) for n in range(2)], tmp_path)
    dicom = DicomSettings(ae_title="PACS", timeout_seconds=30)
    with ExitStack() as stack:
        listener = stack.enter_context(listening(**server, tls_authority=client["tls_certificate"]))
        # A connection that never shakes hands must keep nobody waiting.
        stack.enter_context(socket.create_connection(("127.0.0.1", listener.port)))
        plain = {"name": "x", "ae_title": "SIDELIGHT", "host": "127.0.0.1", "port": listener.port}
        secure = plain | {"tls": True, "tls_authority": server["tls_certificate"]}
        with open_sender(dicom, Destination(**secure, **client), [uid.CTImageStorage]) as send:
            send(files[0], uid.CTImageStorage)
        tls = ["+tls", client["tls_key"], client["tls_certificate"], "+cf", secure["tls_authority"]]
        assert storescu(listener.port, files[1:], *tls).wait() == 0
        assert len(listener.files) == 2

        distrustful = secure | client | {"tls_authority": stranger["tls_certificate"]}
        for refused in (plain, secure, secure | stranger, distrustful):
            with pytest.raises(TemporaryError):
                verify(dicom, Destination(**refused))
