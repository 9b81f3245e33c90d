"""The operations of `leafscout.imaging` on graph tensors.

An image is float32 and a mask is boolean, with shape (1, channels, height, width). A size is a
float32 (height, width).
"""

import numpy as np

from leafscout.backbones.tracing import Operand, Tensor
from leafscout.imaging import resizing

_MAX_ITERATION_COUNT = 64  # the loops end after a logarithmic number of iterations
_POINTER_JUMP_COUNT = 4  # in each iteration of labelling
_HULL_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False).reshape(1, -1, 1, 1)


def get_size(image: Tensor) -> Tensor:
    """Return the height and width of `image`."""
    return image.apply("Shape", start=2).to_float()


def get_area(image: Tensor) -> Tensor:
    """Return the number of pixels of `image`."""
    return get_size(image).reduce("Prod")


def stack_scalars(*scalars: Tensor) -> Tensor:
    """Return the vector of `scalars`."""
    first, *others = (scalar.reshape(1) for scalar in scalars)
    return first.apply("Concat", *others, axis=0)


def create_range(length: Tensor) -> Tensor:
    """Return the floats from 0 up to the scalar `length`."""
    return length.graph.add_node("Range", 0.0, length, 1.0)


def crop_image(image: Tensor, start: Tensor, stop: Tensor) -> Tensor:
    """Return the part of `image` from the (row, column) `start` up to `stop`."""
    return image.apply("Slice", start.to_int(), stop.to_int(), [2, 3])


def pad_image(image: Tensor, before: Tensor, after: Tensor) -> Tensor:
    """Add (rows, columns) of zeros before and after `image`."""
    return image.apply("Pad", before.apply("Concat", after, axis=0).to_int(), None, [2, 3])


def resize_image(image: Tensor, size: Tensor, mode: str = "linear") -> Tensor:
    """Resize as ``cv2.resize`` does, in the `mode` "linear" or "nearest"."""
    shape = image.apply("Shape", end=2).apply("Concat", size.to_int(), axis=0)
    return image.apply("Resize", None, None, shape, mode=mode, nearest_mode="round_prefer_ceil")


def resize_mask(mask: Tensor, size: Tensor) -> Tensor:
    """Resize `mask` bilinearly."""
    return resize_image(mask.to_float(), size) >= 0.5


def resample_rgb(image: Tensor, size: Tensor) -> Tensor:
    """Resize as `downscale_to_size` does, or bilinearly if `size` is larger; round the levels."""

    def is_halvable(current: Tensor) -> Tensor:
        return (get_size(current) / size).reduce("Min") >= 2

    def halve_image(_index: Tensor, current: Tensor) -> tuple[Tensor, list[Tensor]]:
        halved = current.apply("AveragePool", kernel_shape=[2, 2], strides=[2, 2])
        return is_halvable(halved), [halved]

    [image] = image.graph.add_loop(_MAX_ITERATION_COUNT, is_halvable(image), [image], halve_image)
    factors = get_size(image) / size
    outer_taps = ((factors * factors - 1) / 24).maximum(0).minimum(resizing.MAX_OUTER_TAP)
    taps = outer_taps.reshape(2, 1) * [1, -2, 1] + [0, 1, 0]
    kernel = (taps[0].reshape(3, 1) * taps[1]).apply("Expand", [3, 1, 3, 3])
    padded = image.apply("Pad", [1, 1, 1, 1], None, [2, 3], mode="edge")
    return resize_image(padded.apply("Conv", kernel, group=3), size).apply("Round")


def dilate_mask(mask: Tensor, radius: Tensor) -> Tensor:
    """Add the pixels within the scalar `radius` of `mask`."""
    radius = radius.apply("Round")
    offsets = create_range(2 * radius + 1) - radius
    squares = offsets * offsets
    disc = squares.reshape(1, 1, -1, 1) + squares <= radius * (radius + 0.5)
    margins = stack_scalars(radius, radius)
    return pad_image(mask.to_float(), margins, margins).apply("Conv", disc.to_float()) > 0.5


def dilate_by_square(mask: Tensor, radius: int) -> Tensor:
    """Dilate by a square, which is much faster than `dilate_mask`."""
    return compute_local_maxima(mask.to_float(), radius) > 0


