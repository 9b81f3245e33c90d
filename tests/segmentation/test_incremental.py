"""Labels keep their meaning from frame to frame, and after a restart."""

import numpy as np

from leafscout.demo.synthetic_leaves import draw_leaf
from leafscout.segmentation.incremental import IncrementalSegmenter


def test_a_restored_segmenter_gives_the_same_labels():
    rgb = draw_leaf(10, width=200).rgb
    change_mask = np.zeros(rgb.shape[:2], bool)
    segmenter = IncrementalSegmenter()
    assert not segmenter.get_weights()
    expected = segmenter.segment_frame(rgb, change_mask)
    restored_segmenter = IncrementalSegmenter(segmenter.get_weights())
    assert np.array_equal(restored_segmenter.segment_frame(rgb, change_mask), expected)


def test_a_new_color_gets_a_separate_label():
    rgb = draw_leaf(0, width=200).rgb
    change_mask = np.zeros(rgb.shape[:2], bool)
    segmenter = IncrementalSegmenter()
    segmenter.segment_frame(rgb, change_mask)
    change_mask[60:80, 90:110] = True
    rgb[change_mask] = (200, 30, 40)
    labels = segmenter.segment_frame(rgb, change_mask)
    assert change_mask[labels == labels[70, 100]].mean() > 0.9
