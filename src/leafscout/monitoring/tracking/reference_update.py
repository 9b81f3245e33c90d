"""Merging of a frame's measurement into the reference, and marking of the changed pixels.

The tissue network decides the class of every pixel that it takes for an organ. The series' own
segments follow the rest: foliage around the subject, a canopy, and leaves that have died or
been eaten since the network saw them.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from leafscout.arrays import BoolArray, IntArray, RgbImage, UInt8Array
from leafscout.imaging import masks
from leafscout.monitoring.tracking.frame_difference import FrameDifference
from leafscout.monitoring.tracking.reference_frame import (
    NEUTRAL_TINT,
    SURROUNDING_FOLIAGE,
    ReferenceFrame,
    detect_foliage,
    is_discolored,
    is_leaf_tissue,
    is_object,
    merge_images,
    quantize_tint,
)
from leafscout.monitoring.tracking.segment_matching import (
    compute_plant_fractions,
    find_losses,
    find_plant,
    name_segments,
)
from leafscout.severity.tissue.classes import Tissue

# Plain integers, with which NumPy compares uint8 arrays without converting them.
_HEALTHY = int(Tissue.HEALTHY)
_EATEN = int(Tissue.EATEN)

# In levels of `quantize_tint`.
_MIN_SYMPTOM_SHIFT = 20
_MIN_OBJECT_SHIFT = 10
_MIN_DISCOLORED_RED_TINT = NEUTRAL_TINT - 6

_MIN_LESION_OVERLAP = 0.3  # of an object, at which it is taken to be a reported lesion
_MIN_DEAD_TISSUE_RADIUS = 2  # pixels; a thinner strip is the uncertain edge of a leaf
_LEAF_GROWTH_KERNEL = np.ones((9, 9), np.uint8)


@dataclass(frozen=True)
class _TintChange:
    """Masks of how each pixel's tint differs from `ReferenceFrame.initial_tint`."""

    tint: UInt8Array  # the current one
    shifted_mask: BoolArray  # slightly, in any direction
    greener_mask: BoolArray
    symptomatic_mask: BoolArray  # towards yellow, brown or grey
    yellowed_mask: BoolArray  # towards yellow or brown, and no longer green


def update_reference(
    reference: ReferenceFrame,
    rgb: RgbImage,
    difference: FrameDifference,
    segments: IntArray,
    measured_tissue: UInt8Array,
    region: BoolArray,
) -> ReferenceFrame:
    """Return `reference` updated with the frame `rgb` inside the mask `region`.

    All arrays have the height, width and alignment of `reference`, and `rgb` its illumination.
    `segments` are the frame's segment labels, and `measured_tissue` the network's classes.
    """
    tint_change = _compute_tint_change(reference, rgb)
    tracked_tissue = _track_foliage(reference, rgb, difference, segments, tint_change)
    measured_tissue = _keep_changed_classes(reference, measured_tissue, difference)
    is_tracked = (measured_tissue == 0) | (
        (tracked_tissue == _EATEN) & is_discolored(measured_tissue)
    )
    tissue = np.where(is_tracked, tracked_tissue, measured_tissue)

    onset_mask = np.where(is_object(tissue), tint_change.shifted_mask, tint_change.symptomatic_mask)
    onset_mask &= tissue > _HEALTHY
    tint_update_mask = np.where(
        reference.tissue == 0,
        difference.strong_mask | (tissue > 0),
        (difference.weak_mask & tint_change.greener_mask) | (tissue == 0),
    )
    if reference.is_outdated:  # a symptom that the earlier method missed is not a change
        earlier_mask = onset_mask & ~difference.weak_mask & (reference.age == 0)
        onset_mask &= ~earlier_mask
        tint_update_mask |= earlier_mask
    age = np.where(tissue > _HEALTHY, np.maximum(reference.age, onset_mask), 0)
    counted_mask = _select_counted_pixels(reference, tissue, measured_tissue)
    return replace(
        reference,
        rgb=merge_images(reference.rgb, rgb, region),
        tissue=merge_images(reference.tissue, tissue, region),
        counted=merge_images(reference.counted, counted_mask.view(np.uint8), region),
        leaf_labels=_extend_leaf_labels(reference, (tissue > 0) & region),
        age=merge_images(reference.age, age, region),
        initial_tint=merge_images(
            reference.initial_tint, tint_change.tint, tint_update_mask & region
        ),
        is_outdated=False,
    )


