"""`tag_photos` and the `tag` command, on drawn photos."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from leafscout import tag_photos
from tests.support.commands import run_command
from tests.support.crops import draw_crop_photo, write_crop_photos, write_multipage_tiff

pytestmark = pytest.mark.slow

EXIF_ORIENTATION = 0x0112


def test_command_tags_new_photos(train_result, tmp_path):
    photo_directory = write_crop_photos(tmp_path / "new", range(6, 8))
    options = ["--model", train_result.model, "--out", tmp_path / "out", "--workers", 1]
    assert run_command("tag", photo_directory, *options).exit_code == 0
    table = pd.read_csv(tmp_path / "out/tags.csv")
    path_parts = table["file"].str.split("/", expand=True)
    assert table["status"].tolist() == ["ok"] * 14
    assert table["category"].tolist() == path_parts[0].tolist()
    assert table["label"].tolist() == path_parts[1].tolist()
    assert table["confidence"].between(0.7, 1).all()


def test_other_crop_and_blank_image_are_unfamiliar(train_result):
    images = [draw_crop_photo("rice", "rust", 0), np.zeros((99, 99, 3), np.uint8)]
    table = tag_photos(images, train_result.model, workers=1).to_frame()
    assert table["status"].tolist() == ["unfamiliar"] * 2
    assert set(table["category"]) == {""}
    assert set(table["label"]) == {""}
    assert table["confidence"].isna().all()
    assert (table["strangeness"] > 1).all()


def test_prediction_does_not_depend_on_orientation_tag_or_size(train_result, tmp_path):
    image = Image.fromarray(draw_crop_photo("coffee", "rust", 6))
    exif = Image.Exif()
    exif[EXIF_ORIENTATION] = 6
    image.save(tmp_path / "plain.png")
    image.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "=sideways.PNG", exif=exif)
    image.resize((4000, 3000)).save(tmp_path / "large.jpg")
    (tmp_path / "empty.jpg").touch()
    table = tag_photos(tmp_path, train_result.model, workers=1).photos.set_index("file")
    assert table.loc["plain.png"].equals(table.loc["=sideways.PNG"])
    assert table["label"].to_dict() == {
        "=sideways.PNG": "rust",
        "empty.jpg": "",
        "large.jpg": "rust",
        "plain.png": "rust",
    }
    assert table["status"]["empty.jpg"] == "unreadable"


def test_tiff_pages_are_tagged_like_separate_photos(train_result, tmp_path):
    pages = [draw_crop_photo("coffee", label, 6) for label in ("healthy", "rust", "phoma")]
    scan_path = write_multipage_tiff(tmp_path / "scan.tif", pages)
    table = tag_photos(scan_path, train_result.model, tmp_path / "out", workers=1).photos
    assert table["file"].tolist() == ["scan.tif#1", "scan.tif#2", "scan.tif#3"]
    assert table["label"].tolist() == ["healthy", "rust", "phoma"]
    assert pd.read_csv(tmp_path / "out/tags.csv")["file"].tolist() == table["file"].tolist()
    expected = tag_photos(pages, train_result.model, workers=1).photos
    pd.testing.assert_frame_equal(table.drop(columns="file"), expected.drop(columns="file"))
