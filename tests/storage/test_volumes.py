import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sidelight.imaging.volume import Position, Volume
from sidelight.storage.volumes import open_volume, save_volume


def test_a_volume_comes_back_whole_under_any_name(tmp_path):
    hu = np.random.default_rng(0).integers(-1024, 3000, (4, 33, 64)).astype(np.int16)
    scanned = np.array([True, False, True, True])
    volume = Volume(hu, (-1.5, 2.0, -300.25), (1.0, 0.7, 0.6), scanned, 1.25, Position.PRONE)
    save_volume(volume, tmp_path / "volumes", "../../1.2.3")

    opened = open_volume(tmp_path / "volumes", "../../1.2.3")

    assert np.array_equal(opened.hu[3, :, :], hu[3])
    assert np.array_equal(opened.scanned, scanned)
    assert np.array_equal(opened.to_lps_mm((1, 2, 3)), volume.to_lps_mm((1, 2, 3)))
    assert opened.position is Position.PRONE
    [written] = (path for path in tmp_path.rglob("*") if path.is_file())
    assert written.parent == tmp_path / "volumes"
    assert written.stat().st_mode & 0o077 == 0


@given(shape=st.tuples(*[st.integers(1, 70)] * 3), axis=st.integers(0, 2))
def test_every_plane_comes_back(tmp_path_factory, shape, axis):
    hu = np.random.default_rng(0).integers(-1024, 3000, shape, np.int16)
    folder = tmp_path_factory.mktemp("volumes")
    save_volume(Volume(hu, (0, 0, 0), (1, 1, 1), np.ones(shape[0], bool), 1), folder, "1")
    opened = open_volume(folder, "1")
    for index in range(shape[axis]):
        cut = tuple(index if other == axis else slice(None) for other in range(3))
        assert np.array_equal(opened.hu[cut], hu[cut])


def test_a_purged_volume_is_absent(tmp_path):
    assert open_volume(tmp_path / "gone", "1.2.3") is None
