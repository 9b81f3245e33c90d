"""Pixel counts of tissue classes and of changes, and the depth of yellowing, for each leaf."""

from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np

from leafscout.arrays import FloatArray, IntArray, RgbImage, UInt8Array
from leafscout.imaging import masks
from leafscout.imaging.color import split_hsv
from leafscout.monitoring.tracking.reference_frame import (
    LEAF_LABEL_COUNT,
    MIN_REPORTED_AGE,
    ReferenceFrame,
    denoise_image,
    is_discolored,
    is_leaf_tissue,
    merge_images,
    quantize_tint,
)
from leafscout.severity.tissue.classes import AFFECTED_TISSUES, Tissue


class ChangeKind(IntEnum):
    """The values of a change map, in which 0 is no change. Stored tracks are in this order."""

    YELLOWING = 1
    BROWNING = 2
    DAMAGE = 3
    FLOWER = 4
    FRUIT = 5
    MILDEW = 6
    PEST = 7


TISSUE_BY_KIND = {
    ChangeKind.YELLOWING: Tissue.CHLOROTIC,
    ChangeKind.BROWNING: Tissue.NECROTIC,
    ChangeKind.DAMAGE: Tissue.EATEN,
    ChangeKind.FLOWER: Tissue.FLOWER,
    ChangeKind.FRUIT: Tissue.FRUIT,
    ChangeKind.MILDEW: Tissue.MILDEW,
    ChangeKind.PEST: Tissue.PEST,
}
# One patch can pass through these kinds. Each has the stored `age` of its reported pixels.
DISCOLORATION_MARKS = {
    ChangeKind.YELLOWING: MIN_REPORTED_AGE,
    ChangeKind.BROWNING: MIN_REPORTED_AGE + 1,
    ChangeKind.MILDEW: MIN_REPORTED_AGE + 3,
}
OTHER_CHANGE_MARK = MIN_REPORTED_AGE + 2

# Lookup tables of `ChangeKind`.
KIND_BY_TISSUE = np.zeros(256, np.uint8)
KIND_BY_TISSUE[list(TISSUE_BY_KIND.values())] = list(TISSUE_BY_KIND)
_KIND_BY_MARK = np.zeros(256, np.uint8)
_KIND_BY_MARK[list(DISCOLORATION_MARKS.values())] = list(DISCOLORATION_MARKS)

_CHANGE_VALUE_COUNT = 1 + len(ChangeKind)
_PATCH_GAP_RADIUS = 2  # pixels; lesions within twice this are one patch
_MAX_STABLE_SHIFT = 10  # levels of `quantize_tint`
_NOISE_RADIUS = 1  # pixels
_EDGE_WIDTH = 2  # pixels along the plant's outline, where colours mix
_REPORTED_VOTE = 1e6  # of a reported pixel, which outweighs all unreported ones

# Hues are in degrees.
_FULL_YELLOWING_HUE = 50.0
_MIN_BASELINE_HUE = 60.0
_MAX_BASELINE_HUE = 180
_HUE_WRAP_OFFSET = 90  # hues are taken from -90 to 270, so that purple-red lies beyond yellow
_HEALTHY_HUE_TOLERANCE = 0.25  # of the range from the baseline to full yellowing
_HUE_SAMPLE_GRID = np.s_[::2, ::2]


@dataclass(frozen=True)
class PixelCounts:
    """Pixel counts of one leaf, or of all leaves along a first axis."""

    tissue: IntArray  # by `Tissue`
    changed: IntArray  # by `ChangeKind`
    persistent: IntArray  # by `ChangeKind`, of the changes seen in enough frames
    reclassified: IntArray  # by `Tissue`: this frame's net gain among pixels of unchanged colour

    @property
    def leaf_area(self) -> int:
        """The number of healthy and affected pixels."""
        return int(self.tissue[..., [Tissue.HEALTHY, *AFFECTED_TISSUES]].sum())

    def sum_leaves(self, labels: slice) -> PixelCounts:
        """Return the totals over a range of leaf `labels`."""
        return PixelCounts(
            self.tissue[labels].sum(axis=0),
            self.changed[labels].sum(axis=0),
            self.persistent[labels].sum(axis=0),
            self.reclassified[labels].sum(axis=0),
        )


