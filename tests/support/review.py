"""Studies for the review pages without an analysis: a gas-filled tube with bumps, and its rows."""

from datetime import date

import numpy as np

from sidelight.colon.findings import Segment, Silhouette, Stretch
from sidelight.imaging.volume import Position, Volume
from sidelight.notes import Note
from sidelight.reports.arrays import encode_arrays
from sidelight.reports.result import (
    FINDINGS_FILE,
    FeatureContribution,
    Grid,
    Identity,
    Mark,
    ModelSummary,
    SeriesResult,
    SilhouetteGrid,
    SourceImage,
    Status,
    StudyResult,
)
from sidelight.storage.base import utc_now
from sidelight.storage.files import new_name, report_folder, volume_folder
from sidelight.storage.studies import Report, Study
from sidelight.storage.volumes import save_volume
from sidelight.studies.states import show_report
from sidelight.studies.worklist import searchable

GRID = Grid(shape_zyx=(60, 64, 72), origin_lps_mm=(-36, -32, -200), spacing_zyx_mm=(2, 1, 1))
TUBE_RADIUS_MM = 18
LOW, HIGH = (0.0, 17.0, -170.0), (0.0, 17.0, -110.0)  # On the tube's back wall.
MARKS = ((1, 0, LOW), (1, 1, LOW), (2, 0, HIGH))  # Lesion, series and centre.
CONTRIBUTIONS = (
    FeatureContribution(
        feature="sphericity", label="Roundness", value=0.9, log_odds=5,
        positive_range=(0.7, 0.95), negative_range=(0.2, 0.6),
    ),
    FeatureContribution(feature="mean_hu", label="Density", unit="HU", value=None, log_odds=-1),
)  # fmt: skip


def tube(position=Position.SUPINE, bumps=(LOW, HIGH), seed=0):
    z, y, x = np.indices(GRID.shape_zyx) * np.reshape(GRID.spacing_zyx_mm, (3, 1, 1, 1))
    lps = np.stack([x, y, z], -1) + GRID.origin_lps_mm
    inside_mm = TUBE_RADIUS_MM - np.hypot(lps[..., 0], lps[..., 1])
    for bump in bumps:
        inside_mm = np.minimum(inside_mm, np.linalg.norm(lps - bump, axis=-1) - 5)
    noise = np.random.default_rng(seed).normal(0, 5, GRID.shape_zyx)
    hu = (40 + noise - 1040 * np.clip(inside_mm / 2 + 0.5, 0, 1)).astype(np.int16)
    return Volume(hu, GRID.origin_lps_mm, GRID.spacing_zyx_mm, np.ones(60, bool), 2, position)


def write_result(folder, uid="2.25.1", status="analyzed", marks=MARKS, **options):
    """What an analysis leaves in its folder. Returns the result and the volumes."""
    examined = Status(status).examined
    marks, seed = marks if examined else (), options.get("seed", 0)
    volumes = [tube(Position.SUPINE, seed=seed), tube(Position.PRONE, seed=seed + 1000)]
    stretch = Stretch("collapsed", (0, 0, -150), (0, 0, -130), 20)
    series = [
        SeriesResult(
            series_uid=options.get("series_uid", f"{uid}.{index}"),
            stack_id=f"stack-{index}",
            position=volume.position,
            status=options.get(f"{volume.position}_status", status),
            fingerprint=volume.fingerprint,
            images=options.get(f"{volume.position}_images", options.get("images", 60)),
            grid=GRID,
            unexamined=[stretch] if status == "partial" else [],
            centreline_lps_mm=[(0, 0, z) for z in range(-200, -82, 10)],
            silhouette=SilhouetteGrid(origin_xz_mm=(-36, -200), spacing_xz_mm=(1, 2)),
            arrays_file=f"arrays-{index}.npz",
        )
        for index, volume in enumerate(volumes)
    ]
    findings = [
        Mark(
            series_uid=series[index].series_uid, series_index=index, number=number, lesion=lesion,
            center_lps_mm=center, diameter_mm=10, diameter_ends_lps_mm=(center, center),
            probability=0.73, log_odds=1, baseline_log_odds=-3, contributions=CONTRIBUTIONS,
            tracking_uid=f"2.25.{lesion}", toward_lumen_lps=(0, -1, 0), segment=Segment.SIGMOID,
            distance_from_anus_mm=310, cube=GRID,
            image=SourceImage(
                sop_class_uid="1", sop_instance_uid="2", pixel_xy=(1, 1), box_xyxy=(0, 0, 2, 2)
            ),
        )
        for number, (lesion, index, center) in enumerate(marks, 1)
    ]  # fmt: skip
    result = StudyResult(
        study_uid=uid,
        status=status,
        notes=[] if status == "analyzed" else [Note("cause", f"The cause of being {status}.")],
        model=ModelSummary(name="colon", version=options.get("model_version", "v1")),
        identity=Identity(patient_name=options.get("name", "PHANTOM^TUBE")),
        series=series,
        findings=findings,
    )
    folder.mkdir(parents=True, exist_ok=True)
    for index, volume in enumerate(volumes):
        depth_mm = (volume.hu < -500).sum(axis=1).astype(np.uint8)
        cubes = {mark.number: volume for mark in findings if mark.series_index == index}
        content = encode_arrays(Silhouette(depth_mm, (-36, -200), (1, 2)), cubes)
        (folder / f"arrays-{index}.npz").write_bytes(content)
    (folder / FINDINGS_FILE).write_text(result.model_dump_json(), encoding="utf-8")
    return result, volumes


def add_study(site, uid="2.25.1", name="PHANTOM^TUBE", patient_id="SIM-1", **columns):
    study = Study(
        study_uid=uid,
        patient_name=name,
        patient_id=patient_id,
        patient_birth_date="19600229",
        search_text=searchable(name, patient_id),
        **{"accession_number": "ACC-7", "study_date": date(2026, 3, 14)} | columns,
    )
    with site.database.session() as session:
        session.add(study)
    return study.id


def add_report(site, study_id, status="analyzed", with_volumes=True, **options):
    """Issue a report, as the worker would, and return its id."""
    data_dir = site.settings.data_dir
    with site.database.session() as session:
        study = session.get_one(Study, study_id)
        report = Report(folder_name=new_name(), status=status, issued_at=utc_now())
        study.reports.append(report)
        folder = report_folder(data_dir, report)
        options["name"] = study.patient_name
        result, volumes = write_result(folder, study.study_uid, status, **options)
        for series, volume in zip(result.series, volumes, strict=True):
            if with_volumes:
                save_volume(volume, volume_folder(data_dir, report), series.stack_id)
        report.model_version, report.mark_count = result.model.version, len(result.findings)
        report.message = " ".join(note.message for note in result.notes)
        report.largest_mm = 10 if result.findings else None
        show_report(study)
    return report.id
