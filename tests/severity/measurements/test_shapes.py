"""Lengths, widths and perimeters of shapes with known dimensions."""

import cv2
import numpy as np
import pytest
from pytest import approx

from leafscout.severity.measurements.shapes import (
    compute_organ_extents,
    compute_perimeter,
    find_outer_contours,
)

SIDE = 900
POSITIONS = np.linspace(0, 1, 400)
PROFILES = {
    "blunt": np.ones_like(POSITIONS),
    "elliptic": np.sqrt(1 - (2 * POSITIONS - 1) ** 2),
    "tapering": np.minimum(1, 1.5 * (1 - POSITIONS)),
}
# The direction of the midline along its length, in radians.
CURVES = {
    "straight": 0 * POSITIONS,
    "bent": 1.2 * POSITIONS,
    "horseshoe": 4 * POSITIONS,
    "wavy": 0.8 * np.sin(2 * np.pi * POSITIONS),
}


def rasterize_outline(outline):
    """Return the contours of the polygon of complex `outline`, which grows by about 0.5 pixels."""
    points = outline - outline.mean() + SIDE / 2 * (1 + 1j)
    vertices = np.c_[points.real, points.imag].round().astype(np.int32)
    return find_outer_contours(cv2.fillPoly(np.zeros((SIDE, SIDE), np.uint8), [vertices], 1) > 0)


def draw_blade(length, width, profile, curve, angle):
    tangents = np.exp(1j * (CURVES[curve] + angle))
    midline = np.cumsum(tangents) * length / len(tangents)
    offsets = 1j * tangents * PROFILES[profile] * width / 2
    return rasterize_outline(np.concatenate([midline + offsets, (midline - offsets)[::-1]]))


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize(("width", "angle", "tolerance"), [(24, 0.7, 0.025), (120, 2.0, 0.05)])
def test_blade_is_measured_along_its_midline(width, angle, tolerance, profile, curve):
    measured_length, measured_width = compute_organ_extents(
        draw_blade(600, width, profile, curve, angle)
    )
    assert measured_length == approx(600, rel=tolerance)
    assert measured_width == approx(width, abs=2)


@pytest.mark.parametrize("width", [300, 250, 150, 140, 100])
@pytest.mark.parametrize("angle", [0, 0.8])
def test_broad_leaf_has_its_axes_at_any_angle(width, angle):
    contours = draw_blade(300, width, "elliptic", "straight", angle)
    assert compute_organ_extents(contours) == approx((300, width), rel=0.02)


def test_lobed_leaf_is_as_wide_as_its_lobes():
    mask = np.zeros((500, 700), np.uint8)
    cv2.rectangle(mask, (50, 230), (649, 269), 1, cv2.FILLED)
    cv2.rectangle(mask, (330, 150), (369, 349), 1, cv2.FILLED)
    assert compute_organ_extents(find_outer_contours(mask > 0)) == approx((600, 200), rel=0.01)


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (2, 2), (30, 2)])
def test_degenerate_regions_have_their_pixel_extents(shape):
    extents = compute_organ_extents(find_outer_contours(np.ones(shape, bool)))
    assert extents == approx(sorted(shape, reverse=True), abs=0.5)


@pytest.mark.parametrize("radius", [10, 40, 300])
def test_perimeter_of_a_disc(radius):
    distances = np.hypot(*np.indices((SIDE, SIDE)) - SIDE / 2)
    (contour,) = find_outer_contours(distances <= radius)
    assert compute_perimeter(contour) == approx(2 * np.pi * radius, rel=0.025)


@pytest.mark.parametrize("angle", [0, 0.4, np.pi / 4])
def test_perimeter_of_a_rectangle_does_not_depend_on_its_angle(angle):
    (contour,) = draw_blade(400, 100, "blunt", "straight", angle)
    assert compute_perimeter(contour) == approx(1000, rel=0.015)