def _compute_tint_change(reference: ReferenceFrame, rgb: RgbImage) -> _TintChange:
    tint = quantize_tint(rgb)
    red_shift, blue_shift = cv2.split(cv2.subtract(tint, reference.initial_tint, dtype=cv2.CV_16S))
    yellower_mask = red_shift - np.minimum(blue_shift, 0) > _MIN_SYMPTOM_SHIFT
    grayer_mask = red_shift + blue_shift // 2 > _MIN_SYMPTOM_SHIFT
    greener_mask = red_shift < -_MIN_SYMPTOM_SHIFT
    non_green_mask = tint[..., 0] > _MIN_DISCOLORED_RED_TINT
    return _TintChange(
        tint=tint,
        shifted_mask=np.maximum(abs(red_shift), abs(blue_shift)) > _MIN_OBJECT_SHIFT,
        greener_mask=greener_mask,
        # A red leaf becomes less red as it yellows or browns.
        symptomatic_mask=yellower_mask | grayer_mask | (greener_mask & non_green_mask),
        yellowed_mask=yellower_mask & non_green_mask,
    )


def _track_foliage(
    reference: ReferenceFrame,
    rgb: RgbImage,
    difference: FrameDifference,
    segments: IntArray,
    tint_change: _TintChange,
) -> UInt8Array:
    """Return the `Tissue` of all foliage, from segments alone. A new segment on it is a symptom."""
    changed_mask = difference.weak_mask
    plant_fractions = compute_plant_fractions(reference, segments)
    plant_mask = find_plant(reference, rgb, segments, plant_fractions, changed_mask)
    eaten_mask, dried_mask = find_losses(
        reference, plant_mask, rgb, segments, plant_fractions, changed_mask
    )
    foliage_mask = detect_foliage(rgb)
    leaf_mask = (plant_mask | dried_mask) & (foliage_mask | ~is_object(reference.tissue))
    is_symptom = tint_change.yellowed_mask | (is_discolored(reference.tissue) & ~foliage_mask)
    tissue = np.where(is_symptom, name_segments(rgb, segments).take(segments), _HEALTHY)
    tissue[~leaf_mask] = 0
    was_lost = (reference.tissue == _EATEN) & (reference.age > 0)
    tissue[eaten_mask & ((reference.tissue != _EATEN) | was_lost)] = _EATEN
    tissue[was_lost & plant_mask & ~(changed_mask & foliage_mask)] = _EATEN
    return np.asarray(tissue, np.uint8)


def _keep_changed_classes(
    reference: ReferenceFrame, tissue: UInt8Array, difference: FrameDifference
) -> UInt8Array:
    """Return `tissue` without switches between lesion and object in a known change."""
    objects = masks.ConnectedComponents(is_object(tissue))
    lesion_mask = reference.reported_mask & is_discolored(reference.tissue)
    lesion_fractions = objects.compute_fractions(lesion_mask)
    tissue = np.where(objects.select_components(lesion_fractions >= _MIN_LESION_OVERLAP), 0, tissue)
    unchanged_mask = (reference.age > 0) & is_object(reference.tissue) & ~difference.patch_mask
    return merge_images(tissue, reference.tissue, unchanged_mask)


def _select_counted_pixels(
    reference: ReferenceFrame, tissue: UInt8Array, measured_tissue: UInt8Array
) -> BoolArray:
    """Return the mask of the network's leaves, and of their parts that have died or been eaten."""
    if reference.is_canopy:
        return is_leaf_tissue(tissue)
    measured_mask = is_leaf_tissue(measured_tissue)
    remaining_mask = is_leaf_tissue(tissue) & (reference.counted > 0)
    if not measured_mask.any():
        return remaining_mask
    lost_mask = remaining_mask & ~measured_mask & (tissue != _HEALTHY)
    core_mask = masks.erode_mask(lost_mask, _MIN_DEAD_TISSUE_RADIUS)
    return measured_mask | masks.select_seeded_components(lost_mask, core_mask)


def _extend_leaf_labels(reference: ReferenceFrame, plant_mask: BoolArray) -> UInt8Array:
    """Assign new growth that is connected to the subject to a nearby leaf."""
    surrounding_mask = reference.leaf_labels == SURROUNDING_FOLIAGE
    if not surrounding_mask.any():
        return reference.leaf_labels
    subject_mask = ~surrounding_mask & reference.plant_mask
    gained_mask = plant_mask & (reference.tissue == 0)
    growth_mask = (
        masks.select_seeded_components(subject_mask | gained_mask, subject_mask) & surrounding_mask
    )
    nearby_labels = cv2.erode(reference.leaf_labels, _LEAF_GROWTH_KERNEL)
    return np.where(growth_mask, nearby_labels, reference.leaf_labels)
