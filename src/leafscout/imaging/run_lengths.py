"""Run-length encoding of masks and label images."""

import numpy as np
from numpy.typing import NDArray

from leafscout.arrays import IntArray


def encode_runs[Scalar: np.generic](image: NDArray[Scalar]) -> tuple[NDArray[Scalar], IntArray]:
    """Return the value and the length of each run of a non-empty `image`, in row-major order.

    ``np.repeat(values, lengths)`` decodes them.
    """
    pixels = image.ravel()
    starts = np.append(0, np.flatnonzero(pixels[1:] != pixels[:-1]) + 1)
    return pixels[starts], np.diff(starts, append=pixels.size)


def find_label_windows(labels: IntArray) -> dict[int, tuple[slice, slice]]:
    """Return the rows and columns of the bounding box of each positive label, in label order.

    On an image of large regions, it is several times as fast as ``scipy.ndimage.find_objects``.
    """
    width = labels.shape[1]
    values, lengths = encode_runs(labels)
    ends = np.cumsum(lengths)
    first_rows, first_columns = np.divmod(ends - lengths, width)
    last_rows, last_columns = np.divmod(ends - 1, width)
    is_wrapped = first_rows != last_rows
    first_columns[is_wrapped] = 0
    last_columns[is_wrapped] = width - 1
    windows = {}
    for label in np.unique(values[values > 0]).tolist():
        runs = np.flatnonzero(values == label)
        rows = slice(int(first_rows[runs[0]]), int(last_rows[runs[-1]]) + 1)
        columns = slice(int(first_columns[runs].min()), int(last_columns[runs].max()) + 1)
        windows[label] = (rows, columns)
    return windows
