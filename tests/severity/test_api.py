"""The severity job's tables, masks, messages and exit statuses."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image

from leafscout import LeafscoutError, measure_severity
from leafscout.demo.synthetic_leaves import draw_leaf
from leafscout.severity import photo_task
from leafscout.severity.measurements import network_pipeline
from tests.support.commands import run_command
from tests.support.drawing import save_leaf

PNG_BIT_DEPTH_OFFSET = 24


def test_every_file_gets_a_row_and_failures_have_a_reason(tmp_path):
    leaf = save_leaf(tmp_path / "plot 1/=a.JPG", 20)
    content = (tmp_path / "plot 1/=a.JPG").read_bytes()
    (tmp_path / "truncated.jpg").write_bytes(content[: len(content) // 2])
    Image.fromarray(leaf.rgb).convert("L").save(tmp_path / "gray.png")
    Image.new("RGB", (200, 200), "navy").save(tmp_path / "table.png")
    for _ in range(2):  # the second run must not read the first run's images as photos
        result = run_command("severity", tmp_path, "--out", tmp_path / "out")
    assert result.exit_code == 1
    assert result.stdout == ""
    assert "truncated.jpg" in result.stderr
    table = pd.read_csv(tmp_path / "out/severity.csv", index_col="file")
    assert table["status"].to_dict() == {
        "truncated.jpg": "unreadable",
        "gray.png": "greyscale",
        "plot 1/=a.JPG": "ok",
        "table.png": "no_plant",
    }
    failures = table[table["status"] != "ok"]
    assert failures["reason"].notna().all()
    assert failures[["severity_percent", "organ_pixels", "lesion_count"]].isna().all(axis=None)
    assert (tmp_path / "out/masks/table.png.png").exists()


def test_mask_is_upright_and_consistent_with_both_tables(tmp_path):
    leaf = draw_leaf(15, hole_count=2)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(leaf.rgb)).save(tmp_path / "a.png", exif=exif)
    result = measure_severity(tmp_path / "a.png", tmp_path / "out")
    mask_path = tmp_path / "out/masks/a.png.png"
    assert Image.open(mask_path).mode == "P"
    assert mask_path.read_bytes()[PNG_BIT_DEPTH_OFFSET] == 8
    mask = result.mask("a.png")
    photo_row = result.photos.iloc[0]
    leaf_row = result.leaves.iloc[0]
    assert (mask == np.array([0, 1, 2, 2, 5])[leaf.tissue]).mean() > 0.99
    assert photo_row["organ_pixels"] == np.count_nonzero(mask) == leaf_row["organ_pixels"]
    assert photo_row["severity_percent"] == pytest.approx(
        100 * (mask[mask > 0] > 1).mean(), abs=1e-3
    )
    x, y, width, height = leaf_row[["x", "y", "width", "height"]]
    assert Image.fromarray(mask).getbbox() == (x, y, x + width, y + height)


@pytest.mark.slow
def test_downscaled_photo_is_reported_in_original_pixels(tmp_path, monkeypatch):
    monkeypatch.setattr(photo_task, "MEASURED_SHORT_SIDE", 300)
    leaf = save_leaf(tmp_path / "a.jpg", width=1600)
    result = measure_severity(tmp_path / "a.jpg")
    assert result.mask("a.jpg").shape == leaf.tissue.shape
    assert result.photos["organ_pixels"][0] == pytest.approx((leaf.tissue > 0).sum(), rel=0.03)


def test_arrays_give_the_same_figures_as_files(tmp_path):
    leaf = save_leaf(tmp_path / "a.png")
    expected = measure_severity(tmp_path / "a.png").to_frame()["severity_percent"][0]
    assert list(measure_severity(leaf.rgb).to_frame()["severity_percent"]) == [expected]
    assert list(measure_severity([leaf.rgb, leaf.rgb[::-1]]).to_frame()["file"]) == ["0", "1"]
    with pytest.raises(LeafscoutError, match="float64"):
        measure_severity(leaf.rgb / 255)


def test_photo_that_becomes_unreadable_loses_its_figure_and_mask(tmp_path):
    save_leaf(tmp_path / "in/a.jpg")
    measure_severity(tmp_path / "in", tmp_path / "out")
    (tmp_path / "in/a.jpg").write_bytes(b"")
    assert run_command("severity", tmp_path / "in", "--out", tmp_path / "out").exit_code == 2
    assert pd.read_csv(tmp_path / "out/severity.csv")["severity_percent"].isna().all()
    assert not (tmp_path / "out/masks/a.jpg.png").exists()


def test_user_masks_are_not_overwritten(tmp_path):
    save_leaf(tmp_path / "images/a.jpg")
    save_leaf(tmp_path / "masks/a.jpg.png")
    result = run_command("severity", tmp_path / "images", "--out", tmp_path)
    assert result.exit_code == 2
    assert "Choose another output directory" in result.stderr


@pytest.mark.slow
def test_areas_in_square_millimeters_require_a_known_scale(tmp_path):
    leaf = draw_leaf(20)
    camera_exif = Image.Exif()
    camera_exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FNumber] = 1.8
    image = Image.fromarray(leaf.rgb)
    image.save(tmp_path / "scan.png", dpi=(254, 254))
    image.save(tmp_path / "screen.png", dpi=(72, 72))
    image.save(tmp_path / "shot.jpg", dpi=(300, 300), exif=camera_exif)
    result = run_command("severity", tmp_path, "--out", tmp_path / "out", "--scale", "scanner")
    assert result.exit_code == 0
    table = pd.read_csv(tmp_path / "out/severity.csv")
    area_mm2 = (leaf.tissue > 0).sum() / 100
    assert table.loc[0, "organ_mm2"] == pytest.approx(area_mm2, rel=0.06)
    assert table.loc[0, "affected_mm2"] == pytest.approx(area_mm2 / 5, rel=0.06)
    assert table["organ_mm2"][1:].isna().all()
    assert list(table["flags"][1:]) == ["no_scale"] * 2
    leaves = measure_severity(tmp_path, tmp_path / "out", scale=5).leaves
    assert list(leaves["organ_mm2"]) == pytest.approx([4 * area_mm2] * 3, rel=0.03)


@pytest.mark.parametrize("scale", ["0", "nan", "1,500"])
def test_invalid_scale_is_rejected(tmp_path, scale):
    save_leaf(tmp_path / "a.jpg")
    result = run_command("severity", tmp_path, "--out", tmp_path / "out", "--scale", scale)
    assert result.exit_code == 2
    assert "scale must be" in result.stderr


def fail_download(_rgb):
    raise LeafscoutError("Cannot download")


@pytest.mark.slow
def test_only_the_plain_setting_works_offline_and_a_rerun_recovers(tmp_path, monkeypatch):
    rgb = draw_leaf(10, width=320).rgb
    with monkeypatch.context() as patch:
        patch.setattr(network_pipeline, "describe_patches", fail_download)
        assert measure_severity(rgb, setting="plain").photos["status"][0] == "ok"
        row = measure_severity(rgb, tmp_path).photos.iloc[0]
    assert row["status"] == "no_network"
    assert "--setting plain" in row["reason"]
    assert measure_severity(rgb, tmp_path).photos["status"][0] == "ok"


@pytest.mark.slow
def test_demo_recovers_the_synthetic_severities(tmp_path):
    assert run_command("demo", "--out", tmp_path).exit_code == 0
    table = pd.read_csv(tmp_path / "demo.csv")
    assert list(table["severity_percent"]) == pytest.approx(list(table["true_percent"]), abs=2)


@pytest.mark.slow
def test_demo_works_offline(tmp_path, monkeypatch):
    monkeypatch.setattr(network_pipeline, "describe_patches", fail_download)
    result = run_command("demo", "--out", tmp_path)
    assert result.exit_code == 0
    assert "--setting plain" in result.output
    table = pd.read_csv(tmp_path / "demo.csv")
    assert table["severity_percent"].corr(table["true_percent"]) > 0.9
    assert table["severity_percent"].notna().all()


@pytest.mark.slow
def test_cli_imports_no_heavy_library():
    script = "import sys, leafscout.cli; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "torch", "pandas", "cv2", "PIL"} & set(modules)
