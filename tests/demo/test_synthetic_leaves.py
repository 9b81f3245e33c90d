"""Synthetic leaves have the requested ground truth."""

import numpy as np
import pytest

from leafscout.demo.synthetic_leaves import LeafStyle, draw_leaf
from leafscout.severity.tissue.classes import Tissue


@pytest.mark.parametrize("lesion_percent", [0, 15, 100])
def test_the_severity_is_the_requested_one(lesion_percent):
    assert draw_leaf(lesion_percent, width=200).severity_percent == pytest.approx(
        lesion_percent, abs=0.1
    )


def test_the_style_sets_the_chlorotic_fraction():
    tissue = draw_leaf(40, style=LeafStyle(chlorosis_fraction=0.25), width=200).tissue
    lesion_tissue = tissue[tissue > Tissue.HEALTHY]
    assert (lesion_tissue == Tissue.CHLOROTIC).mean() == pytest.approx(0.25, abs=0.01)


def test_holes_count_as_severity():
    leaf = draw_leaf(0, hole_count=3, width=200)
    assert set(np.unique(leaf.tissue)) == {Tissue.BACKGROUND, Tissue.HEALTHY, Tissue.EATEN}
    assert leaf.severity_percent > 0
