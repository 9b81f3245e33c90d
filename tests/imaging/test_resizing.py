"""Downscaling preserves the aspect ratio and the mean, and never enlarges."""

import numpy as np
import pytest

from leafscout.imaging.resizing import downscale_to_area, downscale_to_max_side, resize_labels

IMAGE = np.random.default_rng(0).integers(0, 256, (300, 400, 3), dtype=np.uint8)


@pytest.mark.parametrize(("max_side", "expected_shape"), [(100, (75, 100, 3)), (60, (45, 60, 3))])
def test_downscaling_averages_the_pixels(max_side, expected_shape):
    downscaled_image = downscale_to_max_side(IMAGE, max_side)
    assert downscaled_image.shape == expected_shape
    assert downscaled_image.mean() == pytest.approx(IMAGE.mean(), abs=1)
    assert downscaled_image.std() < IMAGE.std() / 3


def test_a_small_image_is_not_enlarged():
    assert downscale_to_area(IMAGE) is IMAGE


def test_resizing_labels_repeats_them_without_interpolation():
    assert resize_labels(np.uint8([[1, 9]]), (4, 2)).tolist() == [[1, 1, 9, 9]] * 2
