import json
import subprocess
import sys

from sidelight.settings import Settings
from sidelight.storage.volumes import open_volume
from sidelight.studies.analyst import Analyst
from tests.support.ct_files import two_positions
from tests.support.made_up_studies import analyze
from tests.support.phantoms import small_study_folder

# In a process of its own, where no other test has compiled anything.
FIRST_STUDY = """
import gc, json, pathlib, sys
from numba.core.dispatcher import Dispatcher
from sidelight.settings import Settings
from sidelight.studies.analyst import Analyst

def compiled():
    kernels = [each for each in gc.get_objects() if issubclass(type(each), Dispatcher)]
    return {f"{kernel.__name__}{types}" for kernel in kernels for types in kernel.signatures}

images, out = sys.argv[1:]
analyst = Analyst(Settings(data_dir=out), lambda *_: None)
analyst.warm_up()
warm = compiled()
columns = analyst.analyze(sorted(pathlib.Path(images).rglob("*.dcm")), out, [])
print(json.dumps([len(warm), columns["mark_count"], sorted(compiled() - warm)]))
"""


def test_the_first_study_compiles_nothing_that_the_warm_up_did_not(tmp_path):
    command = [sys.executable, "-c", FIRST_STUDY, small_study_folder(), tmp_path]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE)
    warm_count, mark_count, late = json.loads(done.stdout)
    assert warm_count and mark_count
    assert late == []


def test_two_positions_in_one_series_are_kept_as_two_volumes(tmp_path):
    result = analyze(tmp_path, two_positions(SeriesInstanceUID="2.25.9"))
    files = [path for path in (tmp_path / "in").rglob("*") if path.is_file()]
    analyst = Analyst(Settings(data_dir=tmp_path), lambda *_: None)
    analyst.keep_volumes(files, tmp_path / "out", tmp_path / "volumes")

    kept = [open_volume(tmp_path / "volumes", series.stack_id) for series in result.series]
    assert [volume.position for volume in kept] == ["supine", "prone"]
