"""Simulated scans for tests. Each is made once in a process: copy before changing one."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

from sidelight.imaging.volume import Position
from sidelight.phantom.dicom import write_study
from sidelight.phantom.study import BOTH_POSITIONS, quick_study

SUPINE_ONLY = (Position.SUPINE,)


@cache
def small_study(seed=0, polyp_count=3, positions=BOTH_POSITIONS):
    return quick_study(seed, polyp_count=polyp_count, positions=positions)


@cache
def small_study_folder(seed=0, polyp_count=3, positions=BOTH_POSITIONS):
    """`small_study` as DICOM files, in a subfolder for each position."""
    folder = Path(tempfile.mkdtemp(prefix="sidelight-phantom-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    write_study(small_study(seed, polyp_count, positions), folder)
    return folder


def small_study_files(seed=0, polyp_count=3, positions=BOTH_POSITIONS):
    return sorted(small_study_folder(seed, polyp_count, positions).rglob("*.dcm"))
