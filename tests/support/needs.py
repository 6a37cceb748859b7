"""Skips for what a developer's machine may lack. In CI, conftest.py turns a skip into a failure."""

import os
import shutil
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"


def shared(relative):
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"needs ../shared/{relative}")
    return path


def program(name):
    """A system program's path. The system's folders come first: pynetdicom has a `storescu` too."""
    folders = ["/usr/bin", "/usr/sbin", os.environ.get("PATH", "")]
    path = shutil.which(name, path=os.pathsep.join(folders))
    if path is None:
        pytest.skip(f"needs {name}")
    return path
