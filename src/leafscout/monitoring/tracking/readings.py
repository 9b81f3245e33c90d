"""A frame's points on the curves of its series, and their rates of change."""

from dataclasses import dataclass

import numpy as np

from leafscout.arrays import FloatArray, RgbImage
from leafscout.monitoring.tracking.reference_frame import (
    SURROUNDING_FOLIAGE,
    WHOLE_PLANT,
    ReferenceFrame,
)
from leafscout.monitoring.tracking.tissue_counts import count_by_leaf, sum_yellowing_depths
from leafscout.monitoring.tracking.tracker_state import CurvePoint, TrackerState
from leafscout.severity.tissue.classes import AFFECTED_TISSUES, Tissue

_RATE_POINT_COUNT = 5
_MIN_POINT_SPACING_DAYS = 0.1  # so that a daily rate is not extrapolated from minutes


@dataclass(frozen=True)
class Reading:
    """The figures of one leaf, or of the whole plant. Rates are per day, or per frame."""

    organ_pixels: int
    severity_percent: float
    necrotic_percent: float
    chlorotic_percent: float
    eaten_percent: float
    mildew_percent: float
    yellowing_depth: float | None
    area_rate: float | None
    severity_rate: float | None
    yellowing_rate: float | None


def compute_readings(
    state: TrackerState,
    reference: ReferenceFrame,
    rgb: RgbImage,
    photo_size: tuple[int, int],
) -> dict[int, Reading]:
    """Return the readings by leaf label, and append them to `state.curve_points`.

    `rgb` is aligned with `reference`. Areas are in pixels of a photo of `photo_size`, which is
    (width, height).
    """
    depth_sums, sample_counts = sum_yellowing_depths(rgb, reference, state.baseline_hue)
    tissue_counts = count_by_leaf(reference, reference.counted_tissue, len(Tissue))
    areas = tissue_counts[:, [Tissue.HEALTHY, *AFFECTED_TISSUES]]
    totals = np.column_stack([areas, depth_sums, sample_counts])
    totals[WHOLE_PLANT] = totals.sum(axis=0)
    area_scale = photo_size[0] * photo_size[1] / reference.tissue.size
    readings = {}
    for label in np.flatnonzero(totals[:SURROUNDING_FOLIAGE].any(axis=1)).tolist():
        healthy_area, *affected_areas, depth_sum, sample_count = totals[label].tolist()
        area = healthy_area + sum(affected_areas)
        if not area:
            continue
        percents = [100 * affected_area / area for affected_area in affected_areas]
        point = CurvePoint(
            clock=state.clock,
            area=area * area_scale,
            severity_percent=sum(percents),
            yellowing_depth=100 * depth_sum / sample_count if sample_count else np.nan,
        )
        earlier_points = state.curve_points.setdefault(label, [])
        points = [*earlier_points, point]
        if not earlier_points or point.clock - earlier_points[-1].clock >= _MIN_POINT_SPACING_DAYS:
            state.curve_points[label] = points[1 - _RATE_POINT_COUNT :]
        area_rate, severity_rate, yellowing_rate = _fit_slopes(np.array(points))
        necrotic_percent, chlorotic_percent, eaten_percent, mildew_percent = percents
        readings[label] = Reading(
            organ_pixels=round(point.area),
            severity_percent=point.severity_percent,
            necrotic_percent=necrotic_percent,
            chlorotic_percent=chlorotic_percent,
            eaten_percent=eaten_percent,
            mildew_percent=mildew_percent,
            yellowing_depth=_replace_nan(point.yellowing_depth),
            area_rate=_replace_nan(area_rate),
            severity_rate=_replace_nan(severity_rate),
            yellowing_rate=_replace_nan(yellowing_rate),
        )
    return readings


def _fit_slopes(points: FloatArray) -> FloatArray:
    """Return the least-squares slope of each later column of `points` against the first."""
    if np.ptp(points[:, 0]) < _MIN_POINT_SPACING_DAYS:
        return np.full(points.shape[1] - 1, np.nan)
    centered_points = points - points.mean(axis=0)
    clocks = centered_points[:, 0]
    return np.asarray(clocks @ centered_points[:, 1:] / (clocks @ clocks))


def _replace_nan(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
