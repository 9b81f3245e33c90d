"""Separate leaves, plants and fruit, from the mask of their class."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from leafscout.arrays import BoolArray, FloatArray, IntArray
from leafscout.imaging import masks
from leafscout.severity.reading_order import sort_in_reading_order

_MIN_BORDER_PROBABILITY = 0.35
_MIN_PART_FRACTION = 0.06  # of the largest part of a region; a smaller part is no leaf of its own
WINDOW_MARGIN_FRACTION = 0.08  # of the side of a square with the instance's area
MIN_WINDOW_MARGIN_PIXELS = 4
_CUT_OFF_FRACTION = 0.25  # of that side, which lies on the image's border
_PLANT_GAP_FRACTION = 0.4  # of the side of a square with a typical region's area
_MIN_WAIST_DEPTH = 0.1  # of a region's radius, at which two objects are told apart


@dataclass(frozen=True)
class Instance:
    """One leaf, plant or fruit, at the size of the object map."""

    window: tuple[slice, slice]
    mask: BoolArray  # within `window`
    territory: BoolArray  # within `window`: the mask and its surroundings, without other instances
    reach: BoolArray  # within `window`: where it may be eaten, which includes its convex hull
    is_cut_off: bool

    @property
    def area(self) -> int:
        """The number of pixels in the mask."""
        return int(np.count_nonzero(self.mask))


def split_at_borders(mask: BoolArray, borders: FloatArray) -> IntArray:
    """Label the leaves in `mask` from 1, given each pixel's probability of lying between two.

    A predicted border need not be closed: each region is cut at every waist that the borders
    leave, and only the cuts that follow a border are kept.
    """
    labels, stats = masks.label_components_with_stats(mask)
    next_label = len(stats)
    is_border = borders > _MIN_BORDER_PROBABILITY
    for label in np.unique(labels[mask & is_border]):
        window = masks.convert_box_to_slices(stats[label].tolist(), 1)
        region = labels[window] == label
        parts = _split_at_waists(region, masks.fill_holes(region) & ~is_border[window])
        if parts.max() > 1:
            parts = _merge_parts(parts, borders[window])
            labels[window][region] = parts[region] + next_label
            next_label += parts.max() + 1
    return labels


def _split_at_waists(region: BoolArray, interior: BoolArray) -> IntArray:
    """Label the parts of `region` from 1, one for each wide part of `interior`."""
    from skimage.morphology import h_maxima  # slow to import
    from skimage.segmentation import watershed

    distances = np.minimum(masks.compute_distance_transform(interior), max(region.shape))
    distances = cv2.GaussianBlur(distances, (0, 0), 1.5)
    peaks = h_maxima(distances, max(1.5, _MIN_WAIST_DEPTH * float(distances.max()))) > 0
    centers = masks.label_components(peaks) * region
    if centers.max() < 2:
        return region.astype(np.int32)
    return np.asarray(watershed(-distances, centers, mask=region, connectivity=2))


def _merge_parts(parts: IntArray, borders: FloatArray) -> IntArray:
    """Merge adjacent parts, weakest border first, until each is a leaf of its own."""
    count = int(parts.max()) + 1
    lengths, totals = np.zeros((2, count, count))
    for first, second in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        is_cut = (parts[first] != parts[second]) & (parts[first] > 0) & (parts[second] > 0)
        pairs = (parts[first][is_cut], parts[second][is_cut])
        np.add.at(lengths, pairs, 1)
        np.add.at(totals, pairs, borders[first][is_cut])
    lengths, totals = lengths + lengths.T, totals + totals.T
    areas = np.bincount(parts.ravel(), minlength=count) * (np.arange(count) > 0)
    new_labels = np.arange(count)
    while lengths.any():
        strengths = np.where(lengths > 0, totals / lengths.clip(1), np.inf)
        strengths[areas < _MIN_PART_FRACTION * areas.max()] -= 1
        merged, kept = np.unravel_index(strengths.argmin(), strengths.shape)
        if strengths[merged, kept] > _MIN_BORDER_PROBABILITY:
            break
        for matrix in (lengths, totals):
            matrix[kept] += matrix[merged]
            matrix[:, kept] += matrix[:, merged]
            matrix[merged] = matrix[:, merged] = matrix[kept, kept] = 0
        areas[kept] += areas[merged]
        new_labels[new_labels == merged] = kept
    return np.asarray(new_labels[parts])


def group_nearby_regions(mask: BoolArray) -> IntArray:
    """Label the plants in `mask` from 1, joining leaves that only a petiole's length separates."""
    areas = masks.ConnectedComponents(mask).areas
    typical_area = float(np.square(areas).sum()) / max(int(areas.sum()), 1)
    reach = _PLANT_GAP_FRACTION * math.sqrt(typical_area) / 2
    return masks.label_components(masks.compute_distance_transform(~mask) <= reach) * mask


def split_round_objects(mask: BoolArray) -> IntArray:
    """Label the objects in `mask` from 1, separating those that touch at a waist."""
    labels, stats = masks.label_components_with_stats(mask)
    next_label = len(stats)
    for label in range(1, len(stats)):
        window = masks.convert_box_to_slices(stats[label].tolist(), 1)
        region = labels[window] == label
        parts = _split_at_waists(region, masks.fill_holes(region))
        labels[window][region] = parts[region] + next_label
        next_label += parts.max() + 1
    return labels


def extract_instances(labels: IntArray) -> list[Instance]:
    """Return the numbered regions in reading order: rows from the top, each from the left."""
    from scipy.ndimage import find_objects

    border_counts = np.bincount(
        labels[masks.create_border_mask(labels.shape)], minlength=labels.max() + 1
    )
    instances = []
    for label, box in enumerate(find_objects(labels), 1):
        if box is None:
            continue
        side = math.sqrt(np.count_nonzero(labels[box] == label))
        margin = max(MIN_WINDOW_MARGIN_PIXELS, round(WINDOW_MARGIN_FRACTION * side))
        rows, columns = (
            slice(max(0, part.start - margin), min(size, part.stop + margin))
            for part, size in zip(box, labels.shape, strict=True)
        )
        window_labels = labels[rows, columns]
        mask = window_labels == label
        distances = masks.compute_distance_transform(~mask)
        hull = cv2.convexHull(masks.find_largest_contour(mask))
        hull_mask = cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), hull, 1) > 0
        territory = masks.fill_holes(distances <= max(2, margin / 3))
        reach = territory | masks.dilate_mask(hull_mask, margin / 2)
        if (others := (window_labels > 0) & ~mask).any():
            is_nearest = distances < masks.compute_distance_transform(~others)
            territory &= is_nearest
            reach &= is_nearest
        is_cut_off = bool(border_counts[label] > _CUT_OFF_FRACTION * side)
        instances.append(Instance((rows, columns), mask, territory, reach, is_cut_off))
    return sort_in_reading_order(instances)
