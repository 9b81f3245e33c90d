"""Processing the frames that a camera writes to a directory, until stopped."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from leafscout.errors import LeafscoutError, OutputConflictError
from leafscout.io.files import PathLike
from leafscout.io.photos.discovery import PhotoFile, find_photos
from leafscout.io.storage_errors import describe_storage_error
from leafscout.monitoring.file_watcher import TIMEOUT_SECONDS, FileWatcher, MissingDirectoryError
from leafscout.monitoring.frame_sources import (
    SourceFrame,
    TimeTable,
    create_source_frame,
    group_by_series,
    is_mostly_timed,
    sort_frames,
)
from leafscout.monitoring.notifications import Notifier
from leafscout.monitoring.recording import SeriesRecorder
from leafscout.monitoring.report import write_report
from leafscout.monitoring.resume import is_new_frame, list_recent_files
from leafscout.monitoring.tables import TABLE_NAMES, write_history_table

_LOG = logging.getLogger("leafscout")
_POLL_SECONDS = 0.5
_IDLE_RATIO = 10  # idle time as a multiple of the time spent listing files or writing an output
_MISSING_DIRECTORY_TIMEOUT_SECONDS = 10.0


@dataclass
class _ThrottledOutput:
    """An output file that is rewritten when it is stale, for a bounded fraction of the time."""

    write: Callable[[], None]
    is_stale: bool = True
    has_failed: bool = False
    next_write_time: float = 0.0

    def refresh(self, *, force: bool = False) -> None:
        """Write the file. If it is locked or was edited, log that and retry at the next call."""
        start_time = time.monotonic()
        if not self.is_stale or (start_time < self.next_write_time and not force):
            return
        try:
            self.write()
            self.is_stale = False
        except (PermissionError, OutputConflictError) as error:
            if not self.has_failed:
                _LOG.warning(describe_storage_error(error) if isinstance(error, OSError) else error)
        self.has_failed = self.is_stale
        self.next_write_time = start_time + _IDLE_RATIO * (time.monotonic() - start_time)


@dataclass
class _FrameSource:
    """The new frames of a watched directory."""

    watcher: FileWatcher
    times_path: PathLike | None
    root_series: str
    first_failure_time: float | None = None

    def poll_frames(self) -> dict[str, list[SourceFrame]]:
        """Return the new frames by series.

        An error, such as a half-written table of times, is raised only after its timeout.
        """
        try:
            photos = self.watcher.poll_photos()
            frames = self._create_frames(photos) if photos else {}
        except LeafscoutError as error:
            self.first_failure_time = self.first_failure_time or time.monotonic()
            is_missing = isinstance(error, MissingDirectoryError)
            timeout_seconds = _MISSING_DIRECTORY_TIMEOUT_SECONDS if is_missing else TIMEOUT_SECONDS
            if time.monotonic() - self.first_failure_time >= timeout_seconds:
                raise
            return {}
        self.first_failure_time = None
        return frames

    def _create_frames(self, photos: Sequence[PhotoFile]) -> dict[str, list[SourceFrame]]:
        history = self.watcher.history
        time_table = TimeTable(self.times_path, self.watcher.names)
        frames: dict[str, list[SourceFrame]] = {}
        for series, series_photos in group_by_series(photos, self.root_series).items():
            times = time_table.resolve_times(series_photos, list_recent_files(history, series))
            for photo in series_photos:
                frame = create_source_frame(photo, times)
                if is_new_frame(history, frame):
                    guarded_frame = self.watcher.guard_frame(frame, photo.path)
                    frames.setdefault(series, []).append(guarded_frame)
                else:
                    self.watcher.ignore_frame(frame)
        return frames


def watch_directory(
    directory: Path,
    times_path: PathLike | None,
    recorder: SeriesRecorder,
    notifier: Notifier,
    stop: threading.Event,
) -> None:
    """Record, notify and write the outputs, until `stop` is set or the process is interrupted."""
    history = recorder.history
    output_directory = recorder.output_directory
    root_series = _register_directory(directory, times_path, recorder)
    source = _FrameSource(FileWatcher(directory, history), times_path, root_series)
    writers: list[Callable[[], None]] = [
        partial(write_history_table, history, output_directory, name) for name in TABLE_NAMES
    ]
    writers.append(partial(write_report, history, output_directory, recorder.options))
    outputs = [_ThrottledOutput(write) for write in writers]
    try:
        while not stop.is_set():
            start_time = time.monotonic()
            frames_by_series = source.poll_frames()
            idle_seconds = 0 if frames_by_series else _IDLE_RATIO * (time.monotonic() - start_time)
            for series, frames in frames_by_series.items():
                for output in outputs:
                    output.is_stale = True
                has_times = is_mostly_timed(frames)
                is_timed = history.is_timed(series, default=has_times)
                ordered_frames = sort_frames(frames, is_timed=is_timed or has_times)
                recorder.record_frames(series, ordered_frames, is_timed=is_timed)
            notifier.start_deliveries(history, output_directory)
            for output in outputs:
                output.refresh()
            stop.wait(max(_POLL_SECONDS, idle_seconds))
    except KeyboardInterrupt, LeafscoutError:
        history.rollback()
        for output in outputs:
            output.refresh(force=True)
        notifier.collect_deliveries(history)
        raise


def _register_directory(
    directory: Path, times_path: PathLike | None, recorder: SeriesRecorder
) -> str:
    """Validate the inputs before the first poll. Return the name of the root directory's series."""
    photos = find_photos(directory, required=False)
    TimeTable(times_path, [photo.name for photo in photos])
    if not all(map(recorder.has_same_options, recorder.history.list_series())):
        raise LeafscoutError(
            f"{recorder.output_directory} was measured with another profile. "
            "Use that profile, or choose another output directory."
        )
    return recorder.register_source(directory, photos)
