"""Where a study's files lie in the data folder, and how they get safely onto the disk."""

import hashlib
import os
import secrets
import shutil
from pathlib import Path

from sidelight.errors import TemporaryError
from sidelight.settings import Settings
from sidelight.storage.studies import Report


def image_folder(data_dir: Path, study_uid: str) -> Path:
    return _study_folder(data_dir / "images", study_uid)


def reports_folder(data_dir: Path, study_uid: str) -> Path:
    return _study_folder(data_dir / "reports", study_uid)


def report_folder(data_dir: Path, report: Report) -> Path:
    """What one analysis wrote: findings.json, the DICOM objects and the review page's pictures."""
    return reports_folder(data_dir, report.study.study_uid) / report.folder_name


def volume_folder(data_dir: Path, report: Report) -> Path:
    """The decoded volumes that a report was made from. They are purged with the images."""
    return image_folder(data_dir, report.study.study_uid) / "volumes" / report.folder_name


def _study_folder(root: Path, study_uid: str) -> Path:
    # A sender chooses the UID, so only its hash becomes a path.
    key = hashlib.sha256(study_uid.encode()).hexdigest()
    return root / key[:2] / key[2:32]


def new_name() -> str:
    """A name that no other process, on any machine, is writing to."""
    return secrets.token_hex(12)


def require_space(settings: Settings, size_bytes: int = 0) -> None:
    free_mb = (shutil.disk_usage(settings.data_dir).free - size_bytes) // 2**20
    if free_mb < settings.storage.min_free_mb:
        raise TemporaryError(
            "disk_full",
            f"The data folder's disk is nearly full: {max(free_mb, 0)} MB are free, "
            f"and {settings.storage.min_free_mb} MB are kept in reserve.",
        )


def make_folder(folder: Path) -> None:
    """Create a folder and its parents, privately and so that they survive a power cut."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        sync(folder.parent)


def write_new_file(path: Path, content: bytes) -> None:
    """A file that a kill leaves torn is harmless: only a database row makes it count."""
    make_folder(path.parent)
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        sync(path.parent)
    except OSError:
        path.unlink(missing_ok=True)
        raise


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
