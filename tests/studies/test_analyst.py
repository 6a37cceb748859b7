import json
import subprocess
import sys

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
