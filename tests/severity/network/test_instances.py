"""Separating a mask into leaves, plants and fruit."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafscout.severity.network.instances import (
    extract_instances,
    group_nearby_regions,
    split_at_borders,
    split_round_objects,
)

CENTERS = st.lists(st.tuples(st.integers(0, 199), st.integers(0, 99)), max_size=6)


def draw_discs(centers, radius=20):
    mask = np.zeros((100, 200), np.uint8)
    for center in centers:
        cv2.circle(mask, center, radius, 1, -1)
    return mask > 0


@pytest.mark.parametrize("border_end", [100, 55], ids=["closed", "open"])
def test_a_border_separates_touching_leaves(border_end):
    mask = draw_discs([(60, 50), (95, 50)])
    borders = np.zeros(mask.shape, np.float32)
    assert len(extract_instances(split_at_borders(mask, borders))) == 1
    borders[:border_end, 76:80] = 0.9
    left, right = extract_instances(split_at_borders(mask, borders))
    assert left.window[1].start < right.window[1].start
    assert abs(left.area - right.area) < 0.05 * left.area


@given(CENTERS, CENTERS)
def test_each_pixel_of_the_mask_is_in_one_instance(centers, border_centers):
    mask = draw_discs(centers)
    borders = draw_discs(border_centers, 30) & ~draw_discs(border_centers, 28)
    borders = borders.astype(np.float32)
    counts = np.zeros(mask.shape, int)
    for instance in extract_instances(split_at_borders(mask, borders)):
        counts[instance.window] += instance.mask
        assert instance.territory[instance.mask].all()
    assert np.array_equal(counts, mask)


def test_nearby_leaves_form_one_plant():
    mask = draw_discs([(30, 50), (55, 50), (150, 50), (175, 50)], radius=10)
    assert len(extract_instances(group_nearby_regions(mask))) == 2


def test_touching_fruit_are_split():
    rows, columns = np.indices((120, 260))
    centers = [50, 112, 210]
    mask = np.any([np.hypot(rows - 60, columns - x) < 36 for x in centers], axis=0)
    labels = split_round_objects(mask)
    assert len(set(labels[60, centers])) == 3
    assert np.array_equal(labels > 0, mask)
