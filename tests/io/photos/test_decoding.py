"""Decoding of supported, rotated, corrupt and oversized files."""

import io
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from leafscout import (
    PhotoError,
    read_photo,
)
from leafscout.io.photos.discovery import find_photos
from tests.support.drawing import save_leaf

NOISE = np.random.default_rng(0).integers(0, 256, (40, 64, 3), dtype=np.uint8)


def assert_decodes_at_full_and_reduced_size(path):
    full_photo = read_photo(path)
    reduced_photo = read_photo(path, short_side=100)
    assert full_photo.rgb.dtype == np.uint8
    assert full_photo.rgb.shape == (full_photo.size[1], full_photo.size[0], 3), path.name
    assert reduced_photo.size == full_photo.size
    assert min(100, *full_photo.size) <= min(reduced_photo.rgb.shape[:2]) <= 200
    assert np.allclose(full_photo.rgb.mean((0, 1)), reduced_photo.rgb.mean((0, 1)), atol=2), (
        path.name
    )


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif", "heic", "bmp", "gif"])
def test_each_format_decodes_at_full_and_reduced_size(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    leaf = save_leaf(path)
    assert_decodes_at_full_and_reduced_size(path)
    assert np.abs(read_photo(path).rgb.astype(int) - leaf.rgb).mean() < 4


def test_real_files_decode_at_full_and_reduced_size(data):
    photos = find_photos(data / "formats")
    assert len(photos) == 52
    for photo in photos:
        assert_decodes_at_full_and_reduced_size(photo.path)


def test_real_files_in_all_orientations_are_upright(data):
    photos = find_photos(data / "formats/orientation")
    expected, *images = (read_photo(photo.path).rgb.astype(int) for photo in photos)
    for image in images:
        assert np.median(np.abs(image - expected)) <= 3  # each file shows a different digit


@pytest.mark.parametrize("suffix", ["png", "tif", "webp", "jpg"])
@pytest.mark.parametrize(
    ("orientation", "is_mirrored", "quarter_turns"),
    [
        (1, False, 0),
        (2, True, 0),
        (3, False, 2),
        (4, True, 2),
        (5, True, 1),
        (6, False, 3),
        (7, True, 3),
        (8, False, 1),
    ],
)
def test_exif_orientation_is_applied(tmp_path, suffix, orientation, is_mirrored, quarter_turns):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(NOISE).save(path, exif=exif, lossless=True)
    photo = read_photo(path)
    expected = np.rot90(NOISE[:, ::-1] if is_mirrored else NOISE, quarter_turns)
    assert photo.size == expected.shape[1::-1]
    assert photo.rgb.shape == expected.shape
    assert suffix == "jpg" or np.array_equal(photo.rgb, expected)


@given(st.sampled_from(["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "BMP"]), st.floats(0, 0.9))
def test_a_truncated_file_is_unreadable(tmp_path_factory, image_format, retained_fraction):
    buffer = io.BytesIO()
    Image.fromarray(NOISE).save(buffer, image_format)
    path = tmp_path_factory.mktemp("cut") / "a.jpg"
    path.write_bytes(buffer.getvalue()[: int(retained_fraction * buffer.tell())])
    with pytest.raises(PhotoError, match="Copy it again") as error_info:
        read_photo(path)
    assert error_info.value.status == "unreadable"


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16_000, 60_000])
def test_an_oversized_photo_is_rejected_by_its_header(tmp_path, side):
    buffer = io.BytesIO()
    Image.fromarray(NOISE).save(buffer, "JPEG")
    patched_bytes = buffer.getvalue().replace(
        b"\x08\x00\x28\x00\x40", b"\x08" + side.to_bytes(2) * 2
    )
    (tmp_path / "a.jpg").write_bytes(patched_bytes)
    with pytest.raises(PhotoError, match="250 megapixels") as error_info:
        read_photo(tmp_path / "a.jpg")
    assert error_info.value.status == "too_large"


def build_exif(*entries):
    """Return an EXIF block with entries of (tag, type, count, value)."""
    directory = b"".join(struct.pack("<HHII", *entry) for entry in entries)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + directory + bytes(4)


@pytest.mark.parametrize(
    ("options", "expected_flags", "expected_size"),
    [
        ({"exif": build_exif((274, 3, 1, 9))}, ("bad_exif",), (64, 40)),
        ({"exif": b"Exif\0\0" + bytes(range(60)), "dpi": (300, 300)}, ("bad_exif",), (64, 40)),
        ({"exif": build_exif((274, 3, 1, 6), (282, 2, 2, 65))}, (), (40, 64)),
        ({"exif": build_exif((274, 3, 1, 0))}, (), (64, 40)),
        ({"exif": build_exif()}, (), (64, 40)),
        ({"icc_profile": bytes(range(200))}, ("bad_icc",), (64, 40)),
    ],
)
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_corrupt_metadata_is_flagged(tmp_path, suffix, options, expected_flags, expected_size):
    Image.fromarray(NOISE).save(path := tmp_path / f"a.{suffix}", **options)
    photo = read_photo(path)
    assert photo.flags == expected_flags
    assert photo.size == photo.rgb.shape[1::-1] == expected_size


def test_the_preview_of_a_raw_file_is_not_measured(tmp_path):
    Image.fromarray(NOISE).save(tmp_path / "a.nef", "TIFF")
    with pytest.raises(PhotoError, match="camera RAW"):
        read_photo(tmp_path / "a.nef")
