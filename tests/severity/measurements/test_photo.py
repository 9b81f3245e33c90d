"""`measure_photo`, and objects other than leaves, with a network that detects them by colour."""

import cv2
import numpy as np
import pytest

from leafscout import measure_severity
from leafscout.demo.synthetic_leaves import draw_leaf
from leafscout.io.photos.decoding import Photo
from leafscout.severity.measurements.photo import measure_photo
from tests.support.color_network import (
    BACKDROP_COLOR,
    FLOWER_COLOR,
    FRUIT_COLOR,
    LESION_COLOR,
    PEST_COLOR,
)


def draw_fruit(lesion_radius):
    """Return an image of one fruit with a radius of 100 pixels."""
    rgb = np.full((300, 400, 3), BACKDROP_COLOR, np.uint8)
    cv2.circle(rgb, (200, 150), 100, FRUIT_COLOR, -1)
    if lesion_radius:
        cv2.circle(rgb, (190, 140), lesion_radius, LESION_COLOR, -1)
    return rgb


def test_figures_are_in_original_pixels_and_decoder_flags_are_kept():
    leaf = draw_leaf(20, width=400)
    full_size = measure_photo(Photo(leaf.rgb, (400, 300)))
    reduced = measure_photo(Photo(leaf.rgb, (800, 600), flags=("bad_icc",)))
    assert reduced.severity_percent == pytest.approx(20, abs=2)
    assert reduced.flags == (*full_size.flags, "bad_icc")
    assert (
        reduced.compute_figures()["organ_pixels"] == 4 * full_size.compute_figures()["organ_pixels"]
    )
    assert (
        reduced.build_leaf_records()[0]["width"] == 2 * full_size.build_leaf_records()[0]["width"]
    )


@pytest.mark.usefixtures("color_network")
def test_fruit_fallback_measures_a_photo_without_leaves():
    photo = Photo(draw_fruit(lesion_radius=40), (400, 300))
    result = measure_photo(photo)
    assert result.status == "no_leaf"
    assert "no leaf" in result.reason
    assert result.compute_figures() == {}
    result = measure_photo(photo, fruit_fallback=True)
    assert result.status == "ok"
    assert result.severity_percent == pytest.approx(16, abs=4)


@pytest.mark.usefixtures("color_network")
def test_fruit_is_measured_without_an_interval():
    photos = [draw_fruit(lesion_radius=0), draw_fruit(lesion_radius=40)]
    result = measure_severity(photos, organ="fruit")
    table = result.photos
    assert list(table["severity_percent"]) == pytest.approx([0, 16], abs=4)
    assert table["severity_low"].isna().all()
    assert list(table["fruit_pixels"]) == list(table["organ_pixels"])
    assert set(np.unique(result.mask("1"))) == {0, 2, 3}


@pytest.mark.usefixtures("color_network")
def test_fruit_flowers_and_pests_are_counted_and_are_not_disease():
    rgb = draw_leaf(0, width=480).rgb
    cv2.circle(rgb, (50, 310), 35, FRUIT_COLOR, -1)
    cv2.circle(rgb, (430, 310), 30, FLOWER_COLOR, -1)
    cv2.circle(rgb, (250, 165), 15, PEST_COLOR, -1)
    row = measure_severity(rgb, setting="field").photos.iloc[0]
    for name, radius in {"fruit": 35, "flower": 30, "pest": 15}.items():
        assert row[f"{name}_count"] == 1
        assert row[f"{name}_pixels"] == pytest.approx(np.pi * radius**2, rel=0.2)
    assert row["severity_percent"] < 2


@pytest.mark.slow
def test_leaf_has_no_fruit():
    assert measure_severity(draw_leaf(5).rgb, organ="fruit").photos["status"][0] == "no_fruit"
