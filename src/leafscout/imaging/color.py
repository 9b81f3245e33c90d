"""Colour spaces, and colour measures that are robust to shading and exposure.

Images have shape (height, width, 3), and per-pixel results have shape (height, width).
"""

import cv2
import numpy as np

from leafscout.arrays import FloatArray, RgbImage

# The affine map from OpenCV's 8-bit encoding of CIELAB to L*, a* and b*.
_LAB_DECODING_MATRIX = np.array([[100 / 255, 0, 0, 0], [0, 1, 0, -128], [0, 0, 1, -128]])
_CHROMA_FLOOR_FRACTION = 0.1  # of the leaf's brightness


def split_hsv(rgb: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the hue (degrees), saturation (0 to 1) and maximum channel of a float32 image."""
    hue, saturation, value = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV))
    return hue, saturation, value


def convert_to_lab(rgb: RgbImage, axis_weights: FloatArray | None = None) -> FloatArray:
    """Convert sRGB to float32 CIELAB, with L* from 0 to 100.

    `axis_weights`, with shape (3,), multiplies L*, a* and b*.
    """
    encoded_lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab).astype(np.float32)
    matrix = _LAB_DECODING_MATRIX
    if axis_weights is not None:
        matrix = matrix * axis_weights[:, None]
    return cv2.transform(encoded_lab, matrix)


def compute_color_norm(rgb: FloatArray) -> FloatArray:
    """Return the Euclidean norm of each pixel's three channels."""
    return cv2.sqrt(cv2.transform(rgb * rgb, np.ones((1, 3))))


def apply_channel_gains(rgb: RgbImage | FloatArray, gains: FloatArray) -> FloatArray:
    """Multiply the channels by `gains`, with shape (3,), and return float32."""
    return cv2.transform(rgb.astype(np.float32, copy=False), np.diag(gains))


def compute_greenness(
    rgb: RgbImage | FloatArray, brightness: float | np.floating, gains: FloatArray | None = None
) -> FloatArray:
    """Return about 1 for green, 0 for yellow or grey, and −1 for red.

    The measure is a ratio of channel differences, so shade and added white light affect it little.

    Parameters
    ----------
    rgb : ndarray of shape (height, width, 3)
        The image; uint8 if `gains` is given.
    brightness : float
        The leaf's brightness, in the units of `rgb`. It sets the chroma that counts as grey.
    gains : ndarray of shape (3,), optional
        White-balance gains of at most 1, which are applied first.
    """
    channels = cv2.split(rgb)
    if gains is not None:
        channels = [
            cv2.convertScaleAbs(channel, alpha=gain)
            for channel, gain in zip(channels, gains, strict=True)
        ]
    red, green, blue = channels
    chroma = cv2.max(cv2.max(red, green), blue) - cv2.min(cv2.min(red, green), blue)
    green_excess = cv2.subtract(green, red, dtype=cv2.CV_32F)
    return np.asarray(green_excess / (chroma + np.float32(_CHROMA_FLOOR_FRACTION * brightness)))


def apply_soft_threshold(values: FloatArray, zero_at: float, one_at: float) -> FloatArray:
    """Map `values` linearly so that `zero_at` becomes 0 and `one_at` 1, and clip to that range."""
    return np.asarray(np.clip((values - zero_at) / (one_at - zero_at), 0, 1))
