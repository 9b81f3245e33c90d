"""Morphology on boolean masks with shape (height, width), through OpenCV for speed.

Distances and areas are in pixels. Components are 8-connected unless `connectivity` is 4.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from leafscout.arrays import BoolArray, FloatArray, IntArray

_MAX_KERNEL_RADIUS = 6  # above this, a distance transform is faster than a structuring element
_EXTERIOR_VALUE = 2  # neither of a mask's two values
_INTERPOLATION_SIGMA_CELLS = 1.5  # the blur's standard deviation on the downscaled grid
_WIDE_KERNEL_SIZE = (17, 17)  # cells
_WIDE_BLUR_WEIGHT = 1e-3
_GLOBAL_MEAN_WEIGHT = 1e-6
_MIN_WEIGHT = np.float32(1e-20)


def dilate_mask(mask: BoolArray, radius: float) -> BoolArray:
    """Add every pixel within `radius` of `mask`."""
    if radius > _MAX_KERNEL_RADIUS:
        return compute_distance_transform(~mask) <= radius
    diameter = 2 * round(radius) + 1
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter))
    return cv2.dilate(mask.view(np.uint8), kernel).view(bool)


def erode_mask(mask: BoolArray, radius: float) -> BoolArray:
    """Remove every pixel within `radius` of the background. The image border does not erode."""
    return ~dilate_mask(~mask, radius)


def compute_distance_transform(mask: BoolArray) -> FloatArray:
    """Return each pixel's distance to the nearest pixel outside `mask`, as float32."""
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5)


def label_components(mask: BoolArray, connectivity: int = 8) -> IntArray:
    """Label the connected components of `mask` from 1. The background is 0."""
    _, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity)
    return labels


def label_components_with_stats(mask: BoolArray) -> tuple[IntArray, IntArray]:
    """Return the labels, and a row of x, y, width, height and area for each label from 0.

    This is several times slower than `label_components`.
    """
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return labels, stats


class ConnectedComponents:
    """The connected components of a mask, for filtering by their properties.

    Attributes
    ----------
    areas : ndarray of shape (component_count,)
        The pixel count of each component.
    """

    def __init__(self, mask: BoolArray, connectivity: int = 8) -> None:
        self._mask = mask
        self._pixel_indices = np.flatnonzero(mask)
        labels = label_components(mask, connectivity)
        self._component_indices = labels.take(self._pixel_indices).astype(np.intp) - 1
        self.areas = np.bincount(self._component_indices)

    def compute_fractions(self, other_mask: BoolArray) -> FloatArray:
        """Return the fraction of each component's area that lies in `other_mask`."""
        overlapping_indices = self._component_indices[other_mask.take(self._pixel_indices)]
        return np.asarray(np.bincount(overlapping_indices, minlength=len(self.areas)) / self.areas)

    def select_components(self, is_selected: BoolArray) -> BoolArray:
        """Return the mask of the components for which `is_selected` is true."""
        mask = self._mask.copy()
        if not is_selected.all():
            np.put(mask, self._pixel_indices[~is_selected.take(self._component_indices)], False)
        return mask


def select_seeded_components(mask: BoolArray, seed_mask: BoolArray) -> BoolArray:
    """Return the components of `mask` that intersect `seed_mask`."""
    label_count, labels = cv2.connectedComponents(mask.view(np.uint8))
    if label_count <= 2:  # the background and at most one component
        return mask.copy() if (seed_mask & mask).any() else np.zeros_like(mask)
    is_seeded = np.zeros(label_count, bool)
    is_seeded[labels[seed_mask & mask]] = True
    return mask.copy() if is_seeded[1:].all() else is_seeded.take(labels)


def remove_small_components(mask: BoolArray, min_area: float) -> BoolArray:
    """Return the components of `mask` that have at least `min_area` pixels."""
    components = ConnectedComponents(mask)
    return components.select_components(components.areas >= min_area)


def compute_area_fraction(mask: BoolArray) -> float:
    """Return ``mask.mean()``, about ten times as fast."""
    return int(np.count_nonzero(mask)) / mask.size


def find_bounding_slices(mask: BoolArray, margin: int = 0) -> tuple[slice, slice]:
    """Return the rows and columns of the bounding box of `mask`, expanded by `margin`."""
    return convert_box_to_slices(cv2.boundingRect(mask.view(np.uint8)), margin)


