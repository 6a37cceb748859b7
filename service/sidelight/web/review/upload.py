"""An uploaded DICOM file or ZIP, taken in as if a PACS had sent it."""

import io
import shutil
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Any

from sidelight.errors import UnusableInputError
from sidelight.settings import Settings
from sidelight.storage.database import Database
from sidelight.storage.files import require_space
from sidelight.studies.receiving import receive_instance

MAX_FILES = 20_000
MAX_PROBLEMS = 10
MAX_DIRECTORY_BYTES = MAX_FILES * 400
OUTCOMES = ("stored", "duplicate", "conflict", "ignored", "refused")

_PREAMBLE_BYTES = 132
_CHUNK_BYTES = 2**20
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError)


@dataclass
class Tally:
    outcomes: Counter[str] = field(default_factory=Counter)
    study_uids: set[str] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)


def receive_upload(
    settings: Settings, database: Database, body: IO[bytes], size_bytes: int, source: str
) -> Tally:
    """A file that is refused costs no other. Files that are not DICOM count as ignored."""
    tally = Tally()
    take = partial(_take, settings, database, source, tally)
    head = body.read(_PREAMBLE_BYTES)
    if _is_dicom(head) or not head.startswith(b"PK"):
        take("", size_bytes, head, body.read)
        return tally

    require_space(settings, size_bytes)
    # In the data folder: patient data does not belong in the system's temporary one.
    with TemporaryFile(dir=settings.data_dir) as spool:
        spool.write(head)
        shutil.copyfileobj(body, spool, _CHUNK_BYTES)
        spool.flush()
        with _open_zip(settings, spool) as archive:
            for member in archive.infolist():
                name = f"{member.filename}: "
                try:
                    with archive.open(member) as file:
                        if not member.is_dir():
                            take(name, member.file_size, file.read(_PREAMBLE_BYTES), file.read)
                except _DAMAGE:
                    _refuse(tally, f"{name}It is damaged.")
    return tally


def _take(
    settings: Settings,
    database: Database,
    source: str,
    tally: Tally,
    name: str,
    size_bytes: int,
    head: bytes,
    read: Callable[[int], bytes],
) -> None:
    limit_mb = settings.dicom.max_instance_mb
    if head.startswith(b"PK\x03\x04") and not _is_dicom(head):
        _refuse(tally, f"{name}A ZIP inside a ZIP is not opened: upload it by itself.")
    elif not _is_dicom(head):
        tally.outcomes["ignored"] += 1
    elif size_bytes > limit_mb * 2**20:
        _refuse(tally, f"{name}It is larger than {limit_mb} MB.")
    else:
        content = b"".join([head, *iter(partial(read, _CHUNK_BYTES), b"")])
        try:
            receipt = receive_instance(settings, database, content, source)
        except UnusableInputError as error:
            _refuse(tally, name + error.message)
        else:
            tally.outcomes[receipt.outcome] += 1
            if receipt.outcome != "ignored":
                tally.study_uids.add(receipt.study_uid)


def _is_dicom(head: bytes) -> bool:
    return head[128:] == b"DICM"


def _refuse(tally: Tally, problem: str) -> None:
    tally.outcomes["refused"] += 1
    if len(tally.problems) < MAX_PROBLEMS:
        tally.problems.append(problem)


def _too_many_files() -> UnusableInputError:
    return UnusableInputError("too_many_files", f"A ZIP may hold at most {MAX_FILES:,} files.")


class _SmallReads(io.FileIO):
    """zipfile reads an archive's whole directory in one call, however large it claims to be."""

    def read(self, size: Any = -1) -> bytes:
        if size > MAX_DIRECTORY_BYTES:
            raise _too_many_files()
        return super().read(size)


def _open_zip(settings: Settings, spool: IO[bytes]) -> zipfile.ZipFile:
    damaged = UnusableInputError("bad_zip", "The ZIP is damaged or incomplete.")
    try:
        archive = zipfile.ZipFile(_SmallReads(spool.fileno(), closefd=False))
    except _DAMAGE:
        raise damaged from None
    members, limit_mb = archive.infolist(), settings.web.max_upload_mb
    # zipfile would seek there, and fail as a disk does.
    if not all(0 <= member.header_offset < archive.start_dir for member in members):
        raise damaged
    if len(members) > MAX_FILES:
        raise _too_many_files()
    if sum(member.file_size for member in members) > limit_mb * 2**20:
        raise UnusableInputError("too_large", f"The ZIP unpacks to more than {limit_mb} MB.")
    if any(member.flag_bits & 1 for member in members):
        raise UnusableInputError(
            "bad_zip", "The ZIP has a password. Unpack it, and upload the folder."
        )
    # With the other methods, zipfile unpacks without a bound on memory.
    if {member.compress_type for member in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise UnusableInputError(
            "bad_zip", "The ZIP is not packed with Deflate. Unpack it, and upload the folder."
        )
    return archive
