"""Files to instances and frames. Classic and Enhanced CT look the same from here on."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydicom import uid

from sidelight.errors import UnusableInputError
from sidelight.imaging.attributes import (
    Attributes,
    Values,
    Wanted,
    as_integer,
    as_numbers,
    as_text,
    as_words,
    read_attributes,
)

CT_CLASSES = frozenset(
    {uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage}
)

_FUNCTIONAL_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "FrameContentSequence",
    "CTImageFrameTypeSequence",
    "CTReconstructionSequence",
)
_WANTED = Wanted(
    (
        *("SpecificCharacterSet", "SOPClassUID", "SOPInstanceUID", "InstanceNumber"),
        *("PatientID", "PatientName", "StudyInstanceUID", "StudyDescription"),
        *("SeriesInstanceUID", "SeriesNumber", "SeriesDescription", "ProtocolName"),
        *("BodyPartExamined", "PatientPosition", "FrameOfReferenceUID", "ImageType", "FrameType"),
        *("AcquisitionNumber", "AcquisitionTime", "AcquisitionDateTime", "ConvolutionKernel"),
        *("FrameAcquisitionNumber", "StackID", "LossyImageCompression"),
        *("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "SliceThickness"),
        *("SamplesPerPixel", "Rows", "Columns", "BitsAllocated", "BitsStored"),
        *("PixelRepresentation", "PixelPaddingValue", "PixelPaddingRangeLimit"),
        *("RescaleSlope", "RescaleIntercept", "RescaleType"),
        *("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"),
        *_FUNCTIONAL_GROUPS,
    )
)
_UID = re.compile(r"[!-~]{1,64}")


@dataclass(frozen=True, eq=False, slots=True)
class Instance:
    path: Path
    attributes: Attributes
    study_uid: str
    series_uid: str
    sop_class_uid: str
    sop_instance_uid: str

    @property
    def values(self) -> Values:
        return self.attributes.values

    @property
    def series_number(self) -> int | None:
        return as_integer(self.values.get("SeriesNumber"))

    @property
    def frame_of_reference_uid(self) -> str:
        return as_text(self.values.get("FrameOfReferenceUID"))

    def words(self, keyword: str) -> str:
        return as_words(self.values, keyword)

    def short(self, keyword: str, signed: bool = False) -> int | None:
        """A US or SS value."""
        value = self.values.get(keyword)
        big_endian = self.attributes.transfer_syntax == uid.ExplicitVRBigEndian
        order: Literal["big", "little"] = "big" if big_endian else "little"
        return int.from_bytes(value[:2], order, signed=signed) if value else None

    def frames(self) -> list["Frame"]:
        each = self.values.get("PerFrameFunctionalGroupsSequence")
        if not each:
            return [Frame(self, None, self.values)]
        shared = self.values | _flatten(self.values.get("SharedFunctionalGroupsSequence", []))
        return [Frame(self, index, shared | _flatten([own])) for index, own in enumerate(each)]


@dataclass(frozen=True, eq=False, slots=True)
class Frame:
    """One image. `index` counts from 0 in an Enhanced instance, and is None in a classic one."""

    instance: Instance
    index: int | None
    values: Values

    def text(self, keyword: str) -> str:
        return as_text(self.values.get(keyword)).upper()

    def numbers(self, keyword: str) -> tuple[float, ...]:
        return as_numbers(self.values.get(keyword))

    @property
    def image_type(self) -> str:
        return self.text("FrameType") or self.text("ImageType")

    @property
    def shape(self) -> tuple[int, int]:
        return self.instance.short("Rows") or 0, self.instance.short("Columns") or 0


def _flatten(items: list[Values]) -> Values:
    return {
        keyword: value
        for item in items
        for group in _FUNCTIONAL_GROUPS
        for macro in item.get(group, [])
        for keyword, value in macro.items()
    }


@dataclass
class Files:
    """What some files hold. A damaged file is DICOM, but does not say where it belongs."""

    instances: list[Instance] = field(default_factory=list)
    damaged: list[Path] = field(default_factory=list)
    stray: list[Path] = field(default_factory=list)


def files_under(paths: Iterable[Path], skip: Path | None = None) -> Iterator[Path]:
    """Each file once, through links too. `skip` is an output folder that may lie among them."""
    given = [path.resolve() for path in paths]
    seen = {skip.resolve()} - set(given) if skip else set()
    while given:
        path = given.pop()
        path = path.resolve() if path.is_symlink() and path.is_dir() else path
        if path not in seen:
            seen.add(path)
            if path.is_dir():
                given += path.iterdir()
            elif path.is_file() or not path.exists():
                yield path


def read_instance(path: Path) -> Instance:
    attributes = read_attributes(path, _WANTED)
    keywords = ("StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID")
    uids = [as_text(attributes.values.get(keyword)) for keyword in keywords]
    if not all(map(_UID.fullmatch, uids)):
        raise UnusableInputError("damaged", "The file does not say where it belongs.")
    return Instance(path, attributes, *uids)


def read_files(paths: Iterable[Path]) -> Files:
    files = Files()
    for path in sorted(paths):
        if path.name.upper() == "DICOMDIR":
            continue
        try:
            files.instances.append(read_instance(path))
        except UnusableInputError as error:
            # An empty file among images is an image whose copy failed.
            cut = error.code == "damaged" or path.suffix.lower() == ".dcm"
            hidden = path.name.startswith(".")
            (files.damaged if cut and not hidden else files.stray).append(path)
    return files


def split_by_study(files: Files) -> dict[str, Files]:
    """A file of no study goes with each study in its folder, or with all if there is none."""
    studies: dict[str, Files] = {}
    in_folder: dict[Path, set[str]] = {}
    for instance in files.instances:
        studies.setdefault(instance.study_uid, Files()).instances.append(instance)
        in_folder.setdefault(instance.path.parent, set()).add(instance.study_uid)
    for path in files.damaged:
        for study_uid in in_folder.get(path.parent, studies):
            studies[study_uid].damaged.append(path)
    for path in files.stray:
        for study_uid in in_folder.get(path.parent, studies):
            studies[study_uid].stray.append(path)
    return studies
