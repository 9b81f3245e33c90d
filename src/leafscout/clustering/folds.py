"""Cross-validation folds that keep groups of photos together and accept very small classes."""

from collections.abc import Iterator

import numpy as np
from sklearn.utils import check_random_state

from leafscout.arrays import BoolArray, IntArray

FOLD_COUNT = 10


def generate_fold_masks(
    classes: IntArray, groups: IntArray | None, seed: int | None
) -> Iterator[BoolArray]:
    """Yield the test mask of each fold. Photos with equal `groups` share a fold.

    The groups of each class are assigned to folds round-robin. Unlike scikit-learn's stratified
    folds, this accepts classes with fewer photos than `FOLD_COUNT`.
    """
    groups = np.arange(len(classes)) if groups is None else groups
    _, first_indices, group_indices = np.unique(groups, return_index=True, return_inverse=True)
    permutation = check_random_state(seed).permutation(len(first_indices))
    group_order = permutation[np.argsort(classes[first_indices][permutation], kind="stable")]
    fold_indices = (np.argsort(group_order) % FOLD_COUNT)[group_indices]
    return (fold_indices == fold_index for fold_index in np.unique(fold_indices))
