"""The input features of the colour classifiers that version 1 profiles contain.

Stored weights depend on these definitions, so no constant in this module may change.
"""

from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from leafscout.arrays import BoolArray, FloatArray, IntArray, RgbImage, UInt8Array
from leafscout.imaging import masks
from leafscout.imaging.color import apply_channel_gains, apply_soft_threshold, compute_greenness
from leafscout.imaging.percentiles import compute_median, compute_percentile, compute_percentiles

COLOR_FEATURE_COUNT = 21  # 14 of each pixel, and 7 of its organ
NETWORK_FEATURE_COUNT = 3  # the disease logit of each pixel, and two percentiles of it

_MAX_NETWORK_LOGIT = 7
_SAMPLE_STRIDE = 7
_VEIN_WIDTH_PIXELS = 9
_VEIN_LENGTH_PIXELS = 27
_VEIN_ANGLE_COUNT = 12

_WHITE_BALANCE_POWER = 0.7  # a backdrop may be slightly tinted, so only part of its cast is removed
_NEUTRAL_SATURATIONS = (0.45, 0.3)  # of a backdrop: from no white balance to the full one
_BACKDROP_MARGIN_PIXELS = 8
_MIN_BACKDROP_FRACTION = 0.1  # of the image
_MAX_BACKDROP_CONTRAST = 0.04  # of the logarithm of brightness, against the surroundings
_MAX_TEXTURED_FRACTION = 0.25  # of a plain backdrop


@dataclass(frozen=True)
class ColorFeatures:
    """The features of one organ's crop."""

    channels: list[FloatArray]  # an image for each feature of a pixel; the first is greenness
    organ_features: FloatArray
    rgb: FloatArray  # white-balanced, with the tissue's colours extrapolated past its edge
    brightness: float
    interior: BoolArray  # tissue that is clear of the edge, where the backdrop's colour bleeds in
    is_red_leaf: bool  # it is red or purple by nature, and `rgb` shows that colour as green


def estimate_backdrop_gains(rgb: RgbImage, background: BoolArray) -> FloatArray | None:
    """Return the RGB gains for the features, or None if `background` is no plain backdrop."""
    backdrop = masks.erode_mask(background, _BACKDROP_MARGIN_PIXELS)
    if backdrop.mean() < _MIN_BACKDROP_FRACTION:
        return None
    exposure = max(compute_percentile(rgb[::3, ::3], 97), 1.0)
    values = rgb.max(axis=2).astype(np.float32)
    brightness = cv2.GaussianBlur(np.log(values + np.float32(0.24 * exposure)), (0, 0), 1.5)
    is_textured = abs(brightness - cv2.blur(brightness, (15, 15))) > _MAX_BACKDROP_CONTRAST
    if is_textured[backdrop].mean() > _MAX_TEXTURED_FRACTION:
        return None
    color = np.median(rgb[backdrop][::9], axis=0) + 0.05 * exposure  # so that black counts as grey
    saturation = np.asarray(1 - color.min() / color.max())
    neutrality = apply_soft_threshold(saturation, *_NEUTRAL_SATURATIONS)
    return np.asarray((color.mean() / color) ** (neutrality * _WHITE_BALANCE_POWER))


def compute_color_features(
    crop: RgbImage,
    tissue: BoolArray,
    zoom: float,
    gains: FloatArray,
    *,
    is_leaf: bool,
    network_logits: FloatArray | None,
) -> ColorFeatures:
    """Compute colour at three scales, veins, texture and edge proximity.

    `crop` is a part of the photo resized by `zoom`. `tissue` and `network_logits` have its size.
    """
    depth = np.minimum(masks.compute_distance_transform(tissue), 100)
    interior = depth > max(2.0, 1.5 * zoom)
    if interior.sum() <= 0.2 * tissue.sum():
        interior = tissue
    rgb = apply_channel_gains(crop, gains)
    extrapolated = np.ascontiguousarray(masks.interpolate_masked_values(rgb, interior, 2.5))
    rgb = cv2.GaussianBlur(cv2.copyTo(rgb, interior.view(np.uint8), extrapolated), (3, 3), 0.6)
    sample = np.flatnonzero(interior)[::_SAMPLE_STRIDE]
    greened_rgb = _shift_red_to_green(rgb, sample) if is_leaf else None
    if greened_rgb is not None:
        rgb = greened_rgb
    brightness = max(compute_median(rgb.reshape(-1, 3)[sample].max(axis=1)), 1.0)
    colors, organ_features = _compute_relative_colors(rgb, brightness, sample)
    contrasts: list[FloatArray] = []
    for sigma in (4.5, 24):
        local_means = cv2.split(masks.interpolate_masked_values(cv2.merge(colors), interior, sigma))
        contrasts += [mean - color for mean, color in zip(local_means, colors, strict=True)]
    textures = [cv2.blur(abs(contrasts[0]), (25, 25)), cv2.blur(abs(contrasts[2]), (11, 11))]
    veins = _compute_vein_features(colors[0])
    channels = [*colors, *contrasts, *textures, *veins, np.exp(depth / -6)]
    organ_features += [float(textures[0].take(sample).mean()), float(np.log(max(zoom, 1.0)))]
    if network_logits is not None:
        channels.append(network_logits.clip(-_MAX_NETWORK_LOGIT, _MAX_NETWORK_LOGIT))
        organ_features += compute_percentiles(channels[-1].take(sample), [50, 98]).tolist()
    return ColorFeatures(
        channels,
        np.array(organ_features, np.float32),
        rgb,
        brightness,
        interior,
        is_red_leaf=greened_rgb is not None,
    )


