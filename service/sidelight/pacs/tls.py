"""TLS for DICOM and STOW-RS: version 1.2 or later, as BCP 195 asks."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sidelight.errors import UnusableInputError
from sidelight.settings import Destination, DicomSettings


def server_context(dicom: DicomSettings) -> ssl.SSLContext | None:
    """With `tls_authority`, a caller must show a certificate that the authority signed."""
    if dicom.tls_certificate is None:
        return None
    context = own_context("[dicom]", dicom.tls_certificate, dicom.tls_key)
    if dicom.tls_authority:
        with _reading("[dicom]"):
            context.load_verify_locations(dicom.tls_authority)
        context.verify_mode = ssl.CERT_REQUIRED
    return context


def own_context(section: str, certificate: Path, key: Path | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    with _reading(section):
        context.load_cert_chain(certificate, key, password="")
    return context


def client_context(destination: Destination) -> ssl.SSLContext:
    """Trusts `tls_authority`, or else the system's authorities, and checks the host's name."""
    with _reading(f"destination {destination.name!r}"):
        context = ssl.create_default_context(cafile=destination.tls_authority)
        if destination.tls_certificate:
            context.load_cert_chain(destination.tls_certificate, destination.tls_key, password="")
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    return context


@contextmanager
def _reading(section: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnusableInputError(
            "bad_certificate",
            f"The TLS files of {section} can't be read ({error.strerror}). "
            "They must be PEM, and the key must have no password.",
        ) from None
