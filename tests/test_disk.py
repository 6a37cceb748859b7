import pytest

from sidelight.disk import PRIVATE, replace_file, replacing


def test_a_write_that_fails_keeps_the_old_file_and_leaves_no_draft(tmp_path):
    path = tmp_path / "file"
    replace_file(path, b"old", PRIVATE)
    with pytest.raises(OSError, match="full"), replacing(path) as file:
        file.write(b"half of the n")
        raise OSError("The disk is full.")
    assert list(tmp_path.iterdir()) == [path]
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"old", PRIVATE)
