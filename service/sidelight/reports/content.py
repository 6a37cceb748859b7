"""SR content items, and the coded concepts that both structured reports use."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from sidelight import __version__
from sidelight.colon.findings import Segment
from sidelight.imaging.volume import Point
from sidelight.reports.encoding import Item
from sidelight.reports.result import Mark, ModelSummary, SourceImage

PRIVATE_SCHEME = "99SIDELIGHT"


class Relation(StrEnum):
    CONTAINS = "CONTAINS"
    PROPERTY = "HAS PROPERTIES"
    MODIFIER = "HAS CONCEPT MOD"
    CONTEXT = "HAS OBS CONTEXT"
    INFERRED_FROM = "INFERRED FROM"
    SELECTED_FROM = "SELECTED FROM"


class Code(NamedTuple):
    value: str
    meaning: str
    scheme: str = "DCM"

    def item(self) -> Item:
        return {
            "CodeValue" if len(self.value) <= 16 else "LongCodeValue": self.value,
            "CodingSchemeDesignator": self.scheme,
            "CodeMeaning": self.meaning.replace("\\", "/"),
        }


MILLIMETRE = Code("mm", "mm", "UCUM")
NO_UNITS = Code("1", "no units", "UCUM")
POLYP = Code("68496003", "Polyp of colon", "SCT")
DIAMETER = Code("81827009", "Diameter", "SCT")
DISTANCE_FROM_ANUS = Code("112233", "Distance from anus")
FINDING_SITE = Code("363698007", "Finding Site", "SCT")
CENTER = Code("111010", "Center")
PATH = Code("121055", "Path")
SEGMENTS = {
    Segment.RECTUM: Code("34402009", "Rectum", "SCT"),
    Segment.SIGMOID: Code("60184004", "Sigmoid colon", "SCT"),
    Segment.DESCENDING: Code("32622004", "Descending colon", "SCT"),
    Segment.TRANSVERSE: Code("485005", "Transverse colon", "SCT"),
    Segment.ASCENDING: Code("9040008", "Ascending colon", "SCT"),
    Segment.CECUM: Code("32713005", "Cecum", "SCT"),
}

Children = Iterable[Item | None]  # None stands for an optional row that does not apply.


def _item(
    relation: Relation | None, kind: str, name: Code | None, children: Children, **values: object
) -> Item:
    return {
        "RelationshipType": relation,
        "ValueType": kind,
        "ConceptNameCodeSequence": name.item() if name else None,
        "ContentSequence": [child for child in children if child is not None] or None,
        **values,
    }


def container(relation: Relation | None, name: Code, children: Children, tid: str = "") -> Item:
    template = {"MappingResource": "DCMR", "TemplateIdentifier": tid} if tid else None
    return _item(
        relation,
        "CONTAINER",
        name,
        children,
        ContinuityOfContent="SEPARATE",
        ContentTemplateSequence=template,
    )


def code(relation: Relation, name: Code, value: Code, children: Children = ()) -> Item:
    return _item(relation, "CODE", name, children, ConceptCodeSequence=value.item())


def text(relation: Relation, name: Code, value: str) -> Item:
    return _item(relation, "TEXT", name, (), TextValue=value)


def uid(relation: Relation, name: Code, value: str) -> Item:
    return _item(relation, "UIDREF", name, (), UID=value)


def date(relation: Relation, name: Code, value: str) -> Item:
    return _item(relation, "DATE", name, (), Date=value)


def time(relation: Relation, name: Code, value: str) -> Item:
    return _item(relation, "TIME", name, (), Time=value)


def number(
    relation: Relation, name: Code, value: float | None, unit: Code, children: Children = ()
) -> Item:
    measured = {"NumericValue": value, "MeasurementUnitsCodeSequence": unit.item()}
    sequence = [] if value is None else [measured]
    return _item(relation, "NUM", name, children, MeasuredValueSequence=sequence)


def points_3d(relation: Relation, name: Code, points: Sequence[Point], frame_uid: str) -> Item:
    return _item(
        relation,
        "SCOORD3D",
        name,
        (),
        GraphicType="POINT" if len(points) == 1 else "POLYLINE",
        GraphicData=[coordinate for point in points for coordinate in point],
        ReferencedFrameOfReferenceUID=frame_uid,
    )


def point_2d(relation: Relation, name: Code, image: SourceImage) -> Item:
    return _coordinates_2d(relation, name, "POINT", list(image.pixel_xy), image)


def box_2d(relation: Relation, name: Code, image: SourceImage) -> Item:
    left, top, right, bottom = image.box_xyxy
    corners = [left, top, right, top, right, bottom, left, bottom, left, top]
    return _coordinates_2d(relation, name, "POLYLINE", corners, image)


def _coordinates_2d(
    relation: Relation, name: Code, shape: str, data: list[float], image: SourceImage
) -> Item:
    source = _item(
        Relation.SELECTED_FROM, "IMAGE", None, (), ReferencedSOPSequence=image_reference(image)
    )
    return _item(relation, "SCOORD", name, [source], GraphicType=shape, GraphicData=data)


def image_reference(image: SourceImage) -> Item:
    return {
        "ReferencedSOPClassUID": image.sop_class_uid,
        "ReferencedSOPInstanceUID": image.sop_instance_uid,
        "ReferencedFrameNumber": image.frame_number,
    }


def language() -> Item:
    """TID 1204."""
    name = Code("121049", "Language of Content Item and Descendants")
    return code(Relation.MODIFIER, name, Code("en", "English", "RFC5646"))


def tracking(mark: Mark) -> list[Item]:
    """TID 4108."""
    return [
        text(Relation.CONTEXT, Code("112039", "Tracking Identifier"), f"Lesion {mark.lesion}"),
        uid(Relation.CONTEXT, Code("112040", "Tracking Unique Identifier"), mark.tracking_uid),
    ]


def algorithm(relation: Relation, model: ModelSummary, remarks: Iterable[str] = ()) -> list[Item]:
    """TID 4019."""
    version = f"{__version__}, model {model.name} {model.version}"
    return [
        text(relation, Code("111001", "Algorithm Name"), "Sidelight (RESEARCH)"),
        text(relation, Code("111003", "Algorithm Version"), version),
        *(text(relation, Code("111002", "Algorithm Parameters"), remark) for remark in remarks),
    ]
