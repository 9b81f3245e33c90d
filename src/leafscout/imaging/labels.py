"""Operations on label images, whose pixels are non-negative integers."""

import numpy as np

from leafscout.arrays import FloatArray, IntArray


def relabel_sequentially(labels: IntArray) -> IntArray:
    """Renumber `labels` consecutively from 0, preserving their order."""
    is_used = np.bincount(labels.ravel()) > 0
    return np.asarray((np.cumsum(is_used) - 1)[labels])


def compute_label_means(values: FloatArray | IntArray, labels: IntArray) -> FloatArray:
    """Return the mean of `values` for each label, or 0 for an unused label.

    `values` has shape ``(*labels.shape, channels)``, and the result ``(max_label + 1, channels)``.
    """
    flat_labels = labels.astype(np.intp).ravel()
    channels = values.reshape(flat_labels.size, -1).T
    sums = np.stack([np.bincount(flat_labels, channel) for channel in channels], axis=1)
    return np.asarray(sums / np.maximum(np.bincount(flat_labels), 1)[:, None])
