"""The tracker of one series, which turns each frame into readings and events."""

from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from leafscout.arrays import RgbImage
from leafscout.imaging.resizing import downscale_to_max_side
from leafscout.io.photos.decoding import Photo
from leafscout.monitoring.tracking.event_detection import (
    ChangeDetector,
    DetectedChange,
    FrameEvidence,
    Timestamp,
)
from leafscout.monitoring.tracking.events import Event, create_event
from leafscout.monitoring.tracking.frame_measurement import FrameMeasurer
from leafscout.monitoring.tracking.frame_processor import (
    LONG_GAP_DAYS,
    FrameProcessor,
    create_frame_error,
)
from leafscout.monitoring.tracking.readings import Reading, compute_readings
from leafscout.monitoring.tracking.reference_frame import (
    SURROUNDING_FOLIAGE,
    WHOLE_PLANT,
    ReferenceFrame,
)
from leafscout.monitoring.tracking.tissue_counts import (
    PixelCounts,
    compute_baseline_hue,
    compute_change_map,
    count_tissue,
)
from leafscout.monitoring.tracking.tracker_state import TrackerState
from leafscout.severity.tissue.classes import Tissue

# Increase this with any change to a frame's figures or events, including one in `severity` or
# `segmentation`. A stored series of another version is recomputed if all its frames are present.
ALGORITHM_VERSION = 2

_PREVIEW_SIDE = 800  # pixels
_SPARSE_GAP_DAYS = 1.5
_PERSISTENCE_FRAMES = 3
_PERSISTENCE_FRAMES_AFTER_LONG_GAP = 2
_MAX_UNCHANGED_FRACTION = 0.002  # of the plant, which may have changed in an unchanged image
# A change is noise up to a number of pixels plus a fraction of the frame.
_NOISE_PIXELS = 8
_PLAIN_NOISE_FRACTION = 0.00005
_FIELD_NOISE_FRACTION = 0.001


@dataclass(frozen=True)
class TrackedFrame:
    """The tracker's output for one frame."""

    readings: dict[int, Reading]  # by leaf number, and `WHOLE_PLANT` for all leaves together
    events: list[Event]
    flags: list[str]
    reference: ReferenceFrame  # aligned with the frame
    preview: RgbImage  # the downscaled frame
    photo_size: tuple[int, int]  # width and height, in pixels


@dataclass
class SeriesTracker:
    """Tracks the frames of one series, which must be given in order."""

    measurer: FrameMeasurer = field(default_factory=FrameMeasurer)
    state: TrackerState = field(default_factory=TrackerState)

    def track_frame(self, name: str, photo: Photo, time: datetime | None) -> TrackedFrame:
        """Update `state` with the next frame. Raise `PhotoError` if it cannot be measured."""
        state = self.state
        preview = downscale_to_max_side(photo.rgb, _PREVIEW_SIDE)
        timestamp = state.advance_clock(name, time)
        state.switch_method(f"{ALGORITHM_VERSION} {self.measurer.setting}")
        processor = FrameProcessor(state, self.measurer, timestamp)
        frame = processor.process_image(photo.rgb, preview)
        reference = frame.reference

        is_long_gap = state.interval_days > LONG_GAP_DAYS
        min_age = _PERSISTENCE_FRAMES_AFTER_LONG_GAP if is_long_gap else _PERSISTENCE_FRAMES
        change_map = compute_change_map(reference)
        counts = count_tissue(reference, frame.previous, change_map, min_age)
        state.baseline_hue = state.baseline_hue or compute_baseline_hue(frame.rgb, reference)
        readings = compute_readings(state, reference, frame.rgb, photo.size)
        if WHOLE_PLANT not in readings:
            raise create_frame_error("no_plant")

        is_aligned = "new_view" not in processor.flags
        if WHOLE_PLANT in state.detectors and state.detectors[WHOLE_PLANT].is_outdated:
            processor.flags.append("new_method")
        changes = []
        if "hazy" not in processor.flags:
            changes = self._detect_changes(
                timestamp, reference, counts, min_age, is_aligned=is_aligned
            )
        events = [
            create_event(
                change,
                leaf_label,
                reference,
                change_map,
                before=preview if state.unchanged_image is None else state.unchanged_image,
                after=preview,
                is_aligned=is_aligned,
            )
            for leaf_label, change in changes
        ]
        if events:  # their pixels are now marked as reported
            state.references[-1] = reference
        if not is_aligned and not state.detectors[WHOLE_PLANT].has_pending_change:
            reference.age[:] = 0  # if the camera stays here, changes count from this frame
        max_changed_area = _MAX_UNCHANGED_FRACTION * reference.plant_mask.sum()
        if state.unchanged_image is None or counts.changed[:, 1:].sum() < max_changed_area:
            state.unchanged_image = preview
        flags = [*photo.flags, *processor.flags]
        return TrackedFrame(readings, events, flags, reference, preview, photo.size)

    def _detect_changes(
        self,
        timestamp: Timestamp,
        reference: ReferenceFrame,
        counts: PixelCounts,
        min_age: int,
        *,
        is_aligned: bool,
    ) -> list[tuple[int, DetectedChange]]:
        """Return the changes with their leaf labels; the whole plant's only if it is unnumbered."""
        present_labels = np.flatnonzero(counts.tissue[:, 1:].any(axis=1)).tolist()
        leaf_counts = {
            label: counts.sum_leaves(slice(label, label + 1)) for label in present_labels
        }
        leaf_counts[WHOLE_PLANT] = counts.sum_leaves(slice(SURROUNDING_FOLIAGE))
        if SURROUNDING_FOLIAGE in leaf_counts:
            # It may be small, so its changes are taken as a percentage of all the foliage.
            subject_area = leaf_counts[WHOLE_PLANT].leaf_area
            leaf_counts[SURROUNDING_FOLIAGE].tissue[Tissue.HEALTHY] += subject_area
        is_plain = reference.has_plain_backdrop
        noise_fraction = _PLAIN_NOISE_FRACTION if is_plain else _FIELD_NOISE_FRACTION
        evidence = FrameEvidence(
            noise_pixels=round(noise_fraction * reference.tissue.size) + _NOISE_PIXELS,
            is_aligned=is_aligned,
            confirmation_frame_count=min_age,
            is_sparse=self.state.interval_days > _SPARSE_GAP_DAYS,
        )
        labeled_changes = []
        for label, pixel_counts in leaf_counts.items():
            detector = self.state.detectors.setdefault(label, ChangeDetector())
            changes = detector.detect_changes(timestamp, pixel_counts, evidence)
            if label in present_labels and (is_aligned or label != SURROUNDING_FOLIAGE):
                labeled_changes += [(label, change) for change in changes]
        return labeled_changes
