"""Agreement and overlap scores."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafscout.severity.evaluation.scores import (
    compute_agreement,
    compute_concordance,
    compute_confusion_matrix,
    compute_iou,
)


def test_agreement_matches_a_worked_example():
    agreement = compute_agreement(np.array([2.0, 4, 6]), np.array([1.0, 2, 3]))
    assert agreement.ccc == pytest.approx(2 * (4 / 3) / (8 / 3 + 2 / 3 + 4))
    assert agreement.bias == 2
    assert agreement.upper_limit == pytest.approx(3.96)


def test_iou_matches_a_worked_example():
    matrix = compute_confusion_matrix(np.uint8([2, 2, 1, 1, 2]), np.uint8([2, 1, 2, 1, 255]))
    assert compute_iou(matrix, [2]) == pytest.approx(1 / 3)
    assert compute_iou(matrix, [1, 2]) == 1
    assert np.isnan(compute_iou(matrix, [5]))


@given(st.lists(st.integers(0, 100), min_size=2, unique=True), st.integers(1, 50))
def test_concordance_is_one_only_without_bias(reference, bias):
    assert compute_concordance(reference, reference) == pytest.approx(1)
    assert 0 < compute_concordance(np.add(reference, bias), reference) < 1
