"""Segmentation of one photo by any method."""

from dataclasses import replace

import cv2
import numpy as np

from leafscout.arrays import FloatArray, RgbImage, UInt8Array
from leafscout.backbones.devices import require_torch
from leafscout.imaging.color import convert_to_lab
from leafscout.imaging.labels import compute_label_means
from leafscout.imaging.resizing import WORKING_AREA, downscale_to_area, resize_labels
from leafscout.segmentation import crf
from leafscout.segmentation.features import add_context_features, convert_to_weighted_lab
from leafscout.segmentation.options import SegmentOptions
from leafscout.segmentation.self_training import PRESETS, train_and_predict

_NETWORK_AREA_DIVISOR = 4  # the network runs at half the working resolution
_MAX_MERGE_DISTANCE = 0.25  # in weighted CIELAB
_KMEANS_CLUSTER_COUNT = 5
_DISTINCT_COLOR_SAMPLE_SIZE = 2000  # pixels


def find_segments(
    rgb: RgbImage, options: SegmentOptions | None = None, area: int = WORKING_AREA
) -> UInt8Array:
    """Segment an image. A segment is one kind of surface, and may have many components.

    Parameters
    ----------
    rgb : ndarray of shape (height, width, 3)
        The sRGB image, as uint8.
    options : SegmentOptions, optional
        The method and its seed.
    area : int
        The pixel count to which a larger image is downscaled for segmentation.

    Returns
    -------
    ndarray of shape (height, width)
        The label of each pixel, as uint8, from 1 for the largest segment.
    """
    options = options or SegmentOptions()
    downscaled_rgb = downscale_to_area(rgb, area)
    if downscaled_rgb.shape[:2] == (1, 1):  # batch normalisation needs a variance
        return np.ones(rgb.shape[:2], np.uint8)
    if options.method == "kmeans":
        labels = _segment_by_kmeans(downscaled_rgb, options.seed)
    else:
        labels = _segment_by_self_training(downscaled_rgb, options, area // _NETWORK_AREA_DIVISOR)
    return resize_labels(_relabel_by_area(labels), rgb.shape[1::-1])


def _relabel_by_area(labels: UInt8Array) -> UInt8Array:
    """Renumber `labels` from 1, in order of decreasing area."""
    areas = cv2.calcHist([labels], [0], None, [256], [0, 256]).ravel()
    ranks = np.argsort(np.argsort(-areas, kind="stable")) + 1
    return cv2.LUT(labels, ranks.astype(np.uint8))


def _segment_by_self_training(
    rgb: RgbImage, options: SegmentOptions, network_area: int
) -> UInt8Array:
    preset = PRESETS[options.method]
    preset = replace(preset, superpixels=options.superpixels or preset.superpixels)
    if not preset.is_sampled:
        require_torch(f"--method {options.method}")
    colors = convert_to_weighted_lab(rgb)
    coarse_colors = downscale_to_area(colors, network_area)
    features = add_context_features(coarse_colors)
    labels = train_and_predict(features, preset, options.seed, options.device)
    merged_labels = _merge_similar_segments(labels, coarse_colors)
    return crf.upsample_labels(merged_labels, coarse_colors, colors)


def _merge_similar_segments(labels: UInt8Array, colors: FloatArray) -> UInt8Array:
    """Merge each segment into a larger one of nearly the same mean colour, if there is one."""
    mean_colors = compute_label_means(colors, labels)
    areas = np.bincount(labels.ravel())
    lookup_table = np.arange(256, dtype=np.uint8)
    retained_labels: list[int] = []
    for label in np.argsort(-areas, kind="stable")[: np.count_nonzero(areas)].tolist():
        distances = np.linalg.norm(mean_colors[retained_labels] - mean_colors[label], axis=1)
        if retained_labels and distances.min() < _MAX_MERGE_DISTANCE:
            lookup_table[label] = retained_labels[distances.argmin()]
        else:
            retained_labels.append(label)
    return cv2.LUT(labels, lookup_table)


def _segment_by_kmeans(rgb: RgbImage, seed: int) -> UInt8Array:
    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    colors = convert_to_lab(rgb).reshape(-1, 3)
    step = max(1, len(colors) // _DISTINCT_COLOR_SAMPLE_SIZE)
    cluster_count = min(_KMEANS_CLUSTER_COUNT, len(np.unique(colors[::step], axis=0)))
    with threadpool_limits(1):  # otherwise the result depends on the thread count
        model = KMeans(cluster_count, random_state=seed).fit(colors)
    return np.asarray(model.labels_.reshape(rgb.shape[:2]), np.uint8)
