"""Colour spaces and measures."""

import numpy as np
import pytest
from skimage.color import rgb2lab

from leafscout.imaging.color import compute_greenness, convert_to_lab


def test_lab_matches_scikit_image():
    rgb = np.random.default_rng(0).integers(0, 256, (20, 20, 3), dtype=np.uint8)
    np.testing.assert_allclose(convert_to_lab(rgb), rgb2lab(rgb), atol=2)


def test_greenness_is_positive_for_green_zero_for_yellow_and_negative_for_red():
    rgb = np.float32([[(0, 200, 0), (200, 200, 0), (200, 0, 0)]])
    assert compute_greenness(rgb, 100)[0] == pytest.approx([1, 0, -1], abs=0.05)
