"""Alignment of segment boundaries with colour edges. Colours are in weighted CIELAB."""

import cv2
import numpy as np
from scipy import sparse

from leafscout.arrays import FloatArray, IntArray, UInt8Array
from leafscout.imaging.masks import get_neighbor_indices
from leafscout.segmentation.network import compute_argmax, compute_softmax

_COLOR_SIGMA = 0.35
_PAIRWISE_WEIGHT = 0.5
_ITERATION_COUNT = 2
_MIN_EXPONENT = -20  # avoids slow subnormal numbers


def refine_labels(logits: FloatArray, colors: FloatArray) -> UInt8Array:
    """Label each pixel of `colors` (height, width, 3), given `logits` (label_count, pixel_count).

    This is mean-field inference in a conditional random field with a Potts model and a bilateral
    kernel (Krähenbühl and Koltun 2011), restricted to boundary pixels and their four neighbours.
    """
    labels = compute_argmax(logits).reshape(colors.shape[:2])
    boundary_indices = np.flatnonzero(cv2.dilate(labels, np.ones((3, 3), np.uint8)) != labels)
    boundary_count = len(boundary_indices)
    if not boundary_count:
        return labels
    neighbor_indices = get_neighbor_indices(boundary_indices, labels.shape)
    boundary_colors = colors.reshape(-1, 3).take(boundary_indices, axis=0)
    squared_distances = _compute_squared_distances(colors, neighbor_indices, boundary_colors)
    exponents = np.maximum(squared_distances * (-0.5 / _COLOR_SIGMA**2), _MIN_EXPONENT)
    edge_weights = _PAIRWISE_WEIGHT * np.exp(exponents)
    # `marginals` has a one-hot row for each label, then a row for each boundary pixel.
    label_count = len(logits)
    row_count = label_count + boundary_count
    marginals = np.eye(row_count, label_count, dtype=np.float32)
    row_indices = labels.ravel().astype(np.int32)
    row_indices[boundary_indices] = np.arange(label_count, row_count)
    index_pointers = np.arange(0, edge_weights.size + 1, len(neighbor_indices), dtype=np.int32)
    adjacency = sparse.csr_array(
        (edge_weights.T.ravel(), row_indices.take(neighbor_indices).T.ravel(), index_pointers),
        (boundary_count, row_count),
    )
    unary = logits.take(boundary_indices, axis=1)
    refined_logits = unary
    for _ in range(_ITERATION_COUNT):
        marginals[label_count:] = compute_softmax(refined_logits).T
        refined_logits = np.add(unary, (adjacency @ marginals).T, order="C")
    np.put(labels, boundary_indices, compute_argmax(refined_logits))
    return labels


def upsample_labels(
    labels: UInt8Array, coarse_colors: FloatArray, fine_colors: FloatArray
) -> UInt8Array:
    """Upsample `labels` from the size of `coarse_colors` to that of `fine_colors`.

    Each fine pixel takes the label of the most similar of its four nearest coarse pixels.
    """
    if labels.shape == fine_colors.shape[:2]:
        return labels
    top_rows = _compute_source_indices(labels.shape[0], fine_colors.shape[0])
    left_columns = _compute_source_indices(labels.shape[1], fine_colors.shape[1])
    upsampled_labels = labels.take(top_rows, axis=0).take(left_columns, axis=1)
    kernel = np.ones((2, 2), np.uint8)
    label_ranges = cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, kernel, anchor=(0, 0))
    is_boundary = label_ranges.take(top_rows, axis=0).take(left_columns, axis=1) > 0
    boundary_indices = np.flatnonzero(is_boundary)
    if not len(boundary_indices):
        return upsampled_labels
    padded_labels = cv2.copyMakeBorder(labels, 0, 1, 0, 1, cv2.BORDER_REPLICATE)
    padded_colors = cv2.copyMakeBorder(coarse_colors, 0, 1, 0, 1, cv2.BORDER_REPLICATE)
    padded_width = padded_labels.shape[1]
    corner_indices = (top_rows[:, None] * padded_width + left_columns).take(boundary_indices)
    offsets = np.array([0, 1, padded_width, padded_width + 1])
    squared_distances = _compute_squared_distances(
        padded_colors,
        corner_indices + offsets[:, None],
        fine_colors.reshape(-1, 3).take(boundary_indices, axis=0),
    )
    nearest_indices = corner_indices + offsets.take(compute_argmax(-squared_distances))
    np.put(upsampled_labels, boundary_indices, padded_labels.take(nearest_indices))
    return upsampled_labels


def _compute_source_indices(coarse_length: int, fine_length: int) -> IntArray:
    """Return the index of the coarse pixel whose centre precedes that of each fine pixel."""
    positions = (np.arange(fine_length) + 0.5) * coarse_length / fine_length - 0.5
    return np.asarray(positions.astype(np.intp).clip(0))


def _compute_squared_distances(
    image: FloatArray, flat_indices: IntArray, colors: FloatArray
) -> FloatArray:
    """Return the squared distance from the pixel at ``flat_indices[i, j]`` to ``colors[j]``."""
    differences = image.reshape(-1, 3).take(flat_indices, axis=0) - colors
    return cv2.transform(differences * differences, np.ones((1, 3)))
