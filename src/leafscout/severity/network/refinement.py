"""Self-training on one photo: its own colours sharpen the network's coarse decisions."""

import cv2
import numpy as np

from leafscout.arrays import BoolArray, FloatArray, IntArray, RgbImage
from leafscout.imaging import masks

COLOR_SHIFT = 3  # bits dropped from each channel, which leaves 32 levels
LEVEL_COUNT = 256 >> COLOR_SHIFT
PRIOR_COUNT = 0.05  # pixels added to each class of each colour
CONFIDENT_LOGIT = 1.0
MAX_COLOR_LOGIT = 4.0
LOGIT_SCALE = 16  # 8-bit levels for each unit of logit
SMOOTHING_KERNEL = np.array([0.25, 0.5, 0.25], np.float32)


def refine_decisions(
    logits: FloatArray, image: RgbImage, region: BoolArray, full_rgb: RgbImage, color_weight: float
) -> BoolArray:
    """Return where a class holds, at the size of `full_rgb`.

    The pixels of `image` in `region` on which `logits` are confident train a classifier of colour.
    Its logit, times `color_weight`, is added to the network's at each full-size pixel. `logits`
    and `region` have half the size of `image`.
    """
    levels = cv2.convertScaleAbs(np.maximum(logits, -127 / LOGIT_SCALE), None, LOGIT_SCALE, 127.5)
    levels = cv2.resize(levels, full_rgb.shape[1::-1])
    decisions: BoolArray = levels > 127
    reach = LOGIT_SCALE * color_weight * MAX_COLOR_LOGIT
    undecided = np.flatnonzero(
        cv2.inRange(levels, np.array([128 - reach]), np.array([127 + reach])) > 0
    )
    if len(undecided):
        color_logits = _fit_color_logits(cv2.resize(image, logits.shape[::-1]), logits, region)
        colors = full_rgb[np.divmod(undecided, full_rgb.shape[1])]
        shifts = LOGIT_SCALE * color_weight * color_logits[_compute_color_indices(colors)]
        np.put(decisions, undecided, levels.take(undecided) + shifts > 127.5)
    return decisions


def find_tissue_in_gaps(image: RgbImage, tissue: BoolArray) -> BoolArray:
    """Return the gaps in `tissue` that have its own colours, and not those of its surroundings.

    The network can take the even centre of a large lesion for a hole. `tissue` has half the size
    of `image`.
    """
    whole = masks.fill_holes(tissue)
    is_gap = whole & ~tissue
    if not is_gap.any():
        return is_gap
    image = np.asarray(cv2.resize(image, tissue.shape[::-1]), np.uint8)
    is_known = masks.erode_mask(tissue, 2) | ~masks.dilate_mask(whole, 1)
    logits = np.where(tissue, MAX_COLOR_LOGIT, -MAX_COLOR_LOGIT).astype(np.float32)
    color_logits = _fit_color_logits(image, logits, is_known)[_compute_color_indices(image).T]
    gaps = masks.ConnectedComponents(is_gap)
    return gaps.select_components(gaps.compute_fractions(color_logits >= MAX_COLOR_LOGIT) > 0.5)


def _fit_color_logits(image: RgbImage, logits: FloatArray, region: BoolArray) -> FloatArray:
    """Return the logit of each colour, from its smoothed counts in the two classes."""
    counts = []
    for is_member in (logits > CONFIDENT_LOGIT, logits < -CONFIDENT_LOGIT):
        indices = _compute_color_indices(image[is_member & region])
        histogram = np.bincount(indices, minlength=LEVEL_COUNT**3).astype(np.float32)
        for _ in range(3):
            histogram = np.convolve(histogram, SMOOTHING_KERNEL, "same")
            histogram = histogram.reshape(LEVEL_COUNT, -1).T.ravel()
        counts.append(histogram + PRIOR_COUNT)
    return np.asarray(np.log(counts[0] / counts[1]).clip(-MAX_COLOR_LOGIT, MAX_COLOR_LOGIT))


def _compute_color_indices(colors: RgbImage) -> IntArray:
    red, green, blue = (colors >> COLOR_SHIFT).astype(np.int32).T
    return np.asarray((red * LEVEL_COUNT + green) * LEVEL_COUNT + blue)
