"""Jobs for `build_table` from a site's images and its list of polyps.

A scan gives negatives only if every polyp of its patient is accounted for in it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from sidelight.colon.findings import Distension
from sidelight.colon.overview import make_overview
from sidelight.colon.segmentation import segment_colon
from sidelight.errors import UnusableInputError
from sidelight.imaging.volume import Volume
from sidelight_training.colon.archive import StoredSeries, find_scans
from sidelight_training.colon.building import Job, digest
from sidelight_training.colon.labelling import KnownScan, Lesion, Row
from sidelight_training.colon.polyp_list import ListedPolyp
from sidelight_training.protocol.method import Progress

UNLISTED = "In no list, so nobody has said whether there are polyps."
UNLOCATED = "A polyp has no centre yet."
UNMENTIONED = "A polyp that is listed in another scan has no row for this one."
NO_IMAGES = "Listed, but the folders have no images with this Patient ID."
NO_PATIENT_ID = "The images have no Patient ID."


@dataclass
class Plan:
    """`subjects` has each job's patient and series UID, and `faulty` tells of damaged input."""

    jobs: dict[str, Job] = field(default_factory=dict)
    subjects: dict[str, tuple[str, str]] = field(default_factory=dict)
    left_out: list[Row] = field(default_factory=list)
    to_locate: list[Row] = field(default_factory=list)
    faulty: bool = False

    def add(self, patient: str, series: StoredSeries, labels: object, job: Job) -> None:
        name = digest(patient, series.stamp, repr(labels))
        self.jobs[name], self.subjects[name] = job, (patient, series.series_uid)

    def leave_out(self, patient: str, series_uid: str, reason: str) -> None:
        self.left_out.append({"patient": patient, "series_uid": series_uid, "reason": reason})

    def scans_of(self, patient: str, paths: Sequence[Path]) -> list[tuple[StoredSeries, ...]]:
        try:
            return find_scans(paths)
        except UnusableInputError as error:
            self.leave_out(patient, "", error.message)
            self.faulty = True
            return []


def plan_from_lists(
    patients: Mapping[str, Sequence[Path]],
    polyps: Sequence[ListedPolyp],
    negatives: Collection[str],
    rest_negative: bool,
    progress: Progress,
) -> Plan:
    listed = _by_patient(polyps, patients, negatives, rest_negative)
    plan = Plan()
    for patient in sorted((listed.keys() | negatives) - patients.keys()):
        plan.leave_out(patient, "", NO_IMAGES)
    for done, (patient, paths) in enumerate(patients.items(), start=1):
        if not patient:
            plan.leave_out(patient, "", NO_PATIENT_ID)
        elif patient not in listed and patient not in negatives and not rest_negative:
            plan.leave_out(patient, "", UNLISTED)
        elif scans := plan.scans_of(patient, paths):
            _plan_patient(plan, patient, scans, listed.get(patient, []))
        progress("Choosing series", done, len(patients))
    return plan


def listed_scan(
    patient: str, series: StoredSeries, lesions: Sequence[Lesion]
) -> Iterator[KnownScan]:
    volume = series.load()
    for lesion in lesions:
        _require_inside(volume, lesion)
    # A scan that can't be searched would pass for a clean one. With polyps, they count as missed.
    if not lesions and isinstance(segment_colon(volume, make_overview(volume)), Distension):
        raise UnusableInputError("no_colon", "Not examined: the scan shows no distended colon.")
    name = f"{series.position}-{volume.fingerprint[:8]}"
    yield KnownScan(patient, name, volume, lesions, series_uid=series.series_uid)


