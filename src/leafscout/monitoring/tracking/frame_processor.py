"""The update of a series' reference from one frame.

The first frame is measured in full. Each later one is aligned with the reference and corrected
to its illumination, and only the leaves that have changed are measured again. A frame of another
view is measured in full.
"""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from leafscout.arrays import BoolArray, RgbImage
from leafscout.errors import PhotoError
from leafscout.imaging import masks
from leafscout.imaging.resizing import downscale_to_area, resize_labels
from leafscout.monitoring.tracking import illumination
from leafscout.monitoring.tracking.event_detection import Timestamp
from leafscout.monitoring.tracking.frame_difference import (
    FrameDifference,
    compute_difference,
    find_clipped_pixels,
    find_occluders,
    has_withered,
    is_only_occluded,
)
from leafscout.monitoring.tracking.frame_measurement import FrameMeasurement, FrameMeasurer
from leafscout.monitoring.tracking.motion import LuminanceMap, Motion, estimate_motion
from leafscout.monitoring.tracking.object_check import check_new_patch
from leafscout.monitoring.tracking.reference_frame import (
    SURROUNDING_FOLIAGE,
    WHOLE_PLANT,
    ReferenceFrame,
    create_reference_frame,
    detect_foliage,
    is_discolored,
    merge_images,
)
from leafscout.monitoring.tracking.reference_update import update_reference
from leafscout.monitoring.tracking.tracker_state import TrackerState
from leafscout.severity.measurements.measurement import STATUS_REASONS
from leafscout.severity.tissue.classes import Tissue

LONG_GAP_DAYS = 1 / 24  # no transient object stays this long

_REFERENCE_PIXELS = 400 * 300
_TRAY_REFERENCE_PIXELS = 640 * 480
_TRAY_LEAF_COUNT = 8  # a frame with more leaves is a tray
_MIN_SIDE = 48  # pixels
_ASPECT_RATIO_TOLERANCE = 0.02
_MIN_VALID_FRACTION = 0.95  # of the frame inside the reference; with less it is measured
_MAX_FOG_FOLIAGE_FRACTION = 0.01  # of a frame that does not match the reference

# Weights of a frame in the baseline clarity. Fog has one, so that a lasting change is accepted.
_CLEAR_FRAME_WEIGHT = 0.3
_HAZY_FRAME_WEIGHT = 0.1
_FOGGY_FRAME_WEIGHT = 0.01

_OCCLUDER_MASK_SHAPE = (48, 64)
_MIN_STATIC_OCCLUDER_IOU = 0.8
_STATIC_FRAME_COUNT = 4  # after which a motionless occluder is part of the view
_MAX_OCCLUDED_FRACTION = 0.03  # of the plant

# After this interval the whole frame is measured on the slightest difference, to find green fruit.
_REFRESH_INTERVAL_FRAMES = 100
_REFRESH_INTERVAL_DAYS = 0.5
_MIN_REFRESH_FRACTION = 0.002  # of the plant's area, which must differ weakly

# Limits within which an earlier frame's patch features are reused.
_MAX_FEATURE_OFFSET_FRACTION = 0.025  # of the frame's longer side, which is over half a patch
_MAX_FEATURE_CHANGE_FRACTION = 0.05  # of the plant; lesions must also have less than doubled
_MAX_NEW_PATCH_FRACTION = 0.001  # of the plant, that changed apart from known lesions
_LESION_MARGIN = 4  # pixels

_STATUS_REASONS = {
    **STATUS_REASONS,
    "no_plant": "No plant was found. If there is one, move the camera closer.",
    "too_small": f"The frame is too narrow. Use frames of at least {_MIN_SIDE} pixels a side.",
    "fog": "Fog, or something on the lens, hides the view.",
    "obscured": "Something is passing in front of the plant.",
}


def create_frame_error(status: str) -> PhotoError:
    """Return the error for a frame that has `status` and no figures."""
    return PhotoError(status, _STATUS_REASONS[status])


@dataclass(frozen=True)
class ProcessedFrame:
    """A frame at the size and in the illumination of its reference."""

    rgb: RgbImage
    reference: ReferenceFrame  # aligned with `rgb`
    previous: ReferenceFrame | None = None  # also aligned; only if the frame updated it


