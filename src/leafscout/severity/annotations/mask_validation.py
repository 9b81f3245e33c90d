"""Detection of a class mapping that contradicts the photos.

The checks use only colour and position, never leafscout's own measurement, so that masks which
merely disagree with it are still accepted as the truth.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from leafscout.arrays import BoolArray, IntArray, RgbImage
from leafscout.imaging.masks import create_border_mask
from leafscout.imaging.resizing import resize_labels
from leafscout.severity.annotations.mask_classes import CLASS_NAMES
from leafscout.severity.tissue.classes import MASK_BACKGROUND, MASK_FRUIT, MASK_HEALTHY, MASK_LESION

SAMPLE_SIDE = 256  # pixels
_GREEN_HSV_RANGE = (np.array([33, 50, 30]), np.array([85, 255, 255]))  # hue in units of 2°
_MIN_GREEN_AREA = 0.02  # as a fraction of the photos; with less, colour decides nothing
_MAX_NEUTRAL_SATURATION = 25  # of 255
_NEAR_TOTAL_FRACTION = 0.9
_MAJORITY_FRACTION = 0.75
_MINORITY_FRACTION = 0.25
_MAX_GREEN_INVERSION = 0.4  # by how much more of the lesions than of healthy tissue may be green
_MIN_ORGAN_AREA = 0.1  # as a fraction of the photos


def find_contradiction(
    samples: Sequence[tuple[RgbImage, IntArray]], *, has_assumed_lesion: bool
) -> str:
    """Describe how the masks contradict their photos; return an empty string if they do not.

    `samples` holds pairs of an RGB photo and its mask, each of any size. `has_assumed_lesion`
    says that an unknown category name defaulted to lesion, which makes the check stricter.
    """
    size = (SAMPLE_SIDE, SAMPLE_SIDE)
    hsv = np.stack([cv2.cvtColor(cv2.resize(rgb, size), cv2.COLOR_RGB2HSV) for rgb, _ in samples])
    is_green = ((hsv >= _GREEN_HSV_RANGE[0]) & (hsv <= _GREEN_HSV_RANGE[1])).all(axis=-1)
    if is_green.mean() < _MIN_GREEN_AREA:
        return ""
    masks = np.stack([resize_labels(mask, size) for _, mask in samples])
    is_border = np.broadcast_to(create_border_mask(size), masks.shape)
    is_neutral = hsv[..., 1] < _MAX_NEUTRAL_SATURATION
    has_neutral_border = _compute_fraction(is_neutral, is_border) > _NEAR_TOTAL_FRACTION
    for value in (MASK_LESION, MASK_HEALTHY, MASK_FRUIT):
        is_member = masks == value
        covers_border = _compute_fraction(is_member, is_border) > _NEAR_TOTAL_FRACTION
        excludes_green = _compute_fraction(is_member, is_green) < _MINORITY_FRACTION
        if covers_border and (has_neutral_border or excludes_green):
            return f"the class {CLASS_NAMES[value]} covers the backdrop"
    return _find_color_contradiction(masks, is_green, has_assumed_lesion=has_assumed_lesion)


def _find_color_contradiction(
    masks: IntArray, is_green: BoolArray, *, has_assumed_lesion: bool
) -> str:
    """Describe how the classes of the green pixels are implausible; empty if they are not."""
    is_lesion = masks == MASK_LESION
    is_healthy = masks == MASK_HEALTHY
    lesion_greenness = _compute_fraction(is_green, is_lesion)
    healthy_greenness = _compute_fraction(is_green, is_healthy)
    covers_green = _compute_fraction(is_lesion, is_green) > _NEAR_TOTAL_FRACTION
    if covers_green and lesion_greenness > _MINORITY_FRACTION:
        return "the class lesion covers nearly all green tissue"
    max_lesion_greenness = max(healthy_greenness + _MAX_GREEN_INVERSION, _MAJORITY_FRACTION)
    if is_healthy.any() and lesion_greenness > max_lesion_greenness:
        return "the class lesion is green and the class healthy is not"
    is_leaf_like = lesion_greenness > _MAJORITY_FRACTION and is_lesion.mean() > _MIN_ORGAN_AREA
    if has_assumed_lesion and is_leaf_like and not is_healthy.any():
        return "the class lesion covers large green areas, and no class is healthy"
    is_green_excluded = _compute_fraction(masks == MASK_BACKGROUND, is_green) > _MAJORITY_FRACTION
    has_only_healthy = is_healthy.any() and not is_lesion.any()
    if has_only_healthy and healthy_greenness < _MINORITY_FRACTION and is_green_excluded:
        return "the class healthy is not green, and the green tissue is background"
    return ""


def _compute_fraction(selection: BoolArray, region: BoolArray) -> float:
    """Return the fraction of the pixels of `region` that are in `selection`; 0 if it is empty."""
    return float(selection[region].mean()) if region.any() else 0.0
