"""Silhouette scores, and detection of photos that resemble no others."""

import numpy as np

from leafscout.arrays import BoolArray, FloatArray, IntArray
from leafscout.clustering.projection import compute_group_means

MIN_SILHOUETTE = 0.1  # a photo below this is flagged `doubtful`
_OUTLIER_THRESHOLD = 3.5  # robust standard deviations of the log distance
_MAX_BASELINE_LOG_RATIO = np.log(3)  # of a group's median distance to the batch's
_MIN_LOG_DISTANCE_STD = 0.25
_MAD_TO_STD = 1.4826  # for a normal distribution


def compute_silhouettes(points: FloatArray, groups: IntArray) -> FloatArray:
    """Return the silhouette of each of the unit `points` by cosine distance; NaN for one group.

    The mean cosine distance to a group follows from the group's mean, so the cost is linear.
    """
    _, labels, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return np.full(len(points), np.nan)
    distances = 1 - points @ compute_group_means(points, labels).T
    rows = np.arange(len(points))
    intra_distances = distances[rows, labels] * (sizes / np.maximum(sizes - 1, 1))[labels]
    distances[rows, labels] = np.inf
    inter_distances = distances.min(axis=1)
    max_distances = np.maximum(inter_distances, intra_distances)
    max_distances = np.maximum(max_distances, 1e-6)
    silhouettes = (inter_distances - intra_distances) / max_distances
    has_other_members = sizes[labels] > 1
    return np.asarray(np.where(has_other_members, silhouettes, 0.0))


def detect_outliers(neighbor_distances: FloatArray, groups: IntArray) -> BoolArray:
    """Return a mask of the photos whose `neighbor_distances` far exceed their group's median."""
    log_distances = np.log(neighbor_distances + 1e-3)
    _, labels = np.unique(groups, return_inverse=True)
    medians = np.array(
        [np.median(log_distances[labels == label]) for label in range(labels.max() + 1)]
    )
    deviations = log_distances - medians[labels]
    median_deviation = np.median(np.abs(deviations))
    std = max(_MAD_TO_STD * median_deviation, _MIN_LOG_DISTANCE_STD)
    baselines = np.minimum(medians, np.median(log_distances) + _MAX_BASELINE_LOG_RATIO)
    thresholds = baselines[labels] + _OUTLIER_THRESHOLD * std
    return np.asarray(log_distances > thresholds)
