"""Distances on the Earth's surface."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

EARTH_RADIUS_METERS = 6_371_000


def compute_distances(origin: ArrayLike, points: ArrayLike) -> NDArray[np.float64]:
    """Return the great-circle distances in metres from `origin` to `points`.

    Both hold latitude and longitude in degrees along their last axis, and are broadcast. The
    distance is NaN where a coordinate is.
    """
    start = np.radians(np.asarray(origin, float))
    end = np.radians(np.asarray(points, float))
    squared_sines = np.sin((end - start) / 2) ** 2
    longitude_weight = np.cos(start[..., 0]) * np.cos(end[..., 0])
    haversine = np.minimum(squared_sines[..., 0] + longitude_weight * squared_sines[..., 1], 1)
    return np.asarray(2 * EARTH_RADIUS_METERS * np.arcsin(np.sqrt(haversine)))
