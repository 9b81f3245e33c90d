"""Matching of a frame's segments to the reference, to separate the plant from the background.

A segment label denotes one colour throughout a series. Its overlap with the reference shows
whether that is a colour of the plant, of the background, or of a new symptom.
"""

import cv2
import numpy as np

from leafscout.arrays import BoolArray, FloatArray, IntArray, RgbImage, UInt8Array
from leafscout.imaging import masks
from leafscout.imaging.color import split_hsv
from leafscout.imaging.labels import compute_label_means
from leafscout.monitoring.tracking.illumination import compute_tint
from leafscout.monitoring.tracking.reference_frame import (
    NEUTRAL_TINT,
    ReferenceFrame,
    detect_foliage,
)
from leafscout.segmentation.incremental import LABEL_COUNT
from leafscout.severity.tissue.classes import Tissue

# Radii, margins and kernels are in pixels of the reference.
_PLANT_EDGE_WIDTH = 1
_BACKGROUND_EDGE_WIDTH = 3
_PRIOR_PIXELS = 10  # added to a segment's counts on and off the plant

# Limits on the fraction of a segment that lies on the plant.
_MIN_PLANT_SEGMENT_FRACTION = 0.7
_MAX_BACKDROP_SEGMENT_FRACTION = 0.4
_MAX_RECHECKED_SEGMENT_FRACTION = 0.2
_MAX_HOLE_SEGMENT_FRACTION = 0.15
_MIN_GREEN_SEGMENT_RATIO = 0.35  # to the largest such fraction of a green segment

_BACKGROUND_MARGIN = 2
_BACKDROP_SMOOTHING_RADIUS = 24
_MAX_BACKDROP_TINT_DIFFERENCE = 0.07
_MIN_DETACHED_FOLIAGE_PIXELS = 25

_MAX_SEGMENT_GAP = 6
_TEXTURE_LOG_OFFSET = 20
_TEXTURE_KERNEL = (3, 3)
_TEXTURE_NOISE = 0.005  # in log luminance
_CANDIDATE_EDGE_WIDTH = 2
_SEGMENT_EDGE_WIDTH = 1
_MIN_TEXTURE_PIXELS = 40
_MAX_TEXTURE_RATIO = 3.0  # between two parts of one surface

_MIN_LEAF_TINT_LEVELS = 12  # from `NEUTRAL_TINT`; a greyer pixel was never clearly leaf
_MIN_LOSS_RADIUS = 2
_NOTCH_RADIUS_FRACTION = 0.25  # of the square root of the plant's area
_MOVEMENT_RADIUS_RATIO = 3  # to the notch radius
_MIN_MOVED_AREA_RATIO = 0.35  # nearby gain over loss, above which the leaf has moved
_MIN_DRIED_RED_BLUE_RATIO = 1.2
_MIN_HOLE_RADIUS = 1
_HOLE_COLOR_TOLERANCE = 25  # 8-bit levels
_MIN_BACKDROP_COLOR_FRACTION = 0.1  # of the background, which must have a hole's colour

# Hues are in degrees.
_MIN_YELLOW_HUE = 48
_MIN_VIVID_YELLOW_HUE = 34
_MAX_YELLOW_HUE = 100
_MIN_YELLOW_SATURATION = 0.3
_MIN_VIVID_SATURATION = 0.55
_MIN_YELLOW_VALUE = 75  # 8-bit level


def name_segments(rgb: RgbImage, segments: IntArray) -> UInt8Array:
    """Return, by label, the `Tissue` that each segment's mean colour would have on a leaf."""
    colors = _compute_segment_colors(rgb, segments)
    hue, saturation, value = split_hsv(colors.astype(np.float32))
    min_hue = np.where(saturation > _MIN_VIVID_SATURATION, _MIN_VIVID_YELLOW_HUE, _MIN_YELLOW_HUE)
    is_yellow = (hue > min_hue) & (hue < _MAX_YELLOW_HUE)
    is_yellow &= (saturation > _MIN_YELLOW_SATURATION) & (value > _MIN_YELLOW_VALUE)
    classes = np.where(is_yellow, Tissue.CHLOROTIC, Tissue.NECROTIC).astype(np.uint8)
    classes[detect_foliage(colors)] = Tissue.HEALTHY
    return np.ravel(classes)


def compute_plant_fractions(reference: ReferenceFrame, segments: IntArray) -> FloatArray:
    """Return, by label, the fraction of each segment that lies on the plant, ignoring edges."""
    plant_mask = (reference.tissue > 0) & (reference.tissue != int(Tissue.EATEN))
    plant_labels = segments[masks.erode_mask(plant_mask, _PLANT_EDGE_WIDTH)]
    background_labels = segments[masks.erode_mask(reference.tissue == 0, _BACKGROUND_EDGE_WIDTH)]
    plant_counts = np.bincount(plant_labels, minlength=LABEL_COUNT) + _PRIOR_PIXELS
    background_counts = np.bincount(background_labels, minlength=LABEL_COUNT) + _PRIOR_PIXELS
    return np.asarray(plant_counts / (plant_counts + background_counts))


