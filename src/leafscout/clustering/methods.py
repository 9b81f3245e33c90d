"""The seven clustering methods of Bhatt et al. (2018), with parameters derived from the data.

Each takes a number of groups. Mean shift, DBSCAN and affinity propagation have no such parameter,
so their scale parameter is swept until they come nearest to that number.
"""

import warnings
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import euclidean_distances, pairwise_distances_argmin

from leafscout.arrays import FloatArray, IntArray
from leafscout.clustering.projection import compute_group_means, sample_indices

MAX_SAMPLE_SIZE = 4000  # photos, for steps of quadratic cost
_DISTANCE_SAMPLE_SIZE = 1000  # photos, for estimating typical distances
_MIN_RADIUS = 1e-3  # on the unit sphere
_MIN_GROUP_FRACTION = 0.05  # of the mean group size; a smaller group is noise

_BIRCH_SUBCLUSTER_COUNT = 200  # approximate
_MEAN_SHIFT_BANDWIDTHS = np.linspace(1.1, 0.2, 10)  # multiples of the median distance
_MEAN_SHIFT_MIN_SEED_COUNT = 60
_MEAN_SHIFT_SEEDS_PER_GROUP = 6
_DBSCAN_RADII = np.linspace(0.9, 0.1, 33)  # multiples of the median distance
_DBSCAN_PHOTOS_PER_CORE_SAMPLE = 10  # in a group of the mean size
_DBSCAN_MIN_SAMPLES_RANGE = (2, 30)
_AFFINITY_PREFERENCES = 0.6 ** np.arange(10)  # multiples of a mean-sized group's sum of squares


def run_method(method: str, points: FloatArray, group_count: int, seed: int) -> IntArray:
    """Return the group of each of `points`. A method may find fewer than `group_count` groups."""
    if group_count == 1:
        return np.zeros(len(points), np.intp)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return _METHODS[method](points, group_count, seed)


def cut_ward_tree(points: FloatArray, group_counts: Iterable[int]) -> list[IntArray]:
    """Return the labels, from 0, of Ward's tree of `points` cut at each of `group_counts`."""
    tree = linkage(pdist(points), "ward")
    return [fcluster(tree, group_count, "maxclust") - 1 for group_count in group_counts]


def _run_agglomerative(points: FloatArray, group_count: int, seed: int) -> IntArray:
    return cut_ward_tree(points, [group_count])[0]


def _run_kmeans(estimator_type: type, points: FloatArray, group_count: int, seed: int) -> IntArray:
    """Initialise from Ward's groups: random centres often split a large group and miss a small."""
    sample = points[sample_indices(len(points), MAX_SAMPLE_SIZE, seed)]
    centers = compute_group_means(sample, _run_agglomerative(sample, group_count, seed))
    estimator = estimator_type(len(centers), init=centers, n_init=1, random_state=seed)
    return np.asarray(estimator.fit_predict(points))


