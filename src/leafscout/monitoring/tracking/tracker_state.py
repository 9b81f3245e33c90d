"""The state that is carried from frame to frame. Its size does not grow with the series."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import NamedTuple

from leafscout.arrays import BoolArray, RgbImage
from leafscout.errors import PhotoError
from leafscout.monitoring.tracking.event_detection import ChangeDetector, Timestamp
from leafscout.monitoring.tracking.reference_frame import WHOLE_PLANT, ReferenceFrame
from leafscout.segmentation.incremental import IncrementalSegmenter

_SECONDS_PER_DAY = 86_400
_MAX_DISPLACED_FRAMES = 50  # after which the camera is assumed to have moved permanently
_MAX_LATE_FRAMES = 20  # after which the camera's clock is assumed to have been set back
_OUTLIER_INTERVAL_RATIO = 3  # a frame this many intervals ahead of the next has a wrong time
_LATE_REASON = (
    "The frame's time precedes that of frames already measured. Check the camera's clock, or run "
    "without --watch into a new output directory."
)


class CurvePoint(NamedTuple):
    """One point of a leaf's curves. It is stored as a list in this order."""

    clock: float
    area: float  # pixels of the photo
    severity_percent: float
    yellowing_depth: float  # NaN if the leaf was never green


@dataclass
class TrackerState:
    """The state of one series. `state_serialization` maps its fields to their stored keys.

    Attributes
    ----------
    references
        The primary view's reference, followed by that of the last other view while the camera
        is displaced.
    segmenter
        The network whose labels are consistent across frames.
    detectors, curve_points
        By leaf label: the change detector, and the latest points, from which rates are fitted.
    unchanged_image
        The last frame without a change.
    occluder_mask
        The occluders in the last frame, at low resolution.
    static_frame_count, displaced_frame_count, late_frame_count
        Consecutive frames with motionless occluders; of another view; older than `clock`.
    frame_count
        Frames that advanced the clock.
    clock, previous_clock
        Of the last frame, in days or frames; of the one before, if the last had a time.
    interval_days
        The difference between them, or 0 if it is unknown.
    is_canopy, is_single_leaf
        As decided by the first frame with a plant.
    baseline_hue
        The initial hue of healthy tissue, in degrees.
    baseline_clarity
        The moving averages of contrast and colourfulness.
    last_refresh_clock
        The clock when all the leaves were last measured.
    method
        Identifies the algorithm's version and the setting that measured the last frame.
    first_utc_offset, last_utc_offset
        In days, of the first and the last frame that had one.
    """

    references: list[ReferenceFrame] = field(default_factory=list)
    segmenter: IncrementalSegmenter = field(default_factory=IncrementalSegmenter)
    detectors: dict[int, ChangeDetector] = field(default_factory=dict)
    curve_points: dict[int, list[CurvePoint]] = field(default_factory=dict)
    unchanged_image: RgbImage | None = None
    occluder_mask: BoolArray | None = None
    static_frame_count: int = 0
    displaced_frame_count: int = 0
    late_frame_count: int = 0
    frame_count: int = 0
    clock: float = 0.0
    previous_clock: float | None = None
    interval_days: float = 0.0
    is_canopy: bool | None = None
    is_single_leaf: bool = False
    baseline_hue: float | None = None
    baseline_clarity: list[float] | None = None
    method: str | None = None
    last_refresh_clock: float = 0.0
    first_utc_offset: float | None = None
    last_utc_offset: float | None = None

    def advance_clock(self, file: str, time: datetime | None) -> Timestamp:
        """Count a frame and return its position on the series' clock.

        Raises `PhotoError` with the status `late` if `time` precedes the last frame's.
        """
        clock = self._compute_clock(time) if time else self.frame_count
        if time and self.is_last_time_outlier(time):
            self._rewind_clock(self.previous_clock or clock)
        elif time and self.frame_count and clock < self.clock:
            self.late_frame_count += 1
            # A single earlier frame is weak evidence of the right time.
            max_late_count = _MAX_LATE_FRAMES if self.frame_count > 1 else 1
            if self.late_frame_count <= max_late_count:
                raise PhotoError("late", _LATE_REASON)
            self._rewind_clock(clock)
            self.curve_points = {}
        if time and (utc_offset := _get_utc_offset(time)) is not None:
            if self.first_utc_offset is None:
                self.first_utc_offset = utc_offset
            self.last_utc_offset = utc_offset
        self.late_frame_count = 0
        self.previous_clock = self.clock if time and self.frame_count else None
        self.interval_days = 0.0 if self.previous_clock is None else clock - self.previous_clock
        self.frame_count += 1
        self.clock = clock
        return Timestamp(file, time.isoformat() if time else None, clock)

    def is_last_time_outlier(self, time: datetime) -> bool:
        """Return whether `time` continues the series from before a jump by the last frame."""
        if self.previous_clock is None:
            return False
        clock = self._compute_clock(time)
        interval = clock - self.previous_clock
        return interval > 0 and self.clock - clock > _OUTLIER_INTERVAL_RATIO * interval

    def update_baseline_clarity(self, clarity: list[float], weight: float) -> None:
        """Add a frame's contrast and colourfulness to their moving averages with `weight`."""
        pairs = zip(self.baseline_clarity or clarity, clarity, strict=True)
        self.baseline_clarity = [mean + weight * (value - mean) for mean, value in pairs]

    def store_reference(self, reference: ReferenceFrame, *, is_primary: bool) -> None:
        """Store `reference`. The primary view is kept for a while, as the camera may return."""
        self.displaced_frame_count += 1
        if is_primary or self.displaced_frame_count >= _MAX_DISPLACED_FRAMES:
            self.displaced_frame_count = 0
            self.references = [reference]
        else:
            self.references = [*self.references[:1], reference]

    def switch_method(self, method: str) -> None:
        """Keep results of another `method` out of rates and events, as its figures may differ."""
        if method == self.method:
            return
        self.method = method
        self.curve_points = {}
        self.references = [replace(reference, is_outdated=True) for reference in self.references]
        for detector in self.detectors.values():
            detector.is_outdated = True

    def create_detached_state(self) -> TrackerState:
        """Return a state in which one frame is measured as a new view, with no rates or events."""
        return TrackerState(
            detectors={WHOLE_PLANT: ChangeDetector()} if self.detectors else {},
            is_canopy=self.is_canopy,
            is_single_leaf=self.is_single_leaf,
            baseline_hue=self.baseline_hue,
            method=self.method,
        )

    def _compute_clock(self, time: datetime) -> float:
        """Return days since 1970 in the series' first UTC offset.

        A naive `time` is taken to have the last offset, so naive and aware times can alternate.
        """
        local_clock = convert_to_days(time.replace(tzinfo=None))
        utc_offset = _get_utc_offset(time)
        if utc_offset is None:
            utc_offset = self.last_utc_offset
        if utc_offset is None or self.first_utc_offset is None:
            return local_clock
        return local_clock - (utc_offset - self.first_utc_offset)

    def _rewind_clock(self, clock: float) -> None:
        """Set the clock back, and remove all later times from the inputs of rates."""
        self.clock = clock
        self.last_refresh_clock = min(self.last_refresh_clock, clock)
        for points in self.curve_points.values():
            points[:] = [point for point in points if point.clock <= clock]
        for detector in self.detectors.values():
            for track in detector.tracks.values():
                origin_clock, origin_percent = track.rate_origin
                track.rate_origin = (min(origin_clock, clock), origin_percent)


def convert_to_days(time: datetime) -> float:
    """Return days since 1970. A naive `time` is read as UTC, whatever the machine's time zone."""
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp() / _SECONDS_PER_DAY


def _get_utc_offset(time: datetime) -> float | None:
    """Return the UTC offset of `time` in days, or None if it is naive."""
    offset = time.utcoffset()
    return None if offset is None else offset.total_seconds() / _SECONDS_PER_DAY
