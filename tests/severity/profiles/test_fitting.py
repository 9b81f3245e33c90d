"""Fitting of a network head, on pixel features that do not depend on the network's weights."""

from dataclasses import replace

import numpy as np
import pytest

from leafscout.severity.measurements.interval import compute_interval
from leafscout.severity.measurements.measurement import Percentages
from leafscout.severity.profiles.fitting import TrainingSample, fit_profile
from leafscout.severity.profiles.mark_fitting import MarkedPixels, fit_head_to_marks
from leafscout.severity.profiles.network_head import NetworkHead
from leafscout.severity.profiles.rating_fitting import RatedPixels, fit_rule_to_ratings

GREEN = [-7, 0.6, 48, -30, 35, 0, 0, 0]
PALE_GREEN = [-1, 0.9, 58, -15, 45, 10, 15, 10]  # the network narrowly calls it healthy
YELLOW = [4, 1, 80, -5, 60, 32, 25, 25]
BROWN = [4, 0, 30, 15, 20, -18, 45, -15]
PERCENTS = np.array([4, 8, 12, 16, 20])


def build_strokes(features, targets):
    """Return a photo with one stroke for each row of `features`."""
    count = len(targets)
    return MarkedPixels(
        np.float32(features),
        np.float32(targets),
        np.full(count, 1 / count),
        np.arange(1, count + 1),
        is_full_mask=False,
    )


def build_rated_leaves(ratings):
    """Return leaves that are brown by `PERCENTS`, and pale green by as much again."""
    leaves = []
    for percent, rating in zip(PERCENTS, ratings, strict=True):
        counts = [percent, percent, 100 - 2 * percent]
        features = np.repeat(np.float32([BROWN, PALE_GREEN, GREEN]), counts, axis=0)
        interval = compute_interval(percent, 0, (0.08, 0))
        leaves.append(
            RatedPixels(features, Percentages(percent, percent, 0, 0, 0, interval), rating)
        )
    return leaves


def classify_pixels(head, *features):
    return (head.compute_logits(np.float32(features)) > 0).tolist()


def test_consistent_strokes_reclassify_only_their_color():
    head = fit_head_to_marks([build_strokes([YELLOW] * 3, [0] * 3)])
    assert classify_pixels(head, YELLOW) == [False]
    assert head.compute_logits(np.float32([BROWN]))[0] == pytest.approx(BROWN[0], abs=0.1)


@pytest.mark.parametrize("targets", [[0], [0, 0, 1, 1]], ids=["single", "contradictory"])
def test_unconfirmed_strokes_do_not_remove_confident_lesions(targets):
    head = fit_head_to_marks([build_strokes([BROWN] * len(targets), targets)])
    assert classify_pixels(head, BROWN) == [True]


def test_masks_that_do_not_generalize_give_the_identity():
    samples = [
        replace(build_strokes([YELLOW], [target]), is_full_mask=True) for target in (0, 0, 1, 1)
    ]
    assert fit_head_to_marks(samples).is_identity


def test_ratings_add_the_tissue_that_the_network_misses_and_narrow_the_interval():
    head, interval_scale = fit_rule_to_ratings(build_rated_leaves(2 * PERCENTS), NetworkHead())
    assert classify_pixels(head, GREEN, PALE_GREEN, BROWN) == [False, True, True]
    assert interval_scale < 0.8


def test_rule_does_not_overcorrect_retrained_weights():
    head, _ = fit_rule_to_ratings(build_rated_leaves(2 * PERCENTS), NetworkHead())
    uncertain_green = [-0.2, *GREEN[1:]]
    corrected_pale_green = [3, *PALE_GREEN[1:]]
    assert classify_pixels(head, uncertain_green, corrected_pale_green) == [False, True]


@pytest.mark.parametrize("errors", [(1, -1, 1, -1, 1), (0, 0, 0, 0, 50)], ids=["noise", "typo"])
def test_ratings_without_a_bias_keep_the_untaught_result(errors):
    head, _ = fit_rule_to_ratings(build_rated_leaves(PERCENTS + errors), NetworkHead())
    assert head.is_identity


def test_erratic_ratings_widen_the_interval():
    _, interval_scale = fit_rule_to_ratings(build_rated_leaves([30, 1, 45, 2, 5]), NetworkHead())
    assert interval_scale > 1.5


def test_marks_and_ratings_both_apply():
    samples = [TrainingSample(np.zeros(6), None, leaf) for leaf in build_rated_leaves(2 * PERCENTS)]
    samples.append(TrainingSample(np.zeros(6), build_strokes([YELLOW] * 3, [0] * 3), None))
    head = fit_profile(samples).head
    assert head.kernels[:, -1].any()
    assert head.max_shift > 0
