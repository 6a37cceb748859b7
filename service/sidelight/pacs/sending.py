"""Sending files to a destination, by C-STORE or by STOW-RS."""

import secrets
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import httpx
from pynetdicom.association import Association
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from sidelight.errors import TemporaryError, UnusableInputError
from sidelight.pacs.associations import VERIFICATION, associate
from sidelight.pacs.tls import client_context
from sidelight.settings import Destination, DicomSettings

# Takes a file and its SOP class. UnusableInputError means that the destination will never take it.
Send = Callable[[Path, str], None]

_ALREADY_STORED = 0x0111
_PROCESSING_FAILURE = 0x0110
_RESOURCE_LIMITATION = 0x0213
_FAILED_SOP_SEQUENCE = "00081198"
_FAILURE_REASON = "00081197"


@contextmanager
def open_sender(
    dicom: DicomSettings, destination: Destination, sop_classes: Collection[str]
) -> Iterator[Send]:
    if destination.url:
        with _web_client(dicom, destination) as client:
            yield partial(_stow, client, _studies_url(destination))
    else:
        with associate(dicom, destination, sop_classes) as association:
            yield partial(_c_store, association)


def verify(dicom: DicomSettings, destination: Destination) -> None:
    """Raise unless the destination answers and lets us in. Stores nothing there."""
    if destination.url:
        with _web_client(dicom, destination) as client:
            answer = _request(client, "GET", _studies_url(destination), params={"limit": 1})
        # A server that only stores may well not know this search.
        if not answer.is_success and answer.status_code not in (400, 405, 501):
            raise TemporaryError("http_error", _http_problem(answer))
        return
    with associate(dicom, destination, [VERIFICATION]) as association:
        if not association.is_established or association.send_c_echo().get("Status") != 0:
            raise TemporaryError("no_answer", f"{destination.ae_title} did not answer C-ECHO.")


def _c_store(association: Association, path: Path, sop_class: str) -> None:
    if any(context.abstract_syntax == sop_class for context in association.rejected_contexts):
        raise UnusableInputError("class_refused", "it does not accept that SOP class")
    try:
        status = association.send_c_store(path).get("Status")
    except RuntimeError:  # The association has ended.
        status = None
    if status is None:
        raise TemporaryError("no_answer", "The destination broke off without an answer.")
    _check_status(status)


def _check_status(status: int) -> None:
    if code_to_category(status) in (STATUS_SUCCESS, STATUS_WARNING) or status == _ALREADY_STORED:
        return
    if status >> 8 == 0xA7 or status in (_PROCESSING_FAILURE, _RESOURCE_LIMITATION):
        raise TemporaryError("busy", f"The destination can't store now (status {status:04X}).")
    raise UnusableInputError("object_refused", f"status {status:04X}")


def _studies_url(destination: Destination) -> str:
    return str(destination.url).rstrip("/").removesuffix("/studies") + "/studies"


def _web_client(dicom: DicomSettings, destination: Destination) -> httpx.Client:
    headers = {"Accept": "application/dicom+json"}
    if destination.authorization:
        headers["Authorization"] = destination.authorization.get_secret_value()
    # Reports go where the settings say, and never through a proxy that the environment names.
    return httpx.Client(
        headers=headers,
        verify=client_context(destination),
        timeout=dicom.timeout_seconds,
        trust_env=False,
    )


def _request(client: httpx.Client, method: str, url: str, **options: Any) -> httpx.Response:
    try:
        return client.request(method, url, **options)
    except httpx.HTTPError as error:
        cause = str(error) if isinstance(error, httpx.ConnectError) else type(error).__name__
        raise TemporaryError("unreachable", f"{url} can't be reached: {cause}.") from None


def _stow(client: httpx.Client, url: str, path: Path, sop_class: str) -> None:
    boundary = secrets.token_hex(16)
    opening = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n".encode()
    content_type = f'multipart/related; type="application/dicom"; boundary={boundary}'
    answer = _request(
        client,
        "POST",
        url,
        content=opening + path.read_bytes() + f"\r\n--{boundary}--\r\n".encode(),
        headers={"Content-Type": content_type},
    )
    if (reason := _failure_reason(answer)) is not None:
        _check_status(reason)
    elif answer.status_code in (400, 409, 413, 415):
        raise UnusableInputError("object_refused", f"HTTP {answer.status_code}")
    elif not answer.is_success or "html" in answer.headers.get("Content-Type", ""):
        raise TemporaryError("http_error", _http_problem(answer))


def _failure_reason(answer: httpx.Response) -> int | None:
    try:
        failed = answer.json()[_FAILED_SOP_SEQUENCE]["Value"][0]
    except (ValueError, LookupError, TypeError):
        return None
    return int(failed.get(_FAILURE_REASON, {}).get("Value", [_PROCESSING_FAILURE])[0])


def _http_problem(answer: httpx.Response) -> str:
    hint = "authorization" if answer.status_code in (401, 403) else "url"
    advice = "" if answer.is_server_error else f" Check its {hint}."
    return f"The destination answered HTTP {answer.status_code}, and not as STOW-RS does.{advice}"
