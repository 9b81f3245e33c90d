"""The `blurred` and `dark` flags."""

import cv2
import numpy as np
import pytest

from leafscout.backbones.photo_checks import compute_photo_flags, compute_quality_flags
from tests.support.crops import draw_crop_photo


@pytest.fixture(scope="module")
def photo():
    return cv2.resize(draw_crop_photo("bean", "rust", 0), (400, 300))


def apply_shake(rgb, length, degrees):
    kernel = np.zeros((length, length), np.float32)
    kernel[length // 2] = 1
    rotation = cv2.getRotationMatrix2D((length // 2, length // 2), degrees, 1)
    kernel = cv2.warpAffine(kernel, rotation, kernel.shape)
    return cv2.filter2D(rgb, -1, kernel / kernel.sum())


def test_sharp_photo_is_not_blurred_at_any_exposure(photo):
    assert compute_photo_flags(photo) == []
    assert compute_photo_flags(photo // 9) == ["dark"]


@pytest.mark.parametrize("degrees", [0, 28, 45, 90, 140])
@pytest.mark.parametrize("length", [21, 39])
def test_shake_is_blurred_in_any_direction(photo, length, degrees):
    assert compute_photo_flags(apply_shake(photo, length, degrees)) == ["blurred"]


def test_only_the_subject_is_assessed(photo):
    image = np.vstack([photo, cv2.GaussianBlur(photo, (0, 0), 8)])
    is_upper = np.zeros(image.shape[:2], bool)
    is_upper[20:280] = True
    assert "blurred" not in compute_quality_flags(image, is_upper)
    assert "blurred" in compute_quality_flags(image, is_upper[::-1])
