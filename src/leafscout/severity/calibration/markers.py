"""Detection of ArUco 4×4 markers, and the plane that they lie in."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from leafscout.arrays import FloatArray, RgbImage
from leafscout.severity.calibration.planes import Plane
from leafscout.severity.calibration.quadrilaterals import (
    UNIT_SQUARE,
    compute_homography,
    compute_side_length,
    downscale_for_detection,
    refine_corners,
    transform_points,
)

MARKER_DICTIONARY = cv2.aruco.DICT_4X4_1000  # the dictionaries of 50, 100 and 250 are its prefixes

_DETECTION_SIDE_PIXELS = 1600
_MIN_SIDE_PIXELS = 16
_CORNER_ERROR_PIXELS = 0.05  # the standard error of `refine_corners` on a sharp JPEG
_MAX_MISFIT_FRACTION = 0.015  # of a marker's side: the largest distance of a corner from the fit
_PLANE_PARAMETER_COUNT = 5


@dataclass(frozen=True, eq=False)
class Marker:
    """A marker in an image."""

    identifier: int
    corners: FloatArray  # (4, 2), clockwise from the marker's own top left


def detect_markers(rgb: RgbImage) -> list[Marker]:
    """Return the markers with straight edges in an image of shape (height, width, 3)."""
    downscaled_rgb, to_image = downscale_for_detection(rgb, _DETECTION_SIDE_PIXELS)
    detector = cv2.aruco.ArucoDetector(cv2.aruco.getPredefinedDictionary(MARKER_DICTIONARY))
    outlines, identifiers, _ = detector.detectMarkers(
        cv2.cvtColor(downscaled_rgb, cv2.COLOR_RGB2GRAY)
    )
    markers = []
    for index, outline in enumerate(outlines):
        corners = refine_corners(rgb, transform_points(np.asarray(outline[0], float), to_image))
        if corners is not None and compute_side_length(corners) >= _MIN_SIDE_PIXELS:
            markers.append(Marker(int(identifiers.ravel()[index]), corners))
    return sorted(markers, key=lambda marker: -compute_side_length(marker.corners))


def fit_marker_plane(markers: Sequence[Marker], side_mm: float) -> Plane | None:
    """Return the plane in which all `markers` are squares of `side_mm`, or None if there is none.

    Their positions in the plane need not be known. A minority that does not fit is left out.
    """
    outlines = np.array([marker.corners for marker in markers])
    while True:
        plane, misfits = _fit_squares(outlines, side_mm)
        if misfits.max() <= _MAX_MISFIT_FRACTION:
            return plane
        if 2 * (len(outlines) - 1) <= len(markers):
            return None
        outlines = np.delete(outlines, misfits.argmax(), axis=0)


def _fit_squares(outlines: FloatArray, side_mm: float) -> tuple[Plane, FloatArray]:
    """Return the least-squares plane, and each outline's misfit as a fraction of its side."""
    from scipy.optimize import least_squares  # slow to import

    square = UNIT_SQUARE - UNIT_SQUARE.mean(axis=0)
    complex_square = square @ [1, 1j]
    reference = outlines[np.argsort([compute_side_length(o) for o in outlines])[len(outlines) // 2]]
    initial_homography = compute_homography(reference, square)

    def build_homography(parameters: FloatArray) -> FloatArray:
        # Rotation and translation are not parameters: they change no length.
        x_stretch, y_stretch, shear, x_slope, y_slope = parameters
        update = [[x_stretch, shear, 0], [0, y_stretch, 0], [x_slope, y_slope, 0]]
        return np.asarray((np.eye(3) + update) @ initial_homography)

    def compute_residuals(parameters: FloatArray) -> FloatArray:
        points = transform_points(outlines, build_homography(parameters)) @ [1, 1j]
        points -= points.mean(axis=1, keepdims=True)
        rotations = np.exp(1j * np.angle(points @ complex_square.conj()))
        differences = points - rotations[:, None] * complex_square
        return np.concatenate([differences.real, differences.imag], axis=1).ravel()

    fit = least_squares(compute_residuals, np.zeros(_PLANE_PARAMETER_COUNT), x_scale="jac")
    residual_df = _PLANE_PARAMETER_COUNT * (len(outlines) - 1)
    corner_error = max(
        _CORNER_ERROR_PIXELS / compute_side_length(reference),
        (2 * fit.cost / residual_df) ** 0.5 if residual_df else 0,
    )
    _, singular_values, axes = np.linalg.svd(fit.jac, full_matrices=False)
    steps = corner_error * axes / singular_values[:, None]
    to_mm = np.diag([side_mm, side_mm, 1])
    plane = Plane(
        to_mm @ build_homography(fit.x),
        np.array([to_mm @ build_homography(fit.x + step) for step in steps]),
    )
    return plane, np.abs(fit.fun).reshape(len(outlines), -1).max(axis=1)