def compute_local_maxima(image: Tensor, radius: int) -> Tensor:
    """Return the maximum of the square within `radius` of each pixel."""
    side = 2 * radius + 1
    by_rows = image.apply("MaxPool", kernel_shape=[1, side], pads=[0, radius, 0, radius])
    return by_rows.apply("MaxPool", kernel_shape=[side, 1], pads=[radius, 0, radius, 0])


def fill_convex_hull(mask: Tensor, margin: Tensor) -> Tensor:
    """Return the polygon with sides at `_HULL_ANGLES` that encloses `mask` with a `margin`."""
    size = get_size(mask)
    rows = create_range(size[0]).reshape(-1, 1) * np.sin(_HULL_ANGLES)
    projections = rows + create_range(size[1]) * np.cos(_HULL_ANGLES)
    limits = (projections + mask.select(0, -np.inf)).reduce("Max", 2, 3)
    return (projections - limits).reduce("Max", 1) <= margin


def look_up(table: Tensor, indices: Tensor) -> Tensor:
    """Return the elements of the vector `table` at the float `indices`, in their shape."""
    return table.apply("GatherElements", indices.reshape(-1).to_int()).reshape_like(indices)


def sum_by_label(labels: Tensor, weights: Tensor, label_count: Operand | None = None) -> Tensor:
    """Return ``np.bincount(labels, weights)``. By default it has room for the highest label."""
    if label_count is None:
        label_count = (labels.reduce("Max") + 1).reshape(1).to_int()
    zeros = labels.graph.add_node("ConstantOfShape", label_count)
    indices = labels.reshape(-1).to_int()
    return zeros.apply("ScatterElements", indices, weights.reshape(-1), reduction="add")


def label_components(mask: Tensor) -> Tensor:
    """Label each 8-connected component by its last pixel's flat index plus 1; the rest is 0.

    This is a union-find by hooking and pointer jumping (Shiloach and Vishkin 1982).
    """
    weights = mask.to_float()

    def merge_trees(_index: Tensor, labels: Tensor, maxima: Tensor) -> tuple[Tensor, list[Tensor]]:
        flat_maxima = maxima.reshape(-1)
        parents = flat_maxima.apply("Pad", [1, 0]).apply(
            "ScatterElements", labels.reshape(-1).to_int(), flat_maxima, reduction="max"
        )
        parents = parents.to_int()
        for _ in range(_POINTER_JUMP_COUNT):
            parents = parents.apply("GatherElements", parents)
        labels = parents[1:].to_float().reshape_like(mask)
        maxima = compute_local_maxima(labels, 1) * weights
        return (maxima > labels).any(), [labels, maxima]

    labels = (create_range(get_area(mask)) + 1).reshape_like(mask) * weights
    state = [labels, compute_local_maxima(labels, 1) * weights]
    return mask.graph.add_loop(_MAX_ITERATION_COUNT, mask.any(), state, merge_trees)[0]


def compute_component_fractions(mask: Tensor, other_mask: Tensor) -> Tensor:
    """Return at each pixel of `mask` the fraction of its component in `other_mask`, else 0."""
    labels = label_components(mask)
    overlaps = sum_by_label(labels, (mask & other_mask).to_float())
    return look_up(overlaps / sum_by_label(labels, mask.to_float()).maximum(1), labels)


def fill_holes(mask: Tensor) -> Tensor:
    """Add the background regions that `mask` encloses."""
    labels = label_components(mask.to_float().apply("Pad", [1, 1, 1, 1], None, [2, 3]) < 1)
    return labels[:, :, 1:-1, 1:-1] < labels.reduce("Max")  # the last pixel is in the exterior


def sample_pixels(image: Tensor, mask: Tensor, step: int = 1) -> Tensor:
    """Return every `step`-th pixel in `mask` as (3, count). A black pixel is always first."""
    pixels = image.reshape(3, -1).apply("Pad", [0, 1, 0, 0])
    is_selected = mask.to_float().reshape(-1).apply("Pad", [1, 0], 1.0) > 0
    return pixels.apply("Compress", is_selected, axis=1)[:, ::step]


def sort_values(values: Tensor) -> Tensor:
    """Sort along the last axis, in ascending order."""
    return values.apply("TopK", values.apply("Shape", start=-1), largest=0)


def compute_percentile(values: Tensor, percent: float) -> Tensor:
    """Return the nearest-rank percentile of each row of `values`, with shape (rows, 1)."""
    last_index = values.apply("Shape", start=-1).to_float() - 1
    index = (last_index * (percent / 100)).apply("Round").to_int()
    return sort_values(values).apply("Gather", index, axis=1)
