"""The driver that takes a series' frames to the tracker, for the command and for the service.

It stores nothing: the caller keeps the serialised state between runs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from leafscout.errors import PhotoError
from leafscout.io.photos.decoding import Photo, read_photo
from leafscout.io.storage_errors import find_disk_full_error
from leafscout.monitoring.frame_sources import FRAME_SHORT_SIDE
from leafscout.monitoring.tracking.events import Event
from leafscout.monitoring.tracking.frame_measurement import FrameMeasurer
from leafscout.monitoring.tracking.reference_frame import WHOLE_PLANT
from leafscout.monitoring.tracking.series_tracker import SeriesTracker, TrackedFrame
from leafscout.monitoring.tracking.state_serialization import deserialize_state, serialize_state
from leafscout.monitoring.tracking.tracker_state import TrackerState

_NO_TIME_REASON = (
    "The other frames have times and this one has none. Give its time in the table of times."
)


@dataclass(frozen=True)
class FrameResult:
    """The outcome of one frame. `tracked_frame` is None unless `status` is ``"ok"``."""

    status: str
    reason: str = ""
    tracked_frame: TrackedFrame | None = None

    @property
    def severity_percent(self) -> float | None:
        """The severity of the whole plant, or None if the frame was not measured."""
        if self.tracked_frame is None:
            return None
        return self.tracked_frame.readings[WHOLE_PLANT].severity_percent

    @property
    def events(self) -> list[Event]:
        """The events that the frame raised."""
        return self.tracked_frame.events if self.tracked_frame else []


class SeriesDriver:
    """Processes the frames of one series in order.

    Parameters
    ----------
    state
        The result of `serialize_state` after the previous frame, or None for a new series.
    measurer
        The profile and setting to measure with. By default, those of `severity`.
    on_wrong_time
        Called when a frame shows that the time of the previous one was too far ahead.
    """

    def __init__(
        self,
        state: bytes | None,
        measurer: FrameMeasurer | None = None,
        *,
        on_wrong_time: Callable[[], object] | None = None,
    ) -> None:
        tracker_state = deserialize_state(state) if state else TrackerState()
        self._tracker = SeriesTracker(measurer or FrameMeasurer(), tracker_state)
        self._on_wrong_time = on_wrong_time

    def serialize_state(self) -> bytes:
        """Return the `state` with which another driver continues the series."""
        return serialize_state(self._tracker.state)

    def create_detached_driver(self) -> SeriesDriver:
        """Return a driver for one frame that is out of order, which leaves this one unchanged."""
        driver = SeriesDriver(None, self._tracker.measurer)
        driver._tracker.state = self._tracker.state.create_detached_state()
        return driver

    def process_file(self, path: Path, *, name: str, time: datetime | None = None) -> FrameResult:
        """Call `process_frame` on the photo at `path`."""
        load = partial(read_photo, path, short_side=FRAME_SHORT_SIDE)
        return self.process_frame(load, name=name, time=time, is_timed=time is not None)

    def process_frame(
        self, load: Callable[[], Photo], *, name: str, time: datetime | None, is_timed: bool
    ) -> FrameResult:
        """Decode the next frame with `load`, and track it.

        `time` is required if the series `is_timed`, and is otherwise ignored. A `PhotoError`
        becomes the result's status, unless a full disk caused it. Other errors propagate.
        """
        time = time if is_timed else None
        try:
            photo = load()
            if is_timed and time is None:
                return FrameResult("no_time", _NO_TIME_REASON)
            if time and self._on_wrong_time and self._tracker.state.is_last_time_outlier(time):
                self._on_wrong_time()
            return FrameResult("ok", tracked_frame=self._tracker.track_frame(name, photo, time))
        except PhotoError as error:
            if find_disk_full_error(error):
                raise
            return FrameResult(error.status, error.reason)
