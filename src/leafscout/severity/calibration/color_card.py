"""Detection of a 24-patch colour card, and the colour correction that it gives."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from leafscout.arrays import FloatArray, IntArray, RgbImage
from leafscout.imaging import masks
from leafscout.severity.calibration.planes import Plane
from leafscout.severity.calibration.quadrilaterals import (
    UNIT_SQUARE,
    compute_homography,
    compute_side_length,
    downscale_for_detection,
    refine_corners,
    transform_points,
)

_ROW_COUNT = 4
_COLUMN_COUNT = 6
_DETECTION_SIDE_PIXELS = 1600
# The card's plane has the distance between patch centres as its unit.
_PATCH_CENTERS = np.mgrid[:_ROW_COUNT, :_COLUMN_COUNT].reshape(2, -1).T[:, ::-1].astype(float)
_MIDPOINT = UNIT_SQUARE.mean(axis=0)
_CENTERED_SQUARE = UNIT_SQUARE - _MIDPOINT
_SEARCH_SIDE = 1.1
_SEARCH_PIXELS = 66
_OUTLINE_MARGIN = 0.8  # from the centre of an outer patch
_MIN_MEASURED_PATCHES = 12
_UNCLIPPED_RANGE = (0.0, 0.98)  # of linear intensity
_MIN_UNCLIPPED_PATCHES = 12
_MAX_COLOR_ERROR = 10.0  # root mean square CIEDE2000, after correction
_MAX_LINEAR_LEVEL = 2**16 - 1


@dataclass(frozen=True, eq=False)
class ColorCard:
    """A card in an image.

    Attributes
    ----------
    outline : ndarray of shape (4, 2)
        The corners of the patches and their border, in pixels.
    colors : ndarray of shape (24, 3)
        The sRGB colour of each patch, from 0 to 255, starting at dark skin.
    patches : dict of int to ndarray of shape (4, 2)
        The corners of each patch that has straight edges, by its index in `colors`.
    """

    outline: FloatArray
    colors: FloatArray
    patches: dict[int, FloatArray]


def detect_color_card(rgb: RgbImage) -> ColorCard | None:
    """Return the best-matching card in an image of shape (height, width, 3), if there is one."""
    image, to_image = downscale_for_detection(rgb, _DETECTION_SIDE_PIXELS)
    detector = cv2.mcc.CCheckerDetector.create()
    detector.setColorChartType(cv2.mcc.MCC24)
    if not detector.process(cv2.cvtColor(image, cv2.COLOR_RGB2BGR)):
        return None
    checker = detector.getBestColorChecker()
    sample_outlines = np.asarray(checker.getColorCharts(), float).reshape(-1, len(UNIT_SQUARE), 2)
    centers = transform_points(sample_outlines.mean(axis=1), to_image)
    homography = np.asarray(cv2.findHomography(_PATCH_CENTERS, centers)[0], float)
    colors = np.asarray(checker.getChartsRGB(False), float).reshape(-1, 3)
    patches = {
        index: corners
        for index, color in enumerate(colors)
        if (corners := _outline_patch(rgb, homography, _PATCH_CENTERS[index], color)) is not None
    }
    extent = _PATCH_CENTERS[-1] + 2 * _OUTLINE_MARGIN
    outline = transform_points(UNIT_SQUARE * extent - _OUTLINE_MARGIN, homography)
    return ColorCard(outline, colors, patches)


def _outline_patch(
    rgb: RgbImage, homography: FloatArray, center: FloatArray, color: FloatArray
) -> FloatArray | None:
    """Return the corners of the patch near `center`, which OpenCV locates only roughly."""
    cell = transform_points(center + _SEARCH_SIDE * _CENTERED_SQUARE, homography)
    to_image = compute_homography(UNIT_SQUARE * _SEARCH_PIXELS, cell)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    view = cv2.warpPerspective(rgb, to_image, (_SEARCH_PIXELS, _SEARCH_PIXELS), flags=flags)
    # The border is nearly black, so the edge is at half the distance to black.
    is_patch = np.linalg.norm(view - color, axis=2) < np.linalg.norm(color) / 2
    labels, stats = masks.label_components_with_stats(is_patch)
    if len(stats) == 1:
        return None
    largest_label = stats[1:, cv2.CC_STAT_AREA].argmax() + 1
    rows, columns = np.nonzero(labels == largest_label)
    side = np.sqrt(len(rows))
    corners = _CENTERED_SQUARE * side + [columns.mean(), rows.mean()]
    return refine_corners(rgb, transform_points(corners, to_image))


def fit_card_plane(card: ColorCard, patch_side_mm: float) -> tuple[Plane, float] | None:
    """Return the card's plane, and its patches' side as a fraction of the distance between them.

    The result is None if too few patches have straight edges.
    """
    if len(card.patches) < _MIN_MEASURED_PATCHES:
        return None
    outlines = np.array(list(card.patches.values()))
    # Bright patches seem larger than dark ones, but their centres are unbiased.
    centers = np.array(
        [
            transform_points(_MIDPOINT, compute_homography(UNIT_SQUARE, corners))
            for corners in outlines
        ]
    )
    card_centers = _PATCH_CENTERS[list(card.patches)]
    homography = np.asarray(cv2.findHomography(centers, card_centers)[0], float)
    sides = [compute_side_length(corners) for corners in transform_points(outlines, homography)]
    patch_fraction = float(np.median(sides))
    pitch_mm = patch_side_mm / patch_fraction
    to_mm = np.diag([pitch_mm, pitch_mm, 1])
    jackknife_homographies = [
        cv2.findHomography(np.delete(centers, index, 0), np.delete(card_centers, index, 0))[0]
        for index in range(len(centers))
    ]
    return Plane(to_mm @ homography, to_mm @ np.array(jackknife_homographies)), patch_fraction


def fit_color_matrix(card: ColorCard) -> FloatArray | None:
    """Return the 3 × 3 matrix that corrects linear RGB, or None if the patches are unusable."""
    linear_colors = _decode_srgb(card.colors / 255)
    if np.count_nonzero(linear_colors.max(axis=1) < _UNCLIPPED_RANGE[1]) < _MIN_UNCLIPPED_PATCHES:
        return None
    model = cv2.ccm.ColorCorrectionModel(linear_colors[:, None], cv2.ccm.COLORCHECKER_MACBETH)
    model.setRGB(False)  # do not swap the channels, which are already in the order R, G, B
    model.setLinearization(cv2.ccm.LINEARIZATION_IDENTITY)
    model.setSaturatedThreshold(*_UNCLIPPED_RANGE)
    matrix = np.asarray(model.compute(), float)
    return matrix.T if model.getLoss() <= _MAX_COLOR_ERROR else None


def correct_colors(rgb: RgbImage, matrix: FloatArray) -> RgbImage:
    """Apply the result of `fit_color_matrix` to an sRGB image."""
    decoding_table, encoding_table = _build_transfer_tables()
    linear_rgb = cv2.transform(cv2.LUT(rgb, decoding_table), matrix)
    return np.asarray(encoding_table[np.asarray(linear_rgb, np.uint16)], np.uint8)


@cache
def _build_transfer_tables() -> tuple[IntArray, IntArray]:
    """Return the tables from 8-bit sRGB to 16-bit linear intensity, and back."""
    levels = np.arange(256)
    linear_levels = _decode_srgb(levels / 255) * _MAX_LINEAR_LEVEL
    encoded_levels = np.interp(np.arange(_MAX_LINEAR_LEVEL + 1), linear_levels, levels)
    return linear_levels.round().astype(np.uint16), encoded_levels.round().astype(np.uint8)


def _decode_srgb(values: FloatArray) -> FloatArray:
    """Apply the transfer function of IEC 61966-2-1 to `values` from 0 to 1."""
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
