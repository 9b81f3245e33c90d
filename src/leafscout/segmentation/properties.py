"""The size, colour, texture and shape of each segment."""

from dataclasses import dataclass
from typing import TypedDict

import cv2
import numpy as np

from leafscout.arrays import BoolArray, FloatArray, IntArray, RgbImage
from leafscout.imaging import masks
from leafscout.imaging.color import convert_to_lab
from leafscout.imaging.labels import compute_label_means

_BORDER_DIVISOR = 50  # the image's shorter side divided by the width of its border
_TEXTURE_SIGMA = 2  # pixels


@dataclass(frozen=True)
class Segments:
    """A label image, and properties that are indexed by label.

    Attributes
    ----------
    labels : ndarray of shape (height, width)
        The segment of each pixel, as uint8.
    area_fractions : ndarray of shape (label_count,)
        The fraction of the image that each segment covers.
    border_fractions : ndarray of shape (label_count,)
        The fraction of the image's border that each segment covers.
    mean_colors : ndarray of shape (label_count, 3)
        The mean sRGB colour, from 0 to 255, as float32.
    """

    labels: IntArray
    area_fractions: FloatArray
    border_fractions: FloatArray
    mean_colors: FloatArray


class ShapeProperties(TypedDict):
    """A segment's component count, and the shape of its largest component."""

    pieces: int
    elongation: float
    solidity: float


class SegmentProperties(ShapeProperties):
    """The measured columns of ``segments.csv``, which ``docs/segments.md`` defines."""

    area_percent: float
    red: float
    green: float
    blue: float
    hue: float
    saturation: float
    lab_l: float
    lab_a: float
    lab_b: float
    texture: float
    border_percent: float


def summarize_segments(rgb: RgbImage, labels: IntArray) -> Segments:
    """Compute the properties by which segments are classified. `labels` is uint8."""
    label_count = int(labels.max()) + 1
    bin_counts = [label_count, 256]
    bin_ranges = [0, label_count, 0, 256]
    histograms = np.array(  # (channel, label, level); OpenCV's channel 0 is `labels`
        [
            cv2.calcHist([labels, rgb], [0, channel], None, bin_counts, bin_ranges)
            for channel in (1, 2, 3)
        ]
    )
    areas = histograms[0].sum(axis=1, dtype=np.float64)
    border_width = max(1, min(labels.shape) // _BORDER_DIVISOR)
    border_labels = labels[masks.create_border_mask(labels.shape, border_width)]
    border_areas = np.bincount(border_labels, minlength=len(areas))
    mean_colors = (histograms @ np.arange(256.0) / areas.clip(1)).T.astype(np.float32, order="C")
    return Segments(labels, areas / labels.size, border_areas / border_labels.size, mean_colors)


def describe_segments(rgb: RgbImage, segments: Segments) -> dict[int, SegmentProperties]:
    """Return the properties of each non-empty segment of `rgb`, by label."""
    lab = convert_to_lab(rgb)
    blurred_lightness = cv2.GaussianBlur(lab[..., 0], (0, 0), _TEXTURE_SIGMA)
    local_contrast = np.abs(lab[..., :1] - blurred_lightness[..., None])
    means = compute_label_means(np.dstack([lab, local_contrast]), segments.labels)
    hsv = cv2.cvtColor(segments.mean_colors[None], cv2.COLOR_RGB2HSV)[0]
    properties: dict[int, SegmentProperties] = {}
    for label in np.flatnonzero(segments.area_fractions).tolist():
        red, green, blue = segments.mean_colors[label].tolist()
        hue, saturation, _ = hsv[label].tolist()
        lab_l, lab_a, lab_b, texture = means[label].tolist()
        properties[label] = {
            "area_percent": 100 * float(segments.area_fractions[label]),
            "red": red,
            "green": green,
            "blue": blue,
            "hue": hue,
            "saturation": saturation,
            "lab_l": lab_l,
            "lab_a": lab_a,
            "lab_b": lab_b,
            "texture": texture,
            "border_percent": 100 * float(segments.border_fractions[label]),
            **_measure_shape(segments.labels == label),
        }
    return properties


def _measure_shape(mask: BoolArray) -> ShapeProperties:
    component_labels, stats = masks.label_components_with_stats(mask)
    largest_label = stats[1:, cv2.CC_STAT_AREA].argmax() + 1
    contour = masks.find_largest_contour(component_labels == largest_label)
    side_lengths = np.array(cv2.minAreaRect(contour)[1]) + 1  # contours pass through pixel centres
    hull = cv2.convexHull(contour)
    hull_area = cv2.contourArea(hull) + cv2.arcLength(hull, closed=True) / 2 + 1
    return {
        "pieces": len(stats) - 1,
        "elongation": float(side_lengths.max() / side_lengths.min()),
        "solidity": float(stats[largest_label, cv2.CC_STAT_AREA] / hull_area),
    }
