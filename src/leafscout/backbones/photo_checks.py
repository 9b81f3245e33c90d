"""The `blurred` and `dark` flags. The graph ``checks.onnxtxt`` computes them, here and on a phone.

Defocus removes fine detail in every direction, and camera shake in one. The sharpness score
therefore compares fine with coarse gradients in the weakest direction. It does not depend on
contrast.
"""

from functools import cache
from typing import TYPE_CHECKING

import cv2
import numpy as np

from leafscout.arrays import BoolArray, FloatArray, RgbImage
from leafscout.imaging.quality import has_glare
from leafscout.imaging.resizing import downscale_to_max_side, resize_labels

if TYPE_CHECKING:
    import onnx
    import onnxruntime

_ANALYSIS_SIDE = 256  # pixels; blur affects a network only at its input resolution
_MAX_INPUT_SIDE = 2048  # pixels; bounds the graph's memory
_SUBJECT_ANALYSIS_SIDE = 512  # pixels
_MIN_BRIGHTNESS = 35  # level
_MIN_BRIGHT_FRACTION = 0.1
_DIRECTION_COUNT = 16
_COARSE_SIGMA = 4  # pixels
_COARSE_RADIUS = 4 * _COARSE_SIGMA
# The score's weights, in the order of the graph's `statistics`: a logistic regression of sharp
# against shaken photos from the tuning sets of `tools.benchmarks.blur`. They sum to 0.
_SHARPNESS_WEIGHTS = (3.55, 8.89, 3.40, -4.13, -11.71)
_MIN_SHARPNESS = 22.5  # about the first percentile of those sets' sharp photos
FLAG_NAMES = ["blurred", "dark"]


def compute_photo_flags(rgb: RgbImage, subject_mask: BoolArray | None = None) -> list[str]:
    """Return which of `blurred` and `dark` apply within `subject_mask`, or to the whole photo."""
    mask = np.ones((1, 1), np.float32) if subject_mask is None else subject_mask.astype(np.float32)
    inputs = {
        "photo": downscale_to_max_side(rgb, _MAX_INPUT_SIDE)[None],
        "mask": mask[None, None],
    }
    results = _load_session().run(FLAG_NAMES, inputs)
    return [flag for flag, applies in zip(FLAG_NAMES, results, strict=True) if applies]


def compute_quality_flags(rgb: RgbImage, subject_mask: BoolArray) -> list[str]:
    """Return which of `blurred`, `dark` and `glare` apply within `subject_mask`, of any size.

    With an empty mask, the whole photo is assessed, except for glare, which is then
    indistinguishable from a white backdrop.
    """
    image = downscale_to_max_side(rgb, _SUBJECT_ANALYSIS_SIDE)
    region = resize_labels(subject_mask.astype(np.uint8), image.shape[1::-1]).view(bool)
    if not region.any():
        return compute_photo_flags(image)
    flags = compute_photo_flags(image, region)
    return [*flags, "glare"] if has_glare(image, region) else flags


def build_checks_graph() -> onnx.ModelProto:
    """Return the model from `photo` and `mask` to `blurred` and `dark`."""
    from leafscout.backbones.graphs import parse_graph

    gradient_kernels, curvature_kernels = _build_directional_kernels()
    kernel_size = 2 * _COARSE_RADIUS + 1
    return parse_graph(
        "checks",
        max_side=_ANALYSIS_SIDE,
        min_brightness=_MIN_BRIGHTNESS,
        min_bright_fraction=_MIN_BRIGHT_FRACTION,
        min_sharpness=_MIN_SHARPNESS,
        sharpness_weights=_format_values(np.array(_SHARPNESS_WEIGHTS)),
        direction_count=_DIRECTION_COUNT,
        gradient_kernels=_format_values(gradient_kernels),
        curvature_kernels=_format_values(curvature_kernels),
        kernel_radius=_COARSE_RADIUS,
        kernel_size=kernel_size,
        kernel=_format_values(np.asarray(cv2.getGaussianKernel(kernel_size, _COARSE_SIGMA), float)),
    )


def _build_directional_kernels() -> tuple[FloatArray, FloatArray]:
    """Return the Sobel kernels of the first and second derivatives, each (directions, 3, 3)."""
    angles = np.linspace(0, np.pi, _DIRECTION_COUNT, endpoint=False)[:, None, None]
    cosines = np.cos(angles)
    sines = np.sin(angles)
    x_kernel = np.outer([1, 2, 1], [-1, 0, 1])
    xx_kernel = np.outer([1, 2, 1], [1, -2, 1])
    xy_kernel = np.outer([-1, 0, 1], [-1, 0, 1])
    gradient_kernels = cosines * x_kernel + sines * x_kernel.T
    mixed_kernels = 2 * cosines * sines * xy_kernel
    return gradient_kernels, cosines**2 * xx_kernel + mixed_kernels + sines**2 * xx_kernel.T


def _format_values(values: FloatArray) -> str:
    return ", ".join(f"{value:.9f}" for value in values.flat)


@cache
def _load_session() -> onnxruntime.InferenceSession:
    from leafscout.backbones.sessions import load_cached_session

    return load_cached_session("checks", build_checks_graph)
