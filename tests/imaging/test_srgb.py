"""Conversion of other colour spaces, bit depths and transparency to sRGB."""

import re
import struct

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

from leafscout import read_photo
from leafscout.imaging.quality import is_grayscale
from leafscout.imaging.srgb import convert_to_srgb

NOISE = np.random.default_rng(0).integers(0, 256, (40, 64, 3), dtype=np.uint8)


def build_nclx_header(primaries, transfer):
    """Return the start of a HEIF file with these ITU-T H.273 code points."""
    return b"\0\0\0\x18ftypheic" + b"colrnclx" + struct.pack(">HH", primaries, transfer)


@pytest.mark.parametrize(
    ("primaries", "transfer", "stored_color", "expected_color"),
    [
        pytest.param(12, 13, (117, 251, 76), (0, 255, 0), id="display-p3-green"),
        pytest.param(12, 13, (128, 128, 128), (128, 128, 128), id="display-p3-gray"),
        pytest.param(9, 16, (148, 148, 148), (255, 255, 255), id="pq-diffuse-white"),
        pytest.param(9, 16, (97, 97, 97), (100, 100, 100), id="pq-26-nits"),
        pytest.param(9, 18, (191, 191, 191), (255, 255, 255), id="hlg-diffuse-white"),
        pytest.param(1, 13, (10, 200, 90), (10, 200, 90), id="srgb"),
    ],
)
def test_code_points_are_applied(primaries, transfer, stored_color, expected_color):
    image = Image.new("RGB", (2, 2), stored_color)
    converted_image = convert_to_srgb(image, build_nclx_header(primaries, transfer))
    assert converted_image.getpixel((0, 0)) == pytest.approx(expected_color, abs=4)


def test_an_icc_profile_is_applied(tmp_path):
    srgb_profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped_tags = {b"rXYZ": b"bXYZ", b"bXYZ": b"rXYZ"}
    bgr_profile = re.sub(b"[rb]XYZ", lambda match: swapped_tags[match[0]], srgb_profile)
    Image.fromarray(NOISE).save(tmp_path / "a.png", icc_profile=bgr_profile)
    np.testing.assert_allclose(read_photo(tmp_path / "a.png").rgb, NOISE[..., ::-1], atol=1)


def test_real_hdr_avif_matches_its_srgb_version(data):
    hdr = read_photo(data / "formats/avif/seine_hdr_rec2020.avif").rgb.astype(int)
    sdr = read_photo(data / "formats/jpeg/seine_sdr_gainmap_srgb.jpg").rgb.astype(int)
    ground_rows = np.s_[200:]  # below the sky, which the sRGB version's tone curve compresses
    assert np.abs(hdr[ground_rows] - sdr[ground_rows]).mean() < 15


def test_real_wide_gamut_jpeg_is_converted(data):
    path = data / "formats/jpeg/n01990800_isopod.JPEG"
    stored_rgb = np.asarray(ImageOps.exif_transpose(Image.open(path)))
    assert np.ptp(read_photo(path).rgb, axis=2).mean() > 1.1 * np.ptp(stored_rgb, axis=2).mean()


def test_sixteen_bits_are_scaled_and_not_clipped(tmp_path):
    Image.fromarray(np.full((8, 8), 0x8080, np.uint16)).save(tmp_path / "a.png")
    rgb = read_photo(tmp_path / "a.png").rgb
    assert (rgb == 128).all()
    assert is_grayscale(rgb)


def test_transparent_pixels_become_white(tmp_path):
    alpha = np.zeros((40, 64, 1), np.uint8)
    alpha[:20] = 255
    Image.fromarray(np.dstack([NOISE, alpha])).save(tmp_path / "a.png")
    rgb = read_photo(tmp_path / "a.png").rgb
    assert np.array_equal(rgb[:20], NOISE[:20])
    assert (rgb[20:] == 255).all()
