"""Everything that one analysis leaves in its folder."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from sidelight.colon.findings import Silhouette
from sidelight.disk import PRIVATE, replace_file
from sidelight.imaging.volume import Volume
from sidelight.reports.arrays import encode_arrays
from sidelight.reports.colon_cad import colon_cad_report
from sidelight.reports.document import Source
from sidelight.reports.encoding import Item, encode_file
from sidelight.reports.key_images import key_images
from sidelight.reports.measurements import measurement_report
from sidelight.reports.pictures import mark_picture, summary_picture
from sidelight.reports.result import FINDINGS_FILE, ReportFile, ReportKind, SourceImage, StudyResult

HTML_FILE = "report.html"
_OWN_FILES = (
    FINDINGS_FILE,
    "colon-cad.dcm",
    "measurements.dcm",
    "key-image-*.dcm",
    "series-*.npz",
    HTML_FILE,
)


@dataclass(frozen=True)
class Pixels:
    """Silhouettes by series; by mark number, the slice through each mark and the cube around it."""

    silhouettes: Sequence[Silhouette | None] = ()
    slices: Mapping[int, Volume] = field(default_factory=dict)
    cubes: Mapping[int, Volume] = field(default_factory=dict)


def arrays_file(series_index: int) -> str:
    return f"series-{series_index + 1}.npz"


def write_folder(
    folder: Path, result: StudyResult, source: Source | None, pixels: Pixels
) -> StudyResult:
    """Replaces an earlier analysis. Without a source, there is nothing for the PACS.

    findings.json goes first and comes last, so a folder that has one is whole.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for pattern in _OWN_FILES:
        for stale in folder.glob(pattern):
            stale.unlink()
    for index, series in enumerate(result.series):
        if series.arrays_file:
            own = [mark.number for mark in result.findings if mark.series_index == index]
            cubes = {number: pixels.cubes[number] for number in own}
            arrays = encode_arrays(pixels.silhouettes[index], cubes)
            replace_file(folder / series.arrays_file, arrays, PRIVATE)
    reports = []
    for kind, name, report in _objects(result, source, pixels) if source else ():
        replace_file(folder / name, encode_file(report), PRIVATE)
        reports.append(
            ReportFile(
                kind=kind,
                file=name,
                sop_class_uid=report["SOPClassUID"],
                series_uid=report["SeriesInstanceUID"],
                sop_instance_uid=report["SOPInstanceUID"],
            )
        )
    result = result.model_copy(update={"reports": tuple(reports)})
    replace_file(folder / FINDINGS_FILE, result.model_dump_json(indent=1).encode(), PRIVATE)
    return result


def _objects(
    result: StudyResult, source: Source, pixels: Pixels
) -> Iterator[tuple[ReportKind, str, Item]]:
    yield "colon_cad", "colon-cad.dcm", colon_cad_report(result, source)
    yield "measurements", "measurements.dcm", measurement_report(result, source)
    for number, image in enumerate(key_images(result, source, _pictures(result, pixels))):
        yield "key_image", f"key-image-{number:02}.dcm", image


def _pictures(
    result: StudyResult, pixels: Pixels
) -> Iterator[tuple[Image.Image, SourceImage | None]]:
    yield summary_picture(result, pixels.silhouettes), None
    for mark in sorted(result.findings, key=lambda mark: mark.lesion):
        axial, cube = pixels.slices[mark.number], pixels.cubes[mark.number]
        yield mark_picture(result, mark, axial, cube), mark.image
