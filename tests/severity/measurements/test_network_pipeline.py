"""The tissue network on synthetic leaves, whose seeds are outside its training corpus."""

import cv2
import numpy as np
import pytest

from leafscout import measure_severity
from leafscout.demo.synthetic_leaves import LeafStyle, draw_leaf, generate_smooth_noise
from leafscout.severity.measurements.measurement import compute_percentages
from leafscout.severity.measurements.network_pipeline import NetworkAnalysis
from leafscout.severity.options import SeverityOptions
from leafscout.severity.tissue.classes import Tissue

pytestmark = pytest.mark.slow

BACKDROP_COLORS = [(250, 250, 250), (150, 150, 155), (60, 80, 180), (15, 15, 18), (200, 60, 160)]
RED_LEAF_XFAIL = pytest.mark.xfail(strict=False, reason="the weights overestimate lesions on red")


def measure_image(rgb, **options):
    return NetworkAnalysis(np.ascontiguousarray(rgb), SeverityOptions(**options)).measure_organs()


def measure_percent(rgb):
    return measure_image(np.ascontiguousarray(rgb)).severity_percent


def add_glare(rgb):
    highlight = cv2.circle(np.zeros_like(rgb), (400, 300), 45, (220, 220, 220), -1)
    return cv2.add(rgb, cv2.blur(highlight, (41, 41)))


@pytest.mark.parametrize(
    ("percent", "setting"),
    [(10, "auto"), (0, "plain"), (10, "plain")],
)
def test_severity_and_area_are_recovered(percent, setting):
    leaf = draw_leaf(percent, style=LeafStyle(spot_scale=0.04, has_ruler=True), seed=percent)
    measurement = measure_image(leaf.rgb, setting=setting)
    (specimen,) = measurement.specimens
    assert measurement.severity_percent == pytest.approx(leaf.severity_percent, abs=3)
    assert specimen.area == pytest.approx(np.count_nonzero(leaf.tissue), rel=0.03)


def test_a_color_cast_changes_little():
    rgb = draw_leaf(20).rgb
    warm_rgb = cv2.transform(rgb, np.diag([1, 0.9, 0.75]))
    expected = measure_image(rgb).severity_percent
    assert measure_image(warm_rgb).severity_percent == pytest.approx(expected, abs=1)


@pytest.mark.parametrize("organ", ["leaf", "plant"])
def test_small_leaves_get_rows_in_reading_order(organ):
    tiles = [draw_leaf(40 * (index % 2), width=200, seed=index).rgb for index in range(30)]
    tiles = [cv2.copyMakeBorder(tile, 20, 20, 20, 20, cv2.BORDER_REPLICATE) for tile in tiles]
    sheet = np.vstack([np.hstack(tiles[start : start + 6]) for start in range(0, 30, 6)])
    leaves = measure_severity(sheet, organ=organ).leaves
    assert (leaves["severity_percent"] > 20).tolist() == [False, True] * 15


@pytest.mark.parametrize(
    ("percent", "chlorosis_fraction", "backdrop_color"),
    list(zip([3, 15, 40, 65, 90], [0, 1, 0.3, 0.7, 0.5], BACKDROP_COLORS, strict=True)),
)
def test_any_severity_is_recovered(percent, chlorosis_fraction, backdrop_color):
    style = LeafStyle(
        chlorosis_fraction=chlorosis_fraction, backdrop_color=backdrop_color, spot_scale=0.04
    )
    leaf = draw_leaf(percent, style=style, width=480, seed=percent)
    assert measure_percent(leaf.rgb) == pytest.approx(leaf.severity_percent, abs=4)


