import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize("package", ["sidelight", "sidelight_training"])
def test_onnx_runtime_starts_no_telemetry(package, tmp_path):
    """Its uploader would leave a session file and a device identifier in these folders."""
    folders = dict.fromkeys(("HOME", "TMPDIR"), str(tmp_path))
    command = [sys.executable, "-c", f"import {package}, onnxruntime"]
    subprocess.run(command, env={"PATH": os.defpath} | folders, check=True)
    assert list(tmp_path.iterdir()) == []
