"""Asking a PACS to send us the studies of one accession number: C-FIND, then C-MOVE."""

from dataclasses import dataclass

from pydicom import Dataset
from pynetdicom.association import Association

from sidelight.errors import TemporaryError, UnusableInputError
from sidelight.pacs.associations import FIND, MOVE, associate
from sidelight.settings import Destination, DicomSettings

MAX_STUDIES = 10
_MOVE_SECONDS = 1800  # A PACS need say nothing until it has sent the last image.
_PENDING = (0xFF00, 0xFF01)
_SOME_FAILED = 0xB000
_UNKNOWN_DESTINATION = 0xA801


@dataclass(frozen=True)
class Retrieved:
    study_uids: list[str]
    failed_instances: int


def retrieve(dicom: DicomSettings, source: Destination, accession_number: str) -> Retrieved:
    with associate(dicom, source, [FIND, MOVE]) as association:
        if association.rejected_contexts:
            raise UnusableInputError(
                "no_query", f"{source.name} does not offer C-FIND and C-MOVE to {dicom.ae_title}."
            )
        study_uids = _find(association, accession_number)
        association.dimse_timeout = association.network_timeout = _MOVE_SECONDS
        failed = sum(_move(association, uid, dicom.ae_title) for uid in study_uids)
    return Retrieved(study_uids, failed)


def _study_query(**keys: str) -> Dataset:
    query = Dataset()
    query.QueryRetrieveLevel = "STUDY"
    for keyword, value in keys.items():
        setattr(query, keyword, value)
    return query


def _find(association: Association, accession_number: str) -> list[str]:
    query = _study_query(AccessionNumber=accession_number, StudyInstanceUID="")
    if not accession_number.isascii():
        query.SpecificCharacterSet = "ISO_IR 192"
    study_uids: set[str] = set()
    for answer, match in association.send_c_find(query, FIND):
        status = answer.get("Status")
        if status not in (0, *_PENDING):
            raise TemporaryError("find_failed", f"The PACS refused the search ({_named(status)}).")
        # A PACS that ignores the key answers with other patients' studies.
        found = str(match.get("AccessionNumber", "")).strip() if match else ""
        if match and found.casefold() == accession_number.casefold():
            study_uids.add(str(match.get("StudyInstanceUID", "")))
    study_uids.discard("")
    if not study_uids:
        raise UnusableInputError("not_found", "The PACS has no study with that accession number.")
    if len(study_uids) > MAX_STUDIES:
        raise UnusableInputError(
            "too_many", f"More than {MAX_STUDIES} studies have that accession number."
        )
    return sorted(study_uids)


def _move(association: Association, study_uid: str, ae_title: str) -> int:
    """Returns the number of instances that the PACS could not send."""
    query = _study_query(StudyInstanceUID=study_uid)
    *_, (answer, _identifier) = association.send_c_move(query, ae_title, MOVE)
    status = answer.get("Status")
    if status not in (0, _SOME_FAILED):
        cause = "does not know" if status == _UNKNOWN_DESTINATION else "could not send to"
        raise TemporaryError(
            "move_failed",
            f"The PACS found the study but {cause} {ae_title} ({_named(status)}). "
            "It needs Sidelight's AE title, host and port, and must be an allowed caller.",
        )
    return int(answer.get("NumberOfFailedSuboperations") or 0)


def _named(status: int | None) -> str:
    return "no answer" if status is None else f"status {status:04X}"
