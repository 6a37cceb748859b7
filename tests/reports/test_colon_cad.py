"""No validator knows TID 4120, so its rows are held here. docs/reports.md gives their sources."""

import math
from typing import NamedTuple

import pytest
from pydicom import dcmread

from tests.support.ct_files import ct_series, enhanced, ramp_hu
from tests.support.made_up_studies import (
    CENTER_LPS_MM,
    POLYP,
    analyze,
    four_outcomes,
    items,
    numeric,
    view,
)

ONE, OPTIONAL, SOME, ANY = (1, 1), (0, 1), (1, math.inf), (0, math.inf)
CONTAINS, PROPERTY, INFERRED = "CONTAINS", "HAS PROPERTIES", "INFERRED FROM"
MODIFIER, CONTEXT = "HAS CONCEPT MOD", "HAS OBS CONTEXT"


class Row(NamedTuple):
    relation: str
    value_type: str
    name: str | None
    count: tuple = ONE
    rows: tuple = ()
    values: tuple = ()  # The codes, units or graphic types allowed.


def tid_4019(relation):
    return (
        Row(relation, "TEXT", "111001"),
        Row(relation, "TEXT", "111003"),
        Row(relation, "TEXT", "111002", ANY),
    )


POSITIONS = ("40199007", "1240000", "102536004", "102535000")
SITES = ("34402009", "60184004", "32622004", "485005", "9040008", "32713005")
RESULTS = ("111222", "111223", "111224", "111225")
IMAGE = (Row("SELECTED FROM", "IMAGE", None),)
TID_4122 = (
    Row(CONTAINS, "UIDREF", "112227"),
    Row(CONTAINS, "UIDREF", "110180"),
    Row(CONTAINS, "DATE", "111060"),
    Row(CONTAINS, "TIME", "111061"),
    Row(CONTAINS, "CODE", "121139", values=("CT",)),
    Row(CONTAINS, "NUM", "111026", values=("mm/{pixel}",)),
    Row(CONTAINS, "NUM", "111066", values=("mm/{pixel}",)),
    Row(CONTAINS, "NUM", "112225", values=("mm",)),
    Row(CONTAINS, "NUM", "112226", values=("mm",)),
    Row(CONTAINS, "CODE", "112228", values=POSITIONS),
)
TID_4129 = (
    Row(PROPERTY, "SCOORD", "111010", ONE, IMAGE, ("POINT",)),
    Row(PROPERTY, "SCOORD3D", "111010", values=("POINT",)),
    Row(PROPERTY, "SCOORD", "111041", OPTIONAL, IMAGE),
)
TID_4128 = (
    Row(PROPERTY, "CODE", "363698007", OPTIONAL, values=SITES),
    Row(PROPERTY, "NUM", "112233", OPTIONAL, values=("mm",)),
    Row(PROPERTY, "NUM", "81827009", ONE, (Row(INFERRED, "SCOORD3D", "121055"),), ("mm",)),
)
TID_4127 = (
    Row(MODIFIER, "CODE", "111056", values=("111150", "111151", "111152")),
    Row(CONTEXT, "TEXT", "112039"),
    Row(CONTEXT, "UIDREF", "112040"),
    *tid_4019(CONTEXT),
    Row(PROPERTY, "NUM", "111012", OPTIONAL, values=("%",)),
    *TID_4129,
    *TID_4128,
)
TID_4017 = (*tid_4019(PROPERTY), Row(PROPERTY, "UIDREF", "112002", SOME))
PERFORMED = (Row(CONTAINS, "CODE", "111022", SOME, TID_4017, ("68496003",)),)
TID_4015 = (
    Row(INFERRED, "CONTAINER", "111063", OPTIONAL, PERFORMED),
    Row(INFERRED, "CONTAINER", "111025", OPTIONAL, PERFORMED),
)
TID_4121 = (Row(INFERRED, "CODE", "111059", ANY, TID_4127, ("68496003",)),)
TID_4120 = (
    Row(MODIFIER, "CODE", "121049"),
    Row(CONTAINS, "CONTAINER", "112224", SOME, TID_4122),
    Row(CONTAINS, "CODE", "111017", ONE, TID_4121, tuple(map(str, range(111241, 111246)))),
    Row(CONTAINS, "CODE", "111064", ONE, TID_4015, RESULTS),
    Row(CONTAINS, "CODE", "111065", values=("111225",)),
)


