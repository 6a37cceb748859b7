"""What a received file says about itself, read without touching its pixels."""

import hashlib
import re
import zlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Self

from pydicom.filereader import data_element_generator, read_dataset, read_preamble
from pydicom.tag import Tag
from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRBigEndian, ImplicitVRLittleEndian

from sidelight.errors import UnusableInputError
from sidelight.imaging.attributes import Values, Wanted, as_text, as_words
from sidelight.studies.worklist import searchable

MAX_HEADER_BYTES = 2 * 2**20
_MAX_TEXT = 256
_WANTED = Wanted(
    (
        *("SpecificCharacterSet", "SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID"),
        *("StudyInstanceUID", "StudyDate", "StudyDescription", "AccessionNumber"),
        *("PatientID", "PatientName", "PatientBirthDate"),
    )
)
_LAST_TAG = max(_WANTED.keywords)
_TRANSFER_SYNTAX = int(Tag("TransferSyntaxUID"))
# Wider than the standard's digits and dots, as some scanners are. A UID never becomes a path.
_UID = re.compile(r"[0-9A-Za-z][0-9A-Za-z.\-]{0,63}")


@dataclass(frozen=True)
class Patient:
    id: str
    name: str
    birth_date: str

    def is_same(self, other: "Patient") -> bool:
        """A blank name or birth date contradicts nothing, and neither does letter case."""
        details = ((self.name, other.name), (self.birth_date, other.birth_date))
        return self.id == other.id and all(
            ours == theirs or not (ours and theirs) or searchable(ours) == searchable(theirs)
            for ours, theirs in details
        )


class Arrival:
    """One Part 10 file. The digest leaves out the file's meta header, which each hop rewrites."""

    def __init__(self, content: bytes) -> None:
        try:
            self._values, self._body = _read_header(content)
            self.sop_class_uid = self._text("SOPClassUID")
            self.sop_instance_uid = self._text("SOPInstanceUID")
            self.study_uid = self._text("StudyInstanceUID")
            self.series_uid = self._text("SeriesInstanceUID")
            self.patient = Patient(
                self._text("PatientID"), self._text("PatientName"), self._text("PatientBirthDate")
            )
        except Exception:  # pydicom raises a dozen kinds for damaged data.
            raise UnusableInputError(
                "not_dicom", "The file is not DICOM, or its header is damaged."
            ) from None

    @classmethod
    def of_header(cls, path: Path) -> Self:
        """Good for all but the digest."""
        with path.open("rb") as file:
            return cls(file.read(MAX_HEADER_BYTES))

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self._body).hexdigest()[:32]

    def require_uids(self, *, of_image: bool) -> None:
        uids = {"SOP Class": self.sop_class_uid}
        if of_image:
            uids["SOP Instance"] = self.sop_instance_uid
            uids["Study Instance"] = self.study_uid
            uids["Series Instance"] = self.series_uid
        for name, uid in uids.items():
            if not _UID.fullmatch(uid):
                raise UnusableInputError("bad_uid", f"The {name} UID is missing or is not a UID.")

    def study_fields(self) -> dict[str, object]:
        """The columns of `Study` that come from its first image."""
        accession_number = description = ""
        study_date = None
        with suppress(Exception):  # These are only shown, so damage to them refuses no image.
            accession_number = self._text("AccessionNumber")
            description = self._text("StudyDescription")
            study_date = date.fromisoformat(self._text("StudyDate").replace(".", ""))
        patient = self.patient
        return {
            "patient_id": patient.id,
            "patient_name": patient.name,
            "patient_birth_date": patient.birth_date,
            "accession_number": accession_number,
            "description": description,
            "study_date": study_date,
            "search_text": searchable(patient.name, patient.id, accession_number),
        }

    def _text(self, keyword: str) -> str:
        value = self._values.get(keyword, b"")[:_MAX_TEXT]
        if not value.isascii() or b"\x1b" in value:  # An escape switches character sets.
            return as_words(self._values | {keyword: value}, keyword).replace("\0", "")
        return as_text(value).replace("\0", "")


def _read_header(content: bytes) -> tuple[Values, memoryview]:
    """The wanted values, as bytes, and all that follows the meta header."""
    file = BytesIO(content[:MAX_HEADER_BYTES])
    read_preamble(file, force=False)
    meta = data_element_generator(file, False, True, lambda tag, vr, length: tag >> 16 != 2)
    syntax = as_text({int(element.tag): element.value for element in meta}[_TRANSFER_SYNTAX])
    body = memoryview(content)[file.tell() :]
    if syntax == DeflatedExplicitVRLittleEndian:
        file = BytesIO(zlib.decompressobj(-zlib.MAX_WBITS).decompress(body, MAX_HEADER_BYTES))
    header = read_dataset(
        file,
        is_implicit_VR=syntax == ImplicitVRLittleEndian,
        is_little_endian=syntax != ExplicitVRBigEndian,
        stop_when=lambda tag, vr, length: int(tag) > _LAST_TAG,
    )
    return _WANTED.pick(header), body
