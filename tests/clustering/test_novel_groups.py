"""Recurring subjects among unfamiliar photos."""

import numpy as np

from leafscout.clustering.novel_groups import find_novel_groups
from tests.support.classes import generate_blobs


def test_group_needs_three_distinct_photos():
    vectors, _ = generate_blobs([3, 2, 3], noise=0.1)
    original_ids = np.array([0, 1, 2, 3, 4, 5, 6, 6])
    groups = find_novel_groups(vectors, original_ids)
    assert [indices.tolist() for indices in groups] == [[0, 1, 2]]
