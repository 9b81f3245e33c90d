"""Nearest-neighbour search by cosine distance, in roughly linear time for large batches."""

import numpy as np

from leafscout.arrays import FloatArray, IntArray, get_array_namespace

_MAX_EXACT_SEARCH_SIZE = 6000  # vectors
_MEAN_CELL_SIZE = 500  # vectors
_MAX_BLOCK_SIZE = 4_000_000  # distances in memory at one time


def normalize_rows(vectors: FloatArray | IntArray) -> FloatArray:
    """Return the rows of `vectors` scaled to unit length, in float32. Traceable to ONNX."""
    xp = get_array_namespace(vectors)
    rows = xp.astype(vectors, xp.float32)
    norms = xp.clip(xp.sqrt(xp.sum(rows * rows, axis=1, keepdims=True)), min=1e-12)
    unit_vectors: FloatArray = rows / norms
    return unit_vectors


def find_nearest(
    queries: FloatArray, references: FloatArray, neighbor_count: int
) -> tuple[FloatArray, IntArray]:
    """Return the cosine distances and indices of each query's nearest `references`.

    Both inputs have unit rows. Both results have one row per query, nearest first, and
    ``min(neighbor_count, len(references))`` columns.
    """
    neighbor_count = min(neighbor_count, len(references))
    batch_size = max(1, _MAX_BLOCK_SIZE // len(references))
    distances = np.empty((len(queries), neighbor_count), np.float32)
    indices = np.empty((len(queries), neighbor_count), np.intp)
    for start in range(0, len(queries), batch_size):
        batch = slice(start, start + batch_size)
        block = 1 - queries[batch] @ references.T
        unsorted_indices = np.argpartition(block, neighbor_count - 1, axis=1)[:, :neighbor_count]
        order = np.take_along_axis(block, unsorted_indices, 1).argsort(axis=1)
        indices[batch] = np.take_along_axis(unsorted_indices, order, 1)
        distances[batch] = np.take_along_axis(block, indices[batch], 1)
    return distances.clip(0), indices


def find_neighbors(
    vectors: FloatArray, points: FloatArray, neighbor_count: int
) -> tuple[FloatArray, IntArray]:
    """Apply `find_nearest` among `vectors`, so that each is its own first neighbour.

    The search is approximate in a large batch: the projected `points` are partitioned into cells,
    and each cell is searched against the vectors whose nearest or second nearest cell it is.
    """
    if len(vectors) <= _MAX_EXACT_SEARCH_SIZE:
        unit_vectors = normalize_rows(vectors)
        return find_nearest(unit_vectors, unit_vectors, neighbor_count)
    from sklearn.cluster import MiniBatchKMeans  # slow to import

    kmeans = MiniBatchKMeans(len(points) // _MEAN_CELL_SIZE, n_init=1, random_state=0).fit(points)
    _, nearest_cells = find_nearest(points, normalize_rows(kmeans.cluster_centers_), 2)
    distances = np.ones((len(points), neighbor_count), np.float32)
    indices = np.repeat(np.arange(len(points))[:, None], neighbor_count, axis=1)
    for cell in np.unique(nearest_cells[:, 0]):
        is_in_cell = nearest_cells[:, 0] == cell
        candidate_indices = np.flatnonzero((nearest_cells == cell).any(axis=1))
        cell_distances, cell_indices = find_nearest(
            normalize_rows(vectors[is_in_cell]),
            normalize_rows(vectors[candidate_indices]),
            neighbor_count,
        )
        column_count = cell_indices.shape[1]
        distances[is_in_cell, :column_count] = cell_distances
        indices[is_in_cell, :column_count] = candidate_indices[cell_indices]
    return distances, indices
