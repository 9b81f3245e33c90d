"""Classification metrics."""

import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

from leafscout.tagging.metrics import compute_calibration_error, compute_class_scores


def test_scores_equal_scikit_learn_and_are_blank_where_undefined():
    true_classes = np.array(list("aaabbc"))
    predicted_classes = np.array(list("aabbbb"))
    scores = compute_class_scores(true_classes, predicted_classes, np.array(list("abcd")))
    expected_means = precision_recall_fscore_support(
        true_classes, predicted_classes, average="weighted", zero_division=0
    )[:3]
    assert scores["recall"].tolist()[:3] == [0.6667, 1, 0]
    means = scores.iloc[-1][["precision", "recall", "f1"]].tolist()
    assert means == pytest.approx(expected_means, abs=1e-4)
    assert scores["precision"].isna().tolist() == [False, False, True, True, False]
    assert scores["reason"].astype(bool).tolist() == [False, False, True, True, False]


def test_calibration_error_weights_bins_by_photo_count():
    confidences = np.array([0.9, 0.9, 0.9, 0.5])
    is_correct = np.array([True, True, False, True])
    assert compute_calibration_error(confidences, is_correct) == pytest.approx((0.7 + 0.5) / 4)