@pytest.mark.parametrize("backdrop_color", BACKDROP_COLORS)
def test_shadow_glare_veins_stalk_and_ruler_are_not_disease(backdrop_color):
    leaf = draw_leaf(
        0, style=LeafStyle(backdrop_color=backdrop_color, has_glare=True, has_ruler=True)
    )
    measurement = measure_image(leaf.rgb)
    assert len(measurement.specimens) == 1
    assert measurement.severity_percent < 0.5
    assert measurement.specimens[0].area == pytest.approx((leaf.tissue > 0).sum(), rel=0.02)


@pytest.mark.parametrize("label_color", [(250, 225, 70), (240, 140, 40), (255, 255, 255)])
def test_paper_label_is_not_a_leaf(label_color):
    rgb = draw_leaf(0, style=LeafStyle(backdrop_color=(205, 205, 205))).rgb
    cv2.rectangle(rgb, (20, 490), (260, 585), label_color, -1)
    cv2.putText(rgb, "Plot 12", (35, 550), 0, 1.5, (20, 20, 90), 3)
    measurement = measure_image(rgb)
    assert len(measurement.specimens) == 1
    assert measurement.severity_percent < 0.5


@pytest.mark.parametrize(("chlorosis_fraction", "tissue_name"), [(0, "necrotic"), (1, "chlorotic")])
def test_fully_brown_or_yellow_leaf_is_near_100_percent(chlorosis_fraction, tissue_name):
    leaf = draw_leaf(100, style=LeafStyle(chlorosis_fraction=chlorosis_fraction))
    percentages = compute_percentages(measure_image(leaf.rgb).specimens)
    assert getattr(percentages, tissue_name) > 95


@pytest.mark.parametrize("backdrop_color", BACKDROP_COLORS[::2])
def test_holes_count_as_eaten(backdrop_color):
    leaf = draw_leaf(0, hole_count=4, style=LeafStyle(backdrop_color=backdrop_color))
    percentages = compute_percentages(measure_image(leaf.rgb).specimens)
    assert percentages.eaten == pytest.approx(leaf.severity_percent, abs=1)


def test_lesion_on_the_margin_is_counted():
    leaf = draw_leaf(0)
    tip = (leaf.tissue > 0) & (np.arange(800) > 590)
    leaf.rgb[tip] = (105, 65, 40)
    expected = 100 * tip.sum() / (leaf.tissue > 0).sum()
    assert measure_percent(leaf.rgb) == pytest.approx(expected, abs=1)


def test_tiny_spots_in_a_large_photo_are_detected():
    leaf = draw_leaf(0, width=3200)
    spots = [(x, y) for x in range(1200, 2200, 100) for y in (850, 1330)]
    for spot in spots:
        cv2.circle(leaf.rgb, spot, 6, (112, 60, 35), -1)
    measurement = measure_image(leaf.rgb)
    assert all(measurement.tissue[y, x] == Tissue.NECROTIC for x, y in spots)
    assert (measurement.tissue == Tissue.NECROTIC).sum() < 2 * len(spots) * np.pi * 6**2


def test_leaves_are_measured_separately_in_reading_order():
    expected = [40, 0, 100, 10]
    images = [draw_leaf(percent, width=500, seed=percent).rgb for percent in expected]
    measurement = measure_image(np.vstack([np.hstack(images[:2]), np.hstack(images[2:])]))
    severities = [compute_percentages([specimen]).severity for specimen in measurement.specimens]
    assert severities == pytest.approx(expected, abs=2.5)


@pytest.mark.xfail(strict=False, reason="the weights find no leaf in a drawn close-up")
def test_leaf_that_fills_the_frame_is_measured():
    leaf = draw_leaf(20, width=1600, seed=3)
    window = np.s_[430:690, 550:950]
    assert leaf.tissue[window].all()
    expected = 100 * (leaf.tissue[window] > 1).mean()
    assert measure_percent(leaf.rgb[window]) == pytest.approx(expected, abs=2)


