"""Per-pixel input features of the segmentation network."""

import cv2
import numpy as np

from leafscout.arrays import FloatArray, RgbImage
from leafscout.imaging.color import convert_to_lab

FEATURE_COUNT = 6  # the channels that `add_context_features` returns
# Lesions differ from leaves mostly in a* (green to red), while shading changes mostly L*.
_LAB_WEIGHTS = np.array([0.25, 1.0, 0.5]) / 10
_CONTEXT_SIGMA = 2.5  # pixels
_CONTEXT_KERNEL_SIZE = (13, 13)


def convert_to_weighted_lab(rgb: RgbImage) -> FloatArray:
    """Convert sRGB to float32 CIELAB, weighted to separate tissues. 1 is ten units of a*."""
    return convert_to_lab(rgb, _LAB_WEIGHTS)


def add_context_features(colors: FloatArray) -> FloatArray:
    """Append a blurred copy to float32 `colors` (height, width, 3), giving (height, width, 6)."""
    context = cv2.GaussianBlur(colors, _CONTEXT_KERNEL_SIZE, _CONTEXT_SIGMA)
    return cv2.merge([colors, context])


def get_color_channels(features: FloatArray) -> FloatArray:
    """Return a contiguous copy of the `colors` that `add_context_features` was given."""
    return cv2.merge(cv2.split(features)[:3])
