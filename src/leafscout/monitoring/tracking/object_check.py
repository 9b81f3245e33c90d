"""A closer look at a new patch, since the network takes a small fruit on a leaf for a lesion."""

from dataclasses import replace

import cv2
import numpy as np

from leafscout.arrays import BoolArray, RgbImage
from leafscout.imaging import masks
from leafscout.imaging.resizing import resize_labels
from leafscout.monitoring.tracking.frame_measurement import FrameMeasurer
from leafscout.monitoring.tracking.reference_frame import ReferenceFrame, is_discolored, is_object

_MIN_PATCH_FRACTION = 0.008  # of the plant, which is just short of an event
_MIN_PATCH_PIXELS = 60
_CROP_SIDE_RATIO = 3  # to the patch's longer side
_MIN_COVERED_FRACTION = 0.6  # of the patch, which the object must cover
_MAX_OBJECT_RATIO = 3  # to the patch's area; a lesion on a larger object stays a lesion
_OBJECT_EDGE_WIDTH = 4  # pixels


def check_new_patch(
    reference: ReferenceFrame, full_rgb: RgbImage, measurer: FrameMeasurer
) -> ReferenceFrame:
    """Return `reference`, with its largest unreported lesion as an object if a crop shows one.

    `full_rgb` is the frame with which `reference` is aligned, at any size.
    """
    patch_mask = _find_new_patch(reference)
    if patch_mask is None:
        return reference
    x, y, width, height = cv2.boundingRect(patch_mask.view(np.uint8))
    crop_side = _CROP_SIDE_RATIO * max(width, height)
    if crop_side > max(patch_mask.shape):
        return reference
    window = masks.convert_box_to_slices((x + width // 2, y + height // 2, 0, 0), crop_side // 2)
    scale = len(full_rgb) / len(patch_mask)
    rows, columns = (slice(round(part.start * scale), round(part.stop * scale)) for part in window)
    crop = np.ascontiguousarray(full_rgb[rows, columns])
    patch_mask = patch_mask[window]
    crop_tissue = resize_labels(measurer.detect_objects(crop), patch_mask.shape[::-1])
    object_mask = masks.select_seeded_components(is_object(crop_tissue), patch_mask)
    patch_area = np.count_nonzero(patch_mask)
    if (
        np.count_nonzero(object_mask & patch_mask) < _MIN_COVERED_FRACTION * patch_area
        or np.count_nonzero(object_mask) > _MAX_OBJECT_RATIO * patch_area
    ):
        return reference
    tissue = reference.tissue.copy()
    object_class = np.bincount(crop_tissue[object_mask]).argmax()
    edge_mask = masks.dilate_mask(object_mask, _OBJECT_EDGE_WIDTH) & patch_mask
    tissue[window][object_mask | edge_mask] = object_class
    age = reference.age.copy()
    age[window] = np.maximum(age[window], object_mask)
    return replace(reference, tissue=tissue, age=age)


def _find_new_patch(reference: ReferenceFrame) -> BoolArray | None:
    """Return the changed patch with the most lesion, among those never reported as a lesion."""
    changed_mask = reference.age > 0
    lesion_mask = changed_mask & is_discolored(reference.tissue)
    patches = masks.ConnectedComponents(lesion_mask | (changed_mask & is_object(reference.tissue)))
    min_area = max(_MIN_PATCH_PIXELS, _MIN_PATCH_FRACTION * np.count_nonzero(reference.plant_mask))
    lesion_areas = patches.compute_fractions(lesion_mask) * patches.areas
    lesion_areas[patches.compute_fractions(lesion_mask & reference.reported_mask) > 0] = 0
    lesion_areas[patches.areas < min_area] = 0
    if not lesion_areas.any():
        return None
    return patches.select_components(np.arange(len(lesion_areas)) == lesion_areas.argmax())
