"""A real Orthanc, with DICOMweb, on free ports."""

import json
import os
import subprocess
from contextlib import suppress
from io import BytesIO

import httpx
from pydicom import dcmread

from tests.support.needs import program
from tests.support.service import free_port, wait_until

_DICOMWEB = "/usr/share/orthanc/plugins/libOrthancDicomWeb.so"


class Orthanc:
    def __init__(self, folder, **configuration):
        folder.mkdir(parents=True, exist_ok=True)
        self.port, http_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{http_port}"
        self.destination = {
            "name": "pacs",
            "ae_title": "PACS",
            "host": "127.0.0.1",
            "port": self.port,
        }
        self.web_destination = {"name": "web", "url": f"{self.url}/dicom-web"}
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        self._folder = folder
        defaults = {
            "DicomAet": "PACS",
            "DicomPort": self.port,
            "HttpPort": http_port,
            "RemoteAccessAllowed": False,
            "StorageDirectory": str(folder / "storage"),
            "IndexDirectory": str(folder / "storage"),
            "Plugins": [_DICOMWEB],
            "HttpThreadsCount": 4,
        }
        (folder / "orthanc.json").write_text(json.dumps(defaults | configuration))

    def __enter__(self):
        with (self._folder / "orthanc.log").open("ab") as log:
            self._process = subprocess.Popen(
                [program("Orthanc"), self._folder / "orthanc.json"],
                stderr=log,
                env=os.environ | {"TCP_NODELAY": "1"},
            )
        wait_until(self._answers)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "orthanc.log").read_text()
        with suppress(httpx.HTTPError):
            return self.http.get("/system").is_success
        return False

    def upload(self, files):
        for file in files:
            self.http.post("/instances", content=file.read_bytes()).raise_for_status()

    def know(self, service):
        modality = {"AET": "SIDELIGHT", "Host": "127.0.0.1", "Port": service.settings.dicom.port}
        self.http.put("/modalities/sidelight", json=modality).raise_for_status()

    def reports(self, study_uid):
        """The study's objects that are not CT."""
        query = {"Level": "Series", "Expand": True, "Query": {"StudyInstanceUID": study_uid}}
        return [
            dcmread(BytesIO(self.http.get(f"/instances/{instance}/file").content))
            for series in self.http.post("/tools/find", json=query).json()
            if series["MainDicomTags"].get("Modality") != "CT"
            for instance in series["Instances"]
        ]
