"""The rules by which a change raises an event: once, and again only after substantial growth."""

from dataclasses import dataclass, field

from leafscout.monitoring.tracking.tissue_counts import (
    DISCOLORATION_MARKS,
    TISSUE_BY_KIND,
    ChangeKind,
    PixelCounts,
)
from leafscout.severity.tissue.classes import Tissue

# Percentages are of the area of a leaf, or of the whole plant.
_MIN_EVENT_PERCENT = 1.0
_MIN_PEST_PERCENT = 0.2
_MIN_UNALIGNED_PERCENT = 4.0  # two unaligned photos of one plant can differ by nearly this much
_UNALIGNED_BASELINE_FRACTION = 0.5  # of the initial area, added to that minimum
_IMMEDIATE_MARGIN_PERCENT = 4.0  # above the threshold, at which a sparse series reports at once
_ONSET_FRACTION = 0.5  # of the threshold, at which a change counts as first seen
_REPEAT_RATIO = 3
_REPEAT_INCREASE_PERCENT = 25
_UNALIGNED_CONFIRMATION_FRAMES = 2
_RECOVERY_FRAMES = 10


@dataclass(frozen=True)
class Timestamp:
    """A frame's position in its series."""

    file: str
    time: str | None  # ISO 8601
    clock: float  # in days, or in frames if there is no time


@dataclass(frozen=True)
class FrameEvidence:
    """The reliability of one frame."""

    noise_pixels: int  # a change of up to this area is noise
    is_aligned: bool  # with earlier frames; otherwise only its totals are comparable
    confirmation_frame_count: int  # for which a change in an aligned series must persist
    is_sparse: bool  # frames are days apart, so a large change is reported without confirmation


@dataclass(frozen=True)
class DetectedChange:
    """A change that raises an event."""

    kind: ChangeKind
    area_percent: float
    first_seen: Timestamp
    rate: float | None  # percentage points per unit of the clock


@dataclass
class ChangeTrack:
    """The state of one kind of change on one leaf."""

    baseline_percent: float = 0.0  # tissue of this kind that is not part of a change
    current_percent: float = 0.0
    reported_percent: float = 0.0
    first_seen: Timestamp | None = None
    rate_origin: tuple[float, float] = (0.0, 0.0)  # the clock and percentage that a rate starts at
    pending_frame_count: int = 0  # frames with an event due; negative for frames of recovery

    def update_area(
        self,
        timestamp: Timestamp,
        area_percent: float,
        persistent_percent: float,
        min_percent: float,
    ) -> int:
        """Record a frame. Return the number of consecutive frames in which an event was due."""
        self.current_percent = area_percent
        if area_percent < _ONSET_FRACTION * min_percent and not self.reported_percent:
            self.first_seen = None
            self.rate_origin = (timestamp.clock, area_percent)
        elif self.first_seen is None:
            self.first_seen = timestamp
        event_percent = max(min_percent, _compute_repeat_threshold(self.reported_percent))
        recovery_percent = min(min_percent, self.reported_percent / _REPEAT_RATIO)
        if min(persistent_percent, area_percent) >= event_percent:
            self.pending_frame_count = max(self.pending_frame_count, 0) + 1
        elif self.reported_percent and area_percent < recovery_percent:
            self.pending_frame_count = min(self.pending_frame_count, 0) - 1
        else:
            self.pending_frame_count = 0
        if self.pending_frame_count <= -_RECOVERY_FRAMES:
            self.reported_percent = 0.0
            self.pending_frame_count = 0
            self.first_seen = None
        return max(self.pending_frame_count, 0)

    def report_change(self, kind: ChangeKind, timestamp: Timestamp) -> DetectedChange:
        """Mark the current area as reported, and return it with its rate."""
        origin_clock, origin_percent = self.rate_origin
        elapsed = timestamp.clock - origin_clock
        rate = (self.current_percent - origin_percent) / elapsed if elapsed > 0 else None
        self.reported_percent = self.current_percent
        self.rate_origin = (timestamp.clock, self.current_percent)
        self.pending_frame_count = 0
        return DetectedChange(kind, self.current_percent, self.first_seen or timestamp, rate)


