"""Colour differences between a frame and the reference, and detection of occlusions."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from leafscout.arrays import BoolArray, FloatArray, IntArray, RgbImage
from leafscout.imaging import masks
from leafscout.imaging.color import split_hsv
from leafscout.monitoring.tracking.illumination import compute_tint
from leafscout.monitoring.tracking.motion import LuminanceMap, compute_correlation
from leafscout.monitoring.tracking.reference_frame import (
    LEAF_LABEL_COUNT,
    SURROUNDING_FOLIAGE,
    ReferenceFrame,
    denoise_image,
    detect_foliage,
    is_discolored,
)

# Radii, margins and kernels are in pixels of the reference. Levels are 8-bit values.
_WEAK_TINT_DIFFERENCE = 0.07
_STRONG_TINT_DIFFERENCE = 0.1
_TINT_DIFFERENCE_LOWER_BOUND = -9  # below every possible difference
_NOISE_LEVEL = 40  # up to this in both images, colour is mostly noise
_ALIGNMENT_TOLERANCE_KERNEL = np.ones((5, 5), np.uint8)

# A leaf has changed above a number of pixels plus a fraction of its area.
_STRONG_NOISE_RADIUS = 1
_MIN_STRONG_PIXELS = 2
_MIN_STRONG_FRACTION = 0.003
_LESION_FRONT_WIDTH = 3
_MIN_FRONT_PIXELS = 8
_MIN_FRONT_FRACTION = 0.008
_MIN_FRONT_LESION_FRACTION = 0.05  # of the area of the lesions, if that is more
_MIN_REARRANGED_PIXELS = 30
_MIN_REARRANGED_FRACTION = 0.4

_WITHERING_SAMPLE_STEP = 4
_MAX_GREEN_RED_RATIO = 0.9  # red over green, of a green pixel
_MIN_WITHERED_RED_RATIO = 1.15
_MIN_WITHERED_FRACTION = 0.3  # of the plant

_SHADOW_LEVEL = 22
_OVEREXPOSED_GREEN_LEVEL = 252
_MAX_NON_WHITE_BLUE_LEVEL = 235

_MIN_OCCLUDER_FRACTION = 0.008  # of the frame
_MIN_OCCLUSION_STRONG_RATIO = 0.3  # strong change in the frame, over the smallest occluder
_MIN_OCCLUDER_STRONG_FRACTION = 0.2  # of the occluder
_BORDER_WIDTH = 2
_STRONG_CHANGE_MARGIN = 5
_OCCLUDER_OPENING_RADIUS = 3
_OCCLUDER_EDGE_WIDTH = 6
_OCCLUDER_MARGIN = 4
_TEXTURE_KERNEL = (5, 5)  # at half resolution
_MIN_TEXTURE_PIXELS = 20  # at half resolution
_MAX_OCCLUDER_TEXTURE = 0.015  # median, in log luminance; foliage has more
_MAX_OCCLUDER_CORRELATION = 0.3  # with the texture of the reference
_MIN_YELLOW_HUE = 40  # degrees
_MAX_YELLOW_HUE = 75
_MIN_YELLOW_SATURATION = 0.4
_VISIBLE_PLANT_MARGIN = 6
_MAX_VISIBLE_STRONG_FRACTION = 0.1


@dataclass(frozen=True)
class FrameDifference:
    """Masks of the pixels whose tint differs from the reference."""

    weak_mask: BoolArray  # differs from the same pixel, or lies outside the reference
    strong_mask: BoolArray  # differs from all pixels within the alignment tolerance
    red_shift: FloatArray  # the increase in the log ratio of red to green

    def exclude_pixels(self, mask: BoolArray) -> FrameDifference:
        """Return the difference outside `mask`."""
        return FrameDifference(self.weak_mask & ~mask, self.strong_mask & ~mask, self.red_shift)

    @cached_property
    def core_mask(self) -> BoolArray:
        """The strong differences that are thicker than noise."""
        return masks.erode_mask(self.strong_mask, _STRONG_NOISE_RADIUS)

    @cached_property
    def patch_mask(self) -> BoolArray:
        """The `core_mask` with its edges, which lie within the alignment tolerance."""
        return self.weak_mask & masks.dilate_mask(self.core_mask, _STRONG_CHANGE_MARGIN)

    def find_changed_leaves(self, reference: ReferenceFrame) -> BoolArray:
        """Return, by leaf label, whether enough has changed for the leaf to be measured again."""

        def count_pixels(mask: BoolArray) -> IntArray:
            return np.bincount(reference.leaf_labels[mask], minlength=LEAF_LABEL_COUNT)

        areas = count_pixels(reference.plant_mask)
        areas[SURROUNDING_FOLIAGE] = areas.sum()
        min_areas = _MIN_STRONG_PIXELS + _MIN_STRONG_FRACTION * areas
        is_changed = count_pixels(self.core_mask) > min_areas
        lesion_mask = is_discolored(reference.tissue)
        if not lesion_mask.any():
            return np.asarray(is_changed)
        # Lesions can grow by less than the alignment tolerance. Misalignment has no net gain.
        front_mask = masks.dilate_mask(lesion_mask, _LESION_FRONT_WIDTH) & ~lesion_mask
        front_mask &= self.weak_mask & reference.plant_mask
        gains = count_pixels(front_mask & (self.red_shift > _WEAK_TINT_DIFFERENCE))
        gains -= count_pixels(lesion_mask & (self.red_shift < -_WEAK_TINT_DIFFERENCE))
        min_gains = _MIN_FRONT_PIXELS + np.maximum(
            _MIN_FRONT_FRACTION * areas, _MIN_FRONT_LESION_FRACTION * count_pixels(lesion_mask)
        )
        return np.asarray(is_changed | (gains > min_gains))

    def is_rearrangement(self, reference: ReferenceFrame, rgb: RgbImage) -> bool:
        """Return whether so much background became foliage that a new reference is needed."""
        plant_area = np.count_nonzero(reference.plant_mask)
        min_area = _MIN_REARRANGED_FRACTION * plant_area
        if (reference.is_canopy and plant_area) or np.count_nonzero(self.strong_mask) < min_area:
            return False
        gained_mask = detect_foliage(rgb) & self.strong_mask & (reference.tissue == 0)
        return bool(np.count_nonzero(gained_mask) > _MIN_REARRANGED_PIXELS + min_area)


def compute_difference(
    reference_rgb: RgbImage, rgb: RgbImage, valid_mask: BoolArray
) -> FrameDifference:
    """Compare aligned images in one illumination. Pixels outside `valid_mask` differ weakly."""
    reference_tint = compute_tint(denoise_image(reference_rgb))
    tint = compute_tint(denoise_image(rgb))
    distance_from_range = cv2.max(
        tint - cv2.dilate(reference_tint, _ALIGNMENT_TOLERANCE_KERNEL),
        cv2.erode(reference_tint, _ALIGNMENT_TOLERANCE_KERNEL) - tint,
    )
    weak_mask = _is_above_limit(cv2.absdiff(tint, reference_tint), _WEAK_TINT_DIFFERENCE)
    strong_mask = _is_above_limit(distance_from_range, _STRONG_TINT_DIFFERENCE)
    lit_mask = cv2.inRange(cv2.max(reference_rgb, rgb), (0, 0, 0), (_NOISE_LEVEL,) * 3) == 0
    return FrameDifference(
        (weak_mask & lit_mask) | ~valid_mask,
        strong_mask & lit_mask & valid_mask,
        tint[..., 0] - reference_tint[..., 0],
    )


def has_withered(reference: ReferenceFrame, rgb: RgbImage) -> bool:
    """Return whether much of the plant has turned brown, which lowers contrast as fog does."""
    grid = np.s_[::_WITHERING_SAMPLE_STEP, ::_WITHERING_SAMPLE_STEP]
    previous_colors = reference.rgb[grid][reference.plant_mask[grid]].astype(np.float32)
    colors = rgb[grid][reference.plant_mask[grid]].astype(np.float32)
    was_green = previous_colors[:, 0] < _MAX_GREEN_RED_RATIO * previous_colors[:, 1]
    is_brown = colors[:, 0] > _MIN_WITHERED_RED_RATIO * colors[:, 1]
    return bool(np.count_nonzero(was_green & is_brown) > _MIN_WITHERED_FRACTION * len(colors))


def find_clipped_pixels(reference: ReferenceFrame, rgb: RgbImage) -> BoolArray:
    """Return the mask of unchanged leaf that is overexposed or in deep shadow in `rgb`."""
    shadows = cv2.inRange(rgb, (0, 0, 0), (_SHADOW_LEVEL,) * 3)
    # White may be a plain backdrop that shows through a hole.
    max_blue = _MAX_NON_WHITE_BLUE_LEVEL if reference.has_plain_backdrop else 255
    highlights = cv2.inRange(rgb, (0, _OVEREXPOSED_GREEN_LEVEL, 0), (255, 255, max_blue))
    clipped_mask = cv2.max(shadows, highlights) > 0
    return np.asarray(clipped_mask & reference.plant_mask & (reference.age == 0))


def find_occluders(
    reference: ReferenceFrame, rgb: RgbImage, difference: FrameDifference
) -> BoolArray:
    """Return the mask of objects, such as a hand, that enter over the frame's border.

    An occluder hides the texture of the reference, whereas discolouration preserves it.
    """
    occluder_mask = np.zeros_like(difference.strong_mask)
    min_strong_area = _MIN_OCCLUSION_STRONG_RATIO * _MIN_OCCLUDER_FRACTION * occluder_mask.size
    if np.count_nonzero(difference.strong_mask) < min_strong_area:
        return occluder_mask
    candidate_mask = difference.weak_mask & ~detect_foliage(rgb)
    candidate_mask &= masks.dilate_mask(difference.strong_mask, _STRONG_CHANGE_MARGIN)
    candidate_mask = masks.erode_mask(candidate_mask, _OCCLUDER_OPENING_RADIUS)
    candidate_mask = masks.dilate_mask(candidate_mask, _OCCLUDER_OPENING_RADIUS)
    border_mask = masks.create_border_mask(rgb.shape, _BORDER_WIDTH)
    labels, stats = masks.label_components_with_stats(
        masks.select_seeded_components(candidate_mask, border_mask)
    )
    is_large = stats[1:, cv2.CC_STAT_AREA] > _MIN_OCCLUDER_FRACTION * occluder_mask.size
    luminance = LuminanceMap(rgb)
    for label in np.flatnonzero(is_large) + 1:
        component_mask = labels == label
        if (
            difference.strong_mask[component_mask].mean() > _MIN_OCCLUDER_STRONG_FRACTION
            and _is_texture_hidden(reference.luminance, luminance, component_mask)
            and not _has_yellow_mean(rgb[component_mask])
        ):
            occluder_mask |= masks.dilate_mask(component_mask, _OCCLUDER_MARGIN)
    return occluder_mask


def is_only_occluded(
    reference: ReferenceFrame, occluder_mask: BoolArray, difference: FrameDifference
) -> bool:
    """Return whether the frame matches `reference` outside a non-empty `occluder_mask`."""
    visible_mask = masks.dilate_mask(reference.plant_mask, _VISIBLE_PLANT_MARGIN) & ~occluder_mask
    return bool(
        occluder_mask.any()
        and visible_mask.any()
        and difference.strong_mask[visible_mask].mean() < _MAX_VISIBLE_STRONG_FRACTION
    )


def _is_above_limit(tint_difference: cv2.typing.MatLike, limit: float) -> BoolArray:
    """Return where either channel of `tint_difference` is above `limit`."""
    lower_bounds = (_TINT_DIFFERENCE_LOWER_BOUND,) * 2
    return np.asarray(cv2.inRange(tint_difference, lower_bounds, (limit, limit)) == 0)


def _is_texture_hidden(reference: LuminanceMap, current: LuminanceMap, mask: BoolArray) -> bool:
    """Return whether `mask` is smooth and unlike the reference, or is too thin to be tested."""
    inner_mask = masks.resize_mask(
        masks.erode_mask(mask, _OCCLUDER_EDGE_WIDTH), current.detail.shape
    )
    if np.count_nonzero(inner_mask) < _MIN_TEXTURE_PIXELS:
        return True
    texture = _compute_texture(current)[inner_mask]
    correlation = compute_correlation(_compute_texture(reference)[inner_mask], texture)
    is_smooth = bool(np.median(abs(texture)) < _MAX_OCCLUDER_TEXTURE)
    return is_smooth and correlation < _MAX_OCCLUDER_CORRELATION


def _compute_texture(luminance: LuminanceMap) -> FloatArray:
    return np.asarray(
        luminance.smoothed - cv2.blur(luminance.smoothed, _TEXTURE_KERNEL), np.float32
    )


def _has_yellow_mean(colors: RgbImage) -> bool:
    """Return whether the mean of `colors`, shape (pixels, 3), is yellow."""
    hue, saturation, _ = split_hsv(colors.mean(axis=0, dtype=np.float32)[None, None])
    return bool(
        _MIN_YELLOW_HUE < hue.item() < _MAX_YELLOW_HUE
        and saturation.item() > _MIN_YELLOW_SATURATION
    )
