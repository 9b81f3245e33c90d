"""Training crops, cut from corpus samples together with their cached patch features."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from leafscout.severity.network.reference_color import (
    compute_backdrop_color,
    compute_frame_color,
    compute_reference_color,
)
from tools.tissue_network.network import PATCH_CHANNELS
from tools.tissue_network.samples import BACKGROUND, COVERED, EATEN, FRUIT, LEAF, Sample
from tools.tissue_network.scenes import FEATURE_SCALE, SceneGenerator
from tools.tissue_network.symptoms import paint_random_symptoms, sample_log_uniform

CROP_SIDE = 192
_EMBEDDING_STRIDE = 16
# The sides of squares with the areas at which a whole photo and a single organ are measured.
_PHOTO_SIDE = 416
_ORGAN_SIDE = 320
_MAX_ZOOM = 2.5
_ORGAN_CROP_FRACTION = 0.62
_RARE_CROP_FRACTION = 0.8
_PAINTED_FRACTION = 0.25
_FRESH_SCENE_FRACTION = 0.05  # each gives `_CROPS_PER_SCENE` crops, which have no patch features
_CROPS_PER_SCENE = 3


class Crop(NamedTuple):
    """The network's inputs, and the labels at half resolution."""

    rgb: np.ndarray
    reference_colors: np.ndarray
    patch_features: np.ndarray
    labels: np.ndarray


def generate_crops(corpus, rng):
    """Yield crops without end."""
    scenes = SceneGenerator(corpus, rng)
    while True:
        if rng.random() < _FRESH_SCENE_FRACTION:
            sample = scenes.compose_scene()
            for _ in range(_CROPS_PER_SCENE):
                yield cut_crop(sample, None, rng, paint=False)
            continue
        index = corpus.choose_index("photo", rng)
        entry = corpus.entries[index]
        drop_features = entry["role"] == "leaf" and rng.random() < 0.15
        features = None if drop_features else corpus.load_patch_features(index)
        paint = entry["role"] != "scene" and rng.random() < _PAINTED_FRACTION
        yield cut_crop(corpus.samples[index], features, rng, paint=paint)


def cut_crop(sample, patch_features, rng, *, paint):
    """Cut a crop at the scale of the whole photo, or of one organ with its reference colour."""
    height, width = sample.rgb.shape[:2]
    coarse = sample.labels[::4, ::4]
    organ = (coarse[..., 0] == LEAF) | (coarse[..., 0] == FRUIT)
    positions = np.argwhere(organ)
    center = rng.random(2) * (width, height)
    scale = _PHOTO_SIDE / math.sqrt(height * width)
    reference_color = np.zeros(3)
    backdrop_color = compute_frame_color(sample.rgb)
    is_organ_crop = len(positions) > 20 and rng.random() < _ORGAN_CROP_FRACTION
    rare_positions = _find_rare_positions(coarse)
    if len(rare_positions) > 3 and rng.random() < _RARE_CROP_FRACTION:
        positions = rare_positions
        center = 4.0 * positions[rng.integers(len(positions))][::-1] + rng.normal(0, 25, 2)
    if is_organ_crop:
        row, column = positions[rng.integers(len(positions))]
        organ &= coarse[..., 2] == coarse[row, column, 2]
        scale = min(_ORGAN_SIDE / (4 * math.sqrt(organ.sum() + 1)), _MAX_ZOOM)
        center = 4.0 * np.array([column, row])
        reference_color = compute_reference_color(sample.rgb[::4, ::4][organ][::3])
        surroundings = cv2.dilate(organ.view(np.uint8), np.ones((7, 7), np.uint8)) > 0
        surroundings &= (coarse[..., 0] & BACKGROUND) > 0
        backdrop_color = compute_backdrop_color(sample.rgb[::4, ::4][surroundings])
    scale *= sample_log_uniform(rng, 0.72, 1.3)
    margins = np.minimum(0.45 * CROP_SIDE / scale, np.array([width, height]) / 2)
    center = center.clip(margins, (width, height) - margins)
    angle = rng.uniform(0, 360) if rng.random() < 0.3 else 90.0 * rng.integers(4)
    # This maps the crop's pixel centres to the sample's.
    linear = cv2.getRotationMatrix2D((0, 0), angle, 1 / scale)[:, :2] * (rng.choice([-1, 1]), 1)
    matrix = np.column_stack([linear, center - linear @ np.full(2, CROP_SIDE / 2)])

    crop = Sample(
        _warp_array(sample.rgb, matrix, 1, cv2.INTER_LINEAR),
        _warp_array(sample.labels, matrix, 1, cv2.INTER_NEAREST),
    )
    if paint and is_organ_crop:
        paint_random_symptoms(crop, rng, allow_bites=False)
        reference_color = compute_reference_color(
            crop.rgb[::3, ::3][(crop.objects[::3, ::3] & (LEAF | FRUIT)) > 0]
        )
        offset = rng.integers(2)
        labels = np.ascontiguousarray(crop.labels[offset::2, offset::2])
    else:
        labels = _warp_array(sample.labels, matrix, 2, cv2.INTER_NEAREST)
    rgb, reference_colors = _vary_light(crop.rgb, np.stack([reference_color, backdrop_color]), rng)
    features = _sample_patch_features(patch_features, matrix, (width, height))
    return Crop(rgb, reference_colors, features, labels)


