"""Files with several pages, and ImageJ's TIFFs."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from leafscout import PhotoError, measure_severity, read_photo
from leafscout.demo.synthetic_leaves import draw_leaf
from leafscout.io.photos.discovery import find_photos
from leafscout.io.photos.sources import compute_photo_digest, encode_page, load_photo

NOISE = np.random.default_rng(0).integers(0, 256, (3, 64, 96, 3), dtype=np.uint8)


def save_pages(path, pages):
    first_image, *other_images = map(Image.fromarray, pages)
    first_image.save(path, save_all=True, append_images=other_images)


def list_names(path):
    return [photo.name for photo in find_photos(path)]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.tif", "a.gif"])
def test_each_page_is_measured(tmp_path, name):
    save_pages(tmp_path / name, [draw_leaf(severity, width=320).rgb for severity in (5, 20, 40)])
    table = measure_severity(tmp_path / name, tmp_path / "out", workers=1).photos
    assert list(table["file"]) == [f"{name}#1", f"{name}#2", f"{name}#3"]
    assert list(table["severity_percent"]) == pytest.approx([5, 20, 40], abs=3)
    assert (tmp_path / f"out/masks/{name}#3.png").exists()


def test_pages_have_distinct_digests_and_can_be_extracted(tmp_path):
    save_pages(tmp_path / "a.tif", NOISE)
    photos = find_photos(tmp_path)
    assert len(set(map(compute_photo_digest, photos))) == 3
    (tmp_path / "page.png").write_bytes(encode_page(photos[1]))
    assert np.array_equal(read_photo(tmp_path / "page.png").rgb, NOISE[1])
    assert read_photo(tmp_path / "a.tif").flags == ("first_page_only",)
    with pytest.raises(PhotoError, match="from 1 to 3, got 4"):
        read_photo(tmp_path / "a.tif", page=4)


def test_pages_are_in_numeric_order(tmp_path):
    save_pages(tmp_path / "a.tif", [NOISE[0]] * 11)
    assert list_names(tmp_path) == [f"a.tif#{page}" for page in range(1, 12)]


def test_thumbnails_and_pyramid_levels_are_not_pages(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(NOISE[0, ::8, ::8], subfiletype=1)
        writer.write(NOISE[0], tile=(16, 16))
        writer.write(NOISE[0, ::2, ::2], tile=(16, 16))
    assert list_names(tmp_path) == ["a.tif"]
    photo = read_photo(tmp_path / "a.tif")
    assert np.array_equal(photo.rgb, NOISE[0])
    assert photo.flags == ()


@pytest.mark.parametrize("retained_fraction", [0.67, 0.8])
def test_a_truncated_tiff_gives_its_complete_pages_and_an_error(tmp_path, retained_fraction):
    save_pages(path := tmp_path / "a.tif", NOISE)
    path.write_bytes(path.read_bytes()[: int(retained_fraction * path.stat().st_size)])
    first_page, second_page, third_page = find_photos(path)
    assert np.array_equal(load_photo(first_page).rgb, NOISE[0])
    assert np.array_equal(load_photo(second_page).rgb, NOISE[1])
    with pytest.raises(PhotoError, match="Copy it again"):
        load_photo(third_page)


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_imagej_channels_are_merged_into_pages(tmp_path, scale):
    planes = NOISE[:2].transpose(0, 3, 1, 2) * scale
    metadata = {"axes": "TCYX", "mode": "composite"}
    tifffile.imwrite(tmp_path / "a.tif", planes, imagej=True, metadata=metadata)
    assert np.array_equal([load_photo(photo).rgb for photo in find_photos(tmp_path)], NOISE[:2])


def test_imagej_channel_colors_are_applied(tmp_path):
    lookup_tables = [np.outer(color, np.arange(256)).astype(np.uint8) for color in np.eye(3)[::-1]]
    metadata = {"axes": "CYX", "mode": "composite", "LUTs": lookup_tables}
    planes = NOISE[0].transpose(2, 0, 1)
    tifffile.imwrite(tmp_path / "a.tif", planes, imagej=True, metadata=metadata)
    assert np.array_equal(read_photo(tmp_path / "a.tif").rgb, NOISE[0, ..., ::-1])


@pytest.mark.parametrize(("unit", "resolution"), [("mm", 2), ("cm", 20), ("micron", 0.002)])
def test_imagej_calibration_is_the_scale_of_every_page(tmp_path, unit, resolution):
    options = {"resolution": (resolution, resolution), "metadata": {"unit": unit, "axes": "TYXS"}}
    tifffile.imwrite(tmp_path / "a.tif", NOISE, imagej=True, **options)
    resolutions = [load_photo(photo).scanner_dpi for photo in find_photos(tmp_path)]
    assert resolutions == pytest.approx([50.8] * 3)
