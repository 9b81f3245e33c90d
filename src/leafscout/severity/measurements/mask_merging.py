"""Merging a user's mask with the classifier's result, which supplies what a mask cannot hold.

A mask has one value for all lesions, and does not separate organs that touch.
"""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from leafscout.arrays import BoolArray, IntArray, RgbImage, UInt8Array
from leafscout.imaging import masks
from leafscout.imaging.color import split_hsv
from leafscout.imaging.resizing import resize_labels
from leafscout.severity.measurements.measurement import Measurement
from leafscout.severity.network.instances import group_nearby_regions, split_round_objects
from leafscout.severity.options import Organ
from leafscout.severity.reading_order import sort_in_reading_order
from leafscout.severity.tissue.classes import (
    MASK_BACKGROUND,
    MASK_EATEN,
    MASK_FRUIT,
    MASK_HEALTHY,
    MASK_LESION,
    MASK_UNLABELED,
    MASK_VALUES,
    NON_LEAF_TISSUES,
    Tissue,
)

# For lesion pixels in which the classifier found no symptom.
_CHLOROSIS_HUES = (42, 150)  # degrees: from yellow to green
_MIN_CHLOROSIS_VALUE = 110  # of 255
_MIN_MILDEW_VALUE = 150
_MAX_MILDEW_SATURATION = 0.2
_MIN_PART_FRACTION = 0.06  # of a predicted organ; a larger detached part is an organ of its own
_MIN_NEW_ORGAN_FRACTION = 0.005  # of the largest region; a smaller one joins the nearest organ
_MAX_SPLIT_SIDE_PIXELS = 1000  # fruit are counted at this size


@dataclass(frozen=True)
class UserMask:
    """A mask of any size. Unless it `has_outlines` of organs, its background is unlabelled."""

    values: UInt8Array
    has_outlines: bool

    def crop(self, shape: tuple[int, ...], window: tuple[slice, slice]) -> Self:
        """Return `window` of the mask, after resizing it to `shape` (height, width)."""
        return replace(self, values=resize_labels(self.values, shape[::-1])[window])


@dataclass(frozen=True)
class _Region:
    label: int
    window: tuple[slice, slice]
    mask: BoolArray


def merge_mask(
    mask: UserMask, predicted: Measurement, rgb: RgbImage, organ: Organ
) -> tuple[UInt8Array, IntArray, dict[Tissue, int]]:
    """Return the tissue map, organ labels and object counts of `mask`, of the size of `rgb`."""
    predicted_values = predicted.mask
    predicted_labels = predicted.build_organ_labels()
    values = np.where(mask.values == MASK_UNLABELED, predicted_values, mask.values)
    if not mask.has_outlines:
        unmarked_values = predicted_values.copy()
        is_organ = predicted_labels > 0
        is_lesion = is_organ & (predicted_values == MASK_LESION)
        unmarked_values[is_lesion] = MASK_FRUIT if organ == "fruit" else MASK_HEALTHY
        # Without the outline around it, a lesion would be an organ with a severity of 100%.
        is_marked = masks.select_seeded_components(mask.values != MASK_BACKGROUND, is_organ)
        values = np.where(is_marked, values, unmarked_values)
    tissue = predicted.tissue.copy()
    is_changed = values != predicted_values
    first_tissues = np.unique(MASK_VALUES, return_index=True)[1]  # indexed by mask value
    tissue[is_changed] = first_tissues[values[is_changed]]
    if (is_new_lesion := is_changed & (values == MASK_LESION)).any():
        tissue[is_new_lesion] = _classify_symptoms_by_color(rgb[is_new_lesion])
    organ_mask = _find_organ_mask(values, predicted_labels > 0, organ)
    if np.array_equal(organ_mask, predicted_labels > 0):
        labels = predicted_labels
    elif organ == "plant":
        labels = _number_in_reading_order(group_nearby_regions(organ_mask))
    else:
        labels = _number_in_reading_order(_label_organs(organ_mask, predicted_labels))
    counts = {
        tissue_class: _count_objects(tissue, tissue_class, predicted)
        for tissue_class in NON_LEAF_TISSUES
    }
    if organ == "fruit":
        counts[Tissue.FRUIT] = int(labels.max())
    return tissue, labels, counts


def extend_to_predicted_outlines(labels: IntArray, predicted: Measurement) -> IntArray:
    """Return `labels` with each predicted organ added to the organ that it overlaps most."""
    extended_labels = labels.copy()
    for specimen in predicted.specimens:
        window_labels = extended_labels[specimen.window]
        mask = specimen.classes > 0
        if (overlap := labels[specimen.window][mask]).any():
            window_labels[mask & (window_labels == 0)] = np.bincount(overlap[overlap > 0]).argmax()
    return extended_labels