@dataclass
class FrameProcessor:
    """Updates `state` with the frame at `timestamp`, and collects its quality `flags`."""

    state: TrackerState
    measurer: FrameMeasurer
    timestamp: Timestamp
    flags: list[str] = field(default_factory=list)

    def process_image(self, rgb: RgbImage, preview: RgbImage) -> ProcessedFrame:
        """Process the frame `rgb`, of which `preview` is a downscaled copy.

        Raises `PhotoError` if the frame cannot be measured.
        """
        short_side, long_side = sorted(preview.shape[:2])
        if short_side < _MIN_SIDE or short_side / long_side * _REFERENCE_PIXELS < _MIN_SIDE**2:
            raise create_frame_error("too_small")
        if status := illumination.check_lighting(preview):
            raise create_frame_error(status)
        for reference in self.state.references:
            frame = self._match_reference(reference, rgb, preview)
            # The first plant in a view is numbered, and its symptoms raise no event.
            if frame and (self.state.detectors or not frame.reference.counted.any()):
                return frame
        return self._measure_new_view(rgb)

    def _match_reference(
        self, reference: ReferenceFrame, full_rgb: RgbImage, preview: RgbImage
    ) -> ProcessedFrame | None:
        """Process the frame against `reference`, or return None if it shows another view."""
        state = self.state
        height, width = reference.tissue.shape
        if abs(len(preview) * width / (preview.shape[1] * height) - 1) > _ASPECT_RATIO_TOLERANCE:
            return None
        resized_rgb = cv2.resize(preview, (width, height), interpolation=cv2.INTER_AREA)
        rgb = np.asarray(resized_rgb, np.uint8)
        luminance = LuminanceMap(rgb)
        motion = estimate_motion(reference.luminance, luminance, (height, width))
        clarity = [luminance.contrast, illumination.compute_colorfulness(rgb)]
        if has_withered(reference, rgb):
            state.baseline_clarity = None
        contrast_ratio, colorfulness_ratio = np.divide(clarity, state.baseline_clarity or clarity)
        if illumination.is_foggy(contrast_ratio, colorfulness_ratio) and (
            motion.is_match or detect_foliage(rgb).mean() < _MAX_FOG_FOLIAGE_FRACTION
        ):
            state.update_baseline_clarity(clarity, _FOGGY_FRAME_WEIGHT)
            raise create_frame_error("fog")
        aged_reference = reference.increment_age()
        frame = self._update_reference(aged_reference, full_rgb, rgb, motion, contrast_ratio)
        if frame is None:
            return None
        if illumination.is_hazy(contrast_ratio, colorfulness_ratio):
            self.flags.append("hazy")
            state.update_baseline_clarity(clarity, _HAZY_FRAME_WEIGHT)
        else:
            state.update_baseline_clarity(clarity, _CLEAR_FRAME_WEIGHT)
            # An unmodified reference is not resampled, so that alignment errors do not accumulate.
            state.store_reference(
                frame.reference if frame.previous else aged_reference,
                is_primary=reference is state.references[0],
            )
        return frame

    def _update_reference(
        self,
        reference: ReferenceFrame,
        full_rgb: RgbImage,
        rgb: RgbImage,
        motion: Motion,
        contrast_ratio: float,
    ) -> ProcessedFrame | None:
        """Align `reference` with `rgb` and measure its changes; return None if the views differ."""
        initial_rgb = motion.warp_image(reference.initial_rgb)
        reference = reference.apply_motion(motion)
        corrected_rgb = illumination.match_illumination(
            initial_rgb, rgb, reference.plant_mask, contrast_ratio
        )
        difference = compute_difference(reference.rgb, corrected_rgb, motion.valid_mask)
        if difference.is_rearrangement(reference, corrected_rgb):
            return None
        occluder_mask = find_occluders(reference, corrected_rgb, difference)
        if not (motion.is_match or is_only_occluded(reference, occluder_mask, difference)):
            return None
        transient_mask = self._track_occluders(reference, occluder_mask)
        hidden_mask = transient_mask | find_clipped_pixels(reference, rgb)
        difference = difference.exclude_pixels(hidden_mask)
        rgb = merge_images(corrected_rgb, reference.rgb, hidden_mask)
        is_changed = difference.find_changed_leaves(reference)
        is_refresh_due = self._is_refresh_due(reference, difference, motion)
        if not (is_refresh_due or is_changed.any()):
            return ProcessedFrame(rgb, reference)
        region = (is_changed | is_refresh_due).take(reference.leaf_labels) & ~transient_mask
        is_reused = not is_refresh_due and _can_reuse_features(reference, difference)
        measurement = self.measurer.measure_frame(
            full_rgb, patch_features=reference.patch_features if is_reused else None, region=region
        )
        if is_refresh_due:
            self.state.last_refresh_clock = self.state.clock
        changed_mask = difference.strong_mask | (difference.weak_mask & reference.plant_mask)
        segments = self.state.segmenter.segment_frame(rgb, changed_mask)
        tissue = resize_labels(measurement.tissue, rgb.shape[1::-1])
        updated = update_reference(reference, rgb, difference, segments, tissue, region)
        if is_reused:
            reuse_area = reference.feature_reuse_area - int(difference.patch_mask.sum())
            updated = replace(updated, feature_reuse_area=reuse_area)
        else:
            updated = check_new_patch(updated, full_rgb, self.measurer)
            updated = _attach_features(updated, measurement)
        return ProcessedFrame(rgb, updated, previous=reference)

    def _track_occluders(self, reference: ReferenceFrame, occluder_mask: BoolArray) -> BoolArray:
        """Return the mask of transient occluders. Raise `PhotoError` if they hide the plant."""
        state = self.state
        coarse_mask = masks.resize_mask(occluder_mask, _OCCLUDER_MASK_SHAPE)
        is_static = False
        if state.occluder_mask is not None:
            intersection_area = np.count_nonzero(coarse_mask & state.occluder_mask)
            union_area = np.count_nonzero(coarse_mask | state.occluder_mask)
            is_static = bool(intersection_area > _MIN_STATIC_OCCLUDER_IOU * union_area)
        state.occluder_mask = coarse_mask
        state.static_frame_count = state.static_frame_count + 1 if is_static else 0
        if state.static_frame_count >= _STATIC_FRAME_COUNT or (
            is_static and state.interval_days > LONG_GAP_DAYS
        ):
            return np.zeros_like(occluder_mask)
        occluded_area = np.count_nonzero(occluder_mask & reference.plant_mask)
        if occluded_area > _MAX_OCCLUDED_FRACTION * np.count_nonzero(reference.plant_mask):
            raise create_frame_error("obscured")
        return occluder_mask

    def _is_refresh_due(
        self, reference: ReferenceFrame, difference: FrameDifference, motion: Motion
    ) -> bool:
        """Return whether all the leaves are to be measured, with new patch features."""
        if reference.is_outdated or motion.valid_mask.mean() < _MIN_VALID_FRACTION:
            return True
        interval = _REFRESH_INTERVAL_DAYS if self.timestamp.time else _REFRESH_INTERVAL_FRAMES
        min_area = _MIN_REFRESH_FRACTION * np.count_nonzero(reference.plant_mask)
        return bool(
            self.state.clock - self.state.last_refresh_clock >= interval
            and np.count_nonzero(difference.weak_mask) > min_area
        )

    def _measure_new_view(self, rgb: RgbImage) -> ProcessedFrame:
        state = self.state
        measurement = self.measurer.measure_frame(rgb)
        self.flags += measurement.flags
        leaf_count = len(measurement.leaves)
        is_tray = leaf_count > _TRAY_LEAF_COUNT
        downscaled_rgb = downscale_to_area(
            rgb, _TRAY_REFERENCE_PIXELS if is_tray else _REFERENCE_PIXELS
        )
        reference = create_reference_frame(downscaled_rgb, measurement, state.is_canopy)
        reference = _attach_features(reference, measurement)
        if state.detectors:
            self.flags.append("new_view")
            is_same_leaf = state.is_single_leaf and leaf_count == 1
            reference = _discard_correspondences(reference, is_same_leaf=is_same_leaf)
        elif reference.counted.any():
            state.is_canopy = reference.is_canopy
            state.is_single_leaf = leaf_count == 1
        state.last_refresh_clock = state.clock
        clarity = [reference.luminance.contrast, illumination.compute_colorfulness(downscaled_rgb)]
        state.update_baseline_clarity(clarity, _CLEAR_FRAME_WEIGHT)
        state.store_reference(reference, is_primary=not state.detectors)
        return ProcessedFrame(reference.rgb, reference)


