"""Recording of the driver's results in the history, with their images and masks."""

import itertools
import logging
import os
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import cast

from leafscout.errors import FAILURE_STATUSES, LeafscoutError
from leafscout.execution.tasks import TaskRecord, run_task
from leafscout.imaging.resizing import resize_labels
from leafscout.io.photos.discovery import PhotoFile
from leafscout.io.photos.indexed_images import write_indexed_image
from leafscout.io.photos.sources import compute_photo_digest
from leafscout.monitoring.change_numbers import find_change_number
from leafscout.monitoring.driver import FrameResult, SeriesDriver
from leafscout.monitoring.frame_sources import SourceFrame, get_series_name
from leafscout.monitoring.history import History
from leafscout.monitoring.records import (
    EventRecord,
    FrameOverlay,
    FramePosition,
    FrameRecord,
    ReadingRecord,
    RunOptions,
    SeriesMetadata,
)
from leafscout.monitoring.tracking.events import Event
from leafscout.monitoring.tracking.frame_measurement import FrameMeasurer
from leafscout.monitoring.tracking.readings import Reading
from leafscout.monitoring.tracking.reference_frame import WHOLE_PLANT
from leafscout.monitoring.tracking.series_tracker import ALGORITHM_VERSION, TrackedFrame
from leafscout.reporting.image_encoding import write_jpeg
from leafscout.severity.overlay import draw_tissue
from leafscout.severity.tissue.classes import MASK_COLORS, MASK_VALUES

type FrameCallback = Callable[[FrameRecord, list[EventRecord]], object]

_UNTRACKED_STATUSES = FAILURE_STATUSES | {"no_time", "late"}  # they do not advance the clock
_LOG = logging.getLogger("leafscout")
_FRAMES_PER_SAVE = 100
_DEFAULT_ALGORITHM_VERSION = 1  # of a stored series that names none
_WRONG_TIME_REASON = (
    "The frame's time is far ahead of the frames after it. Check the camera's clock."
)


class FrameChangedError(LeafscoutError):
    """Raised by `SourceFrame.load` to have a frame skipped, as its file is being written."""


