"""The first pass of the tissue network: the leaves, fruit, flowers and pests of a whole photo."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from leafscout.arrays import BoolArray, FloatArray, IntArray, RgbImage, UInt8Array
from leafscout.imaging import masks
from leafscout.severity.network.inference import ObjectClass, resize_for_network, run_network
from leafscout.severity.network.instances import (
    Instance,
    extract_instances,
    group_nearby_regions,
    split_at_borders,
    split_round_objects,
)
from leafscout.severity.network.reference_color import compute_frame_color
from leafscout.severity.network.white_balance import estimate_channel_gains

FIRST_AREA = 416 * 416  # pixels, at which the network first sees a photo
MAX_AREA = 1400 * 1400
MAX_ZOOM = 2.5
MIN_TYPICAL_LEAF_AREA = 6000  # pixels; if half of the leaf area is in smaller ones, look closer
_MAX_OMITTED_FRACTION = 0.015  # of the probable leaf area
MIN_OBJECT_AREA = 24  # pixels of the network's input
MIN_PHOTO_OBJECT_AREA = 80  # pixels of the photo
# A class is present if its mean probability in one connected region is at least this.
MIN_CONFIDENCE = {
    ObjectClass.LEAF: 0.8,
    ObjectClass.FRUIT: 0.7,
    ObjectClass.FLOWER: 0.8,
    ObjectClass.PEST: 0.75,
}
MIN_COMPANION_CONFIDENCE = 0.66  # for the other regions of a class that is present
MIN_SPECK_CONFIDENCE = 0.85  # for a region under `SPECK_FRACTION` of the largest confident one
SPECK_FRACTION = 0.15


@dataclass(frozen=True)
class ObjectMap:
    """What a photo shows, at the size that the network saw. A leaf includes its covered parts."""

    classes: UInt8Array  # the `ObjectClass` of each pixel, up to `PEST`
    probabilities: FloatArray  # (`ObjectClass`, rows, columns), at half that size
    border_logits: FloatArray  # at half that size
    channel_gains: FloatArray  # the white balance for the second pass

    @property
    def has_uncertain_leaves(self) -> bool:
        """Whether regions that may be leaves were left out for lack of confidence."""
        probable = self.probabilities[ObjectClass.LEAF] > 0.5
        omitted = masks.erode_mask(probable & (self.classes[::2, ::2] == 0), 1)
        return bool(omitted.sum() > _MAX_OMITTED_FRACTION * probable.sum())

    @cached_property
    def enlarged_probabilities(self) -> dict[ObjectClass, FloatArray]:
        """The probabilities of leaf and of fruit, at the size of `classes`."""
        return {
            object_class: cv2.resize(self.probabilities[object_class], self.classes.shape[::-1])
            for object_class in (ObjectClass.LEAF, ObjectClass.FRUIT)
        }

    @cached_property
    def leaves(self) -> list[Instance]:
        """Each leaf, in reading order."""
        probabilities = (1 + np.tanh(self.border_logits / 2)) / 2
        borders = cv2.resize(probabilities, self.classes.shape[::-1])
        return extract_instances(split_at_borders(self.classes == ObjectClass.LEAF, borders))

    @cached_property
    def plants(self) -> list[Instance]:
        """Each plant, in reading order."""
        return extract_instances(group_nearby_regions(self.classes == ObjectClass.LEAF))

    @cached_property
    def fruit(self) -> list[Instance]:
        """Each fruit, in reading order."""
        return extract_instances(split_round_objects(self.classes == ObjectClass.FRUIT))


def detect_objects(
    rgb: RgbImage, working_rgb: RgbImage, patch_features: FloatArray | None
) -> ObjectMap:
    """Find the objects in an sRGB image, at a higher resolution if its leaves are small.

    `working_rgb` is `rgb` or a reduced copy, which saves resizing it again.
    """
    photo_area = rgb.shape[0] * rgb.shape[1]
    objects = _detect_at_area(
        working_rgb, patch_features, min(FIRST_AREA, MAX_ZOOM**2 * photo_area)
    )
    areas = np.sort(masks.ConnectedComponents(objects.classes == ObjectClass.LEAF).areas)
    if not len(areas):
        return objects
    typical_area = areas[np.searchsorted(areas.cumsum(), areas.sum() / 2)]
    area = min(2 * FIRST_AREA * MIN_TYPICAL_LEAF_AREA / typical_area, MAX_AREA, 4 * photo_area)
    return _detect_at_area(rgb, patch_features, area) if area > 2 * FIRST_AREA else objects


def _detect_at_area(rgb: RgbImage, patch_features: FloatArray | None, area: float) -> ObjectMap:
    image = resize_for_network(rgb, math.sqrt(3 * area / rgb.size))
    output = run_network(image, patch_features, compute_frame_color(image))
    probabilities = output.compute_object_probabilities()
    classes = np.zeros(image.shape[:2], np.uint8)
    min_area = max(MIN_OBJECT_AREA, MIN_PHOTO_OBJECT_AREA * image.size / rgb.size)
    for object_class, min_confidence in MIN_CONFIDENCE.items():
        probability = probabilities[object_class]
        if object_class == ObjectClass.LEAF:
            probability = probability + probabilities[ObjectClass.COVERED]
        if probability.max() >= min_confidence:
            enlarged = np.asarray(cv2.resize(probability, classes.shape[::-1]), np.float32)
            classes[_select_confident_regions(enlarged, min_confidence, min_area)] = object_class
    channel_gains = estimate_channel_gains(image, classes == ObjectClass.BACKGROUND)
    return ObjectMap(classes, probabilities, output.border_logits, channel_gains)


def _select_confident_regions(
    probability: FloatArray, min_confidence: float, min_area: float
) -> BoolArray:
    labels: IntArray = masks.label_components(probability > 0.5)
    areas = np.bincount(labels.ravel())
    confidences = np.bincount(labels.ravel(), probability.ravel()) / areas.clip(1)
    confidences[0] = 0
    confidences[areas < min_area] = 0
    largest_area = areas[confidences >= min_confidence].max(initial=0)
    is_speck = areas < SPECK_FRACTION * largest_area
    thresholds = np.where(is_speck, MIN_SPECK_CONFIDENCE, MIN_COMPANION_CONFIDENCE)
    return np.asarray(((confidences >= thresholds) & (largest_area > 0))[labels])
