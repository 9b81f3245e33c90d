"""Length, width and perimeter of a region, from its outer contours. All values are in pixels.

A contour is as from `cv2.findContours` with every point kept: (x, y), of shape (points, 1, 2).
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from leafscout.arrays import BoolArray, FloatArray, IntArray

type _Points = NDArray[np.complex128]  # x + iy

_STAIRCASE_TOLERANCE_PIXELS = 0.95  # a digital straight line deviates from its chord by less
_SAMPLE_COUNT = 1024  # along an outline
_SAMPLE_STEP = 8  # between the samples that are candidates for a tip
_PAIR_COUNT = 16  # of opposite points, by which a pair of tips is scored
_MIDLINE_POINT_COUNT = 64
_CENTERING_ITERATIONS = 4
# Towards a corner or a blunt tip, the distance to the outline falls faster than this.
_MAX_TAPER_SLOPE = 0.5
_MIN_MAIN_PART_FRACTION = 0.9  # of the area; with less, the region has no single midline
_MIN_ELONGATION = 2.0  # length ÷ width, from which the midline is used
# As fractions of the width:
_MIDLINE_STEP = 0.25  # the spacing of the midline's points, which smooths it
_MAX_LOBE_DISTANCE = 0.75  # from the midline; a region that reaches further is lobed


def find_outer_contours(mask: BoolArray) -> Sequence[IntArray]:
    """Return the contours of the parts of `mask`, without those of or within its holes."""
    return cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]


def compute_perimeter(contour: IntArray) -> float:
    """Return the length of the outline, without the bias of the pixel staircase."""
    polygon = cv2.approxPolyDP(contour, _STAIRCASE_TOLERANCE_PIXELS, closed=True)
    # The contour joins pixel centres. An outline half a pixel further out is longer by pi.
    return cv2.arcLength(polygon, closed=True) + math.pi


def compute_axis_extents(contour: IntArray) -> tuple[float, float]:
    """Return the extents of the enclosed region along its principal axes, the larger first."""
    moments = cv2.moments(contour)
    points = contour[:, 0]
    if moments["m00"]:
        angle = math.atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
    else:  # a line, one pixel wide
        angle = math.radians(cv2.minAreaRect(contour)[2])
    axes = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    width, length = sorted(np.ptp(axes @ points.T, axis=1).tolist())
    return length + 1, width + 1


def compute_organ_extents(contours: Sequence[IntArray]) -> tuple[float, float]:
    """Return the length and the maximum width of the organ whose parts have `contours`.

    An elongated organ is measured along and across its midline, which follows any curve. A broad,
    lobed or fragmented one is measured along the principal axes of its convex hull.
    """
    areas = [cv2.contourArea(contour) for contour in contours]
    if max(areas) > _MIN_MAIN_PART_FRACTION * sum(areas):
        main_contour = contours[areas.index(max(areas))]
        if extents := _compute_midline_extents(main_contour[:, 0] @ np.array([1, 1j])):
            return extents
    return compute_axis_extents(cv2.convexHull(np.concatenate(contours)))


def _compute_midline_extents(outline: _Points) -> tuple[float, float] | None:
    """Return the length and width of a ribbon with `outline`; None for any other shape."""
    closed_outline = np.append(outline, outline[0])
    samples = _resample_curve(closed_outline, _SAMPLE_COUNT + 1)[:-1]
    midline = _find_midline(*_split_at_tips(samples))
    radii = abs(midline[:, None] - samples).min(axis=1)
    width = 2 * float(radii.max()) + 1
    # The ends of the midline may turn towards a corner, so their tangents replace them.
    slope_limits = _MAX_TAPER_SLOPE * _compute_arc_lengths(midline)
    core = midline[(radii - slope_limits).argmax() : (radii + slope_limits).argmax() + 1]
    step_count = int(_compute_arc_lengths(core)[-1] / (_MIDLINE_STEP * width)) if len(core) else 0
    if not step_count:
        return None
    core = _resample_curve(core, min(step_count + 1, _MIDLINE_POINT_COUNT))
    tips = []
    for end, neighbor in ((core[0], core[1]), (core[-1], core[-2])):
        nearby_samples = samples[abs(samples - end) <= width]
        angles = np.angle((nearby_samples - end) * np.conj(end - neighbor))
        tips.append(nearby_samples[abs(angles).argmin()] if len(angles) else end)
    midline = np.array([tips[0], *core, tips[1]])
    length = float(_compute_arc_lengths(midline)[-1])
    dense_midline = _resample_curve(midline, 2 + int(length / (_MIDLINE_STEP * width)))
    lobe_distance = abs(samples[::_SAMPLE_STEP, None] - dense_midline).min(axis=1).max()
    if length < _MIN_ELONGATION * width or lobe_distance > _MAX_LOBE_DISTANCE * width:
        return None
    return length + 1, width


def _split_at_tips(samples: _Points) -> tuple[_Points, _Points]:
    """Divide a closed outline into the two sides that lie closest together, both from one tip."""
    starts = np.arange(0, _SAMPLE_COUNT, _SAMPLE_STEP)
    # The inner side of a curved blade is the shorter one.
    lengths = np.arange(_SAMPLE_COUNT // 4, _SAMPLE_COUNT // 2 + 1, _SAMPLE_STEP)
    fractions = (np.arange(_PAIR_COUNT) + 0.5) / _PAIR_COUNT
    inner, outer = (
        samples.take(starts[:, None, None] + np.outer(side, fractions).astype(int), mode="wrap")
        for side in (lengths, lengths - _SAMPLE_COUNT)
    )
    best_index = int(abs(inner - outer).sum(axis=2).argmin())
    start_index, length_index = divmod(best_index, len(lengths))
    samples = np.roll(samples, -starts[start_index])
    length = lengths[length_index]
    return samples[: length + 1], np.append(samples[length:], samples[0])[::-1]


def _find_midline(left_side: _Points, right_side: _Points) -> _Points:
    """Return points that are equally far from both sides."""
    sides = (left_side, right_side)
    left, right = (_resample_curve(side, _MIDLINE_POINT_COUNT) for side in sides)
    midline = (left + right) / 2
    for _ in range(_CENTERING_ITERATIONS):
        left, right = (side[abs(midline[:, None] - side).argmin(axis=1)] for side in sides)
        shifts = (abs(right - midline) - abs(left - midline)) / 2
        midline = midline + shifts * np.sign(right - left)
    return midline


def _compute_arc_lengths(curve: _Points) -> FloatArray:
    return np.cumulative_sum(abs(np.diff(curve)), include_initial=True)


def _resample_curve(curve: _Points, point_count: int) -> _Points:
    """Return `point_count` evenly spaced points from the start of `curve` to its end."""
    arc_lengths = _compute_arc_lengths(curve)
    positions = np.linspace(0, arc_lengths[-1], point_count)
    return np.asarray(np.interp(positions, arc_lengths, curve), np.complex128)