@dataclass(frozen=True)
class SeriesRecorder:
    """Adds frames to the history in `output_directory`."""

    history: History
    output_directory: Path
    measurer: FrameMeasurer
    options: RunOptions
    writes_masks: bool
    on_frame: FrameCallback

    def register_source(self, source: object, photos: Sequence[PhotoFile]) -> str:
        """Refuse the history of another source. Return the name of the root directory's series.

        A source that has moved is recognised by a frame's digest, since cameras reuse names.
        """
        history = self.history
        path = Path(source).resolve() if isinstance(source, str | os.PathLike) else Path("frames")
        has_moved = history.get_setting("source") not in (None, str(path))
        if has_moved and not any(map(self._is_recorded, photos)):
            raise LeafscoutError(
                f"{self.output_directory} holds the results of other frames. "
                "Choose another output directory."
            )
        history.set_setting("source", str(path))
        if not history.get_setting("top"):
            name = path.name or "frames"
            is_name_used = any(get_series_name(photo.name, "") == name for photo in photos)
            history.set_setting("top", "." if is_name_used else name)
        return str(history.get_setting("top"))

    def has_same_options(self, series: str) -> bool:
        """Return whether `series` is stored, and was measured with `options` at any setting."""
        metadata = self.history.get_metadata(series)
        if metadata is None:
            return False
        return _normalize_options(metadata["options"]) == _normalize_options(self.options)

    def is_current(self, series: str) -> bool:
        """Return whether `series` is stored, with these options and this algorithm version."""
        return self._has_same_method(series) and self.has_same_options(series)

    def reset_series(self, series: str) -> None:
        """Delete the results of `series`, all of which the caller is about to recompute."""
        if not self._has_same_method(series):
            self.history.mark_frames_notified(series)
        for path in self.output_directory.glob(f"{_compute_image_prefix(series)}-*"):
            path.unlink()
        self.history.delete_series(series)

    def get_mask_path(self, file: str) -> Path:
        """Return the path of the mask of the frame `file`."""
        return self.output_directory / "masks" / f"{file}.png"

    def record_frames(self, series: str, frames: Iterable[SourceFrame], *, is_timed: bool) -> None:
        """Append `frames` in order. An interrupted run resumes from the last save."""
        history = self.history
        on_wrong_time = partial(self._mark_wrong_time, series)
        driver = SeriesDriver(history.get_state(series), self.measurer, on_wrong_time=on_wrong_time)
        metadata = history.get_metadata(series) or SeriesMetadata(
            timed=is_timed, options=self.options, algorithm=ALGORITHM_VERSION
        )
        metadata["options"] = self.options
        indexed_frames = enumerate(_prefetch_photos(frames), history.count_frames(series))
        while True:
            unsaved_count = 0
            last_tracked_frame = None
            for index, frame in itertools.islice(indexed_frames, _FRAMES_PER_SAVE):
                result = _run_driver(driver, frame, is_timed=is_timed)
                record = _create_frame_record(series, index, frame, result, is_timed=is_timed)
                history.add_frame(record)
                self._record_outputs(record, result)
                last_tracked_frame = result.tracked_frame or last_tracked_frame
                unsaved_count += 1
            if last_tracked_frame:
                metadata["picture"] = self._write_overlay(series, last_tracked_frame)
            history.save_series(series, metadata, driver.serialize_state())
            if unsaved_count < _FRAMES_PER_SAVE:
                return

    def retry_frame(self, failed_record: FrameRecord, frame: SourceFrame) -> None:
        """Replace `failed_record`, which later frames follow, by measuring `frame` on its own."""
        series = failed_record["series"]
        is_timed = self.history.is_timed(series, default=False)
        driver = SeriesDriver(
            self.history.get_state(series), self.measurer
        ).create_detached_driver()
        result = _run_driver(driver, frame, is_timed=is_timed)
        index = failed_record["frame"]
        record = _create_frame_record(series, index, frame, result, is_timed=is_timed)
        self.history.update_frame(record)
        self._record_outputs(record, result)

    def _has_same_method(self, series: str) -> bool:
        metadata = self.history.get_metadata(series)
        return (
            metadata is not None
            and metadata.get("algorithm", _DEFAULT_ALGORITHM_VERSION) == ALGORITHM_VERSION
            and metadata["options"].get("setting") == self.options.get("setting")
        )

    def _is_recorded(self, photo: PhotoFile) -> bool:
        record = self.history.get_last_frame(photo.name)
        return record is not None and record["digest"] == compute_photo_digest(photo)

    def _record_outputs(self, record: FrameRecord, result: FrameResult) -> None:
        """Store the frame's events, overlay and mask, and call `on_frame`."""
        events = [
            self._record_event(event, index, record) for index, event in enumerate(result.events)
        ]
        if frame := result.tracked_frame:
            tissue = frame.reference.counted_tissue
            overlay = FrameOverlay(tissue, frame.reference.compute_leaf_centers())
            self.history.set_overlay(record["series"], record["frame"], overlay)
            if self.writes_masks:
                mask = resize_labels(MASK_VALUES[tissue], frame.photo_size)
                write_indexed_image(self.get_mask_path(record["file"]), mask, MASK_COLORS)
        self.on_frame(record, events)

    def _mark_wrong_time(self, series: str) -> None:
        """Remove the figures of the last frame that advanced the clock."""
        for record in self.history.get_recent_frames(series, _FRAMES_PER_SAVE):
            if record["status"] not in _UNTRACKED_STATUSES:
                # mypy cannot rule out undeclared keys in an unpacked TypedDict.
                self.history.update_frame(
                    {
                        **_get_position(record),  # type: ignore[typeddict-item]
                        "digest": record["digest"],
                        "stamp": record["stamp"],
                        "status": "wrong_time",
                        "reason": _WRONG_TIME_REASON,
                    }
                )
                _LOG.warning("%s: %s", record["file"], _WRONG_TIME_REASON)
                return

    def _record_event(self, event: Event, event_index: int, frame: FrameRecord) -> EventRecord:
        stem = f"{_compute_image_prefix(frame['series'])}-{frame['frame']}-{event_index}"
        record: EventRecord = {
            **_get_position(frame),
            "name": f"{frame['file']}|{frame['digest']}|{event.leaf}|{event.kind}",
            "change": 0,
            "change_key": event.change_key,
            "leaf": event.leaf,
            "kind": event.kind,
            "area_percent": event.area_percent,
            "colour": event.color,
            "rate": event.rate,
            "first_file": event.first_seen.file,
            "first_time": event.first_seen.time,
            "summary": event.summary,
            "meaning": event.meaning,
            "before": f"{stem}-before.jpg",
            "after": f"{stem}-after.jpg",
        }
        record["change"] = find_change_number(record, self.history.get_events(frame["series"]))
        write_jpeg(self.output_directory / record["before"], event.before)
        write_jpeg(self.output_directory / record["after"], event.after)
        self.history.add_event(record)
        return record

    def _write_overlay(self, series: str, frame: TrackedFrame) -> str:
        """Write the overlay of a series' last frame, and return its relative path."""
        relative_path = f"{_compute_image_prefix(series)}-latest.jpg"
        leaf_centers = frame.reference.compute_leaf_centers()
        overlay = draw_tissue(frame.preview, frame.reference.counted_tissue, leaf_centers)
        write_jpeg(self.output_directory / relative_path, overlay)
        return relative_path