def kind(item):
    [name] = item.get("ConceptNameCodeSequence") or [None]
    return item.RelationshipType, item.ValueType, name and name.CodeValue


def value(item):
    if item.ValueType == "NUM":
        return item.MeasuredValueSequence[0].MeasurementUnitsCodeSequence[0].CodeValue
    return item.ConceptCodeSequence[0].CodeValue if item.ValueType == "CODE" else item.GraphicType


def check(parent, rows):
    """Non-extensible, and in order."""
    children = list(parent.get("ContentSequence", []))
    for row in rows:
        count = 0
        while children and kind(children[0]) == row[:3]:
            child, count = children.pop(0), count + 1
            assert not row.values or value(child) in row.values, row[:3]
            check(child, row.rows)
        assert row.count[0] <= count <= row.count[1], row[:3]
    assert not [kind(child) for child in children]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return four_outcomes(tmp_path_factory.mktemp("outcomes"))


@pytest.mark.parametrize(
    ("outcome", "summary", "detections", "succeeded", "failed", "marks"),
    [
        ("positive", "111242", "111222", 1, 0, 2),
        ("negative", "111241", "111222", 1, 0, 0),
        ("partial", "111243", "111223", 1, 1, 0),
        ("failed", "111245", "111224", 0, 1, 0),
    ],
)
def test_the_rows_of_tid_4120(folders, outcome, summary, detections, succeeded, failed, marks):
    report = dcmread(folders[outcome] / "colon-cad.dcm")
    assert report.SOPClassUID == "1.2.840.10008.5.1.4.1.1.88.69"
    assert report.ConceptNameCodeSequence[0].CodeValue == "112220"
    assert report.ContentTemplateSequence[0].TemplateIdentifier == "4120"
    check(report, TID_4120)
    assert [value(*items(report, name)) for name in ("111017", "111064")] == [summary, detections]
    counts = [len(items(report, name)) for name in ("111063", "111025", "111059")]
    assert counts == [succeeded, failed, marks]


@pytest.mark.parametrize("spoil", [list.pop, list.reverse, lambda rows: rows.append(rows[0])])
def test_the_table_notices_a_missing_a_misplaced_and_an_extra_row(folders, spoil):
    report = dcmread(folders["positive"] / "colon-cad.dcm")
    finding = items(report, "111059")[0]
    rows = list(finding.ContentSequence)
    spoil(rows)
    finding.ContentSequence = rows
    with pytest.raises(AssertionError):
        check(report, TID_4120)


def test_each_view_is_marked_on_the_right_pixel_under_one_tracking_uid(folders):
    report = dcmread(folders["positive"] / "colon-cad.dcm")
    sources = [dcmread(path) for path in (folders["positive"].parent / "in").iterdir()]
    images = {image.SOPInstanceUID: image for image in sources}
    for finding in items(report, "111059"):
        flat, spatial = items(finding, "111010")
        image = images[flat.ContentSequence[0].ReferencedSOPSequence[0].ReferencedSOPInstanceUID]
        x, y = map(int, flat.GraphicData)
        assert image.pixel_array[y, x] == ramp_hu(CENTER_LPS_MM)
        assert tuple(spatial.GraphicData) == CENTER_LPS_MM
        assert spatial.ReferencedFrameOfReferenceUID == image.FrameOfReferenceUID
        sizes = [numeric(*items(finding, name)) for name in ("81827009", "112233", "111012")]
        assert sizes == [7, 250, 90]
    assert len({item.UID for item in items(report, "112040")}) == 1
    assert [numeric(items(report, name)[0]) for name in ("111026", "111066")] == [1, 2]


def test_a_mark_in_a_partial_enhanced_study_names_its_frame(tmp_path):
    analyze(tmp_path, enhanced(ct_series(range(11, -1, -1))), view(POLYP))
    report = dcmread(tmp_path / "out" / "colon-cad.dcm")
    check(report, TID_4120)
    [image] = items(report, "111010")[0].ContentSequence
    assert image.ReferencedSOPSequence[0].ReferencedFrameNumber == 7
    assert value(*items(report, "111017")) == "111244"
