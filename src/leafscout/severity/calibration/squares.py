"""Detection of plain coloured squares of known size."""

import cv2
import numpy as np

from leafscout.arrays import FloatArray, RgbImage
from leafscout.imaging import masks
from leafscout.severity.calibration.quadrilaterals import (
    UNIT_SQUARE,
    compute_side_length,
    downscale_for_detection,
    expand_quadrilateral,
    refine_corners,
    transform_points,
)

_DETECTION_SIDE_PIXELS = 1000
_BLUR_SIGMA_PIXELS = 1.0
_MAX_FLAT_RANGE = 12  # levels of any channel, within 3 × 3 pixels of a plain region
_EDGE_WIDTH_PIXELS = 2.0  # by which a plain region is smaller than its square, on each side
_MIN_AREA_PIXELS = 100
_MIN_FILL_FRACTION = 0.93  # of the enclosing quadrilateral
_MAX_DISTORTION = 1.2
_MIN_CHANNEL_RANGE = 40  # levels between a colour's highest and lowest channel
_MAX_BLACK_LEVEL = 70


def detect_squares(rgb: RgbImage) -> list[FloatArray]:
    """Return the corners of each coloured or black square without marks in `rgb`."""
    image, to_image = downscale_for_detection(rgb, _DETECTION_SIDE_PIXELS)
    blurred_image = cv2.GaussianBlur(image, (0, 0), _BLUR_SIGMA_PIXELS)
    ranges = cv2.morphologyEx(blurred_image, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    labels, stats = masks.label_components_with_stats(ranges.max(axis=2) <= _MAX_FLAT_RANGE)
    squares = []
    for label in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= _MIN_AREA_PIXELS) + 1:
        window = masks.convert_box_to_slices(stats[label].tolist(), 0)
        region = labels[window] == label
        color = image[window][region].mean(axis=0)
        if np.ptp(color) < _MIN_CHANNEL_RANGE and color.max() > _MAX_BLACK_LEVEL:
            continue
        hull = cv2.convexHull(cv2.findNonZero(region.view(np.uint8)))
        if len(hull) < len(UNIT_SQUARE):
            continue
        outline = cv2.approxPolyN(hull, 4).reshape(-1, 2) + stats[label, :2].astype(float)
        side = compute_side_length(outline)
        if (
            region.sum() < _MIN_FILL_FRACTION * side**2
            or compute_distortion(outline) > _MAX_DISTORTION
        ):
            continue
        outline = expand_quadrilateral(outline, _EDGE_WIDTH_PIXELS / side)
        corners = refine_corners(rgb, transform_points(outline, to_image))
        if corners is not None and compute_distortion(corners) <= _MAX_DISTORTION:
            squares.append(corners)
    return squares


def compute_distortion(corners: FloatArray) -> float:
    """Return the largest ratio of two sides or of the diagonals, which is 1 for a square."""
    sides = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1)
    diagonals = np.linalg.norm(corners[:2] - corners[2:], axis=1)
    return float(max(sides.max() / max(sides.min(), 1), diagonals.max() / max(diagonals.min(), 1)))
