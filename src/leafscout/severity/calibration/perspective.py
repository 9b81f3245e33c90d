"""The scale of a photo's organs, and the correction of their figures for perspective."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from leafscout.arrays import FloatArray
from leafscout.severity.calibration.planes import Plane, compute_pixel_areas
from leafscout.severity.measurements.measurement import Specimen
from leafscout.severity.measurements.photo import PhotoMeasurement
from leafscout.severity.tissue.classes import AFFECTED_TISSUES, Tissue

# Relative standard errors of an organ's area:
_MAX_UNFLAGGED_ERROR = 0.02
_MAX_ERROR = 0.1
_STRIP_ROWS = 256  # bounds the memory for a large organ
_REMEDY = "Use a larger one, or several around the organs."


def compute_center_scale(plane: Plane, shape: tuple[int, ...]) -> float:
    """Return the pixels per millimetre at the centre of an image of `shape`."""
    return float(compute_pixel_areas(np.array(shape[1::-1]) / 2, plane.homography) ** -0.5)


def apply_plane(result: PhotoMeasurement, plane: Plane) -> tuple[PhotoMeasurement, dict[str, str]]:
    """Return `result` as if seen from straight above, and the reason for each flag of its scale.

    The view is at the organs' mean scale, so their total area in pixels stays that of the mask.
    Positions and the mask stay those of the photo. Without specimens, `result` is unchanged.
    """
    specimens = result.measurement.specimens
    if not specimens:
        return result, {}
    boxes = np.array([specimen.box for specimen in specimens], float)
    error = max(map(plane.compute_area_error, boxes[:, :2] + boxes[:, 2:] / 2))
    if not error <= _MAX_ERROR:
        reason = f"The marker or card is too small for its distance from the organs. {_REMEDY}"
        return replace(result, pixels_per_mm=None), {"no_scale": reason}
    areas_mm2 = np.array(
        [_compute_tissue_areas(specimen, plane.homography) for specimen in specimens]
    )
    pixels_per_mm = float(sum(specimen.area for specimen in specimens) / areas_mm2.sum()) ** 0.5
    homography = np.diag([pixels_per_mm, pixels_per_mm, 1]) @ plane.homography
    corrected_result = _replace_areas(result, areas_mm2 * pixels_per_mm**2, homography)
    corrected_result = replace(corrected_result, pixels_per_mm=pixels_per_mm * result.zoom)
    if error <= _MAX_UNFLAGGED_ERROR:
        return corrected_result, {}
    reason = f"The marker or card gives areas to only about {error:.0%}. {_REMEDY}"
    return corrected_result, {"uncertain_scale": reason}


def apply_homography(result: PhotoMeasurement, homography: FloatArray) -> PhotoMeasurement:
    """Correct `result` with the `homography` that `apply_plane` found for the same photo."""
    areas = [
        _compute_tissue_areas(specimen, homography) for specimen in result.measurement.specimens
    ]
    return _replace_areas(result, areas, homography)


def _replace_areas(
    result: PhotoMeasurement, areas: Iterable[FloatArray], homography: FloatArray
) -> PhotoMeasurement:
    specimens = []
    for specimen, tissue_areas in zip(result.measurement.specimens, areas, strict=True):
        pixel_counts = np.round(tissue_areas).astype(int)
        if pixel_counts.any():  # a speck must not vanish by rounding
            specimen = replace(specimen, pixel_counts=pixel_counts)
        specimens.append(specimen)
    measurement = replace(result.measurement, specimens=tuple(specimens))
    return replace(result, measurement=measurement, homography=homography)


def _compute_tissue_areas(specimen: Specimen, homography: FloatArray) -> FloatArray:
    """Return the area of each class of `Specimen.pixel_counts`, after `homography`."""
    x, y, _, height = specimen.box
    areas = np.zeros(len(Tissue))
    for top in range(0, height, _STRIP_ROWS):
        classes = specimen.classes[top : top + _STRIP_ROWS]
        rows, columns = np.nonzero(classes)
        points = np.column_stack([columns + x, rows + y + top]).astype(float)
        pixel_areas = compute_pixel_areas(points, homography)
        areas += np.bincount(classes[rows, columns], pixel_areas, len(Tissue))
    return areas[[Tissue.HEALTHY, *AFFECTED_TISSUES]]
