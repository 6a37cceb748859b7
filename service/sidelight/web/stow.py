"""Receiving by DICOMweb: the Store transaction (STOW-RS) of PS3.18, section 10.5."""

import os
import threading
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from enum import IntEnum
from typing import IO, Any
from xml.etree import ElementTree

from flask import Blueprint, Response, abort, current_app, request
from pydicom.datadict import dictionary_VR, tag_for_keyword
from werkzeug.exceptions import HTTPException

from sidelight.errors import SidelightError, TemporaryError, UnusableInputError
from sidelight.studies.arrivals import Arrival
from sidelight.studies.receiving import receive_instance
from sidelight.web.access import Role, actor, record_access, requires
from sidelight.web.bodies import spool
from sidelight.web.context import current
from sidelight.web.multipart import read_parts

DICOM = "application/dicom"
DICOM_JSON = "application/dicom+json"
DICOM_XML = "application/dicom+xml"
MAX_PARTS = 20_000
MAX_REFUSED_PARTS = 1_000
SMALL_INSTANCE_BYTES = 8 << 20

blueprint = Blueprint("stow", __name__)
_one_large_instance = threading.Lock()  # In memory at a time, however many senders there are.

Item = dict[str, Any]  # Values by DICOM keyword; a sequence is a list of items.


class Reason(IntEnum):
    PROCESSING_FAILURE = 0x0110
    OUT_OF_RESOURCES = 0xA700
    ELEMENTS_DISCARDED = 0xB006
    CANNOT_UNDERSTAND = 0xC000


@dataclass
class _Outcome:
    accepted: list[Item] = field(default_factory=list)
    refused: list[Item] = field(default_factory=list)
    first_cause: str = ""
    statuses: set[int] = field(default_factory=set)

    def refuse(self, error: SidelightError, references: Item) -> None:
        if isinstance(error, TemporaryError):
            reason, status = Reason.OUT_OF_RESOURCES, 503
        elif error.code in ("too_large", "too_many"):
            reason, status = Reason.OUT_OF_RESOURCES, 413
        elif error.code == "other_study":
            reason, status = Reason.PROCESSING_FAILURE, 409
        else:
            reason, status = Reason.CANNOT_UNDERSTAND, 400
        self.refused.append(references | {"FailureReason": int(reason)})
        self.statuses.add(status)
        self.first_cause = self.first_cause or error.message

    @property
    def status(self) -> int:
        if 503 in self.statuses:  # Many senders take 202 for done. Sending again does no harm.
            return 503
        if self.accepted:
            return 202 if self.first_cause else 200
        return min(self.statuses) if len(self.statuses) == 1 else 409


@blueprint.post("/dicom-web/studies")
@blueprint.post("/dicom-web/studies/<study_uid>")
@requires(Role.CLINICIAN, max_body_mb=None)
def store(study_uid: str | None = None) -> Response:
    """Each instance is safely on disk before the next is read."""
    boundary, outcome = _boundary(), _Outcome()
    max_bytes = current().settings.dicom.max_instance_mb << 20
    parts = read_parts(request.stream, boundary, lambda: spool(SMALL_INSTANCE_BYTES), max_bytes)
    try:
        for count, part in enumerate(parts):
            if count >= MAX_PARTS or len(outcome.refused) >= MAX_REFUSED_PARTS:
                raise UnusableInputError(
                    "too_many",
                    f"A request may hold {MAX_PARTS:,} parts, {MAX_REFUSED_PARTS:,} of them bad.",
                )
            _receive(part, study_uid, outcome)
    except SidelightError as error:
        outcome.refuse(error, {})
    except HTTPException as error:
        code = "too_large" if error.code == 413 else "bad_multipart"
        outcome.refuse(UnusableInputError(code, "The body is too large or was cut short."), {})
    except OSError:
        outcome.refuse(TemporaryError("not_stored", "The disk has no room for the upload."), {})
    if not (outcome.accepted or outcome.refused):
        abort(400, "The request holds no instance.")
    return _answer(outcome)


def _boundary() -> bytes:
    parameters = request.mimetype_params
    if request.mimetype != "multipart/related" or parameters.get("type", DICOM).lower() != DICOM:
        abort(415, f'Send Part 10 files as multipart/related; type="{DICOM}"; boundary=...')
    if request.content_encoding not in (None, "identity"):
        abort(415, "Send the body without a Content-Encoding.")
    if not 0 < len(boundary := parameters.get("boundary", "")) <= 256:
        abort(400, "The Content-Type header needs a boundary of 1 to 256 characters.")
    return boundary.encode("latin-1", errors="replace")


