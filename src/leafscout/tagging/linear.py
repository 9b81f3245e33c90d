"""Solvers for a linear classifier. Each returns weights that apply to the unscaled features."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from leafscout.arrays import FloatArray, IntArray

# Maps features (photo_count, feature_count) and class indices (photo_count,) to weights
# (feature_count, class_count) and biases (class_count,).
type Solver = Callable[[FloatArray, IntArray], tuple[FloatArray, FloatArray]]

_L2_PENALTY = 0.2  # fraction of the standardised features' total variance
_STD_OFFSET = 0.05  # fraction of the mean standard deviation; damps near-constant features


def fit_ridge(features: FloatArray, classes: IntArray) -> tuple[FloatArray, FloatArray]:
    """Fit ridge regression on standardised features, with equal weight for each class."""
    std = features.std(axis=0)
    std = std + _STD_OFFSET * std.mean() + 1e-6
    class_sizes = np.bincount(classes)
    targets = np.eye(len(class_sizes), dtype=features.dtype)[classes]
    ridge = Ridge(_L2_PENALTY * features.shape[1], solver="cholesky", copy_X=False)
    ridge.fit(features / std, targets, sample_weight=(class_sizes.mean() / class_sizes)[classes])
    return ridge.coef_.T / std[:, None], np.asarray(ridge.intercept_)


def fit_svm(features: FloatArray, classes: IntArray) -> tuple[FloatArray, FloatArray]:
    """Fit a linear SVM with C=1 on features scaled to [0, 1], as in Bhatt et al. (2018)."""
    minima = features.min(axis=0)
    ranges = np.ptp(features, axis=0)
    ranges = np.where(ranges > 0, ranges, 1)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        svm = LinearSVC(C=1, random_state=0).fit((features - minima) / ranges, classes)
    weights = svm.coef_.T / ranges[:, None]
    biases = svm.intercept_ - minima @ weights
    if len(biases) == 1:  # two classes share one boundary
        return weights * [-1, 1], biases * [-1, 1]
    return weights, biases


SOLVERS: dict[str, Solver] = {"ridge": fit_ridge, "svm": fit_svm}
