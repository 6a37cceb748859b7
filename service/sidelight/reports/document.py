"""What surrounds a report's content: the study's identity, the equipment and the evidence."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from pydicom.uid import generate_uid

from sidelight import __version__
from sidelight.errors import UnusableInputError
from sidelight.imaging.attributes import Values, Wanted, as_text, as_words, read_attributes
from sidelight.imaging.headers import Instance
from sidelight.reports.content import PRIVATE_SCHEME
from sidelight.reports.encoding import Item
from sidelight.reports.result import Identity, ReportFile, Status, StudyResult

# These must be present, if only empty.
_REQUIRED = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyInstanceUID"),
    *("StudyDate", "StudyTime", "ReferringPhysicianName", "StudyID", "AccessionNumber"),
)
_COPIED = Wanted(
    (
        *_REQUIRED,
        *("SpecificCharacterSet", "IssuerOfPatientID", "PatientAge", "StudyDescription"),
        *("IssuerOfPatientIDQualifiersSequence", "IssuerOfAccessionNumberSequence"),
        *("OtherPatientIDsSequence", "TypeOfPatientID", "TimezoneOffsetFromUTC"),
        *("UniversalEntityID", "UniversalEntityIDType", "LocalNamespaceEntityID"),
        "IdentifierTypeCode",
    )
)
_STATES = {Status.PARTIAL: "PARTLY EXAMINED", Status.FAILED: "NOT EXAMINED"}


@dataclass(frozen=True)
class Source:
    """The images that reports are about. `series` runs parallel to the result's."""

    identity: Values
    series: Sequence[Sequence[Instance]]
    predecessors: Sequence[ReportFile] = ()


def read_identity(instances: Iterable[Instance]) -> Values:
    """The patient and study attributes of the first instance that can be read, as its bytes."""
    for instance in instances:
        with suppress(UnusableInputError):
            return dict.fromkeys(_REQUIRED, b"") | read_attributes(instance.path, _COPIED).values
    return {}


def display_identity(identity: Values) -> Identity:
    return Identity(
        patient_name=as_words(identity, "PatientName"),
        patient_id=as_words(identity, "PatientID"),
        issuer_of_patient_id=as_words(identity, "IssuerOfPatientID"),
        birth_date=as_text(identity["PatientBirthDate"]),
        sex=as_text(identity["PatientSex"]),
        study_date=as_text(identity["StudyDate"]),
        accession_number=as_words(identity, "AccessionNumber"),
        study_description=as_words(identity, "StudyDescription"),
    )


def new_uid() -> str:
    return str(generate_uid(prefix=None))


def frame_of_reference(result: StudyResult, series_index: int) -> str:
    """3D coordinates need one. A series that names none is given one that is its alone."""
    series = result.series[series_index]
    return series.frame_of_reference_uid or str(generate_uid(entropy_srcs=[series.series_uid]))


def new_series(result: StudyResult, source: Source, title: str, number: int) -> Item:
    """The modules that all our objects share, for the first instance of a new series."""
    created = _in_study_zone(datetime.fromisoformat(result.created), source.identity)
    state = _STATES.get(result.status)
    return {
        **source.identity,
        "SeriesInstanceUID": new_uid(),
        "SeriesNumber": number,
        "SeriesDescription": f"RESEARCH Sidelight {title}" + (f", {state}" if state else ""),
        "InstanceNumber": 1,
        "SOPInstanceUID": new_uid(),
        **dict.fromkeys(("SeriesDate", "ContentDate"), f"{created:%Y%m%d}"),
        **dict.fromkeys(("SeriesTime", "ContentTime"), f"{created:%H%M%S}"),
        "Manufacturer": "Sidelight",
        "ManufacturerModelName": "Sidelight",
        "DeviceSerialNumber": "0",
        "SoftwareVersions": __version__,
    }


def _in_study_zone(moment: datetime, identity: Values) -> datetime:
    try:
        zone = datetime.strptime(as_text(identity.get("TimezoneOffsetFromUTC")), "%z").tzinfo
    except ValueError:
        return moment
    return moment.astimezone(zone)


def sr_document(result: StudyResult, source: Source, sop_class_uid: str) -> Item:
    """The SR Document Series and SR Document General modules."""
    images = [instance for series in source.series for instance in series]
    earlier = [report for report in source.predecessors if report.sop_class_uid == sop_class_uid]
    return {
        "SOPClassUID": sop_class_uid,
        "Modality": "SR",
        "ReferencedPerformedProcedureStepSequence": [],
        "PerformedProcedureCodeSequence": [],
        "CompletionFlag": "COMPLETE",
        "VerificationFlag": "UNVERIFIED",
        "CurrentRequestedProcedureEvidenceSequence": _references(result.study_uid, images),
        "PredecessorDocumentsSequence": _references(result.study_uid, earlier),
        "CodingSchemeIdentificationSequence": {
            "CodingSchemeDesignator": PRIVATE_SCHEME,
            "CodingSchemeName": "Sidelight model scores and features",
        },
    }


def _references(study_uid: str, objects: Iterable[Instance | ReportFile]) -> Item | None:
    """The Hierarchical SOP Instance Reference Macro."""
    by_series: dict[str, dict[str, Item]] = defaultdict(dict)
    for one in objects:
        by_series[one.series_uid][one.sop_instance_uid] = {
            "ReferencedSOPClassUID": one.sop_class_uid,
            "ReferencedSOPInstanceUID": one.sop_instance_uid,
        }
    series = [
        {"SeriesInstanceUID": series_uid, "ReferencedSOPSequence": list(instances.values())}
        for series_uid, instances in by_series.items()
    ]
    return {"StudyInstanceUID": study_uid, "ReferencedSeriesSequence": series} if series else None
