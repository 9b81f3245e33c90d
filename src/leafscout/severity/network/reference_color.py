"""The colours that the tissue network compares each pixel with."""

import numpy as np

from leafscout.arrays import FloatArray, RgbImage, UInt8Array

GREENEST_PERCENTILES = (60, 92)


def compute_reference_color(pixels: UInt8Array) -> FloatArray:
    """Return the mean RGB colour of the greener of an organ's `pixels`, shaped (count, 3).

    It is black, which the network takes for unknown, if there are no pixels.
    """
    if not len(pixels):
        return np.zeros(3, np.float32)
    colors = pixels.astype(np.float32)
    greenness = (colors[:, 1] - colors[:, 0]) / (colors.sum(axis=1) + 25)
    low, high = np.percentile(greenness, GREENEST_PERCENTILES, method="nearest")
    return np.asarray(colors[(greenness >= low) & (greenness <= high)].mean(axis=0))


def compute_backdrop_color(pixels: UInt8Array) -> FloatArray:
    """Return the median RGB colour of background `pixels`, shaped (count, 3), or black for none."""
    if not len(pixels):
        return np.zeros(3, np.float32)
    return np.asarray(np.median(pixels, axis=0).clip(1), np.float32)


def compute_frame_color(image: RgbImage) -> FloatArray:
    """Return the backdrop's colour before any object is known: that of the image's frame."""
    sides = (image[1], image[-2], image[:, 1], image[:, -2])
    return compute_backdrop_color(np.concatenate(sides)[::4])