def convert_box_to_slices(box: Sequence[int] | IntArray, margin: int = 0) -> tuple[slice, slice]:
    """Return the rows and columns of `box` (x, y, width, height), expanded by `margin`."""
    x, y, width, height = box[:4]
    rows = slice(max(0, y - margin), y + height + margin)
    columns = slice(max(0, x - margin), x + width + margin)
    return rows, columns


def get_neighbor_indices(flat_indices: IntArray, shape: tuple[int, ...]) -> IntArray:
    """Return the flat indices of the upper, left, right and lower neighbours.

    The result has shape (4, len(flat_indices)). A neighbour outside the image is the pixel itself.
    """
    height, width = shape
    rows, columns = np.divmod(flat_indices, width)
    offsets = [
        np.where(rows > 0, -width, 0),
        np.where(columns > 0, -1, 0),
        np.where(columns < width - 1, 1, 0),
        np.where(rows < height - 1, width, 0),
    ]
    return np.asarray(flat_indices + np.stack(offsets))


def fill_holes(mask: BoolArray) -> BoolArray:
    """Add the background regions that `mask` encloses."""
    padded_mask = cv2.copyMakeBorder(
        mask.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT | cv2.BORDER_ISOLATED
    )
    cv2.floodFill(padded_mask, None, (0, 0), _EXTERIOR_VALUE)
    return np.asarray(padded_mask[1:-1, 1:-1] != _EXTERIOR_VALUE)


def create_border_mask(shape: tuple[int, ...], width: int = 1) -> BoolArray:
    """Return the mask of the outermost `width` pixels of an image with `shape`."""
    border_mask = np.ones(shape[:2], bool)
    border_mask[width:-width, width:-width] = False
    return border_mask


def resize_mask(mask: BoolArray, shape: tuple[int, ...]) -> BoolArray:
    """Resize `mask` to `shape` (height, width) bilinearly, which keeps its edges smooth."""
    return cv2.resize(mask.view(np.uint8) * np.uint8(255), shape[1::-1]) > 127


def interpolate_masked_values(values: FloatArray, mask: BoolArray, sigma: float) -> FloatArray:
    """Estimate `values` at every pixel from those in `mask`, by normalised convolution.

    `values` and the result are float32, with shape (height, width, 3). The Gaussian kernel has a
    standard deviation of `sigma` pixels; far from `mask`, wider averages take over.
    """
    height, width = mask.shape
    cell_side = max(1, round(sigma / _INTERPOLATION_SIGMA_CELLS))
    grid_size = (-(-width // cell_side), -(-height // cell_side))
    padded_values = np.zeros((grid_size[1] * cell_side, grid_size[0] * cell_side, 4), np.float32)
    weighted_values = cv2.cvtColor(values, cv2.COLOR_RGB2RGBA)  # the weight, 1, is the 4th channel
    cv2.copyTo(weighted_values, mask.view(np.uint8), padded_values[:height, :width])
    grid = cv2.resize(padded_values, grid_size, interpolation=cv2.INTER_AREA)
    sums = _blur_multiscale(grid, sigma / cell_side)
    weights = cv2.extractChannel(sums, 3) + _MIN_WEIGHT
    means = cv2.divide(cv2.cvtColor(sums, cv2.COLOR_RGBA2RGB), cv2.merge([weights] * 3))
    upscaled_means = cv2.resize(means, None, fx=cell_side, fy=cell_side)
    return upscaled_means[:height, :width]


def _blur_multiscale(values: FloatArray, sigma: float) -> FloatArray:
    """Return a Gaussian blur plus small multiples of a wide blur and of the global mean."""
    local_blur = cv2.GaussianBlur(values, (0, 0), sigma)
    wide_blur = cv2.blur(local_blur, _WIDE_KERNEL_SIZE)
    blend = cv2.addWeighted(local_blur, 1, wide_blur, _WIDE_BLUR_WEIGHT, 0)
    global_term = tuple(_GLOBAL_MEAN_WEIGHT * mean for mean in cv2.mean(values))
    return cv2.add(blend, global_term)


def find_largest_contour(mask: BoolArray) -> IntArray:
    """Return the outer contour of the largest component, as (x, y) with shape (points, 1, 2)."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return max(contours, key=cv2.contourArea)