def _by_patient(
    polyps: Sequence[ListedPolyp],
    patients: Collection[str],
    negatives: Collection[str],
    rest_negative: bool,
) -> dict[str, list[ListedPolyp]]:
    listed = defaultdict(list)
    for polyp in polyps:
        if not polyp.patient and len(patients) > 1:
            raise _refusal(polyp, "add a 'patient' column, since there are several patients.")
        patient = polyp.patient or next(iter(patients))
        if patient in negatives:
            raise _refusal(polyp, "this patient is also listed as having no polyps.")
        if rest_negative and patient not in patients:
            raise _refusal(
                polyp,
                "no images have this Patient ID. If it is misspelt, --rest-negative would count "
                "the patient as having no polyps: correct or remove the row.",
            )
        listed[patient].append(polyp)
    return listed


def _plan_patient(
    plan: Plan, patient: str, scans: list[tuple[StoredSeries, ...]], polyps: list[ListedPolyp]
) -> None:
    if not all(polyp.settled for polyp in polyps):
        plan.leave_out(patient, "", UNLOCATED)
        plan.to_locate += [_row_to_locate(patient, polyp, scans) for polyp in polyps]
        return
    in_series: dict[StoredSeries, dict[str, ListedPolyp]] = defaultdict(dict)
    for number, polyp in enumerate(polyps, start=1):
        found = _series_of(polyp, scans)
        if len(found) != 1:
            choices = ", ".join(f"{scan[0].series_uid} ({scan[0].position})" for scan in scans)
            raise _refusal(polyp, f"give the 'series_uid' or 'position' of one of {choices}.")
        if not polyp.lesion and len(scans) > 1:
            raise _refusal(polyp, "give a 'lesion' name, the same in each scan that shows it.")
        name = polyp.lesion or f"unnamed-{number}"
        if in_series[found[0]].setdefault(name, polyp) is not polyp:
            raise _refusal(polyp, "this lesion already has a row for this scan.")
    names = {name for named in in_series.values() for name in named}
    for scan in scans:
        series = next((series for series in scan if series in in_series), scan[0])
        named = in_series.get(series, {})
        if named.keys() != names:
            plan.leave_out(patient, series.series_uid, UNMENTIONED)
            continue
        lesions = [
            Lesion(name, polyp.center_lps_mm, polyp.diameter_mm, polyp.hidden)
            for name, polyp in sorted(named.items())
            if polyp.center_lps_mm
        ]
        plan.add(patient, series, lesions, partial(listed_scan, patient, series, lesions))


def _series_of(polyp: ListedPolyp, scans: list[tuple[StoredSeries, ...]]) -> list[StoredSeries]:
    """The best fitting reconstruction of each scan that fits."""
    fitting = [
        [series for series in scan if polyp.series_uid in ("", series.series_uid)]
        for scan in scans
        if polyp.position in ("", scan[0].position)
    ]
    return [scan[0] for scan in fitting if scan]


def _row_to_locate(patient: str, polyp: ListedPolyp, scans: list[tuple[StoredSeries, ...]]) -> Row:
    found = _series_of(polyp, scans)
    x, y, z = polyp.center_lps_mm or (np.nan,) * 3
    return {
        "patient": patient,
        "lesion": polyp.lesion,
        "position": polyp.position,
        "series_uid": found[0].series_uid if len(found) == 1 else polyp.series_uid,
        "slice": polyp.slice,
        "x_lps_mm": x,
        "y_lps_mm": y,
        "z_lps_mm": z,
        "diameter_mm": polyp.diameter_mm,
        "hidden": "yes" if polyp.hidden else "",
        "remarks": polyp.remarks,
    }


def _require_inside(volume: Volume, lesion: Lesion) -> None:
    index_zyx = volume.to_index_zyx(lesion.center_lps_mm)
    if (index_zyx < -0.5).any() or (index_zyx > np.array(volume.hu.shape) - 0.5).any():
        raise UnusableInputError(
            "polyp_outside_scan",
            f"The centre of lesion {lesion.name} lies outside the scan. Give DICOM patient "
            "coordinates (LPS) in mm, not voxel indices or RAS.",
        )


def _refusal(polyp: ListedPolyp, problem: str) -> UnusableInputError:
    return UnusableInputError("bad_polyp_list", f"In {polyp.source}: {problem}")
