"""The colour of the light, read from a white backdrop."""

import cv2
import numpy as np

from leafscout.arrays import BoolArray, FloatArray, RgbImage
from leafscout.imaging.masks import create_border_mask

FRAME_FRACTION = 1 / 10  # of the shorter side
MIN_BACKDROP_FRACTION = 0.15  # of the image
MIN_BACKDROP_LEVEL = 160  # of its brightest channel
MIN_CHANNEL_RATIO = 0.68  # darkest to brightest; a backdrop below it has a colour of its own
MAX_CHROMATICITY_SPREAD = 0.012


def estimate_channel_gains(image: RgbImage, background: BoolArray) -> FloatArray:
    """Return RGB gains that neutralise the `background` of `image`, or ones if it is not plain."""
    gains = np.ones(3, np.float32)
    if background.mean() < MIN_BACKDROP_FRACTION:
        return gains
    colors = image[::4, ::4][background[::4, ::4]].astype(np.float32) + 1
    color = np.median(colors, axis=0)
    chromaticities = colors / colors.sum(axis=1, keepdims=True)
    deviations = np.abs(chromaticities - color / color.sum()).max(axis=1)
    is_plain = np.percentile(deviations, 75) < MAX_CHROMATICITY_SPREAD
    is_neutral = color.min() > MIN_CHANNEL_RATIO * color.max()
    if is_plain and is_neutral and color.max() > MIN_BACKDROP_LEVEL:
        gains[:] = color[1] / color
    return gains


def balance_by_frame(image: RgbImage) -> RgbImage:
    """Neutralise `image` before any object is known, taking its frame for the backdrop."""
    frame = create_border_mask(
        image.shape[:2], max(1, round(FRAME_FRACTION * min(image.shape[:2])))
    )
    gains = estimate_channel_gains(image, frame)
    return np.asarray(cv2.transform(image, np.diag(gains)), np.uint8)