@dataclass
class ChangeDetector:
    """The tracks of one leaf, or of a whole plant."""

    tracks: dict[ChangeKind, ChangeTrack] = field(default_factory=dict)
    baseline_area: int = 0  # pixels of leaf to which the tracks' baselines refer
    is_outdated: bool = False  # whether another method measured those baselines

    @property
    def has_pending_change(self) -> bool:
        """Whether an event is due if the next frame confirms it."""
        return any(track.pending_frame_count > 0 for track in self.tracks.values())

    def detect_changes(
        self, timestamp: Timestamp, counts: PixelCounts, evidence: FrameEvidence
    ) -> list[DetectedChange]:
        """Record the leaf's `counts` in one frame, and return the changes that raise events."""
        leaf_area = counts.leaf_area
        if leaf_area <= evidence.noise_pixels:
            return []
        total_percents = {kind: _compute_total_percent(kind, counts) for kind in ChangeKind}
        for kind, track in self.tracks.items():  # a new class in the same colour is no change
            reclassified_area = int(counts.reclassified[_list_related_tissues(kind)].sum())
            shift_percent = 100 * reclassified_area / (self.baseline_area or leaf_area)
            track.baseline_percent = max(track.baseline_percent + shift_percent, 0)
        for kind in ChangeKind:
            track = ChangeTrack(total_percents[kind], rate_origin=(timestamp.clock, 0))
            self.tracks.setdefault(kind, track)
        self._rescale_baselines(leaf_area, is_aligned=evidence.is_aligned)
        if self.is_outdated:
            self._reset_baselines(counts, is_aligned=evidence.is_aligned)
        changes = []
        for kind, track in self.tracks.items():
            # Only a net gain counts, so movement is no change.
            related_area = int(counts.changed[list_related_kinds(kind)].sum())
            gain_percent = max(total_percents[kind] - track.baseline_percent, 0)
            percent_per_pixel = min(100 / leaf_area, gain_percent / max(related_area, 1))
            area_percent = int(counts.changed[kind]) * percent_per_pixel
            min_percent = self._compute_threshold(kind, leaf_area, evidence)
            persistent_percent = area_percent
            if evidence.is_sparse and area_percent >= min_percent + _IMMEDIATE_MARGIN_PERCENT:
                min_frame_count = 1
            elif not evidence.is_aligned:
                min_frame_count = _UNALIGNED_CONFIRMATION_FRAMES
            elif kind == ChangeKind.PEST:  # it moves, so no pixel of it persists
                min_frame_count = evidence.confirmation_frame_count
            else:
                min_frame_count = 1
                persistent_percent = 100 * counts.persistent[kind] / leaf_area
            due_count = track.update_area(timestamp, area_percent, persistent_percent, min_percent)
            if due_count >= min_frame_count:
                if not evidence.is_aligned:
                    track.first_seen = self._find_reported_onset(kind) or track.first_seen
                changes.append(track.report_change(kind, timestamp))
            if evidence.is_aligned and not related_area:
                track.baseline_percent = total_percents[kind]
        return changes

    def _find_reported_onset(self, kind: ChangeKind) -> Timestamp | None:
        """Return when a reported change of a kind related to `kind` was first seen, if any."""
        tracks = (self.tracks[related_kind] for related_kind in list_related_kinds(kind))
        return next((track.first_seen for track in tracks if track.reported_percent), None)

    def _reset_baselines(self, counts: PixelCounts, *, is_aligned: bool) -> None:
        """Move the difference between two methods into the baselines, so that it is no gain."""
        self.is_outdated = False
        for kind, track in self.tracks.items():
            kinds = list_related_kinds(kind)
            gain_percent = sum(self.tracks[related_kind].current_percent for related_kind in kinds)
            if is_aligned:
                recent_area = int((counts.changed - counts.persistent)[kinds].sum())
                gain_percent += 100 * recent_area / counts.leaf_area
            track.baseline_percent = max(_compute_total_percent(kind, counts) - gain_percent, 0)

    def _compute_threshold(
        self, kind: ChangeKind, leaf_area: int, evidence: FrameEvidence
    ) -> float:
        """Return the smallest percentage at which a change of `kind` raises an event."""
        min_percent = _MIN_PEST_PERCENT if kind == ChangeKind.PEST else _MIN_EVENT_PERCENT
        min_percent = max(min_percent, 100 * evidence.noise_pixels / leaf_area)
        if evidence.is_aligned:
            return min_percent
        # A reported yellow patch that has turned brown is not a new change.
        related_percent = sum(
            self.tracks[related_kind].reported_percent
            for related_kind in list_related_kinds(kind)
            if related_kind != kind
        )
        baseline_margin = _UNALIGNED_BASELINE_FRACTION * self.tracks[kind].baseline_percent
        return max(
            min_percent,
            _MIN_UNALIGNED_PERCENT + baseline_margin,
            _compute_repeat_threshold(related_percent),
        )

    def _rescale_baselines(self, leaf_area: int, *, is_aligned: bool) -> None:
        """Reduce the baselines, which are a smaller percentage of a leaf that has grown."""
        if is_aligned and 0 < self.baseline_area < leaf_area:
            for track in self.tracks.values():
                track.baseline_percent *= self.baseline_area / leaf_area
        self.baseline_area = max(self.baseline_area, leaf_area) if is_aligned else leaf_area


def list_related_kinds(kind: ChangeKind) -> list[ChangeKind]:
    """Return the kinds that one change of `kind` can pass through, including itself."""
    return list(DISCOLORATION_MARKS) if kind in DISCOLORATION_MARKS else [kind]


def _list_related_tissues(kind: ChangeKind) -> list[Tissue]:
    return [TISSUE_BY_KIND[related_kind] for related_kind in list_related_kinds(kind)]


def _compute_total_percent(kind: ChangeKind, counts: PixelCounts) -> float:
    return 100 * int(counts.tissue[_list_related_tissues(kind)].sum()) / counts.leaf_area


def _compute_repeat_threshold(reported_percent: float) -> float:
    return min(_REPEAT_RATIO * reported_percent, reported_percent + _REPEAT_INCREASE_PERCENT)
