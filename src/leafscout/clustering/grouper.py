"""The scikit-learn clusterer for feature vectors."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import connected_components
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from leafscout.arrays import FloatArray, IntArray
from leafscout.clustering.methods import MAX_SAMPLE_SIZE, cut_ward_tree, run_method
from leafscout.clustering.neighbors import find_nearest, normalize_rows
from leafscout.clustering.options import validate_clustering_options
from leafscout.clustering.projection import (
    compute_group_means,
    fit_projection,
    sample_indices,
    smooth_points,
)

_ACCEPTED_DTYPES = (np.float32, np.float16, np.float64)

_MAX_ESTIMATED_GROUP_COUNT = 60
_MIN_MEAN_GROUP_SIZE = 4  # photos
_MIN_VARIANCE_REDUCTION = 0.08  # fraction of the within-group variance that a split must remove

_MAX_REFINEMENT_ITERATIONS = 15
_COVARIANCE_SHRINKAGE = 0.01  # fraction of the mean within-group variance

_MIN_RARE_GROUP_SIZE = 6  # photos
_PHOTOS_PER_RARE_MEMBER = 500  # in a large batch, a rare group needs 1 photo in this many
_REMOTE_DISTANCE_RATIO = 3.0  # multiple of the median distance to the group's centroid
_LINK_DISTANCE_RATIO = 0.5  # fraction of two remote photos' smaller distance to that centroid


class Grouper(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Cluster photos by their feature vectors, with one of seven methods.

    Parameters
    ----------
    n_clusters : int, optional
        Number of groups. By default it is estimated.
    method : str
        ``"kmeans"``, ``"minibatch"``, ``"meanshift"``, ``"dbscan"``, ``"agglomerative"``,
        ``"birch"`` or ``"affinity"``.
    random_state : int or None
        Random seed.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Group of each fitted photo, numbered from 0, largest group first.
    points_ : ndarray of shape (n_samples, n_components)
        The fitted photos as unit vectors in the projected space, of at most 32 dimensions.
    space_ : Projection
        The projection from features to that space.

    Examples
    --------
    >>> import leafscout
    >>> features = [[1, 0, 0], [1, 0.1, 0], [1, 0, 0.1], [0, 1, 0], [0, 1, 0.1]]
    >>> leafscout.Grouper(2).fit_predict(features).tolist()
    [0, 0, 0, 1, 1]
    """

    def __init__(
        self, n_clusters: int | None = None, *, method: str = "birch", random_state: int | None = 0
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Cluster the rows of `X`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Feature vectors.
        y : None
            Ignored.

        Returns
        -------
        Grouper
            The fitted estimator.
        """
        vectors = validate_data(self, X, dtype=_ACCEPTED_DTYPES)
        validate_clustering_options(self.method, self.n_clusters, len(vectors))
        seed = int(check_random_state(self.random_state).randint(2**31))
        sample = sample_indices(len(vectors), MAX_SAMPLE_SIZE, seed)
        self.space_ = fit_projection(vectors[sample])
        self.points_ = self.space_.project(vectors)
        smoothed_points = smooth_points(self.points_, sample)
        group_count = self.n_clusters or estimate_group_count(
            self.points_[sample], smoothed_points[sample]
        )
        labels = relabel_by_size(run_method(self.method, smoothed_points, group_count, seed))
        labels = relabel_by_size(refine_boundaries(self.points_, labels))
        if not self.n_clusters:
            labels = relabel_by_size(split_rare_groups(vectors, labels))
        self.labels_ = labels
        return self

    def predict(self, X: ArrayLike) -> IntArray:
        """Assign each row of `X` to the group of the nearest fitted photo.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Feature vectors.

        Returns
        -------
        ndarray of shape (n_samples,)
            Group numbers, as in `labels_`.
        """
        check_is_fitted(self)
        points = self.space_.project(validate_data(self, X, dtype=_ACCEPTED_DTYPES, reset=False))
        _, nearest_indices = find_nearest(points, self.points_, 1)
        return np.asarray(self.labels_[nearest_indices[:, 0]])


def relabel_by_size(labels: IntArray) -> IntArray:
    """Renumber the groups in `labels` from 0, in order of decreasing size."""
    _, group_indices, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-sizes, kind="stable"))[group_indices]


def estimate_group_count(points: FloatArray, smoothed_points: FloatArray) -> int:
    """Return the last cut of Ward's tree that substantially reduces the within-group variance.

    The tree is built on `smoothed_points` and the variance is measured on `points`. Maximising the
    silhouette would give fewer groups, but merges similar crops, whereas a split crop only has to
    be named twice.
    """
    max_count = min(_MAX_ESTIMATED_GROUP_COUNT, len(points) // _MIN_MEAN_GROUP_SIZE)
    if max_count < 2:
        return 1
    counts = np.arange(1, max_count + 1)
    squared_errors = [
        ((points - compute_group_means(points, labels)[labels]) ** 2).sum()
        for labels in cut_ward_tree(smoothed_points, counts)
    ]
    variances = np.array(squared_errors) / (len(points) - counts) + 1e-9
    reductions = 1 - variances[1:] / variances[:-1]
    # One of k groups holds only about 1/k of the variance.
    min_reductions = np.minimum(_MIN_VARIANCE_REDUCTION, 1 / counts[1:])
    return int(counts[1:][reductions > min_reductions].max(initial=1))


def refine_boundaries(points: FloatArray, labels: IntArray) -> IntArray:
    """Reassign `points` to the nearest group by Mahalanobis distance, emptying no group.

    This is iterated linear discriminant analysis. Without it, rounding alone can move a subcluster
    between the groups of two similar crops.
    """
    for _ in range(_MAX_REFINEMENT_ITERATIONS):
        means = compute_group_means(points, labels)
        residuals = points - means[labels]
        variances, axes = np.linalg.eigh(residuals.T @ residuals / len(points))
        shrunk_variances = variances.clip(0) + _COVARIANCE_SHRINKAGE * variances.mean() + 1e-9
        whitening = axes / np.sqrt(shrunk_variances)
        new_labels = pairwise_distances_argmin(points @ whitening, means @ whitening)
        if np.array_equal(new_labels, labels) or len(np.unique(new_labels)) < len(means):
            break
        labels = new_labels
    return labels


def split_rare_groups(vectors: FloatArray, labels: IntArray) -> IntArray:
    """Create new groups from photos that are far from their group's centroid but near each other.

    Every clustering method misses ten photos of one crop among a thousand of another.
    """
    labels = labels.copy()
    min_size = max(_MIN_RARE_GROUP_SIZE, len(labels) // _PHOTOS_PER_RARE_MEMBER)
    for group in range(labels.max() + 1):
        member_indices = np.flatnonzero(labels == group)
        distances = _compute_centroid_distances(vectors, member_indices)
        is_remote = distances > _REMOTE_DISTANCE_RATIO * np.median(distances) + 1e-4
        remote_indices = member_indices[is_remote][:MAX_SAMPLE_SIZE]
        if len(remote_indices) < min_size:
            continue
        remote_distances = distances[is_remote][:MAX_SAMPLE_SIZE]
        max_distances = _LINK_DISTANCE_RATIO * np.minimum.outer(remote_distances, remote_distances)
        unit_vectors = normalize_rows(vectors[remote_indices])
        adjacency = 1 - unit_vectors @ unit_vectors.T < max_distances
        _, components = connected_components(adjacency, directed=False)
        for component in np.flatnonzero(np.bincount(components) >= min_size):
            labels[remote_indices[components == component]] = labels.max() + 1
    return labels


def _compute_centroid_distances(vectors: FloatArray, indices: IntArray) -> FloatArray:
    """Return the cosine distance from each of ``vectors[indices]`` to their centroid."""
    sample = indices[sample_indices(len(indices), MAX_SAMPLE_SIZE, 0)]
    centroid = normalize_rows(normalize_rows(vectors[sample]).mean(axis=0)[None])[0]
    batches = np.array_split(indices, len(indices) // MAX_SAMPLE_SIZE + 1)
    similarities = np.concatenate([normalize_rows(vectors[batch]) @ centroid for batch in batches])
    return np.asarray(1 - similarities)
