import os

import pytest

from ebbtide import InvalidValue, _files


def test_a_replaced_file_keeps_its_mode_and_its_link(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    _files.write(link, "né")
    assert link.is_symlink() and real.read_bytes() == "né".encode()
    assert real.stat().st_mode & 0o777 == 0o640
    with _files.replacing(link, private=True) as file:
        file.write(b"mine")
    assert real.stat().st_mode & 0o777 == 0o600


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / ("é" * 120)
    path.write_text("old")
    with pytest.raises(InvalidValue, match="No space"), _files.replacing(path) as file:
        file.write(b"half")
        raise OSError(28, os.strerror(28))
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"
