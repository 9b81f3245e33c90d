"""The colour classifier that a version 1 profile contains: which pixels of an organ are lesions."""

import math
from dataclasses import dataclass
from typing import Self, TypedDict

import cv2
import numpy as np

from leafscout.arrays import BoolArray, FloatArray, RgbImage
from leafscout.imaging import masks
from leafscout.imaging.color import compute_greenness, split_hsv
from leafscout.imaging.resizing import downscale_image
from leafscout.severity.tissue.color_features import (
    COLOR_FEATURE_COUNT,
    ColorFeatures,
    compute_color_features,
)

_ORGAN_AREA = 320 * 320  # pixels, at which the classifiers were fitted
_MAX_CROP_AREA = 1_500_000  # bounds the work for a thin leaf that lies on a diagonal
_MAX_ZOOM = 4.0
_MAX_LOGIT = 8.0
# In overexposed yellow, red and green both clip, so that red no longer exceeds green.
_OVEREXPOSED_YELLOW = ((252, 252, 0), (255, 255, 140))
_MAX_PALE_SATURATION = 0.15
_MAX_PALE_GREENNESS = 0.25
_MAX_YELLOW_GREENNESS = -0.1
_DETAIL_WEIGHT = 0.5
_CHUNK_ROWS = 256


class StoredClassifier(TypedDict):
    """The JSON form of a `ColorClassifier`."""

    slope: float
    layers: list[list[list[list[float]] | list[float]]]  # [weights, biases] of each layer


@dataclass(frozen=True)
class ColorClassifier:
    """A linear rule with a learned residual.

    The rule lowers the logit by `slope` for each unit of greenness. The residual is `layers` of
    (weights, biases), with ReLU between them.
    """

    slope: float
    layers: tuple[tuple[FloatArray, FloatArray], ...]

    @classmethod
    def from_json(cls, stored: StoredClassifier, feature_count: int) -> Self:
        """Raise `ValueError` unless `stored` maps `feature_count` features to a finite logit."""
        layers = tuple(
            (np.array(weights, np.float32), np.array(biases, np.float32))
            for weights, biases in stored["layers"]
        )
        classifier = cls(float(stored["slope"]), layers)
        if not np.isfinite(classifier._compute_logits(np.ones((1, feature_count)))).all():
            raise ValueError("the weights must be finite")
        return classifier

    def find_lesions(
        self,
        crop: RgbImage,
        tissue: BoolArray,
        network_logits: FloatArray,
        *,
        gains: FloatArray,
        is_leaf: bool,
    ) -> BoolArray:
        """Return the diseased pixels of a full-size `crop`, in which `tissue` is the organ.

        `network_logits` covers the crop at any size. `gains` is the white balance.
        """
        area = min(_ORGAN_AREA / tissue.mean(), _MAX_CROP_AREA)
        zoom = min(math.sqrt(area / tissue.size), _MAX_ZOOM)
        image = (
            downscale_image(crop, zoom) if zoom < 1 else cv2.resize(crop, None, None, zoom, zoom)
        )
        mask = masks.resize_mask(tissue, image.shape)
        if not mask.any():
            return np.zeros_like(tissue)
        uses_network = self.layers[0][0].shape[1] > COLOR_FEATURE_COUNT
        features = compute_color_features(
            np.asarray(image, np.uint8),
            mask,
            zoom,
            gains,
            is_leaf=is_leaf,
            network_logits=cv2.resize(network_logits, mask.shape[::-1]) if uses_network else None,
        )
        logits = self._compute_logit_map(features, masks.dilate_mask(mask, 2))
        logits[cv2.inRange(image, *map(np.array, _OVEREXPOSED_YELLOW)) > 0] = _MAX_LOGIT
        logits[_find_pale_centers(logits > 0, features)] = _MAX_LOGIT
        if zoom >= 1 or features.is_red_leaf:
            return cv2.resize(logits, tissue.shape[::-1]) > 0
        return _threshold_with_detail(logits, crop, features, gains, _DETAIL_WEIGHT * self.slope)

    def _compute_logit_map(self, features: ColorFeatures, region: BoolArray) -> FloatArray:
        """Return the logit of each pixel in `region`. The other pixels are healthy."""
        pixel_features = np.column_stack([channel[region] for channel in features.channels])
        organ_features = np.tile(features.organ_features, (len(pixel_features), 1))
        logits = np.full(region.shape, -_MAX_LOGIT, np.float32)
        logits[region] = self._compute_logits(np.hstack([pixel_features, organ_features]))
        return logits.clip(-_MAX_LOGIT, _MAX_LOGIT)

    def _compute_logits(self, features: FloatArray) -> FloatArray:
        (weights, biases), *later_layers = self.layers
        values = features @ weights.T + biases
        for weights, biases in later_layers:
            values = values.clip(0) @ weights.T + biases
        return np.asarray(values[:, 0] - self.slope * features[:, 0])


def _find_pale_centers(lesions: BoolArray, features: ColorFeatures) -> BoolArray:
    """Find bleached or evenly yellow tissue inside lesions, which can be classified as healthy."""
    centers = masks.ConnectedComponents(masks.fill_holes(lesions) & ~lesions, connectivity=4)
    greenness = features.channels[0]
    _, saturation, _ = split_hsv(features.rgb)
    is_pale = (saturation < _MAX_PALE_SATURATION) & (greenness < _MAX_PALE_GREENNESS)
    is_pale |= greenness < _MAX_YELLOW_GREENNESS
    return centers.select_components(centers.compute_fractions(is_pale) > 0.5)


def _threshold_with_detail(
    logits: FloatArray, crop: RgbImage, features: ColorFeatures, gains: FloatArray, slope: float
) -> BoolArray:
    """Threshold `logits` at the size of `crop`, restoring the detail that downscaling removed."""
    slopes = features.interior * np.float32(slope)
    size = crop.shape[1::-1]
    residuals = cv2.resize(logits + slopes * features.channels[0], size)
    penalties = cv2.resize(slopes, size)
    smoothed = cv2.GaussianBlur(crop, (3, 3), 0)
    for top in range(0, len(crop), _CHUNK_ROWS):  # so that no large crop is converted to floats
        rows = slice(top, top + _CHUNK_ROWS)
        penalties[rows] *= compute_greenness(
            smoothed[rows], features.brightness / gains.max(), gains / gains.max()
        )
    return np.asarray(residuals > penalties)
