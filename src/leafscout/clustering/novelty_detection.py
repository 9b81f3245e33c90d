"""Fitting of the regions that decide whether a photo resembles a set of known photos.

Each subject has a region: its photos' mean, standard deviations and principal axes. A photo's
distance is a Mahalanobis distance, so a new disease or pose, which moves it along those axes,
counts for less than a new crop. A linear discriminant increases the distance of a photo that lacks
the features which separate this region from the others, as a similar-looking crop does.

A region of very varied photos, such as pests, would contain almost any photo. So a photo must also
be near one of the region's landmarks, which are the means of its subclusters.
"""

from dataclasses import replace

import numpy as np
from scipy import stats
from scipy.sparse.csgraph import connected_components
from sklearn.linear_model import Ridge
from sklearn.metrics import euclidean_distances
from sklearn.utils.extmath import randomized_svd

from leafscout.arrays import FloatArray, IntArray
from leafscout.clustering.folds import generate_fold_masks
from leafscout.clustering.methods import cut_ward_tree
from leafscout.clustering.neighbors import normalize_rows
from leafscout.clustering.projection import compute_group_means, sample_indices
from leafscout.clustering.regions import Region

_INT8_MAX = 127
_MIN_REGION_SIZE = 8  # photos that a label needs for a separate region
_AXIS_COUNT = 12
_STD_OFFSET = 0.5  # fraction of the mean standard deviation that is added to each feature's
_HALF_DISCOUNT_VARIANCE = 5.0  # of an axis that is discounted by half, in mean feature variances
_L2_PENALTY = 0.2  # of the discriminant's ridge regression, as a fraction of the total variance
_PRIOR_WEIGHT = 6  # photos, for the priors on standard deviations

_MAX_LANDMARK_COUNT = 128  # for wholly unrelated photos; fewer as they are more similar
_LANDMARK_SAMPLE_SIZE = 1024  # photos
_LANDMARK_FEATURE_COUNT = 384  # leading features

_FALSE_REJECTION_RATE = 0.016  # fraction of a region's photos that exceed a limit
_DEGREES_OF_FREEDOM = 4  # of the t distribution of log distances
_PRIOR_LOG_DISTANCE_STD = 0.15
_SUFFICIENT_SIMILARITY = 0.6  # fraction of the median; avoids extra rejections in compact regions
_SINGLE_PHOTO_LIMIT = 0.01  # accepts only copies of the photo


def fit_regions(
    vectors: FloatArray, classes: IntArray, categories: IntArray, groups: IntArray, seed: int | None
) -> list[Region]:
    """Fit one region for each category, or several where its classes are well separated.

    Parameters
    ----------
    vectors : ndarray of shape (photo_count, feature_count)
        Global features.
    classes, categories : ndarray of shape (photo_count,)
        Class index and category index of each photo.
    groups : ndarray of shape (photo_count,)
        Photos with equal values share a fold when the limits are estimated.
    seed : int or None
        Random seed of the folds.
    """
    unit_vectors = normalize_rows(vectors)
    region_ids = np.zeros(len(vectors), np.intp)
    for category in np.unique(categories):
        is_member = categories == category
        _, labels = np.unique(classes[is_member], return_inverse=True)
        merged_labels = _merge_overlapping_labels(unit_vectors[is_member], labels)
        region_ids[is_member] = region_ids.max() + 1 + merged_labels

    held_out_distances = np.full((len(vectors), 2), np.nan)
    for is_test in generate_fold_masks(classes, groups, seed):
        fold_regions = _fit_region_shapes(unit_vectors[~is_test], region_ids[~is_test])
        for region_id, region in fold_regions.items():
            is_scored = is_test & (region_ids == region_id)
            held_out_distances[is_scored] = region.compute_distances(unit_vectors[is_scored])

    regions = []
    for region_id, region in _fit_region_shapes(unit_vectors, region_ids).items():
        is_member = region_ids == region_id
        limits = _estimate_limits(held_out_distances[is_member], len(set(groups[is_member])))
        regions.append(replace(region, limits=limits))
    return regions


def _merge_overlapping_labels(unit_vectors: FloatArray, labels: IntArray) -> IntArray:
    """Merge labels whose means are nearer than their spread, and small labels into the nearest."""
    means = compute_group_means(unit_vectors, labels)
    sizes = np.bincount(labels)
    variances = np.bincount(labels, ((unit_vectors - means[labels]) ** 2).sum(axis=1)) / sizes
    squared_distances = euclidean_distances(means, squared=True)
    adjacency = squared_distances < variances[:, None] + variances
    is_large = sizes >= _MIN_REGION_SIZE
    nearest_large_labels = np.where(is_large, squared_distances, np.inf).argmin(axis=1)
    adjacency[~is_large, nearest_large_labels[~is_large]] = True
    return np.asarray(connected_components(adjacency, directed=False)[1][labels])