def _find_rare_positions(labels):
    """Return the rows and columns of eaten or covered tissue, and of borders between two leaves."""
    numbers = labels[..., 2] * (labels[..., 0] == LEAF)
    borders = (numbers > 0) & (cv2.dilate(numbers, None) > numbers)
    return np.argwhere(borders | np.isin(labels[..., 0], (EATEN, COVERED)))


def _scale_matrix(matrix, stride):
    """Return the mapping from the cells of a grid at `stride`, given that from the pixels."""
    return matrix @ [[stride, 0, (stride - 1) / 2], [0, stride, (stride - 1) / 2], [0, 0, 1]]


def _warp_array(array, matrix, stride, interpolation):
    return cv2.warpAffine(
        array,
        _scale_matrix(matrix, stride),
        (CROP_SIDE // stride,) * 2,
        flags=interpolation | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REFLECT,
    )


def _sample_patch_features(features, matrix, size):
    """Interpolate (rows, columns, channels) at the crop's cells, mirrored as the pixels are."""
    side = CROP_SIDE // _EMBEDDING_STRIDE
    if features is None:
        return np.zeros((side, side, PATCH_CHANNELS), np.float32)
    cells = np.stack([*np.indices((side, side))[::-1], np.ones((side, side))], axis=-1)
    fractions = (cells @ _scale_matrix(matrix, _EMBEDDING_STRIDE).T + 0.5) / size
    grid_size = np.array(features.shape[1::-1])
    positions = ((1 - np.abs(1 - fractions % 2)) * grid_size - 0.5).clip(0, grid_size - 1)
    distances = [np.abs(positions[..., axis, None] - np.arange(grid_size[axis])) for axis in (0, 1)]
    column_weights, row_weights = ((1 - distance).clip(0) for distance in distances)
    weights = (row_weights[..., None] * column_weights[..., None, :]).reshape(side * side, -1)
    used = np.flatnonzero(weights.any(axis=0))
    values = features.reshape(-1, PATCH_CHANNELS)[used].astype(np.float32)
    return (weights[:, used].astype(np.float32) @ values).reshape(side, side, -1) / FEATURE_SCALE


def _vary_light(rgb, reference_colors, rng):
    """Change the exposure, white balance, saturation, focus and noise."""
    warmth = rng.normal(0, 0.1) * (rng.random() < 0.5)
    gains = np.exp(
        rng.normal(-0.03, 0.2) + rng.normal(0, 0.012, 3) + warmth * np.array([1, 0, -1.3])
    )
    saturation = math.exp(rng.normal(0, 0.15))
    matrix = gains[:, None] * (saturation * np.eye(3) + (1 - saturation) / 3)
    rgb = cv2.transform(rgb, matrix)
    if rng.random() < 0.2:
        rgb = cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.5, 1.5))
    if rng.random() < 0.2:
        noise = rng.standard_normal(rgb.shape, np.float32) * rng.uniform(1, 5)
        rgb = cv2.add(rgb, noise, dtype=cv2.CV_8U)
    return rgb, (reference_colors @ matrix.T).clip(0, 255).astype(np.float32).ravel()