class _DriverRecord(TaskRecord, total=False):
    result: FrameResult


def _run_driver(driver: SeriesDriver, frame: SourceFrame, *, is_timed: bool) -> FrameResult:
    """Process `frame`. An unexpected error becomes the status `failed`, and the run continues."""

    def process_frame(frame: SourceFrame) -> _DriverRecord:
        result = driver.process_frame(
            frame.load, name=frame.file, time=frame.time, is_timed=is_timed
        )
        return {"result": result}

    record = run_task(process_frame, frame)
    return record.get("result") or FrameResult(record["status"], record["reason"])


def _create_frame_record(
    series: str, index: int, frame: SourceFrame, result: FrameResult, *, is_timed: bool
) -> FrameRecord:
    record: FrameRecord = {
        "series": series,
        "file": frame.file,
        "time": frame.time.isoformat() if frame.time else None,
        "frame": index,
        "rate_per": "day" if is_timed else "frame",
        "digest": frame.digest,
        "stamp": frame.stamp,
        "status": result.status,
        "reason": result.reason,
    }
    if result.tracked_frame is None:
        return record
    readings = result.tracked_frame.readings
    return {
        **record,
        **_convert_reading(readings[WHOLE_PLANT]),
        "flags": ";".join(dict.fromkeys(result.tracked_frame.flags)),
        "leaves": [
            {"leaf": leaf, **_convert_reading(reading)}
            for leaf, reading in readings.items()
            if leaf != WHOLE_PLANT
        ],
    }


def _convert_reading(reading: Reading) -> ReadingRecord:
    return cast(ReadingRecord, asdict(reading))


def _get_position(record: FrameRecord) -> FramePosition:
    return {
        "series": record["series"],
        "file": record["file"],
        "time": record["time"],
        "frame": record["frame"],
        "rate_per": record["rate_per"],
    }


def _normalize_options(options: RunOptions) -> RunOptions:
    """Reduce the option `profile`, ``name (digest)``, to its digest, and blank `setting`."""
    return {**options, "profile": options.get("profile", "").rpartition(" ")[2], "setting": ""}


def _prefetch_photos(frames: Iterable[SourceFrame]) -> Iterator[SourceFrame]:
    """Yield each frame once it is decoded, while the next is decoded on another thread."""
    with ThreadPoolExecutor(1) as pool:
        submissions = ((frame, pool.submit(frame.load)) for frame in frames)
        queue = deque(itertools.islice(submissions, 1))
        while queue:
            queue.extend(itertools.islice(submissions, 1))
            frame, future = queue.popleft()
            if not isinstance(future.exception(), FrameChangedError):
                yield replace(frame, load=future.result)


def _compute_image_prefix(series: str) -> str:
    """Return the start of the relative paths of the images of `series`."""
    return f"pictures/{zlib.crc32(ascii(series).encode()):08x}"
