"""Correction of exposure, white balance and haze, and detection of unusable lighting."""

import cv2
import numpy as np

from leafscout.arrays import BoolArray, FloatArray, RgbImage, UInt8Array
from leafscout.imaging.color import apply_soft_threshold
from leafscout.imaging.quality import is_grayscale

# Levels are 8-bit values. Shifts and casts are natural logarithms of gains.
_SAMPLE_STEP = 4  # pixels
_LIT_LEVEL = 45
_MIN_LIT_FRACTION = 0.05  # of the pixels, which must reach `_LIT_LEVEL` in one channel
_HIGHLIGHT_LEVEL = 160  # a frame with one such pixel is not too dark
_MIN_COLORFULNESS = 1e-4

# Ratios to the series' baseline.
_FOG_CONTRAST_RATIO = 0.6
_FOG_COLORFULNESS_RATIO = 0.65
_BLUR_CONTRAST_RATIO = 0.3
_HAZE_RATIO = 0.85
_MIN_CORRECTED_CONTRAST_RATIO = 0.5

_LOG_OFFSET = 2
_LOG_TABLE = np.log(np.arange(256, dtype=np.float32) + _LOG_OFFSET)
_SMALL_IMAGE_HEIGHT = 150  # pixels; up to this, blocks are 4 pixels a side, and above it 8
_MIN_BLOCK_COUNT = 12
_MIN_PLANT_COVERAGE_LEVEL = 127  # half of a block
_SATURATED_LEVEL = 250
_NOISE_FLOOR_LEVEL = 20
_MAX_EXPOSURE_SHIFT = 1.5
# Interquartile ranges of the change in red at which none of it, and all of it, is a cast.
_UNEVEN_RANGE = 0.09
_EVEN_RANGE = 0.04
# The largest cast of red, green and blue. With only plants in view, a cast is indistinguishable
# from uniform yellowing, so less is corrected.
_MAX_CAST = np.array([0.5, 0, 0.8])
_MAX_CAST_WITHOUT_BACKGROUND = np.array([0.17, 0, 0.5])

_TINT_OFFSET = 20
_TINT_BLUE_WEIGHT = 0.45
_TINT_MATRIX = np.array([[1, -1, 0], [0, -_TINT_BLUE_WEIGHT, _TINT_BLUE_WEIGHT]])
_TINT_LOG_TABLE = np.log(np.arange(256, dtype=np.float32) + _TINT_OFFSET)


def check_lighting(rgb: RgbImage) -> str | None:
    """Return the status `too_dark` at night, `greyscale` under infrared light, or else None."""
    sample = _subsample_image(rgb)
    lit_fraction = (sample.reshape(-1, 3) >= _LIT_LEVEL).mean(axis=0).max()
    if lit_fraction < _MIN_LIT_FRACTION and sample.max() < _HIGHLIGHT_LEVEL:
        return "too_dark"
    return "greyscale" if is_grayscale(sample) else None


def compute_colorfulness(rgb: RgbImage) -> float:
    """Return the standard deviation of the tint, which fog reduces and a colour cast does not."""
    _, deviations = cv2.meanStdDev(compute_tint(_subsample_image(rgb)))
    return float(np.linalg.norm(deviations)) + _MIN_COLORFULNESS


def is_foggy(contrast_ratio: float, colorfulness_ratio: float) -> bool:
    """Return whether fog or a wet lens hides the view, from ratios to the baseline."""
    if colorfulness_ratio < _FOG_COLORFULNESS_RATIO:
        return contrast_ratio < _FOG_CONTRAST_RATIO
    return contrast_ratio < _BLUR_CONTRAST_RATIO


def is_hazy(contrast_ratio: float, colorfulness_ratio: float) -> bool:
    """Return whether a frame is too washed out to be a reference, from ratios to the baseline."""
    return contrast_ratio < _HAZE_RATIO and colorfulness_ratio < _HAZE_RATIO


def compute_tint(rgb: RgbImage) -> FloatArray:
    """Return the log ratios of red and of blue to green, shape (height, width, 2).

    They are nearly invariant to shading.
    """
    return np.asarray(cv2.transform(cv2.LUT(rgb, _TINT_LOG_TABLE), _TINT_MATRIX), np.float32)


