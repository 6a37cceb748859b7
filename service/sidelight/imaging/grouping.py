"""Sort a study's frames into stacks, and say what was left out."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from pydicom.uid import (
    DeflatedExplicitVRLittleEndian,
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
)

from sidelight.errors import UnusableInputError
from sidelight.imaging.headers import CT_CLASSES, Frame, Instance
from sidelight.imaging.stack import SAME_PLACE_MM, Stack, has_geometry, series_name
from sidelight.notes import Note, counted

COSINE_TOLERANCE = 0.002
SPACING_TOLERANCE = 0.001
MIN_SLICES = 8
MAX_STACKS_IN_SERIES = 64
COMPARED_BYTES = 8 * 2**20

_LOCALIZER = re.compile(r"LOCALIZER|SCOUT|TOPO")
_PROJECTION = re.compile(r"\b(MIP|MINIP|MIN IP|VRT|PROJECTION IMAGE|SCREEN SAVE)\b")
_TELLS_ACQUISITIONS_APART = (
    "AcquisitionNumber",
    "FrameAcquisitionNumber",
    "StackID",
    "ConvolutionKernel",
    "SliceThickness",
    "ImageType",
    "AcquisitionTime",
)


def ct_instances(instances: Iterable[Instance]) -> list[Instance]:
    """Each CT instance once. Raises where the files must not be put together."""
    unique: dict[str, Instance] = {}
    patients, studies = set(), set()
    for instance in instances:
        if instance.sop_class_uid not in CT_CLASSES:
            continue
        patient = instance.values.get("PatientID", b"").strip(b"\0 ")
        patients.add(patient or instance.values.get("PatientName", b"").strip(b"\0 ^").upper())
        studies.add(instance.study_uid)
        twin = unique.setdefault(instance.sop_instance_uid, instance)
        if twin is not instance:
            unique[instance.sop_instance_uid] = _better_copy(twin, instance)
    if len(studies) > 1:
        raise UnusableInputError("two_studies", "The images belong to more than one study.")
    if len(patients) > 1:
        raise UnusableInputError(
            "two_patients",
            "Images of more than one patient share this study UID. Correct them at their source.",
        )
    return list(unique.values())


def _better_copy(one: Instance, other: Instance) -> Instance:
    copies = [copy for copy in (one, other) if copy.attributes.pixel_offset is not None]
    places = {
        (copy.series_uid, copy.frames()[0].numbers("ImagePositionPatient")) for copy in copies
    }
    if len(places) > 1 or _pixels_differ(one, other):
        raise UnusableInputError(
            "conflicting_images",
            "Different images share one SOP Instance UID. Correct them at their source.",
        )
    return max(copies, key=lambda copy: copy.path.stat().st_size, default=one)


def _pixels_differ(*copies: Instance) -> bool:
    """Only where both are uncompressed, and as far as both go: a copy may have been cut short."""
    syntaxes = {copy.attributes.transfer_syntax for copy in copies}
    if not syntaxes <= {ExplicitVRLittleEndian, ImplicitVRLittleEndian}:
        return False
    shorter, longer = sorted(map(_pixel_bytes, copies), key=len)
    return not longer.startswith(shorter)


def _pixel_bytes(instance: Instance) -> bytes:
    with instance.path.open("rb") as file:
        file.seek(instance.attributes.pixel_offset or 0)
        return file.read(min(instance.attributes.pixel_length, COMPARED_BYTES))


def find_stacks(instances: Iterable[Instance]) -> tuple[list[Stack], list[Note]]:
    groups: dict[str, list[list[Frame]]] = defaultdict(list)
    left_out: Counter[tuple[str, str, str]] = Counter()
    for instance in instances:
        for frame in instance.frames():
            reason = _why_not_a_slice(frame)
            if reason is None and not _join(groups[instance.series_uid], frame):
                reason = "image_left_out", "in too many different planes"
            if reason is not None:
                left_out[(series_name(instance), *reason)] += 1
    stacks: list[Stack] = []
    for frames in chain.from_iterable(groups.values()):
        stack = _without_copies(Stack.of(frames))
        if copies := len(frames) - len(stack.frames):
            left_out[stack.name, "image_left_out", "a copy of another"] += copies
        stacks += _split_acquisitions(stack)
    notes = [
        Note(code, f"{series}: left out {counted(count, 'image')} ({reason}).")
        for (series, code, reason), count in left_out.items()
    ]
    return stacks, notes


def _why_not_a_slice(frame: Frame) -> tuple[str, str] | None:
    if _LOCALIZER.search(frame.image_type):
        return "localizer_left_out", "localizer"
    if _PROJECTION.search(frame.image_type) or (frame.instance.short("SamplesPerPixel") or 1) > 1:
        return "image_left_out", "projection or screen picture"
    if frame.instance.attributes.pixel_offset is None:
        return "damaged_files", "the file is cut short"
    if 0 in frame.shape or not has_geometry(frame):
        return "image_left_out", "no geometry"
    return None


def _join(groups: list[list[Frame]], frame: Frame) -> bool:
    for group in groups:
        if _same_plane(group[0], frame):
            group.append(frame)
            return True
    if len(groups) == MAX_STACKS_IN_SERIES:
        return False
    groups.append([frame])
    return True


def _same_plane(one: Frame, other: Frame) -> bool:
    def close(keyword: str, **tolerance: float) -> bool:
        a, b = one.numbers(keyword), other.numbers(keyword)
        return a == b or all(math.isclose(*pair, **tolerance) for pair in zip(a, b, strict=True))

    return (
        one.shape == other.shape
        and one.text("FrameOfReferenceUID") == other.text("FrameOfReferenceUID")
        and one.text("PatientPosition") == other.text("PatientPosition")
        and close("ImageOrientationPatient", abs_tol=COSINE_TOLERANCE)
        and close("PixelSpacing", rel_tol=SPACING_TOLERANCE)
    )


def _without_copies(stack: Stack) -> Stack:
    """Some archives give an image a new UID each time that they send it."""
    if not stack.has_duplicates:
        return stack
    kept = [stack.frames[0]]
    for frame, step_mm in zip(stack.frames[1:], np.diff(stack.depths_mm), strict=True):
        if step_mm >= SAME_PLACE_MM or not _is_copy(kept[-1], frame):
            kept.append(frame)
    return Stack.of(kept)


def _is_copy(*frames: Frame) -> bool:
    """Whether both have the same acquisition, rescale and stored bytes."""
    for frame in frames:
        syntax = frame.instance.attributes.transfer_syntax
        if frame.index is not None or syntax == DeflatedExplicitVRLittleEndian:
            return False
    one, other = frames
    keywords = (*_TELLS_ACQUISITIONS_APART, "RescaleSlope", "RescaleIntercept")
    alike = all(one.text(keyword) == other.text(keyword) for keyword in keywords)
    return alike and _pixel_bytes(one.instance) == _pixel_bytes(other.instance)


def _split_acquisitions(stack: Stack) -> Sequence[Stack]:
    """Where frames share a place or interleave, split by the first attribute that sorts them."""
    for keyword in _TELLS_ACQUISITIONS_APART:
        by_value = defaultdict(list)
        for frame in stack.frames:
            by_value[_label(frame, keyword)].append(frame)
        # An attribute that changes with every turn of the gantry would shred the scan.
        if not 1 < len(by_value) <= MAX_STACKS_IN_SERIES:
            continue
        parts = [Stack.of(frames) for frames in by_value.values()]
        whole = max(part.length_mm for part in parts) >= stack.length_mm / 3
        mixed = stack.has_duplicates or _interleave(parts)
        if mixed and whole and not any(part.has_duplicates for part in parts):
            return parts
    return [stack]


def _label(frame: Frame, keyword: str) -> object:
    if keyword == "SliceThickness":  # Its last digits may jitter.
        return tuple(round(mm, 2) for mm in frame.numbers(keyword))
    return frame.text(keyword)


def _interleave(parts: Sequence[Stack]) -> bool:
    """Whether the two largest run side by side, each with its slices between the other's."""
    *_, one, other = sorted(parts, key=lambda part: len(part.frames))
    return len(np.unique(np.searchsorted(other.depths_mm, one.depths_mm))) >= MIN_SLICES
