import os
import pty
import re
import signal
import subprocess
import sys

import httpx


def test_the_demo_marks_the_known_polyps_and_serves_its_study_until_ctrl_c(tmp_path):
    terminal, inner = pty.openpty()
    site = {"SIDELIGHT_DATA_DIR": str(tmp_path / "real-site"), "TMPDIR": str(tmp_path)}
    demo = subprocess.Popen(
        [sys.executable, "-m", "sidelight", "demo"],
        stdout=inner,
        cwd=tmp_path,
        env=os.environ | site | {"TERM": "dumb", "COLUMNS": "120"},
    )
    os.close(inner)
    try:
        output = b""
        while not (link := re.search(rb"One-time sign-in: (http[!-~]+)[\x1b\r]", output)):
            output += os.read(terminal, 4096)
        with httpx.Client(trust_env=False, follow_redirects=True, timeout=120) as browser:
            page = browser.get(link[1].decode())
        demo.send_signal(signal.SIGINT)
        assert demo.wait(120) == 0
    finally:
        demo.kill()
        os.close(terminal)
    assert b"Colon CAD" in output and b"not a certified medical device" in output
    assert len(re.findall(rb"mm (?:sessile|pedunculated) +\d", output)) == 6
    assert (page.status_code, page.url.path) == (200, "/studies/1")
    assert list(tmp_path.iterdir()) == []
