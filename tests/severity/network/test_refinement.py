"""Refining coarse logits by a photo's own colours."""

import cv2
import numpy as np

from leafscout.severity.network.refinement import find_tissue_in_gaps, refine_decisions
from leafscout.severity.network.white_balance import estimate_channel_gains


def test_color_restores_an_edge_that_the_logits_blur():
    lesion = np.zeros((256, 256), bool)
    lesion[64:192, 64:192] = True
    lesion[120:124, 192:200] = True
    rgb = np.where(lesion[..., None], (120, 70, 30), (60, 130, 50)).astype(np.uint8)
    coarse = cv2.resize(lesion.astype(np.float32), (32, 32), interpolation=cv2.INTER_AREA)
    logits = 6 * cv2.GaussianBlur(coarse, (0, 0), 1) - 3
    region = np.ones(logits.shape, bool)
    image = cv2.resize(rgb, (64, 64))
    unrefined = refine_decisions(logits, image, region, rgb, color_weight=0)
    refined = refine_decisions(logits, image, region, rgb, color_weight=0.6)
    assert np.count_nonzero(unrefined != lesion) > 50
    assert np.array_equal(refined, lesion)


def test_only_a_near_white_backdrop_sets_the_white_balance():
    background = np.ones((40, 40), bool)
    warm_paper = np.full((40, 40, 3), (240, 220, 190), np.uint8)
    blue_board = np.full((40, 40, 3), (60, 90, 200), np.uint8)
    balanced = warm_paper[0, 0] * estimate_channel_gains(warm_paper, background)
    assert np.ptp(balanced) < 12
    assert (estimate_channel_gains(blue_board, background) == 1).all()


def test_a_gap_is_tissue_only_if_it_has_the_organs_own_color():
    image = np.full((120, 200, 3), 240, np.uint8)
    image[10:110, 10:190] = (60, 130, 50)
    image[30:90, 20:80] = (120, 70, 30)
    image[50:70, 130:150] = 240
    tissue = (image[::2, ::2] < 240).all(axis=2)
    lesion_center = np.zeros_like(tissue)
    lesion_center[25:35, 20:30] = True
    assert np.array_equal(find_tissue_in_gaps(image, tissue & ~lesion_center), lesion_center)
