"""Detection of arrays whose channels are in OpenCV's order, BGR.

Swapping red and blue turns foliage cyan and lesions blue, and leaves almost no warm colour.
"""

from typing import Literal

import cv2
import numpy as np

from leafscout.arrays import RgbImage

_SAMPLE_SIDE_PIXELS = 64
_CYAN_HUES = (150, 200)  # degrees
_WARM_HUES = (10, 136)  # degrees, from brown to green
_MIN_CHROMA = 25  # levels between the brightest and the darkest channel
_MIN_CYAN_SATURATION = 120  # of 255
_MIN_CYAN_FRACTION = 0.01
_WARM_FRACTION_FLOOR = 0.002
_MAX_NEUTRAL_CHROMA = 12
_MIN_NEUTRAL_LEVEL = 128
_MIN_NEUTRAL_FRACTION = 0.2  # this much white or grey rules out a blue colour cast
# Ratios of cyan area to warm area. Brassicas under a blue cast reach about 55.
_SUSPECT_RATIO = 0.5
_CERTAIN_RATIO = 100
_CERTAIN_RATIO_WITHOUT_CAST = 10


def infer_channel_order(image: RgbImage) -> Literal["rgb", "maybe_bgr", "bgr"]:
    """Classify a uint8 plant photo with shape (height, width, 3) by its hues."""
    size = (_SAMPLE_SIDE_PIXELS, _SAMPLE_SIDE_PIXELS)
    sample = cv2.resize(image, size, interpolation=cv2.INTER_NEAREST_EXACT)
    half_hue, saturation, level = cv2.split(cv2.cvtColor(sample, cv2.COLOR_RGB2HSV))
    hue = 2 * half_hue.astype(int)
    chroma = np.ptp(sample, axis=2)
    is_colored = chroma >= _MIN_CHROMA
    is_cyan = (hue >= _CYAN_HUES[0]) & (hue <= _CYAN_HUES[1]) & (saturation >= _MIN_CYAN_SATURATION)
    is_warm = (hue >= _WARM_HUES[0]) & (hue <= _WARM_HUES[1])
    cyan_fraction = (is_colored & is_cyan).mean()
    ratio = cyan_fraction / ((is_colored & is_warm).mean() + _WARM_FRACTION_FLOOR)
    if cyan_fraction <= _MIN_CYAN_FRACTION or ratio <= _SUSPECT_RATIO:
        return "rgb"
    is_neutral = (chroma < _MAX_NEUTRAL_CHROMA) & (level >= _MIN_NEUTRAL_LEVEL)
    may_have_cast = is_neutral.mean() < _MIN_NEUTRAL_FRACTION
    certain_ratio = _CERTAIN_RATIO if may_have_cast else _CERTAIN_RATIO_WITHOUT_CAST
    return "bgr" if ratio > certain_ratio else "maybe_bgr"