def _attach_features(reference: ReferenceFrame, measurement: FrameMeasurement) -> ReferenceFrame:
    """Return `reference` with the newly computed patch features of `measurement`."""
    lesion_area = np.count_nonzero(is_discolored(reference.tissue))
    max_area = _MAX_FEATURE_CHANGE_FRACTION * np.count_nonzero(reference.plant_mask)
    return replace(
        reference,
        patch_features=measurement.patch_features,
        feature_offset=(0.0, 0.0),
        feature_reuse_area=int(min(lesion_area, max_area)),
    )


def _can_reuse_features(reference: ReferenceFrame, difference: FrameDifference) -> bool:
    """Return whether the camera is still, and known lesions have only grown a little."""
    plant_area = np.count_nonzero(reference.plant_mask)
    lesion_mask = masks.dilate_mask(is_discolored(reference.tissue), _LESION_MARGIN)
    growth_mask = masks.select_seeded_components(difference.core_mask, lesion_mask)
    new_area = np.count_nonzero(difference.core_mask & ~growth_mask)
    max_offset = _MAX_FEATURE_OFFSET_FRACTION * max(reference.tissue.shape)
    return bool(
        np.linalg.norm(reference.feature_offset) <= max_offset
        and int(difference.patch_mask.sum()) <= reference.feature_reuse_area
        and new_area <= _MAX_NEW_PATCH_FRACTION * plant_area
    )


def _discard_correspondences(reference: ReferenceFrame, *, is_same_leaf: bool) -> ReferenceFrame:
    """Treat every lesion of a new view as a change, and unnumber its leaves unless it is one."""
    is_kept = is_same_leaf | (reference.leaf_labels == SURROUNDING_FOLIAGE)
    return replace(
        reference,
        leaf_labels=np.where(is_kept, reference.leaf_labels, WHOLE_PLANT),
        age=(reference.tissue > int(Tissue.HEALTHY)).astype(np.uint8),
    )