def apply_tint(rgb: RgbImage, tint: FloatArray) -> RgbImage:
    """Return an image with the green channel of `rgb`, whose `compute_tint` is `tint`."""
    green = rgb[..., 1] + np.float32(_TINT_OFFSET)
    red = green * np.exp(tint[..., 0])
    blue = green * np.exp(tint[..., 1] / np.float32(_TINT_BLUE_WEIGHT))
    return np.asarray((cv2.merge([red, green, blue]) - _TINT_OFFSET + 0.5).clip(0, 255), np.uint8)


def match_illumination(
    reference_rgb: RgbImage, rgb: RgbImage, plant_mask: BoolArray, contrast_ratio: float
) -> RgbImage:
    """Return `rgb` with the exposure, contrast and white balance of the aligned `reference_rgb`.

    `contrast_ratio` is the contrast of `rgb` over the series' baseline.
    """
    reference_blocks = _average_blocks(reference_rgb)
    blocks = _average_blocks(rgb)
    plant_coverage = _average_blocks(plant_mask.view(np.uint8) * np.uint8(255))
    is_plant = plant_coverage[:, 0] > _MIN_PLANT_COVERAGE_LEVEL
    is_unsaturated = np.maximum(reference_blocks, blocks).max(axis=1) < _SATURATED_LEVEL
    is_lit = np.minimum(reference_blocks[:, 1], blocks[:, 1]) > _NOISE_FLOOR_LEVEL
    is_usable = is_unsaturated & is_lit
    if np.count_nonzero(is_usable) < _MIN_BLOCK_COUNT:
        return rgb
    pivot = np.median(_LOG_TABLE[blocks[is_usable, 1]])
    contrast = float(np.clip(contrast_ratio, _MIN_CORRECTED_CONTRAST_RATIO, 1))
    stretched_table = (_LOG_TABLE - pivot) / contrast + pivot
    log_gains = stretched_table[blocks[is_usable]] - _LOG_TABLE[reference_blocks[is_usable]]
    exposure_shift = np.median(log_gains[:, 1]).clip(-_MAX_EXPOSURE_SHIFT, _MAX_EXPOSURE_SHIFT)
    shifts = exposure_shift + _estimate_cast(log_gains - log_gains[:, 1:2], is_plant[is_usable])
    levels = np.exp(stretched_table[:, None] - shifts) - _LOG_OFFSET
    lookup_table = levels.round().clip(0, 255).astype(np.uint8)
    return np.asarray(cv2.LUT(rgb, lookup_table[:, None]), np.uint8)


def _subsample_image(rgb: RgbImage) -> RgbImage:
    return np.ascontiguousarray(rgb[::_SAMPLE_STEP, ::_SAMPLE_STEP])


def _average_blocks(image: UInt8Array) -> UInt8Array:
    """Return block means, shape (blocks, channels), in which noise and misalignment cancel."""
    halving_count = 3 if len(image) > _SMALL_IMAGE_HEIGHT else 2
    for _ in range(halving_count):
        halved_image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        image = np.asarray(halved_image, np.uint8)
    return image.reshape(image.shape[0] * image.shape[1], -1)


def _estimate_cast(log_gains: FloatArray, is_plant: BoolArray) -> FloatArray:
    """Return the part of `log_gains`, shape (blocks, 3), common to plant and background.

    A change that is uneven within both is seasonal, and is not corrected.
    """
    groups = [
        log_gains[is_member]
        for is_member in (is_plant, ~is_plant)
        if np.count_nonzero(is_member) >= _MIN_BLOCK_COUNT
    ] or [log_gains]
    quartiles = [np.percentile(group, [25, 50, 75], axis=0) for group in groups]
    lower_quartiles, medians, upper_quartiles = np.stack(quartiles, axis=1)
    evenness = apply_soft_threshold(
        (upper_quartiles - lower_quartiles)[:, 0].min(), _UNEVEN_RANGE, _EVEN_RANGE
    )
    if len(groups) == 1:
        cast = medians[0].clip(-_MAX_CAST_WITHOUT_BACKGROUND, _MAX_CAST_WITHOUT_BACKGROUND)
    else:
        cast = np.median([*medians, np.zeros(3)], axis=0).clip(-_MAX_CAST, _MAX_CAST)
    return np.asarray(evenness * cast)
