"""The hue rule: a simple baseline with which leafscout's severity is compared."""

import cv2
import numpy as np

from leafscout.arrays import RgbImage, UInt8Array
from leafscout.imaging import masks
from leafscout.imaging.color import compute_color_norm, convert_to_lab, split_hsv
from leafscout.severity.tissue.classes import MASK_LESION

_BORDER_WIDTH_PIXELS = 3
_MIN_LEAF_FRACTION = 0.002  # of the image
_HEALTHY_HUE_RANGE_DEGREES = (60, 330)


def apply_hue_rule(rgb: RgbImage) -> UInt8Array:
    """Return a mask of shape (height, width).

    Leaf is what differs from the border's colour, by Otsu's threshold. Lesion is leaf with a red,
    brown or yellow hue.
    """
    lab = convert_to_lab(rgb)
    border_color = np.median(lab[masks.create_border_mask(rgb.shape, _BORDER_WIDTH_PIXELS)], axis=0)
    distance = compute_color_norm(lab - border_color).clip(0, 255).astype(np.uint8)
    foreground = cv2.threshold(distance, 0, 1, cv2.THRESH_OTSU)[1] > 0
    leaf = masks.fill_holes(
        masks.remove_small_components(foreground, _MIN_LEAF_FRACTION * foreground.size)
    )
    hue = split_hsv(rgb.astype(np.float32))[0]
    min_hue, max_hue = _HEALTHY_HUE_RANGE_DEGREES
    lesion = leaf & ((hue < min_hue) | (hue > max_hue))
    return np.where(lesion, np.uint8(MASK_LESION), leaf.view(np.uint8))
