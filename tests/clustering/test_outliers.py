"""Silhouette scores."""

import numpy as np
import pytest
from sklearn.metrics import silhouette_samples

from leafscout.clustering.neighbors import normalize_rows
from leafscout.clustering.outliers import compute_silhouettes
from tests.support.classes import generate_blobs


def test_silhouettes_equal_scikit_learn():
    vectors, labels = generate_blobs([30, 10, 1], noise=2)
    expected = silhouette_samples(vectors, labels, metric="cosine")
    points = normalize_rows(vectors)
    assert compute_silhouettes(points, labels + 5) == pytest.approx(expected, abs=1e-5)
    assert np.isnan(compute_silhouettes(points, np.zeros_like(labels))).all()
