"""What a received file says about itself, read without touching its pixels."""

import hashlib
import re
import zlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from io import BytesIO

from pydicom import Dataset
from pydicom.filereader import read_dataset, read_preamble
from pydicom.tag import Tag
from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRBigEndian, ImplicitVRLittleEndian

from sidelight.errors import UnusableInputError
from sidelight.studies.worklist import searchable

MAX_HEADER_BYTES = 2 * 2**20
_MAX_TEXT = 256
_LAST_TAG = int(Tag("SeriesInstanceUID"))
# Wider than the standard's digits and dots, as some scanners are. A UID never becomes a path.
_UID = re.compile(r"[0-9A-Za-z][0-9A-Za-z.\-]{0,127}")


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
            self._header, body = _read_header(content)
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
        self.digest = hashlib.sha256(body).hexdigest()[:32]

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
            "search_text": searchable(patient.name, patient.id, accession_number, self.study_uid),
        }

    def _text(self, keyword: str) -> str:
        return str(self._header.get(keyword) or "").replace("\x00", "").strip()[:_MAX_TEXT]


def _read_header(content: bytes) -> tuple[Dataset, memoryview]:
    file = BytesIO(content[:MAX_HEADER_BYTES])
    read_preamble(file, force=False)
    meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    body = memoryview(content)[file.tell() :]
    syntax = meta.TransferSyntaxUID
    if syntax == DeflatedExplicitVRLittleEndian:
        file = BytesIO(zlib.decompressobj(-zlib.MAX_WBITS).decompress(body, MAX_HEADER_BYTES))
    header = read_dataset(
        file,
        is_implicit_VR=syntax == ImplicitVRLittleEndian,
        is_little_endian=syntax != ExplicitVRBigEndian,
        stop_when=lambda tag, *_: int(tag) > _LAST_TAG,
    )
    return header, body
