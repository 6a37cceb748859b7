"""Simulated scans for tests. Each is made once in a process: copy before changing one."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage

from sidelight.imaging.volume import Position, Volume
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


def straight_colon(blur_mm=0.7):
    """A smooth tube with a pool, where whatever stands in the lumen is an implant."""
    y, x = (np.indices((110, 110)) - 55) * 0.8
    image = np.where(np.hypot(x, y) < 28, np.where(y > 8, 600.0, -1000.0), 30.0)
    hu = ndimage.gaussian_filter(image, blur_mm / 0.8)
    hu = (hu + np.random.default_rng(0).normal(0, 10, (300, 110, 110))).astype(np.int16)
    return Volume(hu, (5, 6, 7), (1, 0.8, 0.8), np.ones(300, bool), 1.0, Position.SUPINE)