def _classify_symptoms_by_color(colors: RgbImage) -> IntArray:
    """Return the `Tissue` of lesion pixels with `colors`, of shape (pixel_count, 3)."""
    hue, saturation, value = (channel[0] for channel in split_hsv(colors[None].astype(np.float32)))
    is_mildew = (saturation < _MAX_MILDEW_SATURATION) & (value >= _MIN_MILDEW_VALUE)
    has_chlorosis_hue = (hue >= _CHLOROSIS_HUES[0]) & (hue < _CHLOROSIS_HUES[1])
    is_chlorotic = has_chlorosis_hue & (value >= _MIN_CHLOROSIS_VALUE)
    return np.select([is_mildew, is_chlorotic], [Tissue.MILDEW, Tissue.CHLOROTIC], Tissue.NECROTIC)


def _find_organ_mask(values: UInt8Array, predicted_mask: BoolArray, organ: Organ) -> BoolArray:
    """Return the healthy tissue of `organ`, with the lesions that are not on the other organ."""
    is_fruit = organ == "fruit"
    healthy_mask: BoolArray = values == (MASK_FRUIT if is_fruit else MASK_HEALTHY)
    other_mask = values == (MASK_HEALTHY if is_fruit else MASK_FRUIT)
    affected_mask = (values == MASK_LESION) | (values == MASK_EATEN)
    if other_mask.any():
        lesions = masks.ConnectedComponents(affected_mask)
        own_contact = lesions.compute_fractions(masks.dilate_mask(healthy_mask, 1) | predicted_mask)
        other_contact = lesions.compute_fractions(masks.dilate_mask(other_mask, 1))
        affected_mask = lesions.select_components(own_contact >= other_contact)
    return healthy_mask | affected_mask


def _label_organs(organ_mask: BoolArray, predicted_labels: IntArray) -> IntArray:
    """Label each connected region of `organ_mask`, divided where predicted organs touch."""
    from skimage import measure, segmentation  # slow to import

    if not organ_mask.any():
        return np.zeros_like(predicted_labels)
    parts = measure.label((predicted_labels + 1) * organ_mask, connectivity=2)
    part_areas = np.bincount(parts[organ_mask])
    predicted_organs = np.zeros(len(part_areas), int)  # by part; 0 where none was predicted
    predicted_organs[parts[organ_mask]] = predicted_labels[organ_mask]
    largest_areas = np.zeros(predicted_organs.max() + 1, int)  # by predicted organ
    np.maximum.at(largest_areas, predicted_organs, part_areas)
    is_main_part = part_areas >= _MIN_PART_FRACTION * largest_areas[predicted_organs]
    labels: IntArray = parts * (is_main_part & (predicted_organs > 0))[parts]
    if labels.any():
        labels = segmentation.watershed(~organ_mask, labels, mask=organ_mask, connectivity=2)
    min_area = _MIN_NEW_ORGAN_FRACTION * part_areas.max()
    is_new_organ = (part_areas >= min_area) & (predicted_organs == 0)
    new_mask = masks.select_seeded_components(organ_mask & (labels == 0), is_new_organ[parts])
    labels[new_mask] = masks.label_components(new_mask)[new_mask] + len(part_areas)
    if (organ_mask & (labels == 0)).any():
        labels = segmentation.expand_labels(labels, np.inf) * organ_mask
    return labels


def _number_in_reading_order(labels: IntArray) -> IntArray:
    from scipy.ndimage import find_objects  # slow to import

    regions = [
        _Region(label, window, labels[window] == label)
        for label, window in enumerate(find_objects(labels), 1)
        if window
    ]
    numbers = np.zeros(labels.max() + 1, np.int32)
    for number, region in enumerate(sort_in_reading_order(regions), 1):
        numbers[region.label] = number
    return numbers[labels]


def _count_objects(tissue: UInt8Array, tissue_class: Tissue, predicted: Measurement) -> int:
    mask = tissue == int(tissue_class)
    is_unchanged = np.array_equal(mask, predicted.tissue == int(tissue_class))
    if is_unchanged and tissue_class in predicted.counts:
        return predicted.counts[tissue_class]
    if tissue_class != Tissue.FRUIT:
        return len(masks.ConnectedComponents(mask).areas)
    scale = min(_MAX_SPLIT_SIDE_PIXELS / max(mask.shape), 1)
    small_mask = cv2.resize(mask.view(np.uint8), None, fx=scale, fy=scale) > 0
    return len(np.unique(split_round_objects(small_mask)[small_mask]))
