import os
import subprocess
import sys

import pytest

LOOP = """
from sidelight.compiled import kernel

@kernel
def double(number):
    return 2 * number

print(double(21), len(double.stats.cache_hits))
"""


@pytest.mark.parametrize("home_is_writable", [True, False])
def test_a_read_only_install_caches_elsewhere_or_does_without(tmp_path, home_is_writable):
    (tmp_path / "loop.py").write_text(LOOP)
    # A file in a folder's place stops root too, which permissions would not.
    (tmp_path / "__pycache__").touch()
    home = tmp_path / ("home" if home_is_writable else "__pycache__")
    environment = os.environ | {"XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}
    command = [sys.executable, tmp_path / "loop.py"]
    runs = [subprocess.check_output(command, env=environment, text=True) for _ in range(2)]
    assert runs == ["42 0\n", f"42 {int(home_is_writable)}\n"]
