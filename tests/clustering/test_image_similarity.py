"""Similarity of altered copies and of different leaves."""

import cv2
import numpy as np
import pytest

from leafscout.clustering.image_similarity import (
    NEAR_DUPLICATE_THRESHOLD,
    POSSIBLE_REPEAT_THRESHOLD,
    compute_descriptor,
    compute_similarity,
)
from tests.support.crops import draw_crop_photo

ALTERATIONS = {
    "rotated": np.rot90,
    "mirrored": np.fliplr,
    "cropped": lambda rgb: rgb[20:, :-40],
    "downscaled and dark": lambda rgb: rgb[::2, ::2] // 2,
}


@pytest.mark.parametrize("alteration", ALTERATIONS)
def test_altered_copy_matches_only_its_original(alteration):
    original, *others = (draw_crop_photo("coffee", "rust", index) for index in range(6))
    altered = compute_descriptor(np.ascontiguousarray(ALTERATIONS[alteration](original)))
    assert compute_similarity(compute_descriptor(original), altered) > NEAR_DUPLICATE_THRESHOLD
    for other in others:
        assert compute_similarity(compute_descriptor(other), altered) < POSSIBLE_REPEAT_THRESHOLD


def test_different_leaves_on_one_patterned_background_do_not_match():
    pattern = np.random.default_rng(0).integers(0, 256, (60, 60, 3), np.uint8)
    descriptors = []
    for index in range(2):
        image = cv2.resize(pattern, (300, 300))
        image[90:210, 90:210] = cv2.resize(draw_crop_photo("bean", "healthy", index), (120, 120))
        descriptors.append(compute_descriptor(image))
    assert compute_similarity(*descriptors) < POSSIBLE_REPEAT_THRESHOLD
