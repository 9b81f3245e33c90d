"""Discovery and naming of input photos."""

from pathlib import PureWindowsPath

import pytest

from leafscout import LeafscoutError
from leafscout.io.files import claim_image_directory
from leafscout.io.photos.discovery import find_photos, get_name_prefixes


def create_empty_files(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def list_names(path):
    return [photo.name for photo in find_photos(path)]


def test_only_photos_are_found(tmp_path):
    claim_image_directory(tmp_path / "out/masks")
    create_empty_files(
        tmp_path, "a.JPG", "b/c.heic", "a.xmp", "._a.JPG", ".cache/d.jpg", "Thumbs.db"
    )
    create_empty_files(tmp_path, "__MACOSX/e.jpg", "out/masks/a.JPG.png")
    (tmp_path / "b/loop").symlink_to(tmp_path)
    assert [photo.name for photo in find_photos(tmp_path)] == ["a.JPG", "b/c.heic"]


def test_equal_names_in_several_inputs_stay_distinct(tmp_path):
    create_empty_files(tmp_path, "x/a.jpg", "y/a.jpg")
    inputs = [tmp_path / "y", tmp_path / "x", tmp_path / "x/a.jpg"]
    assert [photo.name for photo in find_photos(inputs)] == ["x/a.jpg", "y/a.jpg"]


def test_missing_and_empty_inputs_raise(tmp_path):
    with pytest.raises(LeafscoutError, match="does not exist"):
        find_photos(tmp_path / "nowhere")
    with pytest.raises(LeafscoutError, match="No photos"):
        find_photos(tmp_path)


def test_unsupported_formats_are_listed_and_system_directories_skipped(tmp_path, caplog):
    (tmp_path / "System Volume Information").mkdir()
    for name in ("a.jpg", "b.CR2", "c.czi", "d.pdf", "e.txt", "System Volume Information/f.jpg"):
        (tmp_path / name).touch()
    assert list_names(tmp_path) == ["a.jpg"]
    assert "b.CR2, c.czi, d.pdf." in caplog.text


def test_names_on_several_windows_drives_start_with_the_drive():
    paths = [PureWindowsPath(path) for path in ("C:/t/a", "c:/t/b", "D:/t", "//nas/photos/t")]
    assert set(get_name_prefixes(paths).values()) == {
        (PureWindowsPath("C:/t"), "C/"),
        (PureWindowsPath("D:/t"), "D/"),
        (PureWindowsPath("//nas/photos/t"), "NAS/PHOTOS/"),
    }
    assert list(get_name_prefixes(paths[:2]).values()) == [(PureWindowsPath("C:/t"), "")]