def find_plant(
    reference: ReferenceFrame,
    rgb: RgbImage,
    segments: IntArray,
    plant_fractions: FloatArray,
    changed_mask: BoolArray,
) -> BoolArray:
    """Return the mask of the plant in `rgb`, including fruit and flowers.

    `plant_fractions` is the result of `compute_plant_fractions`.
    """
    is_plain = reference.has_plain_backdrop
    previous_mask = reference.tissue > 0
    is_green = detect_foliage(_compute_segment_colors(rgb, segments))[0]
    if is_plain:  # a shadow reflects some of the leaf's green
        max_green_fraction = plant_fractions[is_green].max(initial=0)
        is_green &= plant_fractions > _MIN_GREEN_SEGMENT_RATIO * max_green_fraction
        is_rechecked = plant_fractions < _MAX_RECHECKED_SEGMENT_FRACTION
        changed_mask = changed_mask | is_rechecked.take(segments)
    green_mask = is_green.take(segments)

    candidate_mask = previous_mask & changed_mask & ~green_mask
    background_mask = masks.erode_mask(~previous_mask, _BACKGROUND_MARGIN)
    if is_plain and candidate_mask.any() and background_mask.any():
        candidate_mask &= _match_backdrop_tint(rgb, background_mask)
    max_fraction = _MAX_BACKDROP_SEGMENT_FRACTION if is_plain else _MIN_PLANT_SEGMENT_FRACTION
    retained_mask = previous_mask & ~_find_uncovered_background(
        rgb, segments, plant_fractions < max_fraction, candidate_mask, background_mask
    )

    plant_segment_mask = (plant_fractions > _MIN_PLANT_SEGMENT_FRACTION).take(segments)
    gained_mask = ~previous_mask & (green_mask | (changed_mask & plant_segment_mask))
    attached_mask = masks.select_seeded_components(retained_mask | gained_mask, retained_mask)
    detached_mask = masks.remove_small_components(
        gained_mask & green_mask, _MIN_DETACHED_FOLIAGE_PIXELS
    )
    return attached_mask | detached_mask


def find_losses(
    reference: ReferenceFrame,
    plant_mask: BoolArray,
    rgb: RgbImage,
    segments: IntArray,
    plant_fractions: FloatArray,
    changed_mask: BoolArray,
) -> tuple[BoolArray, BoolArray]:
    """Return the masks of eaten and of dried leaf, among that which vanished without moving.

    In the field, dried leaf has the colour of soil or straw, and is more likely than a hole.
    """
    was_eaten = reference.tissue == int(Tissue.EATEN)
    dried_mask = np.zeros_like(plant_mask)
    missing_mask = reference.plant_mask & ~plant_mask
    if reference.has_plain_backdrop:
        backdrop_mask = (plant_fractions < _MAX_HOLE_SEGMENT_FRACTION).take(segments)
        missing_mask |= _find_holes(reference, rgb, backdrop_mask, plant_mask & changed_mask)
    eaten_mask = missing_mask & was_eaten

    initial_chroma = abs(reference.initial_tint[..., 0].astype(int) - NEUTRAL_TINT)
    vanished_mask = missing_mask & changed_mask & ~was_eaten
    vanished_mask &= initial_chroma > _MIN_LEAF_TINT_LEVELS
    seed_mask = masks.erode_mask(vanished_mask, _MIN_LOSS_RADIUS) | was_eaten
    lost_mask = masks.select_seeded_components(vanished_mask | was_eaten, seed_mask) & vanished_mask
    if not lost_mask.any():
        return eaten_mask, dried_mask

    notch_radius = _NOTCH_RADIUS_FRACTION * np.sqrt(np.count_nonzero(reference.plant_mask))
    nearby_mask = masks.dilate_mask(lost_mask, _MOVEMENT_RADIUS_RATIO * notch_radius)
    gained_area = np.count_nonzero(plant_mask & (reference.tissue == 0) & nearby_mask)
    if gained_area > _MIN_MOVED_AREA_RATIO * np.count_nonzero(vanished_mask):
        return eaten_mask, dried_mask

    if not reference.has_plain_backdrop:
        dried_mask = lost_mask & (rgb[..., 0] > _MIN_DRIED_RED_BLUE_RATIO * rgb[..., 2])
    outline_mask = _close_mask(plant_mask & ~missing_mask, notch_radius)
    return eaten_mask | (lost_mask & ~dried_mask & outline_mask), dried_mask


