"""Inference of mask classes from category names."""

import pytest

from leafscout.severity.annotations.mask_classes import CLASS_NAMES, infer_class


@pytest.mark.parametrize(
    ("category", "expected"),
    [
        ("bean leaf", "healthy"),
        ("SoybeanLeaves", "healthy"),
        ("leaf_area_2", "healthy"),
        ("healthy tissue", "healthy"),
        ("leaf rust", "lesion"),
        ("unhealthy", "lesion"),
        ("leaf shadow", "background"),
        ("insect holes", "eaten"),
    ],
)
def test_the_last_noun_decides_the_class(category, expected):
    assert CLASS_NAMES[infer_class(category).value] == expected
