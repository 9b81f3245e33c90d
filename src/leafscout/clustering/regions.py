"""Regions of feature space that contain familiar photos, and the distance of a photo from them.

This module is traced into exported ONNX graphs, so it keeps to the array API standard. It does not
import scikit-learn, which is slow to load; `novelty_detection` fits the regions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from leafscout.arrays import FloatArray, IntArray, get_array_namespace, multiply_matrices
from leafscout.clustering.neighbors import normalize_rows

MAX_FAMILIAR_STRANGENESS = 1
_DISCRIMINANT_WEIGHT = 1.5  # log distance added for each unit of discriminant score below 0
_MAX_DISCRIMINANT_SCORE = 0.2


@dataclass(frozen=True)
class Region:
    """The quantised distribution of one subject's unit feature vectors.

    The field names are array names in tagger files.

    Attributes
    ----------
    mean : float16 ndarray of shape (feature_count,)
        Mean vector.
    scale : float16 ndarray of shape (feature_count,)
        Factor that partly standardises each feature's offset from `mean`.
    axes : int8 ndarray of shape (feature_count, axis_count)
        Principal axes of the scaled offsets.
    steps : ndarray of shape (axis_count,)
        Quantisation step of each axis, times the square root of its discount.
    pull : float16 ndarray of shape (feature_count,)
        Weights of the linear discriminant between this region and the others.
    landmarks : int8 ndarray of shape (landmark_count, leading_feature_count)
        Means of the region's subclusters.
    limits : ndarray of shape (2,)
        Maximum familiar value of each result of `compute_distances`.
    """

    mean: FloatArray
    scale: FloatArray
    axes: IntArray
    steps: FloatArray
    pull: FloatArray
    landmarks: IntArray
    limits: FloatArray

    def compute_distances(self, unit_vectors: FloatArray) -> FloatArray:
        """Return each row's distances to `mean` and to the nearest landmark, of shape (rows, 2)."""
        xp = get_array_namespace(unit_vectors)
        offsets = (unit_vectors - self.mean) * self.scale
        axes = cast("FloatArray", self.axes)  # promoted by the product, or already traced as float
        projections = multiply_matrices(offsets, axes) * self.steps
        squared_distances = xp.sum(offsets**2, axis=1) - xp.sum(projections**2, axis=1)
        deficits = -xp.clip(multiply_matrices(offsets, self.pull), max=_MAX_DISCRIMINANT_SCORE)
        leading_features = normalize_rows(unit_vectors[:, : self.landmarks.shape[1]])
        similarities = multiply_matrices(leading_features, normalize_rows(self.landmarks).T)
        mahalanobis_distances = xp.sqrt(xp.clip(squared_distances, min=1e-12))
        mean_distances = mahalanobis_distances * xp.exp(_DISCRIMINANT_WEIGHT * deficits)
        distances: FloatArray = xp.stack([mean_distances, 1 - xp.max(similarities, axis=1)], axis=1)
        return distances


def compute_strangeness(vectors: FloatArray, regions: Sequence[Region]) -> FloatArray:
    """Return each row's distance to the nearest of `regions`, as a multiple of that one's limit.

    `vectors` holds global features. A photo above `MAX_FAMILIAR_STRANGENESS` is unfamiliar.
    """
    xp = get_array_namespace(vectors)
    unit_vectors = xp.astype(normalize_rows(vectors), vectors.dtype)
    ratios = [
        xp.max(region.compute_distances(unit_vectors) / region.limits, axis=1) for region in regions
    ]
    strangeness: FloatArray = xp.min(xp.stack(ratios), axis=0)
    return strangeness
