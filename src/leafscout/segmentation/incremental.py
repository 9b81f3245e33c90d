"""Segmentation of a series of frames by one network, so that a label keeps its meaning."""

from dataclasses import replace

import numpy as np

from leafscout.arrays import BoolArray, FloatArray, IntArray, RgbImage, UInt8Array
from leafscout.imaging.labels import compute_label_means
from leafscout.imaging.resizing import downscale_to_area
from leafscout.io.bundles import NamedArrays
from leafscout.segmentation.crf import upsample_labels
from leafscout.segmentation.features import add_context_features, convert_to_weighted_lab
from leafscout.segmentation.self_training import (
    PRESETS,
    create_pixel_network,
    find_dominant_colors,
    predict_labels,
    train_network,
)

LABEL_COUNT = 16
_PRESET = replace(PRESETS["fast"], label_count=LABEL_COUNT)
_SEED = 0
_NETWORK_AREA = 240 * 180  # pixels
_NOVEL_COLOR_DISTANCE = 0.9  # from the segment's mean colour, in weighted CIELAB
_MIN_NOVEL_PIXEL_COUNT = 10
_NEW_LABEL_COUNT = 2


class IncrementalSegmenter:
    """The `fast` network, trained on the first frame and retrained when a new colour appears.

    Parameters
    ----------
    weights : mapping of str to ndarray, optional
        The result of `get_weights`, to resume a series.
    """

    def __init__(self, weights: NamedArrays | None = None) -> None:
        self._network = create_pixel_network(_PRESET, _SEED)
        self._is_trained = bool(weights)
        if weights:
            self._network.load_weights(weights)

    def get_weights(self) -> NamedArrays:
        """Return a copy of the network's weights, which is empty before the first frame."""
        weights = self._network.weights if self._is_trained else {}
        return {name: array.copy() for name, array in weights.items()}

    def segment_frame(self, rgb: RgbImage, change_mask: BoolArray) -> UInt8Array:
        """Return a label below `LABEL_COUNT` for each pixel, with shape (height, width).

        A new colour within `change_mask` takes over the most redundant label.
        """
        colors = convert_to_weighted_lab(rgb)
        coarse_colors = downscale_to_area(colors, _NETWORK_AREA)
        features = add_context_features(coarse_colors)
        centers = None
        if self._is_trained:
            labels = upsample_labels(predict_labels(self._network, features), coarse_colors, colors)
            centers = _reassign_centers(colors[::2, ::2], labels[::2, ::2], change_mask[::2, ::2])
            if centers is None:
                return labels
        train_network(self._network, features, _PRESET, _SEED, centers)
        self._is_trained = True
        return upsample_labels(predict_labels(self._network, features), coarse_colors, colors)


def _reassign_centers(
    colors: FloatArray, labels: IntArray, change_mask: BoolArray
) -> FloatArray | None:
    """Return each label's feature centre, with the most redundant moved to the novel colours.

    The result has shape (LABEL_COUNT, FEATURE_COUNT), or is None if no colour is novel.
    """
    areas = np.bincount(labels.ravel(), minlength=LABEL_COUNT)
    means = np.tile(colors.mean(axis=(0, 1)), (LABEL_COUNT, 1))
    means[areas > 0] = compute_label_means(colors, labels)[np.flatnonzero(areas)]
    distances = np.linalg.norm(colors[change_mask] - means[labels[change_mask]], axis=1)
    is_novel = change_mask.copy()
    is_novel[change_mask] = distances > _NOVEL_COLOR_DISTANCE
    # A 2×2 erosion excludes the mixed pixels along edges.
    is_novel = is_novel[1:, 1:] & is_novel[:-1, 1:] & is_novel[1:, :-1] & is_novel[:-1, :-1]
    if is_novel.sum() < _MIN_NOVEL_PIXEL_COUNT:
        return None
    for color in find_dominant_colors(colors[1:, 1:][is_novel], _NEW_LABEL_COUNT, _SEED):
        squared_distances = np.square(means[:, None] - means).sum(axis=2)
        squared_distances = squared_distances + np.diag([np.inf] * LABEL_COUNT)
        redundant_label = (squared_distances.min(axis=1) * np.sqrt(areas)).argmin()
        means[redundant_label] = color
        areas[redundant_label] = is_novel.size
    return np.hstack([means, means])
