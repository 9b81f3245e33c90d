"""One diagnosis from several photos."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from leafscout.tagging.voting import rank_label, select_diagnosis

LABELS = ("", "Healthy_leaf", "rust", "not healthy")


def test_disease_outranks_healthy_which_outranks_no_label():
    assert [rank_label(label) for label in LABELS] == [0, 1, 2, 2]


@given(st.lists(st.tuples(st.integers(0, 3), st.floats(0, 1)), min_size=1, max_size=8))
def test_winner_has_the_highest_rank_and_a_bounded_confidence(predictions):
    classes, confidences = map(np.array, zip(*predictions, strict=True))
    ranks = np.array([rank_label(LABELS[class_index]) for class_index in classes])
    winner_index, confidence = select_diagnosis(classes, confidences, ranks)
    assert ranks[winner_index] == ranks.max()
    assert 0 <= confidence <= confidences[classes == classes[winner_index]].max() + 1e-12
