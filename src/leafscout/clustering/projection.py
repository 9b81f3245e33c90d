"""Projection of feature vectors to the low-dimensional space in which they are clustered."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

from leafscout.arrays import FloatArray, IntArray
from leafscout.clustering.neighbors import find_nearest, normalize_rows

_DIMENSION_COUNT = 32
_STD_OFFSET = 0.05  # fraction of the mean standard deviation that is added to each feature's
_NEIGHBOR_COUNT_RANGE = (2, 8)
_PHOTOS_PER_NEIGHBOR = 15  # in a small batch, eight neighbours would span several groups
_SMOOTHING_ITERATIONS = 3
_BATCH_SIZE = 4096  # vectors


@dataclass(frozen=True)
class Projection:
    """Principal `axes`, of shape (feature_count, dimension_count), about the mean `center`."""

    center: FloatArray
    axes: FloatArray

    def project(self, vectors: FloatArray) -> FloatArray:
        """Return `vectors` as points on the unit sphere, of shape (rows, dimension_count)."""
        batches = np.array_split(vectors, len(vectors) // _BATCH_SIZE + 1)
        points = [(normalize_rows(batch) - self.center) @ self.axes for batch in batches]
        return normalize_rows(np.concatenate(points))


def fit_projection(vectors: FloatArray) -> Projection:
    """Fit principal axes to `vectors`, with features divided by the root of their spread."""
    unit_vectors = normalize_rows(vectors)
    center = unit_vectors.mean(axis=0)
    std = unit_vectors.std(axis=0)
    weights = (std + _STD_OFFSET * std.mean() + 1e-9) ** -0.5
    scaled_vectors = normalize_rows((unit_vectors - center) * weights)
    dimension_count = min(_DIMENSION_COUNT, *scaled_vectors.shape)
    _, _, axes = randomized_svd(scaled_vectors, dimension_count, random_state=0)
    return Projection(center, axes.T * weights[:, None])


def smooth_points(points: FloatArray, sample: IntArray) -> FloatArray:
    """Move each point towards its neighbours among ``points[sample]``, to separate the groups."""
    neighbor_count = int(np.clip(len(sample) // _PHOTOS_PER_NEIGHBOR, *_NEIGHBOR_COUNT_RANGE))
    neighbor_indices = sample[find_nearest(points, points[sample], neighbor_count)[1]]
    for _ in range(_SMOOTHING_ITERATIONS):
        points = normalize_rows(points[neighbor_indices].mean(axis=1))
    return points


def sample_indices(population_size: int, max_count: int, seed: int | None) -> IntArray:
    """Return up to `max_count` distinct random indices below `population_size`, sorted."""
    return np.sort(np.random.default_rng(seed).permutation(population_size)[:max_count])


def compute_group_means(points: FloatArray, labels: IntArray) -> FloatArray:
    """Return the mean point of each group. `labels` must be consecutive integers from 0."""
    return np.array([points[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
