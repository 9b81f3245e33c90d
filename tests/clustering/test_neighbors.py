"""Approximate nearest-neighbour search."""

import numpy as np

from leafscout.clustering.neighbors import find_neighbors
from leafscout.clustering.projection import fit_projection
from tests.support.classes import generate_blobs


def test_approximate_search_finds_noisy_copies():
    originals, _ = generate_blobs([2000, 2000])
    copies = originals + np.random.default_rng(1).normal(0, 0.1, originals.shape)
    vectors = np.concatenate([originals, copies])
    _, indices = find_neighbors(vectors, fit_projection(vectors).project(vectors), 2)
    assert np.mean(indices[:4000, 1] == np.arange(4000, 8000)) > 0.97
