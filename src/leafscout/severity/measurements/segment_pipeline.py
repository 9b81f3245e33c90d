"""Measuring an image as in Bhatt et al. (2019), section 5, with no trained weights.

Each self-trained segment is named by its mean HSV colour. Severity is the paper's equation 2: the
yellow and brown pixels inside a leaf's boundary, divided by the leaf's pixels.
"""

import numpy as np

from leafscout.arrays import RgbImage, UInt8Array
from leafscout.backbones.photo_checks import compute_photo_flags
from leafscout.imaging import masks
from leafscout.imaging.color import split_hsv
from leafscout.imaging.resizing import downscale_to_area, resize_labels
from leafscout.segmentation.properties import Segments, summarize_segments
from leafscout.segmentation.segmenter import find_segments
from leafscout.severity.measurements.measurement import Measurement, Specimen
from leafscout.severity.measurements.specimens import (
    build_specimen,
    collect_flags,
    find_failure_status,
    get_status,
)
from leafscout.severity.options import SeverityOptions
from leafscout.severity.tissue.classes import Tissue

# The paper gives no colour limits; these were chosen on the training split.
# Hues are in degrees, and brown spans 0.
_MIN_YELLOW_HUE = 35
_MIN_GREEN_HUE = 60
_MAX_GREEN_HUE = 180
_MIN_BROWN_HUE = 300
_MIN_SATURATION = 0.15  # below it, a segment has no hue
_MAX_BLACK_VALUE = 50  # of 255
_MIN_BACKDROP_BORDER_FRACTION = 0.1  # of the image's border
_MIN_LEAF_PIXELS = 100  # at the working size
_MIN_LEAF_FRACTION = 0.02  # of the largest leaf's area


def measure_with_segments(rgb: RgbImage, options: SeverityOptions) -> Measurement:
    """Segment an sRGB image of shape (height, width, 3), and measure its leaves by colour."""
    working_rgb = downscale_to_area(rgb)
    if failure_status := find_failure_status(working_rgb):
        quality_flags = tuple(compute_photo_flags(working_rgb))
        tissue = np.zeros(rgb.shape[:2], np.uint8)
        return Measurement(failure_status, quality_flags, tissue)

    segments = summarize_segments(working_rgb, find_segments(working_rgb, options.segments))
    working_tissue = _classify_tissue(segments)
    tissue = resize_labels(working_tissue, rgb.shape[1::-1])
    specimens = _build_specimens(tissue)
    flags = tuple(collect_flags(working_rgb, working_tissue > 0, tissue, specimens))
    status = get_status(specimens, tissue, "leaf")
    return Measurement(status, flags, tissue, specimens)


def _classify_segments(segments: Segments) -> UInt8Array:
    """Return a `Tissue` for each label: green, yellow, brown or black, or else background."""
    hue, saturation, value = (channel[0] for channel in split_hsv(segments.mean_colors[None]))
    has_hue = saturation >= _MIN_SATURATION
    is_brown = has_hue & ((hue < _MIN_YELLOW_HUE) | (hue >= _MIN_BROWN_HUE))
    is_yellow = has_hue & (hue >= _MIN_YELLOW_HUE) & (hue < _MIN_GREEN_HUE)
    is_green = has_hue & (hue >= _MIN_GREEN_HUE) & (hue < _MAX_GREEN_HUE)
    is_black = value < _MAX_BLACK_VALUE
    is_backdrop = segments.border_fractions >= _MIN_BACKDROP_BORDER_FRACTION
    classes = np.zeros(len(hue), np.uint8)
    classes[is_brown | (is_black & ~is_backdrop)] = Tissue.NECROTIC
    classes[is_yellow & ~is_backdrop] = Tissue.CHLOROTIC
    classes[is_green] = Tissue.HEALTHY
    return classes


def _classify_tissue(segments: Segments) -> UInt8Array:
    """Return the `Tissue` of each pixel of `segments`.

    A leaf is a region of green and adjoining yellow, with what it encloses. The backdrop that is
    visible through a hole is excluded.
    """
    classes = _classify_segments(segments)[segments.labels]
    green_mask = classes == Tissue.HEALTHY
    yellow_mask = classes == Tissue.CHLOROTIC
    boundary_mask = masks.select_seeded_components(green_mask | yellow_mask, green_mask)
    unnamed_mask = classes == Tissue.BACKGROUND
    is_backdrop = segments.border_fractions >= _MIN_BACKDROP_BORDER_FRACTION
    hole_mask = unnamed_mask & is_backdrop[segments.labels]
    components = masks.ConnectedComponents(masks.fill_holes(boundary_mask) & ~hole_mask)
    min_area = max(_MIN_LEAF_PIXELS, _MIN_LEAF_FRACTION * components.areas.max(initial=0))
    leaf_mask = components.select_components(components.areas >= min_area)
    classes[unnamed_mask] = Tissue.HEALTHY
    classes[~leaf_mask] = Tissue.BACKGROUND
    return classes


def _build_specimens(tissue: UInt8Array) -> tuple[Specimen, ...]:
    """Return a specimen for each connected component of `tissue`."""
    labels, stats = masks.label_components_with_stats(tissue > 0)
    border_labels = set(labels[masks.create_border_mask(labels.shape)].tolist())
    specimens = []
    for label in range(1, len(stats)):
        window = masks.convert_box_to_slices(stats[label].tolist())
        classes = tissue[window] * (labels[window] == label)
        flags = ("cut_off",) if label in border_labels else ()
        specimens.append(build_specimen(classes, window, "segments", flags, (0.0, 0.0)))
    return tuple(specimens)
