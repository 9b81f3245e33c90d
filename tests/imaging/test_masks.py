"""Morphology through OpenCV agrees with SciPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from leafscout.imaging import masks

MASKS = arrays(bool, (9, 12), fill=st.nothing())
EIGHT_CONNECTED = np.ones((3, 3))


@given(MASKS)
def test_fill_holes_matches_scipy(mask):
    assert np.array_equal(masks.fill_holes(mask), ndimage.binary_fill_holes(mask))


@given(MASKS, MASKS)
def test_seeded_components_match_binary_propagation(mask, seed_mask):
    expected = ndimage.binary_propagation(seed_mask & mask, EIGHT_CONNECTED, mask)
    assert np.array_equal(masks.select_seeded_components(mask, seed_mask), expected)


@given(MASKS, st.integers(1, 20))
def test_components_below_the_minimum_area_are_removed(mask, min_area):
    labels, _ = ndimage.label(mask, EIGHT_CONNECTED)
    expected = mask & (np.bincount(labels.ravel())[labels] >= min_area)
    assert np.array_equal(masks.remove_small_components(mask, min_area), expected)


def test_a_neighbor_outside_the_image_is_the_pixel_itself():
    neighbor_indices = masks.get_neighbor_indices(np.array([0, 4, 8]), (3, 3))
    assert neighbor_indices.T.tolist() == [[0, 0, 1, 3], [1, 3, 5, 7], [5, 7, 8, 8]]
