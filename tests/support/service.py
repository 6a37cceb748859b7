"""A real `sidelight serve` process on free loopback ports."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from sidelight.commands.service import PARTS
from sidelight.settings import load_settings
from sidelight.storage.database import open_database
from sidelight.storage.studies import IN_PROGRESS, UNDER_WAY
from sidelight.studies.worklist import find_study
from tests.support.needs import program

ROOT = Path(__file__).resolve().parents[2]
BACK_END = ("listener", "worker")
_handed_out = set()


def free_port():
    """Below the ephemeral range, so that no outgoing connection takes it before its server does."""
    while True:
        port = 12000 + int.from_bytes(os.urandom(2)) % 20000
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in _handed_out:
                _handed_out.add(port)
                return port


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.05)
    return value


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, default=str)


def write_settings(path, **settings):
    path.write_text("".join(f"{key} = {_toml(value)}\n" for key, value in settings.items()))
    return path


def storescu(port, files, *options, nodelay=True, output=subprocess.PIPE):
    """DCMTK's sender, started and not waited for."""
    command = [program("storescu"), "-aet", "PACS", "-aec", "SIDELIGHT", *options]
    return subprocess.Popen(
        [*command, "127.0.0.1", str(port), *map(str, files)],
        stdout=output,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | ({"TCP_NODELAY": "1"} if nodelay else {}),
    )


def push(port, files, *options, nodelay=True):
    sender = storescu(port, files, *options, nodelay=nodelay)
    output, _ = sender.communicate()
    assert sender.returncode == 0, output


class Service:
    """`light` swaps in the light analyst. Other keywords are settings, with short waits."""

    def __init__(self, folder, light=False, parts=PARTS, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        waits = {"port": free_port(), "quiet_seconds": 1, "second_position_seconds": 1}
        settings["dicom"] = waits | settings.get("dicom", {})
        settings["web"] = {"port": free_port()} | settings.get("web", {})
        settings["storage"] = {"min_free_mb": 1} | settings.get("storage", {})
        settings.setdefault("data_dir", folder / "data")
        self.config = write_settings(folder / "sidelight.toml", **settings)
        self.settings = load_settings(self.config)
        self.database = open_database(self.settings)
        self.url = f"http://127.0.0.1:{self.settings.web.port}"
        self.log = folder / "service.log"
        self.process = None
        self._parts = parts
        only = [word for part in parts for word in ("--only", part)]
        self._command = (
            ["tests.support.light_analyst", "serve", self.config, *parts]
            if light
            else ["sidelight", "serve", "--config", self.config, *only]
        )

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        self.database.close()

    def start(self, wait=True):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", *self._command],
                stderr=log,
                env=os.environ | {"PYTHONPATH": str(ROOT)},
            )
        if wait:
            wait_until(self.is_ready, 380)

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        ready = {"event": "ready", "pid": self.process.pid}.items()
        if not any(ready <= line.items() for line in self.log_lines()):
            return False
        return "web" not in self._parts or self.health() == 200

    def health(self):
        with suppress(httpx.HTTPError):
            return httpx.get(f"{self.url}/healthz", trust_env=False, timeout=60).status_code
        return None

    def log_lines(self):
        lines = self.log.read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line[0] == "{" and line.endswith("}\n")]

    def children(self, module=""):
        found = []
        for child in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                if module in " ".join(child.cmdline()):
                    found.append(child)
        return found

    def kill(self):
        """As kill -9 does: only the main process, whose children must notice."""
        if self.process and self.process.poll() is None:
            children = self.children()
            self.process.kill()
            self.process.wait()
            wait_until(lambda: not any(map(_is_running, children)))

    def stop(self):
        self.process.terminate()
        return self.process.wait(120)

    def push(self, files, *options):
        push(self.settings.dicom.port, files, *options)

    def study(self, study_uid):
        with self.database.session() as session:
            return find_study(session, study_uid)

    def wait_for(self, study_uid, seconds=300):
        """The study, once no analysis or delivery of it is under way."""

        def settled():
            study = self.study(study_uid)
            busy = study is None or study.state in IN_PROGRESS or study.delivery in UNDER_WAY
            return None if busy else study

        return wait_until(settled, seconds)


def _is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    return False