def _shift_red_to_green(rgb: FloatArray, sample: IntArray) -> FloatArray | None:
    """Return `rgb` with a red or purple leaf's hue shifted to green, or None for other leaves."""
    hsv = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV)
    hues, saturations, _ = hsv.reshape(-1, 3)[sample].T
    hues = (hues[saturations > 0.1] - 180) % 360 + 180  # from 180 to 540, so that red is contiguous
    red_hues = hues[(hues > 250) & (hues < 368)]
    if len(red_hues) < 0.5 * len(sample) or (hues > 425).sum() > 0.1 * len(sample):
        return None
    median_hue = np.median(red_hues)
    hue_offsets = (hsv[..., 0] - median_hue + 180) % 360 - 180
    # Brown stays brown.
    weights = apply_soft_threshold(
        median_hue + hue_offsets, max(median_hue + 20, 378), max(median_hue + 12, 370)
    )
    hsv[..., 0] = 105 + (hue_offsets / 2).clip(-15, 30)
    differences = cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB) - rgb
    return np.asarray(rgb + differences * weights[..., None], np.float32)


def _compute_relative_colors(
    rgb: FloatArray, brightness: float, sample: IntArray
) -> tuple[list[FloatArray], list[float]]:
    """Return greenness, and yellowness and lightness relative to the organ's greenest part.

    The second result holds four percentiles of greenness, then the reference yellowness.
    """
    red, green, blue = cv2.split(rgb)
    level = cv2.max(cv2.max(red, green), blue) + 0.15 * brightness
    greenness = compute_greenness(rgb, brightness)
    yellowness = ((red + green) / 2 - blue) / level
    lightness = np.log(level)
    *percentiles, min_greenness = compute_percentiles(greenness.take(sample), [1, 10, 50, 85, 70])
    greenest = sample[greenness.take(sample) >= min_greenness]
    reference_yellowness = compute_median(yellowness.take(greenest))
    reference_lightness = compute_median(lightness.take(greenest))
    colors = [greenness, yellowness - reference_yellowness, lightness - reference_lightness]
    return colors, [*percentiles, reference_yellowness]


def _compute_vein_features(greenness: FloatArray) -> list[FloatArray]:
    """Return the black-hat response of `greenness`, and the part of it that forms lines."""
    levels = np.clip(100 * greenness + 128, 0, 255).astype(np.uint8)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (_VEIN_WIDTH_PIXELS, _VEIN_WIDTH_PIXELS))
    narrow = cv2.morphologyEx(levels, cv2.MORPH_BLACKHAT, disc)
    wide = cv2.dilate(narrow, np.ones((3, 3), np.uint8))
    angles = np.arange(_VEIN_ANGLE_COUNT) * np.pi / _VEIN_ANGLE_COUNT
    openings = (cv2.morphologyEx(wide, cv2.MORPH_OPEN, _build_line_kernel(a)) for a in angles)
    lines = cv2.min(reduce(cv2.max, openings), narrow)
    return [response * np.float32(0.01) for response in (narrow, lines)]


def _build_line_kernel(angle: float) -> UInt8Array:
    radius = _VEIN_LENGTH_PIXELS // 2
    kernel = np.zeros((_VEIN_LENGTH_PIXELS, _VEIN_LENGTH_PIXELS), np.uint8)
    steps = np.linspace(-1, 1, 9)[:, None] * [np.sin(angle), np.cos(angle)] * radius
    kernel[tuple((steps.round().astype(int) + radius).T)] = 1
    return kernel