@pytest.mark.parametrize(
    ("color", "shape"),
    [
        *(
            (color, (300, 400))
            for color in [(255, 255, 255), (0, 0, 0), (120, 85, 55), (60, 135, 50)]
        ),
        *(((40, 60, 170), shape) for shape in [(1, 1), (3, 500), (17, 900), (20, 20)]),
    ],
)
def test_empty_backdrop_has_no_severity(color, shape):
    noise = np.random.default_rng(0).normal(0, 3, (*shape, 3))
    measurement = measure_image((noise + color).clip(0, 255).astype(np.uint8))
    assert measurement.status in ("no_plant", "greyscale", "too_dark")
    assert measurement.severity_percent is None
    assert not measurement.mask.any()


def test_grayscale_photo_has_its_own_status():
    gray = np.repeat(draw_leaf(20).rgb[..., 1:2], 3, axis=2)
    assert measure_image(gray).status == "greyscale"


@pytest.mark.parametrize(
    ("expected_flags", "degrade"),
    [
        ((), lambda rgb: rgb),
        (("blurred",), lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 6)),
        (("dark",), lambda rgb: rgb // 5),
        (("cut_off",), lambda rgb: rgb[:, :500].copy()),
        (("glare",), add_glare),
    ],
)
def test_degraded_photos_are_flagged(expected_flags, degrade):
    assert measure_image(degrade(draw_leaf(10).rgb)).flags == expected_flags


@pytest.mark.parametrize(
    "leaf_color", [(105, 45, 115), pytest.param((140, 35, 55), marks=RED_LEAF_XFAIL)]
)
def test_purple_or_red_leaf_is_diseased_only_at_its_lesions(leaf_color):
    style = LeafStyle(
        leaf_color=leaf_color,
        vein_color=tuple(1.2 * channel for channel in leaf_color),
        necrosis_color=(170, 130, 70),
        chlorosis_fraction=0,
    )
    healthy = measure_image(draw_leaf(0, style=style).rgb)
    assert healthy.severity_percent < 1
    assert measure_percent(draw_leaf(15, style=style).rgb) == pytest.approx(15, abs=3)


def test_mildew_on_a_green_leaf_is_detected():
    # On a white backdrop, a white colony on the margin looks like a bite.
    leaf = draw_leaf(0, style=LeafStyle(backdrop_color=(60, 80, 180)))
    rng = np.random.default_rng(0)
    leaf_mask = leaf.tissue > 0
    density = (2 * generate_smooth_noise(leaf_mask.shape, 30, rng) - 1.2).clip(0, 0.7) * leaf_mask
    alpha = (density * (1 + 0.2 * generate_smooth_noise(density.shape, 2, rng))).clip(0, 1)
    rgb = leaf.rgb + ((215, 218, 220) - leaf.rgb.astype(float)) * alpha[..., None]
    dense_percent = 100 * (density > 0.5).sum() / leaf_mask.sum()
    covered_percent = 100 * (density > 0).sum() / leaf_mask.sum()
    percentages = compute_percentages(measure_image(rgb.astype(np.uint8)).specimens)
    assert dense_percent < percentages.severity < covered_percent
    assert percentages.mildew > percentages.severity / 2


def measure_leaf_with_yellow_margin(transition_pixels):
    leaf = draw_leaf(0)
    distance = cv2.distanceTransform(leaf.tissue, cv2.DIST_L2, 5)
    alpha = ((0.5 + (30 - distance) / transition_pixels).clip(0, 1) * (distance > 0))[..., None]
    return measure_image((leaf.rgb + ((215, 195, 70) - leaf.rgb) * alpha).astype(np.uint8))


@pytest.mark.xfail(strict=False, reason="the weights count a variegated margin")
def test_sharp_yellow_margin_is_variegation():
    measurement = measure_leaf_with_yellow_margin(transition_pixels=0.5)
    assert measurement.severity_percent < 2


def test_gradual_yellow_margin_is_disease():
    measurement = measure_leaf_with_yellow_margin(transition_pixels=45)
    assert measurement.severity_percent > 15