def _compute_segment_colors(rgb: RgbImage, segments: IntArray) -> RgbImage:
    """Return each label's mean colour, with shape (1, `LABEL_COUNT`, 3)."""
    mean_colors = compute_label_means(rgb[::2, ::2], segments[::2, ::2])
    colors = np.zeros((1, LABEL_COUNT, 3), np.uint8)
    colors[0, : len(mean_colors)] = mean_colors.round()
    return colors


def _match_backdrop_tint(rgb: RgbImage, background_mask: BoolArray) -> BoolArray:
    """Return where `rgb` has the backdrop's tint, since a lesion may share a shadow's label."""
    # The interpolation takes three channels.
    tint = np.asarray(cv2.transform(compute_tint(rgb), np.eye(3, 2)), np.float32)
    backdrop_tint = masks.interpolate_masked_values(
        tint, background_mask, _BACKDROP_SMOOTHING_RADIUS
    )
    difference = cv2.absdiff(tint, np.ascontiguousarray(backdrop_tint))
    return np.asarray(cv2.inRange(difference, (0, 0, 0), (_MAX_BACKDROP_TINT_DIFFERENCE,) * 3) > 0)


def _find_uncovered_background(
    rgb: RgbImage,
    segments: IntArray,
    is_background_segment: BoolArray,
    candidate_mask: BoolArray,
    background_mask: BoolArray,
) -> BoolArray:
    """Return the candidate pixels that adjoin a background segment and have its texture."""
    uncovered_mask = np.zeros_like(candidate_mask)
    log_gray = np.log(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) + np.float32(_TEXTURE_LOG_OFFSET))
    texture = np.abs(log_gray - cv2.blur(log_gray, _TEXTURE_KERNEL))
    has_candidates = np.bincount(segments[candidate_mask], minlength=LABEL_COUNT) > 0
    for label in np.flatnonzero(is_background_segment & has_candidates):
        segment_mask = segments == label
        sample_mask = segment_mask & background_mask
        adjoining_mask = masks.select_seeded_components(
            segment_mask & candidate_mask, masks.dilate_mask(sample_mask, _MAX_SEGMENT_GAP)
        )
        mismatch_mask = _find_texture_mismatch(adjoining_mask, sample_mask, texture)
        uncovered_mask |= adjoining_mask & ~mismatch_mask
    return uncovered_mask


def _find_texture_mismatch(
    candidate_mask: BoolArray, sample_mask: BoolArray, texture: FloatArray
) -> BoolArray:
    """Return the thick components of `candidate_mask` if their texture is not the sample's."""
    inner_mask = masks.erode_mask(candidate_mask, _CANDIDATE_EDGE_WIDTH)
    candidate_texture = texture[inner_mask]
    sample_texture = texture[masks.erode_mask(sample_mask, _SEGMENT_EDGE_WIDTH)]
    if min(len(candidate_texture), len(sample_texture)) < _MIN_TEXTURE_PIXELS:
        return np.zeros_like(candidate_mask)
    ratio = (candidate_texture.mean() + _TEXTURE_NOISE) / (sample_texture.mean() + _TEXTURE_NOISE)
    if 1 / _MAX_TEXTURE_RATIO < ratio < _MAX_TEXTURE_RATIO:
        return np.zeros_like(candidate_mask)
    return masks.select_seeded_components(candidate_mask, inner_mask)


def _find_holes(
    reference: ReferenceFrame, rgb: RgbImage, backdrop_mask: BoolArray, candidate_mask: BoolArray
) -> BoolArray:
    """Return where a plain backdrop, whose segments are `backdrop_mask`, shows through a leaf."""
    candidate_mask = candidate_mask & reference.plant_mask
    seed_mask = masks.erode_mask(
        candidate_mask & backdrop_mask & ~detect_foliage(rgb), _MIN_HOLE_RADIUS
    )
    if not seed_mask.any():
        return seed_mask
    color = np.median(rgb[seed_mask], axis=0)
    color_mask = cv2.inRange(rgb, color - _HOLE_COLOR_TOLERANCE, color + _HOLE_COLOR_TOLERANCE) > 0
    background_mask = reference.tissue == 0
    min_area = _MIN_BACKDROP_COLOR_FRACTION * np.count_nonzero(background_mask)
    if np.count_nonzero(color_mask & background_mask) < min_area:
        return np.zeros_like(seed_mask)
    return masks.select_seeded_components(candidate_mask & color_mask, seed_mask)


def _close_mask(mask: BoolArray, radius: float) -> BoolArray:
    """Return the morphological closing of `mask` by a disc of `radius` pixels."""
    margin = round(radius) + 1
    closed_mask = masks.erode_mask(masks.dilate_mask(np.pad(mask, margin), radius), radius)
    return closed_mask[margin:-margin, margin:-margin]
