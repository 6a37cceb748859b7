"""The TID 1500 report, which viewers draw, and which holds each mark's whole explanation."""

from pydicom.uid import Comprehensive3DSRStorage

from sidelight.reports import content, wording
from sidelight.reports.content import (
    MILLIMETRE,
    NO_UNITS,
    PRIVATE_SCHEME,
    Code,
    Relation,
    code,
    container,
    number,
    text,
)
from sidelight.reports.document import Source, frame_of_reference, new_series, sr_document
from sidelight.reports.encoding import Item
from sidelight.reports.result import FeatureContribution, Mark, Status, StudyResult

SERIES_NUMBER = 9002
DEVICE_UID = "2.25.118273405926118349210357745108236540917"

CONTAINS, CONTEXT, INFERRED_FROM = Relation.CONTAINS, Relation.CONTEXT, Relation.INFERRED_FROM


def _own(value: str, meaning: str) -> Code:
    return Code(value, meaning, PRIVATE_SCHEME)


_LOG_ODDS = Code("{log-odds}", "log-odds", "UCUM")
_OUTCOMES = {
    (Status.ANALYZED, False): _own("no_findings", "Examined, no findings"),
    (Status.ANALYZED, True): _own("findings", "Examined, with findings"),
    (Status.PARTIAL, False): _own("partial_none", "Partly examined, no findings in that part"),
    (Status.PARTIAL, True): _own("partial_findings", "Partly examined, with findings"),
    (Status.FAILED, False): _own("failed", "Not examined, the analysis failed"),
}


def measurement_report(result: StudyResult, source: Source) -> Item:
    """TID 1500."""
    procedure = Code("25045-6", "CT unspecified body region", "LN")
    groups = [_measurement_group(result, mark) for mark in result.findings]
    measurements = [*content.algorithm(Relation.MODIFIER, result.model), *groups]
    rows = [
        content.language(),
        *_device_observer(),
        code(Relation.MODIFIER, Code("121058", "Procedure reported"), procedure),
        container(CONTAINS, Code("126010", "Imaging Measurements"), measurements)
        if groups
        else None,
        _evaluations(result),
    ]
    return {
        **new_series(result, source, "measurements", SERIES_NUMBER),
        **sr_document(result, source, Comprehensive3DSRStorage),
        **container(None, Code("126000", "Imaging Measurement Report"), rows, tid="1500"),
    }


def _device_observer() -> list[Item]:
    """TID 1002 and TID 1004."""
    return [
        code(CONTEXT, Code("121005", "Observer Type"), Code("121007", "Device")),
        content.uid(CONTEXT, Code("121012", "Device Observer UID"), DEVICE_UID),
        text(CONTEXT, Code("121013", "Device Observer Name"), "Sidelight (RESEARCH)"),
    ]


def _evaluations(result: StudyResult) -> Item:
    outcome = _OUTCOMES[result.status, bool(result.findings)]
    rows = [
        code(CONTAINS, _own("outcome", "Outcome of the analysis"), outcome),
        text(CONTAINS, _own("model", "Model"), f"{result.model.name} {result.model.version}"),
        *(
            text(CONTAINS, Code("121106", "Comment"), line)
            for line in wording.study_remarks(result)
        ),
    ]
    return container(CONTAINS, Code("C0034375", "Qualitative Evaluations", "UMLS"), rows)


def _measurement_group(result: StudyResult, mark: Mark) -> Item:
    """TID 1410. It allows one region, so the 3D point is what the model score is inferred from."""
    frame_uid = frame_of_reference(result, mark.series_index)
    center = content.points_3d(INFERRED_FROM, content.CENTER, [mark.center_lps_mm], frame_uid)
    site = content.SEGMENTS[mark.segment] if mark.segment else Code("71854001", "Colon", "SCT")
    distance_mm = mark.distance_from_anus_mm
    rows = [
        *content.tracking(mark),
        code(CONTAINS, Code("121071", "Finding"), content.POLYP),
        content.box_2d(CONTAINS, Code("111030", "Image Region"), mark.image),
        code(Relation.MODIFIER, content.FINDING_SITE, site),
        number(CONTAINS, content.DIAMETER, mark.diameter_mm, MILLIMETRE),
        number(CONTAINS, _own("score", "Model score"), mark.probability, NO_UNITS, [center]),
        number(CONTAINS, content.DISTANCE_FROM_ANUS, distance_mm, MILLIMETRE)
        if distance_mm is not None
        else None,
        number(CONTAINS, _own("log_odds", "Model score in log-odds"), mark.log_odds, _LOG_ODDS),
        number(CONTAINS, _own("baseline", "Baseline log-odds"), mark.baseline_log_odds, _LOG_ODDS),
        *map(_contribution, mark.contributions),
    ]
    return container(CONTAINS, Code("125007", "Measurement Group"), rows, tid="1410")


def _contribution(contribution: FeatureContribution) -> Item:
    """TID 300: the feature's share of the log-odds, inferred from its value."""
    feature, label, unit = contribution.feature, contribution.label, contribution.unit
    # In braces, any unit is valid UCUM.
    units = Code("{" + unit.replace(" ", "_") + "}", unit, "UCUM") if unit else NO_UNITS
    value = number(INFERRED_FROM, _own(feature, label), contribution.value, units)
    measured = [] if contribution.value is None else [value]
    name = _own(f"c.{feature}", f"Contribution: {label}")
    return number(CONTAINS, name, contribution.log_odds, _LOG_ODDS, measured)
