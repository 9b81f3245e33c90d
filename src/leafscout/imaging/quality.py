"""Tests of a photo's colour, exposure and glare. Levels are from 0 to 255."""

import cv2
import numpy as np

from leafscout.arrays import BoolArray, RgbImage, UInt8Array
from leafscout.imaging.masks import compute_area_fraction
from leafscout.imaging.percentiles import compute_median
from leafscout.imaging.resizing import downscale_to_max_side

_ANALYSIS_SIDE = 512  # pixels
MAX_COMPRESSION_CHROMA = 4  # levels
MIN_USABLE_LEVEL = 14
NEGLIGIBLE_FRACTION = 0.0005
_GLARE_LEVEL_RANGE = (185, 245)
_MIN_GLARE_CONTRAST = 80  # levels above the median, so that a pale leaf is not glare
_MAX_GLARE_FRACTION = 0.02
_MAX_UNCLIPPED_LEVEL = 253
_MAX_CLIPPED_FRACTION = 0.15
# Strides at which pixels are subsampled.
_DARKNESS_ROW_STEP = 3
_MEDIAN_STEP = 7


def is_grayscale(rgb: RgbImage) -> bool:
    """Return whether `rgb` has no colour beyond compression artefacts."""
    min_levels, max_levels = _compute_channel_extremes(downscale_to_max_side(rgb, _ANALYSIS_SIDE))
    is_colored = max_levels - min_levels > MAX_COMPRESSION_CHROMA
    return compute_area_fraction(is_colored) < NEGLIGIBLE_FRACTION


def is_too_dark(rgb: RgbImage) -> bool:
    """Return whether even the brightest pixels have too few levels to distinguish colours."""
    is_usable = rgb[::_DARKNESS_ROW_STEP] > MIN_USABLE_LEVEL
    return compute_area_fraction(is_usable) < NEGLIGIBLE_FRACTION


def has_glare(rgb: RgbImage, subject_mask: BoolArray) -> bool:
    """Return whether too many pixels in the non-empty `subject_mask` are clipped or white."""
    min_levels, max_levels = (levels[subject_mask] for levels in _compute_channel_extremes(rgb))
    if (max_levels > _MAX_UNCLIPPED_LEVEL).mean() > _MAX_CLIPPED_FRACTION:
        return True
    median_level = compute_median(min_levels[::_MEDIAN_STEP])
    glare_level = float(np.clip(median_level + _MIN_GLARE_CONTRAST, *_GLARE_LEVEL_RANGE))
    return bool((min_levels > glare_level).mean() > _MAX_GLARE_FRACTION)


def _compute_channel_extremes(rgb: RgbImage) -> tuple[UInt8Array, UInt8Array]:
    """Return the minimum and the maximum of each pixel's channels."""
    red, green, blue = cv2.split(rgb)
    min_levels = cv2.min(cv2.min(red, green), blue)
    max_levels = cv2.max(cv2.max(red, green), blue)
    return min_levels, max_levels
