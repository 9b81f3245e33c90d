"""Motion estimation between a frame and the reference: camera shifts and moving leaves."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from leafscout.arrays import BoolArray, FloatArray, RgbImage, UInt8Array

# Lengths in this module are in pixels at half resolution.
_DENOISING_KERNEL = (3, 3)
_HIGH_PASS_KERNEL = (13, 13)
_BLACK_OFFSET_FRACTION = 0.1  # of the mean grey level, added before taking logarithms
_MIN_CONTRAST = 1e-4
_MID_LEVEL = 128  # of the quantised detail
_LEVELS_PER_DEVIATION = 35
_FLOW_SIGMA = 4.0  # flow is smoothed, so that a growing lesion is not explained as motion
_CONFIDENCE_KERNEL = (5, 5)
_CONFIDENCE_PRIOR = 0.003  # the weight of zero flow
_CONCLUSIVE_CORRELATION = 0.85  # of the detail; it is a match whatever the deformation
_MIN_DETAIL_CORRELATION = 0.45
_MIN_LUMINANCE_CORRELATION = 0.8
_MAX_DEFORMATION = 0.02  # standard deviation of the flow, as a fraction of the image side
_EPSILON = 1e-9


class LuminanceMap:
    """The logarithm of an image's luminance at half resolution.

    Attributes
    ----------
    smoothed
        The denoised log luminance.
    detail
        Its high-pass component, which does not depend on exposure.
    """

    def __init__(self, rgb: RgbImage) -> None:
        size = (rgb.shape[1] // 2, rgb.shape[0] // 2)
        gray = cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
        log_gray = np.log(gray + np.float32(1 + _BLACK_OFFSET_FRACTION * cv2.mean(gray)[0]))
        smoothed = cv2.GaussianBlur(log_gray, _DENOISING_KERNEL, 0)
        self.smoothed = np.asarray(smoothed, np.float32)
        self.detail = np.asarray(smoothed - cv2.blur(smoothed, _HIGH_PASS_KERNEL), np.float32)

    @cached_property
    def contrast(self) -> float:
        """The standard deviation of `detail`."""
        return max(float(self.detail.std()), _MIN_CONTRAST)

    @cached_property
    def quantized_detail(self) -> UInt8Array:
        """The `detail`, normalised by `contrast`, as the input of optical flow."""
        levels = self.detail * (_LEVELS_PER_DEVIATION / self.contrast) + _MID_LEVEL
        return np.asarray(levels.clip(0, 255), np.uint8)


@dataclass(frozen=True)
class Motion:
    """The mapping from each pixel of a frame to the reference."""

    coordinates: NDArray[np.int16]  # (height, width, 2): column and row in the reference
    valid_mask: BoolArray  # whether the coordinates lie inside the reference
    shift: FloatArray  # (x, y) of the whole frame, in pixels at full resolution
    is_match: bool  # whether the frame shows the same view as the reference

    def warp_image(self, image: UInt8Array) -> UInt8Array:
        """Resample `image`, which is aligned with the reference, to align with the frame."""
        no_map = np.empty(0, np.uint16)
        warped_image = cv2.remap(
            image, self.coordinates, no_map, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE
        )
        return np.asarray(warped_image, np.uint8)


def estimate_motion(
    reference: LuminanceMap, current: LuminanceMap, shape: tuple[int, ...]
) -> Motion:
    """Return the motion at the full-resolution `shape`; only a shift if the views differ."""
    height, width = shape[:2]
    shift, flow = _estimate_flow(reference, current)
    is_match = _is_same_view(reference, current, flow + shift)
    displacement = cv2.resize(flow, (width, height)) + shift if is_match else shift
    coordinates = np.rint(2 * displacement + _create_pixel_grid(shape)).astype(np.int16)
    valid_mask = cv2.inRange(coordinates, (0, 0), (width - 1, height - 1)) > 0
    return Motion(coordinates, valid_mask, 2 * shift, is_match)


def compute_correlation(first: FloatArray, second: FloatArray) -> float:
    """Return Pearson's correlation of two arrays of one size, or 0 if either is constant."""
    first = first.ravel() - first.mean()
    second = second.ravel() - second.mean()
    return float(first @ second / (np.sqrt((first @ first) * (second @ second)) + _EPSILON))


def _is_same_view(reference: LuminanceMap, current: LuminanceMap, flow: FloatArray) -> bool:
    coordinates = flow + _create_pixel_grid(flow.shape)

    def warp_image(image: FloatArray) -> FloatArray:
        return np.asarray(
            cv2.remap(image, coordinates, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE),
            np.float32,
        )

    detail_correlation = compute_correlation(warp_image(reference.detail), current.detail)
    if detail_correlation >= _CONCLUSIVE_CORRELATION:
        return True
    edge_flow = flow[abs(current.detail) > current.contrast]
    deformation = 0.0
    if len(edge_flow):
        deformation = np.linalg.norm(edge_flow.std(axis=0)) / np.sqrt(current.detail.size)
    luminance_correlation = compute_correlation(warp_image(reference.smoothed), current.smoothed)
    return bool(deformation <= _MAX_DEFORMATION) and (
        detail_correlation >= _MIN_DETAIL_CORRELATION
        or luminance_correlation >= _MIN_LUMINANCE_CORRELATION
    )


def _estimate_flow(reference: LuminanceMap, current: LuminanceMap) -> tuple[FloatArray, FloatArray]:
    """Return the global shift, shape (2,), and the residual flow, shape (height, width, 2).

    They come from phase correlation and from dense inverse search (Kroeger et al. 2016).
    """
    reference_detail = reference.quantized_detail
    current_detail = current.quantized_detail
    window = cv2.createHanningWindow(current.detail.shape[::-1], cv2.CV_32F)
    shift = np.rint(cv2.phaseCorrelate(current.detail * window, reference.detail * window)[0])
    shifted_detail = np.roll(reference_detail, (-int(shift[1]), -int(shift[0])), (0, 1))
    if cv2.norm(shifted_detail, current_detail) >= cv2.norm(reference_detail, current_detail):
        shift = np.zeros(2)
        shifted_detail = reference_detail
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    estimator.setFinestScale(0)
    flow = estimator.calc(current_detail, shifted_detail, None)  # type: ignore[call-overload]
    # Flow is reliable only where both images have detail.
    magnitudes = (
        cv2.blur(abs(detail - np.float32(_MID_LEVEL)), _CONFIDENCE_KERNEL)
        for detail in (shifted_detail, current_detail)
    )
    confidence = np.square(np.minimum(*magnitudes) / _LEVELS_PER_DEVIATION)
    weighted_flow = cv2.merge([flow * confidence[..., None], confidence])
    sums = np.asarray(cv2.GaussianBlur(weighted_flow, (0, 0), _FLOW_SIGMA), np.float32)
    return shift.astype(np.float32), sums[..., :2] / (sums[..., 2:] + _CONFIDENCE_PRIOR)


@lru_cache(maxsize=4)
def _create_pixel_grid(shape: tuple[int, ...]) -> FloatArray:
    """Return each pixel's column and row, shape (height, width, 2)."""
    axes = [np.arange(side, dtype=np.float32) for side in shape[1::-1]]
    return np.stack(np.meshgrid(*axes), axis=-1)