def _receive(part: IO[bytes], study_uid: str | None, outcome: _Outcome) -> None:
    context = current()
    is_dicom = part.read(132).endswith(b"DICM")
    size = part.seek(0, os.SEEK_END)
    part.seek(0)
    with _one_large_instance if size > SMALL_INSTANCE_BYTES else nullcontext():
        content = part.read() if is_dicom else b""
        try:
            receipt = receive_instance(
                context.settings,
                context.database,
                content,
                f"web:{actor()}",
                only_study_uid=study_uid,
            )
        except SidelightError as error:
            outcome.refuse(error, _references_in(content))
            return
    item = _references(receipt.sop_class_uid, receipt.sop_instance_uid) | {"RetrieveURL": None}
    if receipt.outcome == "ignored":
        item["WarningReason"] = int(Reason.ELEMENTS_DISCARDED)
        outcome.first_cause = outcome.first_cause or "Objects that are not CT images are not kept."
    else:
        record_access("study.receive", receipt.study_uid, f"STOW-RS from {request.remote_addr}")
    outcome.accepted.append(item)


def _references(sop_class_uid: str, sop_instance_uid: str) -> Item:
    return {"ReferencedSOPClassUID": sop_class_uid, "ReferencedSOPInstanceUID": sop_instance_uid}


def _references_in(content: bytes) -> Item:
    with suppress(UnusableInputError):
        arrival = Arrival(content)
        arrival.require_uids(of_image=True)
        return _references(arrival.sop_class_uid, arrival.sop_instance_uid)
    return {}


def _answer(outcome: _Outcome) -> Response:
    """The Store Instances Response Module. Sidelight serves no images, so its URLs are empty."""
    sequences = {
        "FailedSOPSequence": [item for item in outcome.refused if len(item) > 1],
        "ReferencedSOPSequence": outcome.accepted,
        "OtherFailuresSequence": [item for item in outcome.refused if len(item) == 1],
    }
    module: Item = {"RetrieveURL": None} | {k: items for k, items in sequences.items() if items}
    if request.accept_mimetypes.best_match([DICOM_JSON, DICOM_XML]) == DICOM_XML:
        root = ElementTree.Element("NativeDicomModel")
        root.set("xmlns", "http://dicom.nema.org/PS3.19/models/NativeDICOM")
        _add_xml(root, module)
        body = ElementTree.tostring(root, "utf-8", xml_declaration=True)
        response = Response(body, outcome.status, content_type=DICOM_XML)
    else:
        text = current_app.json.dumps(_as_json(module))
        response = Response(text, outcome.status, content_type=DICOM_JSON)
    if outcome.first_cause:
        response.headers["Warning"] = f'299 Sidelight "{outcome.first_cause}"'
    return response


def _tag(keyword: str) -> str:
    return f"{tag_for_keyword(keyword):08X}"


def _as_json(item: Item) -> dict[str, Any]:
    attributes: dict[str, Any] = {}
    for keyword, value in item.items():
        attributes[_tag(keyword)] = attribute = dict[str, Any](vr=dictionary_VR(keyword))
        if value:
            attribute["Value"] = list(map(_as_json, value)) if isinstance(value, list) else [value]
    return attributes


def _add_xml(parent: ElementTree.Element, item: Item) -> None:
    for keyword, value in item.items():
        names = {"tag": _tag(keyword), "vr": dictionary_VR(keyword), "keyword": keyword}
        attribute = ElementTree.SubElement(parent, "DicomAttribute", names)
        if isinstance(value, list):
            for number, each in enumerate(value, start=1):
                _add_xml(ElementTree.SubElement(attribute, "Item", number=str(number)), each)
        elif value:
            ElementTree.SubElement(attribute, "Value", number="1").text = str(value)


_STATUSES = {
    "200": "Every instance is safely stored.",
    "202": "Some were refused, or were not CT images and were dropped.",
    "400": "Nothing was DICOM, or the multipart body is malformed.",
    "409": "Nothing was stored: another study's instances, or several causes.",
    "413": "The request or an instance is over its limit.",
    "503": "The disk is nearly full. Send the request again later.",
}
_STORE = {
    "summary": "Send CT images (STOW-RS)",
    "requestBody": {"required": True, "content": {f'multipart/related; type="{DICOM}"': {}}},
    "responses": {
        status: {"description": text, "content": {DICOM_JSON: {}, DICOM_XML: {}}}
        for status, text in _STATUSES.items()
    },
}
_STUDY_UID = {"name": "study_uid", "in": "path", "required": True, "schema": {"type": "string"}}
OPENAPI: dict[str, Any] = {
    "/dicom-web/studies": {"post": _STORE},
    "/dicom-web/studies/{study_uid}": {"post": _STORE | {"parameters": [_STUDY_UID]}},
}
