"""A stand-in for the analysis, so that tests of a study's life need no model and little time.

A study whose description is "crash", "hang" or "greedy" does that to the analyst. Run as a module,
this is the analyst's process; with the argument "serve", it is the service that uses it.
"""

import os
import signal
import sys
import time
from pathlib import Path

from pydicom import Dataset, dcmread, uid
from pydicom.dataset import FileMetaDataset

from sidelight.studies.child import answer_calls
from sidelight.studies.twins import compare_twins

CLASSES = {
    "colon_cad": uid.ColonCADSRStorage,
    "measurements": uid.Comprehensive3DSRStorage,
    "key_image": uid.SecondaryCaptureImageStorage,
}


class LightAnalyst:
    def __init__(self, settings=None, progress=None):
        self._data_dir = settings and settings.data_dir

    def warm_up(self):
        pass

    def read_ahead(self, files):
        (self._data_dir / f"read-ahead-{len(files)}").touch()

    def analyze(self, files, folder, predecessors):
        headers = [dcmread(file, stop_before_pixels=True) for file in files]
        description = headers[0].get("StudyDescription")
        if description == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if description == "hang":
            (self._data_dir / "hanging").touch()
        hoard = []
        while description in ("hang", "greedy"):
            if description == "greedy" and len(hoard) < 40:
                hoard.append(b"x" * 20 * 2**20)
            time.sleep(0.02)
        if description == "slow":
            time.sleep(0.5)
        positions = len({header.PatientPosition for header in headers})
        status = "analyzed" if positions > 1 else "partial"
        if description == "chest":
            return {"status": "declined", "position_count": positions}
        return _write(headers, folder, predecessors, status) | {"position_count": positions}

    def write_failure(self, files, folder, predecessors, cause):
        headers = [dcmread(file, stop_before_pixels=True) for file in files]
        return _write(headers, folder, predecessors, "failed") | {
            "message": cause,
            "position_count": 2,
        }

    def compare(self, pairs):
        return compare_twins([(Path(first), Path(latest)) for first, latest in pairs])

    def keep_volumes(self, files, report_folder, folder):
        pass


def _write(headers, folder, predecessors, status):
    """Each object's InstanceNumber is the number of images that it was made from."""
    objects = []
    for kind, sop_class in CLASSES.items():
        report = Dataset()
        report.SpecificCharacterSet = "ISO_IR 192"
        for keyword in ("PatientID", "PatientName", "StudyInstanceUID"):
            report[keyword] = headers[0][keyword]
        report.SOPClassUID = sop_class
        report.SOPInstanceUID, report.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
        report.InstanceNumber = len(headers)
        report.SeriesDescription = status
        report.ImageComments = " ".join(item["sop_instance_uid"] for item in predecessors)
        report.file_meta = FileMetaDataset()
        report.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        report.save_as(Path(folder) / f"{kind}.dcm", enforce_file_format=True)
        objects.append(
            {
                "kind": kind,
                "file": f"{kind}.dcm",
                "sop_class_uid": sop_class,
                "series_uid": report.SeriesInstanceUID,
                "sop_instance_uid": report.SOPInstanceUID,
            }
        )
    return {"status": status, "mark_count": 1, "largest_mm": 9.0, "objects": objects}


if __name__ == "__main__":
    if sys.argv[1:2] == ["serve"]:
        from sidelight.commands.serve import serve

        serve(Path(sys.argv[2]), tuple(sys.argv[3:]), "tests.support.light_analyst")
    else:
        answer_calls(LightAnalyst)
