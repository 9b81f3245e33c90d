"""Geometry of quadrilaterals, each an array of four (x, y) corners in pixel coordinates."""

import cv2
import numpy as np

from leafscout.arrays import FloatArray, UInt8Array
from leafscout.imaging.resizing import downscale_to_max_side

UNIT_SQUARE = np.array([(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0)])  # clockwise on screen

_EDGE_SAMPLE_RANGE = (0.15, 0.85)  # of an edge's length; corners are rounded by blur
_MAX_EDGE_SAMPLES = 200
_PROFILE_FRACTION = 0.05  # of an edge's length, on each side of the edge
_PROFILE_RADIUS_RANGE = (2.5, 12.0)  # pixels
_PROFILE_SAMPLES = 49
_PLATEAU_SAMPLES = 6  # at each end of a profile
_MIN_EDGE_CONTRAST = 15  # levels
_MIN_CLEAR_FRACTION = 0.6  # of an edge's profiles
_MAX_EDGE_ROUGHNESS = 0.01  # of an edge's length
_ROUGHNESS_ALLOWANCE_PIXELS = 0.2
_REFINEMENT_PASSES = 2


def transform_points(points: FloatArray, homography: FloatArray) -> FloatArray:
    """Apply a 3 × 3 `homography` to `points` of shape (..., 2)."""
    projected = points @ homography[:, :2].T + homography[:, 2]
    return np.asarray(projected[..., :2] / projected[..., 2:])


def compute_homography(source: FloatArray, target: FloatArray) -> FloatArray:
    """Return the 3 × 3 matrix that maps the quadrilateral `source` to `target`."""
    matrix = cv2.getPerspectiveTransform(source.astype(np.float32), target.astype(np.float32))
    return np.asarray(matrix, float)


def expand_quadrilateral(corners: FloatArray, fraction: float) -> FloatArray:
    """Move each edge outwards by `fraction` of the side, in the quadrilateral's own plane."""
    expanded_square = UNIT_SQUARE * (1 + 2 * fraction) - fraction
    return transform_points(expanded_square, compute_homography(UNIT_SQUARE, corners))


def compute_side_length(corners: FloatArray) -> float:
    """Return the side of a square with the area of the quadrilateral."""
    return float(cv2.contourArea(corners.astype(np.float32)) ** 0.5)


def downscale_for_detection(image: UInt8Array, max_side: int) -> tuple[UInt8Array, FloatArray]:
    """Return `image` with sides of at most `max_side`, and the homography back to `image`."""
    downscaled_image = downscale_to_max_side(image, max_side)
    y_factor, x_factor = np.divide(image.shape[:2], downscaled_image.shape[:2])
    homography = np.diag([x_factor, y_factor, 1.0])
    homography[:2, 2] = (homography.diagonal()[:2] - 1) / 2  # coordinates are of pixel centres
    return downscaled_image, homography


def refine_corners(rgb: UInt8Array, corners: FloatArray) -> FloatArray | None:
    """Return the intersections of lines fitted to the edges, or None if an edge is not straight.

    `corners` must be within a few percent of the side of the true corners. Whole edges give a
    tenth of the error of corner detectors, which matters when perspective is extrapolated.
    """
    for _ in range(_REFINEMENT_PASSES):
        lines = []
        for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
            line = _fit_edge(rgb, start, end)
            if line is None:
                return None
            lines.append(line)
        intersections = np.cross(np.roll(lines, 1, axis=0), lines)
        corners = intersections[:, :2] / intersections[:, 2:]
    return corners


def _fit_edge(rgb: UInt8Array, start: FloatArray, end: FloatArray) -> FloatArray | None:
    """Return the homogeneous line of the edge near the segment from `start` to `end`."""
    length = float(np.linalg.norm(end - start))
    normal = np.array([start[1] - end[1], end[0] - start[0]]) / length
    fractions = np.linspace(*_EDGE_SAMPLE_RANGE, min(round(length) + 2, _MAX_EDGE_SAMPLES))
    centers = start + fractions[:, None] * (end - start)
    radius = float(np.clip(_PROFILE_FRACTION * length, *_PROFILE_RADIUS_RANGE))
    offsets = np.linspace(-radius, radius, _PROFILE_SAMPLES)
    positions = (centers[:, None] + offsets[:, None] * normal).astype(np.float32)
    samples = cv2.remap(
        rgb, positions[..., 0], positions[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    profiles = samples.astype(float)
    first_colors = profiles[:, :_PLATEAU_SAMPLES].mean(axis=1)
    steps = profiles[:, -_PLATEAU_SAMPLES:].mean(axis=1) - first_colors
    contrasts = np.linalg.norm(steps, axis=1)
    is_clear = contrasts > max(_MIN_EDGE_CONTRAST, float(np.median(contrasts)) / 2)
    if is_clear.mean() < _MIN_CLEAR_FRACTION:
        return None
    # The area under a normalised step profile gives the position of the step.
    projections = np.einsum("pks,ps->pk", profiles - first_colors[:, None], steps)[is_clear]
    levels = projections / contrasts[is_clear, None] ** 2
    edge_offsets = radius - np.trapezoid(levels, offsets, axis=1)
    points = centers[is_clear] + edge_offsets[:, None] * normal
    fit = cv2.fitLine(points.astype(np.float32), cv2.DIST_HUBER, 0, 0.001, 0.0001)
    direction_x, direction_y, x, y = fit.ravel().astype(float)
    line = np.array([-direction_y, direction_x, direction_y * x - direction_x * y])
    roughness = np.median(np.abs(points @ line[:2] + line[2]))
    is_straight = roughness < _MAX_EDGE_ROUGHNESS * length + _ROUGHNESS_ALLOWANCE_PIXELS
    return line if is_straight else None
