"""Findings to the marks of a study: paired, numbered, and placed on the source images."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sidelight.analysis.scan import StackReading, grid_of
from sidelight.colon.crads import size_category
from sidelight.colon.findings import Finding
from sidelight.imaging.attributes import as_integer
from sidelight.imaging.stack import Stack
from sidelight.imaging.volume import as_point
from sidelight.inference.card import Card
from sidelight.inference.explanation import Contribution
from sidelight.reports.document import new_uid
from sidelight.reports.folder import Pixels
from sidelight.reports.result import FeatureContribution, Mark, SourceImage

BOX_MARGIN_MM = 3.0


def collect_marks(
    stacks: Sequence[Stack], readings: Sequence[StackReading], card: Card
) -> tuple[list[Mark], Pixels, str | None]:
    """The marks, the pixels that show them, and their C-RADS size category."""
    from sidelight.colon.pairing import pair_lesions  # Brings the compiler with it.

    views = {index: reading.view for index, reading in enumerate(readings) if reading.view}
    tracking_uids: dict[int, str] = defaultdict(new_uid)
    marks: list[Mark] = []
    findings, slices, cubes = [], {}, {}
    for index, view in zip(views, pair_lesions(list(views.values())), strict=True):
        reading = readings[index]
        for found, axial, cube in zip(view.findings, reading.slices, reading.cubes, strict=True):
            number, explanation = len(marks) + 1, found.explanation
            # Rounded once, so that the size shown and its category agree.
            found = replace(found, diameter_mm=round(found.diameter_mm, 1))
            distance_mm = found.distance_from_anus_mm
            marks.append(
                Mark(
                    series_uid=reading.series.series_uid,
                    lesion=found.lesion,
                    center_lps_mm=as_point(np.round(found.center_lps_mm, 2)),
                    diameter_mm=found.diameter_mm,
                    probability=explanation.probability,
                    log_odds=explanation.log_odds,
                    baseline_log_odds=explanation.baseline_log_odds,
                    contributions=tuple(_described(c, card) for c in explanation.contributions),
                    number=number,
                    series_index=index,
                    tracking_uid=tracking_uids[found.lesion],
                    diameter_ends_lps_mm=found.diameter_ends_lps_mm,
                    toward_lumen_lps=found.toward_lumen_lps,
                    under_fluid=found.under_fluid,
                    distance_from_anus_mm=None if distance_mm is None else round(distance_mm),
                    segment=found.segment,
                    image=_source_image(stacks[index], found),
                    cube=grid_of(cube),
                )
            )
            findings.append(found)
            slices[number], cubes[number] = axial, cube
    silhouettes = [reading.view.silhouette if reading.view else None for reading in readings]
    return marks, Pixels(silhouettes, slices, cubes), size_category(findings)


def _described(contribution: Contribution, card: Card) -> FeatureContribution:
    detail = card.detail(contribution.feature)
    return FeatureContribution(
        feature=contribution.feature,
        value=contribution.value if math.isfinite(contribution.value) else None,
        log_odds=contribution.log_odds,
        label=contribution.label,
        unit=contribution.unit,
        positive_range=detail.positive_range,
        negative_range=detail.negative_range,
    )


def _source_image(stack: Stack, finding: Finding) -> SourceImage:
    frame, *pixel_xy = stack.locate(finding.center_lps_mm)
    reach_xy = np.divide(finding.diameter_mm / 2 + BOX_MARGIN_MM, stack.pixel_xy_mm)
    points_xy = pixel_xy + np.outer([0, -1, 1], reach_xy)
    (x, y), (left, top), (right, bottom) = points_xy.clip(0, frame.shape[::-1]).round(2).tolist()
    return SourceImage(
        sop_class_uid=frame.instance.sop_class_uid,
        sop_instance_uid=frame.instance.sop_instance_uid,
        frame_number=None if frame.index is None else frame.index + 1,
        instance_number=as_integer(frame.values.get("InstanceNumber")),
        pixel_xy=(x, y),
        box_xyxy=(left, top, right, bottom),
    )
