import numpy as np

from sidelight.imaging.volume import Position, Volume
from sidelight.storage.volumes import open_volume, save_volume


def test_a_volume_comes_back_whole_under_any_name(tmp_path):
    hu = np.random.default_rng(0).integers(-1024, 3000, (4, 5, 6)).astype(np.int16)
    scanned = np.array([True, False, True, True])
    volume = Volume(hu, (-1.5, 2.0, -300.25), (1.0, 0.7, 0.6), scanned, 1.25, Position.PRONE)
    save_volume(volume, tmp_path / "volumes", "../../1.2.3")

    opened = open_volume(tmp_path / "volumes", "../../1.2.3")

    assert np.array_equal(opened.hu, hu)
    assert np.array_equal(opened.scanned, scanned)
    assert np.array_equal(opened.to_lps_mm((1, 2, 3)), volume.to_lps_mm((1, 2, 3)))
    assert opened.position is Position.PRONE
    [written] = (path for path in tmp_path.rglob("*") if path.is_file())
    assert written.parent == tmp_path / "volumes"
    assert written.stat().st_mode & 0o077 == 0


def test_a_purged_volume_is_absent(tmp_path):
    assert open_volume(tmp_path / "gone", "1.2.3") is None
