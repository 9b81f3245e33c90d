"""The contract that every segmentation method meets."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from leafscout import read_photo
from leafscout.demo.synthetic_leaves import draw_leaf
from leafscout.segmentation import self_training
from leafscout.segmentation.options import SegmentOptions
from leafscout.segmentation.segmenter import find_segments
from leafscout.severity.evaluation.scores import compute_best_lesion_iou

METHODS = [
    ("fast", None),
    ("fast", "felzenszwalb"),
    pytest.param("fast", "ncut", marks=pytest.mark.slow),
    pytest.param("reference", None, marks=pytest.mark.slow),
    pytest.param("reference", "slic", marks=pytest.mark.slow),
    ("kmeans", None),
]


@pytest.fixture
def short_reference_preset(monkeypatch):
    preset = replace(self_training.PRESETS["reference"], step_count=12)
    monkeypatch.setitem(self_training.PRESETS, "reference", preset)


@pytest.mark.usefixtures("short_reference_preset")
@pytest.mark.parametrize(("method", "superpixels"), METHODS)
def test_every_method_separates_lesions_deterministically(method, superpixels):
    leaf = draw_leaf(20, width=200)
    options = SegmentOptions(method, superpixels)
    labels = find_segments(leaf.rgb, options)
    areas = np.bincount(labels.ravel())
    assert labels.shape == leaf.tissue.shape
    assert areas[0] == 0
    assert list(areas[1:]) == sorted(areas[1:], reverse=True)
    assert compute_best_lesion_iou(labels, leaf.tissue.clip(max=2)) > 0.55
    assert np.array_equal(labels, find_segments(leaf.rgb, options))


@pytest.mark.usefixtures("short_reference_preset")
@pytest.mark.parametrize(("method", "superpixels"), METHODS)
@pytest.mark.parametrize("shape", [(1, 1), (2, 90), (40, 40)])
def test_a_uniform_image_is_one_segment(method, superpixels, shape):
    rgb = np.full((*shape, 3), (60, 130, 50), np.uint8)
    assert (find_segments(rgb, SegmentOptions(method, superpixels)) == 1).all()


def test_the_reference_preset_has_the_settings_of_the_paper():
    preset = self_training.PRESETS["reference"]
    assert len(preset.kernel_sizes) + 1 == 4
    assert preset.label_count == 50
    assert preset.step_count == 500
    assert preset.learning_rate == 0.01
    assert preset.superpixels == "ncut"
    assert not preset.is_sampled


@given(st.integers(1, 70), st.integers(1, 70), st.integers(0, 2**32 - 1))
def test_any_image_has_at_most_twelve_segments(height, width, seed):
    rgb = np.random.default_rng(seed).integers(256, size=(height, width, 3), dtype=np.uint8)
    labels = find_segments(rgb, SegmentOptions(seed=seed))
    assert labels.shape == (height, width)
    assert set(labels.ravel()) == set(range(1, labels.max() + 1))
    assert labels.max() <= 12


def test_small_lesions_are_separated_on_real_leaves(data):
    paths = sorted((data / "severity/coffee/images").iterdir())[::12]
    true_masks = [
        np.asarray(Image.open(path.parents[1] / "masks" / f"{path.stem}.png")) for path in paths
    ]
    label_images = [find_segments(read_photo(path).rgb) for path in paths]
    assert (
        np.nanmean(list(map(compute_best_lesion_iou, label_images, true_masks, strict=True))) > 0.65
    )
