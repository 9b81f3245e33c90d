"""Percentiles by sorting, which is several times faster than `numpy.percentile`."""

import numpy as np
from numpy.typing import ArrayLike

from leafscout.arrays import FloatArray, IntArray


def compute_percentiles(values: FloatArray | IntArray, percents: ArrayLike) -> FloatArray:
    """Return ``np.percentile(values, percents, axis=0)`` as float32. `values` must have no NaN."""
    sorted_values = np.sort(np.ascontiguousarray(values.T, np.float32))
    fractions, floors = np.modf(np.asarray(percents) * ((len(values) - 1) / 100))
    lower_indices = floors.astype(int)
    lower_values = sorted_values.take(lower_indices, axis=-1, mode="clip")
    upper_values = sorted_values.take(lower_indices + 1, axis=-1, mode="clip")
    return np.asarray(lower_values + (upper_values - lower_values) * fractions, np.float32).T


def compute_percentile(values: FloatArray | IntArray, percent: float) -> float:
    """Return the percentile (0 to 100) of all the elements of `values`."""
    return float(compute_percentiles(values.ravel(), percent))


def compute_median(values: FloatArray | IntArray) -> float:
    """Return the median of all the elements of `values`."""
    return compute_percentile(values, 50)
