"""The size, shape and colour of an organ and of each of its lesions."""

import math
from collections.abc import Iterator
from typing import cast

import cv2
import numpy as np

from leafscout.arrays import BoolArray, FloatArray, IntArray, RgbImage, UInt8Array
from leafscout.imaging.masks import convert_box_to_slices
from leafscout.severity.calibration.planes import compute_pixel_areas
from leafscout.severity.calibration.quadrilaterals import UNIT_SQUARE, transform_points
from leafscout.severity.measurements.measurement import Specimen
from leafscout.severity.measurements.shapes import (
    compute_axis_extents,
    compute_organ_extents,
    compute_perimeter,
    find_outer_contours,
)
from leafscout.severity.records import LesionRecord, Morphometry
from leafscout.severity.tissue.classes import AFFECTED_TISSUES, Tissue

_LENGTH_DECIMALS = 2
_RATIO_DECIMALS = 4
_FILL_VALUE = 2  # neither of a mask's two values


def measure_organ(
    specimen: Specimen, rgb: RgbImage, zoom: float, homography: FloatArray | None = None
) -> Morphometry:
    """Measure the whole of `specimen`.

    `rgb` is the measured image, and `zoom` the number of original pixels along one of its pixels.
    Sizes, but not positions, are measured after `homography`, which removes perspective.
    """
    mask = specimen.classes > 0
    contours = [
        _rectify_contour(contour, specimen, homography) for contour in find_outer_contours(mask)
    ]
    length, width = compute_organ_extents(contours)
    return _build_morphometry(
        tuple(zoom * value for value in (length, width, sum(map(compute_perimeter, contours)))),
        specimen.box,
        zoom,
        _compute_mean_color(rgb[specimen.window], specimen.classes, mask),
    )


def measure_lesions(
    specimen: Specimen,
    rgb: RgbImage,
    zoom: float,
    min_pixels: float,
    homography: FloatArray | None = None,
) -> list[LesionRecord]:
    """Measure each 8-connected region of affected tissue, from the top of `specimen` down.

    The other arguments are as for `measure_organ`. Regions with an area under `min_pixels` original
    pixels are omitted.
    """
    lesions: list[LesionRecord] = []
    organ_rgb = rgb[specimen.window]
    organ_area = specimen.area
    affected_mask = specimen.classes > int(Tissue.HEALTHY)
    corners = specimen.box[:2] + UNIT_SQUARE * specimen.box[2:]
    min_area = min_pixels / zoom**2
    max_pixel_area = float(_compute_pixel_areas(corners, homography).max())
    for contour, box, mask in _iterate_components(affected_mask, min_area / max_pixel_area):
        window = convert_box_to_slices(box)
        classes = specimen.classes[window] * mask
        moments = cv2.moments(mask.view(np.uint8))
        x = specimen.box[0] + box[0]
        y = specimen.box[1] + box[1]
        centroid = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + (x, y)
        area = moments["m00"] * float(_compute_pixel_areas(centroid, homography))
        if area < min_area:
            continue
        contour = _rectify_contour(contour, specimen, homography)
        centroid_x, centroid_y = (zoom * (centroid + 0.5)).tolist()
        perimeter = compute_perimeter(contour)
        lengths = tuple(zoom * value for value in (*compute_axis_extents(contour), perimeter))
        color = _compute_mean_color(organ_rgb[window], classes, mask)
        symptom = max(AFFECTED_TISSUES, key=lambda tissue: np.count_nonzero(classes == int(tissue)))
        lesions.append(
            {
                "symptom": symptom.name.lower(),
                "pixels": round(area * zoom**2),
                "organ_percent": round(100 * area / organ_area, _RATIO_DECIMALS),
                "centroid_x": round(centroid_x, _LENGTH_DECIMALS),
                "centroid_y": round(centroid_y, _LENGTH_DECIMALS),
                "circularity": round(min(4 * math.pi * area / perimeter**2, 1), _RATIO_DECIMALS),
                **_build_morphometry(lengths, (x, y, *box[2:]), zoom, color),
            }
        )
    return sorted(lesions, key=lambda lesion: (lesion["y"], lesion["x"]))


def _rectify_contour(
    contour: IntArray, specimen: Specimen, homography: FloatArray | None
) -> IntArray:
    """Map a contour within the box of `specimen` through `homography`, as OpenCV's float32."""
    if homography is None:
        return contour
    points = transform_points(contour + np.array(specimen.box[:2], float), homography)
    return cast(IntArray, points.astype(np.float32))


def _compute_pixel_areas(points: FloatArray, homography: FloatArray | None) -> FloatArray:
    return np.ones(()) if homography is None else compute_pixel_areas(points, homography)


def _iterate_components(
    mask: BoolArray, min_area: float
) -> Iterator[tuple[IntArray, tuple[int, ...], BoolArray]]:
    """Yield the outer contour, box and mask within it of each component of at least `min_area`.

    Tracing contours is several times faster than labelling every pixel of a large organ.
    """
    pixels = mask.view(np.uint8)
    contours, hierarchy = cv2.findContours(pixels, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    for index, contour in enumerate(contours):
        x, y, width, height = cv2.boundingRect(contour)
        is_hole = hierarchy[0, index, 3] >= 0  # it has a parent
        if is_hole or width * height < min_area:
            continue
        crop = pixels[y : y + height, x : x + width].copy()
        seed_x, seed_y = contour[0, 0].tolist()
        area = cv2.floodFill(crop, None, (seed_x - x, seed_y - y), _FILL_VALUE, flags=8)[0]
        if area >= min_area:
            yield contour, (x, y, width, height), crop == _FILL_VALUE


def _compute_mean_color(rgb: RgbImage, classes: UInt8Array, mask: BoolArray) -> str:
    """Return the mean ``#rrggbb`` of the tissue in `mask`; empty if all of it is eaten."""
    tissue_mask = mask & (classes != int(Tissue.EATEN))
    if not tissue_mask.any():
        return ""
    return "#" + bytes(map(round, cv2.mean(rgb, tissue_mask.view(np.uint8))[:3])).hex()


def _build_morphometry(
    lengths: tuple[float, ...], box: tuple[int, ...], zoom: float, color: str
) -> Morphometry:
    """Build the record. `lengths` is the length, width and perimeter, in original pixels."""
    length_px, width_px, perimeter_px = (round(value, _LENGTH_DECIMALS) for value in lengths)
    x, y, width, height = (round(zoom * value) for value in box)
    return {
        "x": x,
        "y": y,
        "width": width,
        "height": height,
        "length_px": length_px,
        "width_px": width_px,
        "perimeter_px": perimeter_px,
        "colour": color,
    }
