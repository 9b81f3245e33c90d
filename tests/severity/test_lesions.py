"""The lesion table, the leaves' dimensions, and the options that select what is counted."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pytest import approx

from leafscout import LeafscoutError, measure_severity
from leafscout.demo.synthetic_leaves import draw_leaf
from leafscout.severity import photo_task
from leafscout.severity.ordinal_scale import parse_classes
from leafscout.severity.tissue.classes import Tissue
from tests.support.commands import run_command
from tests.support.label_maps import DISC_RADIUS, draw_discs, paint_circle, render_tissue

DISC_AREA = np.count_nonzero(draw_discs()) // 2
uses_exact_classifier = pytest.mark.usefixtures("exact_classifier")


def measure_tissue(tissue, **options):
    return measure_severity(render_tissue(tissue), workers=1, **options)


@uses_exact_classifier
def test_command_writes_size_position_shape_and_color(tmp_path):
    Image.fromarray(render_tissue(draw_discs())).save(tmp_path / "a.png")
    options = ["--scale", "10", "--classes", "0,2,25,100"]
    assert run_command("severity", tmp_path, "--out", tmp_path / "out", *options).exit_code == 0
    lesions = pd.read_csv(tmp_path / "out/lesions.csv")
    assert lesions["symptom"].tolist() == ["necrotic", "chlorotic", "mildew", "eaten"]
    assert lesions["lesion"].tolist() == [1, 2, 3, 4]
    assert lesions["pixels"].tolist() == [400, 300, 200, 100]
    expected = {
        **{"leaf": 1, "area_mm2": 4, "length_mm": 4, "width_mm": 1, "perimeter_mm": 10},
        **{"x": 70, "y": 60, "width": 40, "height": 10, "centroid_x": 90, "centroid_y": 65},
        **{"circularity": 0.505, "colour_l": 31.1, "colour_a": 19.5, "colour_b": 27.9},
    }
    assert lesions.loc[0, list(expected)].to_dict() == approx(expected, rel=0.02)
    assert lesions["colour"].fillna("").tolist() == ["#6e3c1e", "#d2c832", "#dce1d7", ""]
    leaves = pd.read_csv(tmp_path / "out/leaves.csv")
    assert leaves["lesion_count"].tolist() == [4, 0]
    assert leaves["lesions_per_cm2"].tolist() == approx([4e4 / DISC_AREA, 0], abs=1e-3)
    assert leaves["mean_lesion_mm2"].tolist() == approx([2.5, np.nan], nan_ok=True)
    dimensions = leaves.loc[1, ["length_mm", "width_mm", "perimeter_mm"]].tolist()
    assert dimensions == approx([16, 16, 16 * np.pi], rel=0.015)
    assert leaves.loc[1, "colour"] == "#3c8228"
    assert leaves["severity_class"].tolist() == [2, 0]


@uses_exact_classifier
def test_halo_joins_its_lesion_and_an_enclosed_spot_is_separate():
    tissue = draw_discs()[:, 200:].copy()
    for radius, value in [(40, Tissue.CHLOROTIC), (38, Tissue.NECROTIC), (20, Tissue.HEALTHY)]:
        paint_circle(tissue, 100, 100, radius, value)
    paint_circle(tissue, 100, 100, 5, Tissue.MILDEW)
    lesions = measure_tissue(tissue).lesions
    assert lesions["symptom"].tolist() == ["necrotic", "mildew"]
    assert lesions["pixels"].sum() == np.count_nonzero(tissue > Tissue.HEALTHY)


@uses_exact_classifier
def test_default_minimum_lesion_does_not_follow_resolution():
    tissue = draw_discs()
    tissue[140:143, 90:120:4] = Tissue.NECROTIC  # 3 pixels each: under the minimum
    tissue[150:155, 90:120:10] = Tissue.NECROTIC
    for zoom in (1, 3):
        result = measure_tissue(tissue.repeat(zoom, axis=0).repeat(zoom, axis=1))
        assert result.photos.loc[0, "lesion_count"] == len(result.lesions) == 7


@uses_exact_classifier
@pytest.mark.parametrize("min_lesion", ["300px", "3 mm²", "1.2%"])
def test_small_lesions_add_to_severity_but_are_not_counted(min_lesion):
    result = measure_tissue(draw_discs(), min_lesion=min_lesion, scale=10)
    assert result.lesions["pixels"].tolist() == [400, 300]
    assert result.leaves.loc[0, "severity_percent"] == approx(1e5 / DISC_AREA, abs=1e-3)


@uses_exact_classifier
def test_sizes_in_millimeters_follow_each_photos_scale(tmp_path):
    image = Image.fromarray(render_tissue(draw_discs()))
    image.save(tmp_path / "a.png", dpi=(254, 254))
    image.save(tmp_path / "b.png")
    options = {"out": tmp_path / "out", "workers": 1}
    photos = measure_severity(tmp_path, min_lesion="2.5mm2", scale="scanner", **options).photos
    assert photos["lesion_count"].tolist() == [2, pd.NA]
    assert photos["flags"].tolist() == ["", "no_scale"]
    photos = measure_severity(tmp_path, min_lesion="2.5mm2", scale=5, **options).photos
    assert photos["lesion_count"].tolist() == [4, 4]
    photos = measure_severity(tmp_path, trim_rim="1mm", scale="scanner", **options).photos
    assert photos["status"].tolist() == ["ok", "no_scale"]


@uses_exact_classifier
def test_options_and_lesions_are_in_original_pixels(tmp_path, monkeypatch):
    monkeypatch.setattr(photo_task, "MEASURED_SHORT_SIDE", 200)
    tissue = draw_discs().repeat(2, axis=0).repeat(2, axis=1)
    Image.fromarray(render_tissue(tissue)).save(tmp_path / "a.png")
    result = measure_severity(
        tmp_path, roi=(10, 10, 380, 380), min_lesion="1500px", trim_rim="20px"
    )
    columns = ["pixels", "x", "y", "length_px", "centroid_x"]
    assert result.lesions[columns].to_numpy().tolist() == [[1600, 140, 120, 80, 180]]
    assert result.leaves["length_px"].tolist() == approx([280], rel=0.02)


@uses_exact_classifier
def test_other_symptoms_count_as_healthy():
    result = measure_tissue(draw_discs(), symptoms="eaten, necrotic")
    leaf = result.leaves.iloc[0]
    assert leaf["organ_pixels"] == DISC_AREA
    assert leaf["severity_percent"] == approx(100 * 500 / DISC_AREA, abs=1e-3)
    assert leaf[["chlorotic_percent", "mildew_percent", "severity_low"]].isna().all()
    assert result.lesions["symptom"].tolist() == ["necrotic", "eaten"]
    assert np.count_nonzero(result.mask("0") > 1) == 500


@uses_exact_classifier
@pytest.mark.parametrize("trim_rim", ["10%", "8px", "2mm"])
def test_rim_is_trimmed_from_outlines_but_not_around_holes(trim_rim):
    tissue = draw_discs()
    paint_circle(tissue, 300, 100, DISC_RADIUS, Tissue.NECROTIC)
    paint_circle(tissue, 300, 100, DISC_RADIUS - 6, Tissue.HEALTHY)
    tissue = tissue[20:]  # both discs touch the frame
    leaves = measure_tissue(tissue, trim_rim=trim_rim, scale=4).leaves
    assert leaves["organ_pixels"].tolist() == approx([0.81 * DISC_AREA] * 2, rel=0.01)
    assert leaves["affected_mm2"].tolist() == approx([1000 / 16, 0], abs=0.01)


@uses_exact_classifier
@pytest.mark.parametrize("roi", ["50%,0,50%,100%", (210, 10, 900, 900)])
def test_only_the_region_of_interest_is_measured(roi):
    result = measure_tissue(draw_discs(), roi=roi)
    assert result.leaves[["x", "y", "lesion_count"]].to_numpy().tolist() == [[220, 20, 0]]
    assert np.array_equal(result.mask("0") > 0, (draw_discs() > 0) & (np.arange(400) >= 200))


@uses_exact_classifier
@pytest.mark.parametrize("options", [{"roi": "500,0,10,10"}, {"trim_rim": "90px"}])
def test_photo_with_nothing_left_has_a_reason_and_no_figure(options):
    photo = measure_tissue(draw_discs(), **options).photos.iloc[0]
    assert photo["status"] == "no_tissue"
    assert "region of interest" in photo["reason"]
    assert pd.isna(photo["severity_percent"])


@uses_exact_classifier
def test_reviews_set_the_class_and_remove_the_lesions_of_excluded_photos(tmp_path):
    (tmp_path / "review.csv").write_text("file,excluded,severity_percent\n0,yes,\n1,,60\n")
    photos = [render_tissue(draw_discs())] * 2
    result = measure_severity(
        photos, review=tmp_path / "review.csv", classes="horsfall-barratt", workers=1
    )
    assert result.photos["severity_class"].tolist() == [pd.NA, 7]
    assert result.lesions["file"].tolist() == ["1"] * 4


@pytest.mark.parametrize(
    ("classes", "percents", "expected"),
    [
        ("Horsfall-Barratt", [0, 0.01, 3, 3.01, 50, 90, 99.99, 100], [1, 2, 2, 3, 6, 9, 11, 12]),
        ("0,5,25,50,100", [0, 0.1, 5, 5.1, 100], [0, 1, 1, 2, 4]),
        ([10, 50], [0, 10, 50, 51], [0, 0, 1, 2]),
    ],
)
def test_classes_include_their_upper_limits_and_their_midpoints(classes, percents, expected):
    scale = parse_classes(classes)
    assert list(map(scale.classify_percent, percents)) == expected
    numbers = list(range(scale.lowest_class, scale.highest_class + 1))
    assert [scale.classify_percent(scale.compute_midpoint(n)) for n in numbers] == numbers


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("symptoms", value) for value in ("rust", "", [])],
        *[("classes", value) for value in ("5,3", "0,5,120", "cobb", "nan", "", 5)],
        *[("min_lesion", value) for value in (5, "-1%", "2mm", "0.5mm2")],
        *[("trim_rim", value) for value in ("150%", "1mm2", "1mm")],
        *[("roi", value) for value in ("1,2,3", "0,0,0,5", (-1, 0, 5, 5))],
    ],
)
def test_invalid_option_is_named(name, value):
    with pytest.raises(LeafscoutError, match=name):
        measure_tissue(draw_discs(), **{name: value})


@pytest.mark.slow
def test_options_apply_to_the_network_without_moving_the_leaf():
    rgb = draw_leaf(20, width=480).rgb
    default = measure_severity(rgb).leaves.iloc[0]
    result = measure_severity(rgb, symptoms=["necrotic"])
    leaf = result.leaves.iloc[0]
    assert leaf["severity_percent"] == default["necrotic_percent"]
    assert leaf["length_px"] == default["length_px"]
    assert len(result.lesions) == leaf["lesion_count"] > 0
