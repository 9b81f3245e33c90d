"""Resizing of images and label images. Sizes are (width, height), in pixels."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

# The pixel count at which photos are analysed. An area, so that a narrow leaf keeps its width.
WORKING_AREA = 512 * 384
MAX_OUTER_TAP = 1 / 3  # which makes the three-tap kernel a box filter


def downscale_image[Scalar: np.number](image: NDArray[Scalar], scale: float) -> NDArray[Scalar]:
    """Resize `image` by the factor `scale`, with antialiasing; return it as is if `scale` >= 1."""
    if scale >= 1:
        return image
    height, width = image.shape[:2]
    return downscale_to_size(image, (max(1, round(width * scale)), max(1, round(height * scale))))


def downscale_to_size[Scalar: np.number](
    image: NDArray[Scalar], size: tuple[int, int]
) -> NDArray[Scalar]:
    """Resize `image` to a smaller `size`, with the blur of area averaging.

    OpenCV averages areas quickly only when it halves an image, so the remaining factor is a
    three-tap blur followed by bilinear sampling.
    """
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    if image.shape[1::-1] == size:
        return image
    # These taps give the kernel the variance of a box filter that is `factors` wide.
    factors = np.divide(image.shape[1::-1], size)
    outer_taps = np.clip((factors**2 - 1) / 24, 0, MAX_OUTER_TAP)
    x_kernel, y_kernel = (np.array([tap, 1 - 2 * tap, tap]) for tap in outer_taps)
    return cv2.resize(cv2.sepFilter2D(image, -1, x_kernel, y_kernel), size)


def downscale_to_max_side[Scalar: np.number](
    image: NDArray[Scalar], max_side: int
) -> NDArray[Scalar]:
    """Downscale `image` if its longer side exceeds `max_side` pixels."""
    return downscale_image(image, max_side / max(image.shape[:2]))


def downscale_to_area[Scalar: np.number](
    image: NDArray[Scalar], area: int = WORKING_AREA
) -> NDArray[Scalar]:
    """Downscale `image` to about `area` pixels, if it has more."""
    return downscale_image(image, math.sqrt(area / (image.shape[0] * image.shape[1])))


def resize_labels[Scalar: np.number](
    labels: NDArray[Scalar], size: tuple[int, ...]
) -> NDArray[Scalar]:
    """Resize a uint8 or int32 label image to `size` by nearest-neighbour sampling."""
    return cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT)