def count_tissue(
    reference: ReferenceFrame,
    previous: ReferenceFrame | None,
    change_map: UInt8Array,
    min_age: int,
) -> PixelCounts:
    """Count pixels by leaf label. A change is persistent once it was seen in `min_age` frames.

    `previous` is the reference before this frame, if the frame updated it.
    """
    tissue_counts = count_by_leaf(reference, reference.tissue, len(Tissue))
    reclassified_counts = np.zeros_like(tissue_counts)
    if previous:
        red_shift = cv2.absdiff(quantize_tint(reference.rgb), previous.initial_tint)[..., 0]
        stable_mask = (red_shift <= _MAX_STABLE_SHIFT) & (reference.age == 0) & (previous.age == 0)
        stable_tissue = merge_images(reference.tissue, previous.tissue, stable_mask)
        reclassified_counts = tissue_counts - count_by_leaf(reference, stable_tissue, len(Tissue))
    persistent_mask = (change_map > 0) & (reference.age >= min_age)
    persistent_mask = masks.dilate_mask(
        masks.erode_mask(persistent_mask, _NOISE_RADIUS), _NOISE_RADIUS
    )
    interior_mask = masks.erode_mask(reference.tissue > 0, _EDGE_WIDTH)
    persistent_mask &= interior_mask | ~is_discolored(reference.tissue)
    persistent_map = np.where(persistent_mask, change_map, 0)
    return PixelCounts(
        tissue=tissue_counts,
        reclassified=reclassified_counts,
        changed=count_by_leaf(reference, change_map, _CHANGE_VALUE_COUNT),
        persistent=count_by_leaf(reference, persistent_map, _CHANGE_VALUE_COUNT),
    )


def compute_change_map(reference: ReferenceFrame) -> UInt8Array:
    """Return each pixel's `ChangeKind`, or 0.

    A discoloured patch has the kind that it was reported as, or else that of its main tissue.
    """
    changed_mask = reference.age > 0
    change_map = np.where(changed_mask, cv2.LUT(reference.tissue, KIND_BY_TISSUE), 0)
    lesion_mask = is_discolored(reference.tissue)
    patch_mask = lesion_mask & changed_mask
    if patch_mask.any():
        labels = masks.label_components(masks.dilate_mask(lesion_mask, _PATCH_GAP_RADIUS))
        patch_labels = labels[patch_mask]
        reported_kinds = _KIND_BY_MARK[reference.age[patch_mask]]
        is_reported = reported_kinds > 0
        kinds = np.where(is_reported, reported_kinds, change_map[patch_mask])
        votes = np.bincount(
            patch_labels * _CHANGE_VALUE_COUNT + kinds,
            np.where(is_reported, _REPORTED_VOTE, 1),
            minlength=(patch_labels.max() + 1) * _CHANGE_VALUE_COUNT,
        )
        patch_kinds = votes.reshape(-1, _CHANGE_VALUE_COUNT).argmax(axis=1)
        change_map[patch_mask] = np.where(is_reported, kinds, patch_kinds[patch_labels])
    return np.asarray(change_map, np.uint8)


def compute_baseline_hue(rgb: RgbImage, reference: ReferenceFrame) -> float | None:
    """Return the median hue of the healthy tissue in degrees, or None if that is not green."""
    hues = _sample_hues(rgb)[reference.tissue[_HUE_SAMPLE_GRID] == int(Tissue.HEALTHY)]
    median_hue = float(np.median(hues)) if len(hues) else 0.0
    return median_hue if _MIN_BASELINE_HUE < median_hue < _MAX_BASELINE_HUE else None


def sum_yellowing_depths(
    rgb: RgbImage, reference: ReferenceFrame, baseline_hue: float | None
) -> tuple[FloatArray, FloatArray]:
    """Return, by leaf label, the sum of the sampled pixels' depths and the number of samples.

    A depth runs from 0, near `baseline_hue`, to 1, at yellow. With no baseline, none is sampled.
    """
    if not baseline_hue:
        return np.zeros(LEAF_LABEL_COUNT), np.zeros(LEAF_LABEL_COUNT)
    tissue = reference.counted_tissue
    leaf_mask = (is_leaf_tissue(tissue) & (tissue != int(Tissue.EATEN)))[_HUE_SAMPLE_GRID]
    hues = (_sample_hues(rgb)[leaf_mask] + _HUE_WRAP_OFFSET) % 360 - _HUE_WRAP_OFFSET
    labels = reference.leaf_labels[_HUE_SAMPLE_GRID][leaf_mask]
    onset_hue = baseline_hue - _HEALTHY_HUE_TOLERANCE * (baseline_hue - _FULL_YELLOWING_HUE)
    depths = ((onset_hue - hues) / (onset_hue - _FULL_YELLOWING_HUE)).clip(0, 1)
    depth_sums = np.bincount(labels, depths, LEAF_LABEL_COUNT)
    sample_counts = np.bincount(labels, minlength=LEAF_LABEL_COUNT)
    return depth_sums.astype(float), sample_counts.astype(float)


def count_by_leaf(reference: ReferenceFrame, values: UInt8Array, value_count: int) -> IntArray:
    """Return the histogram of `values` for each leaf label, shape (labels, `value_count`)."""
    bin_counts = [LEAF_LABEL_COUNT, value_count]
    ranges = [0, LEAF_LABEL_COUNT, 0, value_count]
    histogram = cv2.calcHist([reference.leaf_labels, values], [0, 1], None, bin_counts, ranges)
    return histogram.astype(np.int64)


def _sample_hues(rgb: RgbImage) -> FloatArray:
    return split_hsv(denoise_image(rgb)[_HUE_SAMPLE_GRID].astype(np.float32))[0]
