"""Labels, scales and grids in `measure_severity`. Masks stand in for the network where possible."""

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image

from leafscout import LeafscoutError, analyse_trial, measure_severity, write_sheets
from leafscout.severity.calibration.references import find_references
from leafscout.severity.calibration.scale import ScaleSource, parse_scale
from leafscout.severity.calibration.sheet_layout import SHEET_SIZE_MM, WORK_AREA_MM
from leafscout.severity.grid.shape import GridShape
from leafscout.trial.sheet_drawing import draw_label_pages, draw_sheets
from leafscout.trial.sheets import read_labels
from tools.benchmarks import identity_scenes as scenes

PIXELS_PER_MM = 4
GREEN = (70, 125, 45)
BROWN = (110, 65, 35)


def draw_ellipse(page, center, axes, lesion_radius=0):
    """Draw a leaf, with a round lesion half way to its right tip."""
    cv2.ellipse(page, (center, np.multiply(axes, 2).tolist(), 0), GREEN, -1)
    if lesion_radius:
        cv2.circle(page, (center[0] + axes[0] // 2, center[1]), lesion_radius, BROWN, -1)


def measure_colored_tissue(photo, **options):
    """Measure `photo` from a mask of its green and brown pixels."""
    distances = [np.linalg.norm(photo - np.array(color), axis=2) for color in (GREEN, BROWN)]
    is_tissue = (np.minimum(*distances) < 140) & (np.ptp(photo, axis=2) > 25)
    mask = np.where(is_tissue, 1 + (distances[1] < distances[0]), 0).astype(np.uint8)
    return measure_severity(photo, masks=mask, setting="plain", workers=1, **options)


def test_a_marker_corrects_sizes_and_severity_for_perspective():
    page = scenes.create_page(900, 600)
    scenes.paste_image(page, scenes.draw_marker(7, 120), 40, 40)
    scenes.paste_image(page, scenes.draw_marker(8, 120), 740, 440)
    draw_ellipse(page, (450, 300), (320, 100), lesion_radius=60)
    photo = scenes.photograph_page(page, tilt=25, azimuth=90, roll=15)
    result = measure_colored_tissue(photo, scale="marker:30")
    leaf = result.leaves.iloc[0]
    assert leaf["organ_mm2"] == pytest.approx(np.pi * 80 * 25, rel=0.02)
    assert [leaf["length_mm"], leaf["width_mm"]] == pytest.approx([160, 50], rel=0.02)
    assert leaf["severity_percent"] == pytest.approx(100 * 15**2 / (80 * 25), abs=0.3)
    assert result.lesions["area_mm2"].tolist() == pytest.approx([np.pi * 15**2], rel=0.03)
    assert result.mask("0").shape == photo.shape[:2]
    assert leaf["organ_pixels"] == pytest.approx(np.count_nonzero(result.mask("0")), abs=3)


@pytest.mark.parametrize("scale", ["marker:20", "square:20", "card"])
def test_a_photo_without_its_reference_keeps_its_severity(scale):
    page = scenes.create_page(320, 240)
    draw_ellipse(page, (160, 120), (100, 50), lesion_radius=20)
    photo = measure_colored_tissue(page, scale=scale).photos.iloc[0]
    assert photo["severity_percent"] == pytest.approx(8, abs=0.5)
    assert np.isnan(photo["organ_mm2"])
    assert "no_scale" in photo["flags"]
    assert "was found" in photo["reason"]


def test_a_green_square_gives_the_scale_and_is_no_leaf():
    page = scenes.create_page(640, 400)
    area_pixels = scenes.paste_leaf(page, 200, 40, 420)
    scenes.paste_image(page, np.full((100, 100, 3), GREEN), 40, 250)
    scenes.paste_image(page, scenes.draw_qr_code("=Rosé; 小麦", 4), 30, 30)
    result = measure_severity(scenes.photograph_page(page), scale="square:20", setting="plain")
    assert result.leaves["organ_mm2"].tolist() == pytest.approx([area_pixels / 25], rel=0.1)
    assert result.photos["pixels_per_mm"].tolist() == pytest.approx([5], rel=0.005)
    assert result.photos["qr_text"].tolist() == ["=Rosé; 小麦"]


@pytest.mark.parametrize(
    ("scale", "second_side", "message"),
    [("marker", 70, "differ in size"), ("square", 70, "different sizes")],
)
def test_references_of_two_sizes_give_no_scale(scale, second_side, message):
    page = scenes.create_page(400, 200)
    for x, side in ((30, 100), (250, second_side)):
        square = np.full((side, side, 3), (200, 30, 30))
        scenes.paste_image(
            page, scenes.draw_marker(1, side) if scale == "marker" else square, x, 40
        )
    references = find_references(page, ScaleSource(scale, 20), has_grid=False)
    assert references.plane is None
    assert message in references.problems["no_scale"]


def test_a_card_corrects_colors_and_a_smaller_model_needs_its_size():
    page = scenes.create_page(800, 500)
    scenes.paste_image(page, scenes.draw_color_card(44, 12), 30, 30)
    draw_ellipse(page, (600, 350), (120, 60))
    warm = find_references(
        scenes.photograph_page(page, light="warm"), ScaleSource("card"), has_grid=False
    )
    cool = find_references(
        scenes.photograph_page(page, light="cool"), ScaleSource("card", 11), has_grid=False
    )
    for references in (warm, cool):
        assert references.rgb[330:370, 550:650].mean(axis=(0, 1)) == pytest.approx(GREEN, abs=12)
        assert references.erase_objects()[50:250, 50:350].std(axis=(0, 1)).max() < 5
    assert np.abs(warm.rgb[330:370, 550:650] - cool.rgb[330:370, 550:650].astype(int)).mean() < 2.5
    assert "card:12" in warm.problems["no_scale"]
    assert abs(
        np.linalg.det(cool.plane.homography) / cool.plane.homography[2, 2] ** 3
    ) == pytest.approx(1 / 16, rel=0.03)


def test_scales_are_parsed(tmp_path):
    names = ["june/a.jpg", "june/b.jpg", "july/a.jpg", "other.jpg"]
    path = tmp_path / "scales.csv"
    path.write_text("File;DPI;pixels per mm\njune;254;\njuly/a;;12,5\n")
    table = parse_scale(path, names)
    assert [table.get_pixels_per_mm(name, None) for name in names] == [10, 10, 12.5, None]
    assert parse_scale("254 DPI", names).value == 10
    assert parse_scale("Marker:2,5mm", names) == ScaleSource("marker", 2.5)
    for text in ("marker", "marker:0", "card:x", "0dpi", "missing.csv"):
        with pytest.raises(LeafscoutError, match="scale must be"):
            parse_scale(text, names)
    with pytest.raises(LeafscoutError, match="another scale"):
        parse_scale(pd.DataFrame({"file": ["june", "june/a"], "dpi": [300, 600]}), names)


def test_a_printed_sheet_is_read_back_upside_down_with_an_empty_row(tmp_path):
    design = pd.DataFrame(
        {
            "qr_text": "Tray 1",
            "well": ["A1", "A2", "B1", "B2"],
            "plot": range(4),
            "cultivar": list("ABAB"),
        }
    )
    sheets = write_sheets(design, tmp_path, grid="2x2")
    assert sheets.path.read_bytes().startswith(b"%PDF")
    shape = GridShape(2, 2)
    page = scenes.render_page(
        next(draw_sheets(read_labels(design, shape), "a4", shape)), PIXELS_PER_MM
    )
    origin = (np.array([210, 297]) - SHEET_SIZE_MM) / 2 + WORK_AREA_MM[:2]
    for x_fraction, radius_mm in ((0.25, 20), (0.75, 30)):
        center = PIXELS_PER_MM * (origin + np.multiply(WORK_AREA_MM[2:], (x_fraction, 0.75)))
        draw_ellipse(page, center.round().astype(int).tolist(), [PIXELS_PER_MM * radius_mm] * 2)
    photo = scenes.photograph_page(page, tilt=15, roll=180)
    result = measure_colored_tissue(photo, scale="marker:20", grid="2x2")
    assert result.leaves["status"].tolist() == ["empty", "empty", "ok", "ok"]
    assert result.leaves[["row", "column"]].to_numpy().tolist() == [[1, 1], [1, 2], [2, 1], [2, 2]]
    areas = analyse_trial(result, design, trait="organ_mm2").plots["organ_mm2"].tolist()
    assert areas == pytest.approx([np.nan, np.nan, np.pi * 400, np.pi * 900], rel=0.02, nan_ok=True)


def test_cut_out_labels_name_plots_whose_numbers_repeat():
    design = pd.DataFrame({"block": [1, 1, 2, 2], "plot": [1, 2, 1, 2], "treatment": list("ABBA")})
    page = scenes.render_page(next(draw_label_pages(read_labels(design, None), "letter")), 5)
    references = find_references(page[:450], ScaleSource("marker", 20), has_grid=False)
    labels = [code.text for code in references.qr_codes]
    assert labels == ["1-1", "1-2", "2-1", "2-2"]
    assert len(references.markers) == 4
    results = pd.DataFrame({"file": list("abcd"), "qr_text": labels, "severity": [1, 2, 3, 4]})
    assert analyse_trial(results, design).plots["severity_percent"].tolist() == [1, 2, 3, 4]


def test_each_leaf_gets_the_label_beside_it():
    page = scenes.create_page(600, 360)
    for y, text in ((20, "z"), (200, "a")):
        scenes.paste_image(page, scenes.draw_qr_code(text, 4), 20, y)
        draw_ellipse(page, (320, y + 55), (160, 30))
    result = measure_colored_tissue(page)
    assert result.photos["qr_text"].tolist() == ["a;z"]
    assert result.leaves["qr_text"].tolist() == ["z", "a"]


def test_touching_plants_are_divided_between_their_cells():
    page = scenes.create_page(400, 300)
    for row, column in np.ndindex(3, 4):
        width = 52 if row == 1 and column in (1, 2) else 25
        draw_ellipse(page, (50 + 100 * column, 50 + 100 * row), (width, 25))
    leaves = measure_colored_tissue(page, grid=(3, 4), organ="plant").leaves
    assert set(leaves["status"]) == {"ok"}
    assert leaves["organ_pixels"][[5, 6]].tolist() == pytest.approx([np.pi * 52 * 25] * 2, rel=0.07)


def test_an_undetermined_grid_gives_no_cell_a_figure():
    page = scenes.create_page(400, 400)
    for row, column in np.ndindex(2, 3):
        draw_ellipse(page, (100 + 100 * column, 150 + 100 * row), (30, 30))
    result = measure_colored_tissue(page, grid="3x3")
    assert result.leaves["status"].tolist() == ["no_grid"] * 9 + ["ok"] * 6
    assert result.leaves["row"].count() == 9
    assert "2 of the 3 rows" in result.leaves["reason"][0]
    assert result.photos["severity_percent"].tolist() == [0]


def test_the_capture_time_is_recorded(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2024:06:03 10:01:11"
    Image.new("RGB", (40, 30)).save(tmp_path / "a.jpg", exif=exif)
    photos = measure_severity(tmp_path, workers=1).photos
    assert photos["captured_at"].tolist() == ["2024-06-03 10:01:11"]