def _fit_region_shapes(unit_vectors: FloatArray, region_ids: IntArray) -> dict[int, Region]:
    """Return the region of each distinct value of `region_ids`, with limits of 1."""
    unique_ids = np.unique(region_ids)
    discriminants = np.zeros((len(unique_ids), unit_vectors.shape[1]))
    if len(unique_ids) > 1:
        ridge = Ridge(_L2_PENALTY * unit_vectors.var(axis=0).sum() + 1e-6, solver="cholesky")
        discriminants = ridge.fit(unit_vectors, region_ids[:, None] == unique_ids).coef_
    return {
        region_id: _fit_region_shape(unit_vectors[region_ids == region_id], discriminant)
        for region_id, discriminant in zip(unique_ids.tolist(), discriminants, strict=True)
    }


def _fit_region_shape(unit_vectors: FloatArray, discriminant: FloatArray) -> Region:
    photo_count = len(unit_vectors)
    mean = unit_vectors.mean(axis=0)
    std = unit_vectors.std(axis=0)
    sample_weight = (photo_count - 1) / (photo_count + _PRIOR_WEIGHT)
    relative_std = 1 - sample_weight + sample_weight * std / (std.mean() + 1e-12)
    scale = (1 / (_STD_OFFSET + relative_std)).astype(np.float16)
    offsets = (unit_vectors - mean) * scale
    axis_count = min(_AXIS_COUNT, *unit_vectors.shape)
    _, singular_values, axes = randomized_svd(offsets, axis_count, n_iter=3, random_state=0)
    variances = singular_values**2 / photo_count
    discounts = variances / (variances + _HALF_DISCOUNT_VARIANCE * np.mean(offsets**2) + 1e-12)
    quantization_steps = np.abs(axes).max(axis=1) / _INT8_MAX
    return Region(
        mean=mean.astype(np.float16),
        scale=scale,
        axes=np.rint(axes.T / quantization_steps).astype(np.int8),
        steps=quantization_steps * np.sqrt(discounts),
        pull=(discriminant / scale).astype(np.float16),
        landmarks=_fit_landmarks(unit_vectors),
        limits=np.ones(2),
    )


def _fit_landmarks(unit_vectors: FloatArray) -> IntArray:
    """Return the int8 means of Ward's subclusters, on the leading features."""
    sample = sample_indices(len(unit_vectors), _LANDMARK_SAMPLE_SIZE, 0)
    landmarks = normalize_rows(unit_vectors[sample, :_LANDMARK_FEATURE_COUNT])
    landmark_count = int(_MAX_LANDMARK_COUNT * landmarks.var(axis=0).sum()) + 1
    if len(landmarks) > landmark_count:
        landmarks = compute_group_means(landmarks, cut_ward_tree(landmarks, [landmark_count])[0])
    return np.asarray(np.rint(landmarks * _INT8_MAX / (np.abs(landmarks).max() + 1e-12)), np.int8)


def _estimate_limits(held_out_distances: FloatArray, distinct_count: int) -> FloatArray:
    """Return the two distances that a fraction `_FALSE_REJECTION_RATE` of new photos exceeds.

    A small sample does not determine a high quantile, so the empirical quantile is blended with
    that of a heavy-tailed distribution, according to the `distinct_count` of photos.
    """
    mean_distances, landmark_distances = held_out_distances[np.isfinite(held_out_distances[:, 0])].T
    if not len(mean_distances):
        return np.full(2, _SINGLE_PHOTO_LIMIT)
    log_distances = np.log(mean_distances)
    squared_error = (
        distinct_count * log_distances.var() + _PRIOR_WEIGHT * _PRIOR_LOG_DISTANCE_STD**2
    )
    variance = squared_error / (distinct_count - 1 + _PRIOR_WEIGHT)
    margin = stats.t.isf(_FALSE_REJECTION_RATE, _DEGREES_OF_FREEDOM) * np.sqrt(variance)
    # The margin shrinks for very few photos, where rejection is the safer error.
    modeled_quantile = log_distances.mean() + margin * distinct_count / (distinct_count + 2)
    empirical_quantile = np.quantile(log_distances, 1 - _FALSE_REJECTION_RATE)
    expected_rejections = distinct_count * _FALSE_REJECTION_RATE
    weight = expected_rejections / (expected_rejections + 1)
    mean_limit = np.exp(weight * empirical_quantile + (1 - weight) * modeled_quantile)

    low_similarity, median_similarity = np.quantile(
        1 - landmark_distances, [_FALSE_REJECTION_RATE, 0.5]
    )
    landmark_limit = 1 - min(low_similarity, _SUFFICIENT_SIMILARITY * median_similarity)
    return np.array([mean_limit, landmark_limit])
