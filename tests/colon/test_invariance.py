"""However a scan is stored, it gives the same marks."""

import numpy as np
import pytest
from pydicom import dcmread, uid

from sidelight.colon.reading import read_view
from sidelight.imaging.assembly import load_series
from sidelight.inference.registry import active_model
from sidelight.phantom.dicom import Layout, write_series
from tests.support.tubes import tube, wall_point_lps


def marks(volume):
    findings = read_view(volume, active_model("colon", None)).findings
    return [(*m.center_lps_mm, m.diameter_mm, m.explanation.log_odds) for m in findings]


@pytest.mark.parametrize(
    ("layout", "syntax"),
    [
        (Layout(turned=True), None),
        (Layout(feet_first=True, head_to_feet=False), None),
        (Layout(intercept=-2000, slope=0.5), None),
        (Layout(), uid.JPEGLSLossless),
        (Layout(turned=True), uid.RLELossless),
    ],
)
def test_orientation_order_rescale_and_syntax_change_no_mark(tmp_path, layout, syntax):
    polyps = [(wall_point_lps(0), 10, 45), (wall_point_lps(150), 8, 45)]
    volume = tube(polyps, fluid_hu=600, folds_z_mm=(20, 70))
    paths = write_series(volume, tmp_path, layout=layout)
    for path in paths if syntax else ():
        image = dcmread(path)
        image.compress(syntax, generate_instance_uid=False)
        image.save_as(path)
    stored = marks(load_series(np.random.default_rng(0).permutation(paths)))
    assert len(stored) == 2
    np.testing.assert_allclose(stored, marks(load_series(write_series(volume, tmp_path / "plain"))))
