"""Finds the patients and their scans in folders of DICOM files."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sidelight.errors import UnusableInputError
from sidelight.imaging.assembly import load_series
from sidelight.imaging.grouping import ct_instances
from sidelight.imaging.headers import CT_CLASSES, files_under, read_files, split_by_study
from sidelight.imaging.selection import select_scans
from sidelight.imaging.volume import Position, Volume
from sidelight_training.colon.building import digest
from sidelight_training.protocol.columns import read_ids
from sidelight_training.protocol.method import Progress

FILES_AT_ONCE = 2000


@dataclass(frozen=True)
class StoredSeries:
    series_uid: str
    stack_id: str
    position: Position
    paths: tuple[Path, ...]

    def load(self) -> Volume:
        return load_series(self.paths, self.stack_id)

    @property
    def stamp(self) -> str:
        """Changes when a file does."""
        stats = [path.stat() for path in self.paths]
        return digest(self.stack_id, repr([(stat.st_size, stat.st_mtime_ns) for stat in stats]))


def find_patients(folders: Iterable[Path], skip: Path, progress: Progress) -> dict[str, list[Path]]:
    """The CT files of each Patient ID, spelled as tables are read. Those with none are under ''."""
    paths = sorted(files_under(folders, skip))
    patients = defaultdict(list)
    for start in range(0, len(paths), FILES_AT_ONCE):
        progress("Reading headers", start, len(paths))
        instances = read_files(paths[start : start + FILES_AT_ONCE]).instances
        images = [instance for instance in instances if instance.sop_class_uid in CT_CLASSES]
        ids = read_ids(pd.Series([image.words("PatientID") for image in images]), required=False)
        for patient, image in zip(ids, images, strict=True):
            patients[patient].append(image.path)
    progress("Reading headers", len(paths), len(paths))
    if not patients:
        raise UnusableInputError("no_images", "The folders hold no DICOM CT images.")
    return dict(sorted(patients.items()))


def find_scans(paths: Sequence[Path]) -> list[tuple[StoredSeries, ...]]:
    """The reconstructions of each scan, the one that the service would choose first."""
    scans = [
        tuple(
            StoredSeries(
                stack.first.series_uid,
                stack.id,
                scan.position,
                tuple(instance.path for instance in stack.instances),
            )
            for stack in scan.stacks
        )
        for study in split_by_study(read_files(paths)).values()
        for scan in select_scans(ct_instances(study.instances)).scans
    ]
    if not scans:
        raise UnusableInputError("no_axial_series", "The patient has no axial CT series.")
    return scans