def _run_birch(points: FloatArray, group_count: int, seed: int) -> IntArray:
    """Build subclusters with a radius derived from the data, and merge them by Ward's method."""
    distances = np.sort(_sample_pairwise_distances(points, seed), axis=1)
    radius = np.median(distances[:, len(distances) // _BIRCH_SUBCLUSTER_COUNT])
    birch = cluster.Birch(threshold=max(radius, _MIN_RADIUS), n_clusters=None).fit(points)
    return _merge_groups(birch.subcluster_centers_, birch.labels_, group_count)


def _run_mean_shift(points: FloatArray, group_count: int, seed: int) -> IntArray:
    seed_count = max(_MEAN_SHIFT_MIN_SEED_COUNT, _MEAN_SHIFT_SEEDS_PER_GROUP * group_count)
    seed_points = points[sample_indices(len(points), seed_count, seed)]
    median_distance = np.median(_sample_pairwise_distances(points, seed))
    labelings = (
        cluster.MeanShift(bandwidth=bandwidth, seeds=seed_points, max_iter=20).fit_predict(points)
        for bandwidth in _MEAN_SHIFT_BANDWIDTHS * median_distance + _MIN_RADIUS
    )
    return _select_labeling(points, labelings, group_count)


def _run_dbscan(points: FloatArray, group_count: int, seed: int) -> IntArray:
    distances = euclidean_distances(points)
    core_size = len(points) / group_count / _DBSCAN_PHOTOS_PER_CORE_SAMPLE
    min_samples = int(np.clip(core_size, *_DBSCAN_MIN_SAMPLES_RANGE))
    median_distance = np.median(_sample_pairwise_distances(points, seed))
    labelings = (
        cluster.DBSCAN(radius, min_samples=min_samples, metric="precomputed").fit_predict(distances)
        for radius in _DBSCAN_RADII * median_distance + _MIN_RADIUS
    )
    return _select_labeling(points, labelings, group_count)


def _run_affinity_propagation(points: FloatArray, group_count: int, seed: int) -> IntArray:
    affinities = -euclidean_distances(points, squared=True)
    labelings = (
        cluster.AffinityPropagation(
            damping=0.9,
            max_iter=400,
            convergence_iter=30,
            preference=preference,
            affinity="precomputed",
            random_state=seed,
        ).fit_predict(affinities)
        for preference in affinities.mean() / 2 * len(points) / group_count * _AFFINITY_PREFERENCES
    )
    return _select_labeling(points, labelings, group_count)


def _sample_pairwise_distances(points: FloatArray, seed: int) -> FloatArray:
    sample = points[sample_indices(len(points), _DISTANCE_SAMPLE_SIZE, seed)]
    return np.asarray(euclidean_distances(sample))


def _merge_groups(centers: FloatArray, labels: IntArray, group_count: int) -> IntArray:
    """Merge groups by Ward's method, on a sample of photos placed at their groups' `centers`."""
    sample = centers[labels[sample_indices(len(labels), MAX_SAMPLE_SIZE, 0)]]
    merged_labels = cut_ward_tree(sample, [group_count])[0]
    return np.asarray(merged_labels[pairwise_distances_argmin(centers, sample)][labels])


def _select_labeling(
    points: FloatArray, labelings: Iterable[IntArray], group_count: int
) -> IntArray:
    """Return the first of `labelings` with at least `group_count` groups, or else the finest.

    `labelings` go from coarse to fine. Noise is reassigned, and surplus groups are merged.
    """
    min_size = _MIN_GROUP_FRACTION * len(points) / group_count
    best_labels: IntArray = np.zeros(len(points), np.intp)
    for noisy_labels in labelings:
        labels = _reassign_noise(points, noisy_labels, min_size)
        if labels.max() > best_labels.max():
            best_labels = labels
        if best_labels.max() + 1 == group_count:
            break
        if best_labels.max() + 1 > group_count:
            return _merge_groups(compute_group_means(points, best_labels), best_labels, group_count)
    return best_labels


def _reassign_noise(points: FloatArray, labels: IntArray, min_size: float) -> IntArray:
    """Give points labelled -1, or in groups under `min_size`, the nearest other point's label."""
    groups, group_indices, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    is_valid = ((groups >= 0) & (sizes >= min_size))[group_indices]
    if not is_valid.any() or len(groups) > len(points) / 2 + 1:  # the method did not converge
        return np.zeros(len(points), np.intp)
    labels = labels.copy()
    if not is_valid.all():
        nearest_indices = pairwise_distances_argmin(points[~is_valid], points[is_valid])
        labels[~is_valid] = labels[is_valid][nearest_indices]
    return np.unique(labels, return_inverse=True)[1]


# Each maps (points, group_count, seed) to labels.
_METHODS: dict[str, Callable[[FloatArray, int, int], IntArray]] = {
    "kmeans": partial(_run_kmeans, cluster.KMeans),
    "minibatch": partial(_run_kmeans, cluster.MiniBatchKMeans),
    "meanshift": _run_mean_shift,
    "dbscan": _run_dbscan,
    "agglomerative": _run_agglomerative,
    "birch": _run_birch,
    "affinity": _run_affinity_propagation,
}
