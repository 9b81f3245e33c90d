"""Cross-validation folds."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from leafscout.clustering.folds import generate_fold_masks


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 30)), min_size=1, max_size=80))
def test_folds_hold_out_each_photo_once_and_split_no_group(photos):
    classes, groups = np.array(photos).T
    masks = np.array(list(generate_fold_masks(classes, groups, 0)))
    assert (masks.sum(axis=0) == 1).all()
    assert len(masks) == min(10, len(set(groups)))
    fold_indices = masks.argmax(axis=0)
    assert all(len(set(fold_indices[groups == group])) == 1 for group in groups)
