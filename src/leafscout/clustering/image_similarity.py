"""Similarity of two images of possibly the same subject: a copy, or a repeat shot of one leaf.

Network features cannot decide this: two healthy leaves are often nearer than a photo and its
downscaled copy. The images are registered by keypoints (ORB and RANSAC), and their band-pass
filtered textures are correlated.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from leafscout.arrays import FloatArray, RgbImage, UInt8Array

ALGORITHM_VERSION = "1"  # key of cached similarities; change it when they change

# Different leaves of one shape reach about 0.3 and seldom 0.4; downscaled copies exceed 0.75.
NEAR_DUPLICATE_THRESHOLD = 0.45
POSSIBLE_REPEAT_THRESHOLD = 0.3  # for keeping two photos in one fold, where an error is harmless

_LONG_SIDE = 224  # pixels; the lengths below are at this size
_MIN_SIDE = 8  # pixels
_BAND_PASS_SIGMAS = (1, 2.5)  # pixels
_TEXTURE_SATURATION = 2  # grey levels
_MAX_KEYPOINT_COUNT = 200
_MIN_MATCH_COUNT = 8
_RANSAC_TOLERANCE = 4  # pixels
_RANSAC_ITERATIONS = 200
_MIN_OVERLAP_FRACTION = 0.5  # of each image's area


@dataclass(frozen=True)
class KeypointDescriptor:
    """An image's band-pass `texture`, and its keypoints' (x, y) `positions` and ORB descriptors."""

    texture: FloatArray
    positions: FloatArray
    orb_descriptors: UInt8Array | None


def compute_descriptor(rgb: RgbImage) -> KeypointDescriptor:
    """Return the descriptor of `rgb` for `compute_similarity`."""
    scale = _LONG_SIDE / max(rgb.shape[:2])
    size = [max(_MIN_SIDE, round(side * scale)) for side in rgb.shape[1::-1]]
    gray = cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
    detector = cv2.ORB.create(
        _MAX_KEYPOINT_COUNT, nlevels=4, edgeThreshold=12, patchSize=25, fastThreshold=5
    )
    keypoints, orb_descriptors = detector.detectAndCompute(gray, None)
    intensity = gray.astype(np.float32)
    fine, coarse = (cv2.GaussianBlur(intensity, (0, 0), sigma) for sigma in _BAND_PASS_SIGMAS)
    return KeypointDescriptor(
        texture=np.tanh((fine - coarse) / _TEXTURE_SATURATION),
        positions=np.array([keypoint.pt for keypoint in keypoints]),
        orb_descriptors=None if orb_descriptors is None else np.asarray(orb_descriptors, np.uint8),
    )


def compute_similarity(first: KeypointDescriptor, second: KeypointDescriptor) -> float:
    """Return the texture correlation, at most 1, under the best shift, rotation, flip or scale."""
    transforms = _generate_transforms(first, second)
    return max(_score_alignment(first, second, transform) for transform in transforms)


def _generate_transforms(
    first: KeypointDescriptor, second: KeypointDescriptor
) -> Iterator[FloatArray]:
    """Yield 2 × 3 affine maps from `first` to `second`: frame to frame, then by keypoints."""
    scale_y, scale_x = np.divide(second.texture.shape, first.texture.shape)
    max_y, max_x = np.subtract(second.texture.shape, 1)
    yield np.array([[scale_x, 0, 0], [0, scale_y, 0]], np.float64)
    yield np.array([[-scale_x, 0, max_x], [0, scale_y, 0]], np.float64)
    yield np.array([[scale_x, 0, 0], [0, -scale_y, max_y]], np.float64)
    if first.orb_descriptors is None or second.orb_descriptors is None:
        return
    matcher = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True)
    matches = matcher.match(first.orb_descriptors, second.orb_descriptors)
    if len(matches) < _MIN_MATCH_COUNT:
        return
    source_points = first.positions[[match.queryIdx for match in matches]]
    target_points = second.positions[[match.trainIdx for match in matches]]
    transform, inlier_mask = cv2.estimateAffinePartial2D(
        source_points, target_points, None, cv2.RANSAC, _RANSAC_TOLERANCE, _RANSAC_ITERATIONS
    )
    if inlier_mask.sum() >= _MIN_MATCH_COUNT:
        yield np.asarray(transform, np.float64)


def _score_alignment(
    first: KeypointDescriptor, second: KeypointDescriptor, transform: FloatArray
) -> float:
    """Return the texture correlation in the overlap under `transform`; 0 if the overlap is small.

    The central ninth must correlate too, or different leaves on one patterned background match.
    """
    size = second.texture.shape[::-1]
    warped = np.asarray(cv2.warpAffine(first.texture, transform, size), np.float32)
    overlap = np.asarray(cv2.warpAffine(np.ones_like(first.texture), transform, size), np.float32)
    area_scale = max(abs(np.linalg.det(transform[:, :2])), 1e-6)
    first_overlap_fraction = overlap.sum() / area_scale / first.texture.size
    if min(overlap.mean(), first_overlap_fraction) < _MIN_OVERLAP_FRACTION:
        return 0.0
    target = second.texture * overlap
    center = tuple(slice(side // 3, side - side // 3) for side in target.shape)
    return min(
        _compute_correlation(warped, target), _compute_correlation(warped[center], target[center])
    )


def _compute_correlation(first: FloatArray, second: FloatArray) -> float:
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-6))
