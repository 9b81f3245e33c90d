"""The results of `monitor`: each series' frames, curves, events and leaves."""

import hashlib
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path
from typing import override

import cv2

from leafscout.errors import FAILURE_STATUSES, LeafscoutError
from leafscout.execution.photo_locations import LOCATIONS_STATE, load_photo_locations
from leafscout.io.files import get_state_directory, get_state_path
from leafscout.io.photos.discovery import PhotoFile
from leafscout.io.photos.video import VIDEO_SUFFIXES
from leafscout.io.storage_errors import translate_storage_errors
from leafscout.monitoring.frame_sources import is_video, natural_sort_key
from leafscout.monitoring.history import FORMAT_VERSION, History, open_history
from leafscout.monitoring.leaf_summary import summarize_leaves
from leafscout.monitoring.records import EventRecord, FrameOverlay, FrameRecord
from leafscout.severity.overlay import encode_tissue_layer
from leafscout.viewer.originals import (
    Originals,
    encode_display_image,
    encode_original,
    has_content,
)
from leafscout.viewer.severity.descriptions import list_symptoms
from leafscout.viewer.workspace import Workspace

_CURVE_COLUMNS = ("severity_percent", "organ_pixels", "yellowing_depth")
_EVENT_COLUMNS = ("frame", "time", "leaf", "kind", "area_percent", "meaning")
_MAX_LEAF_CURVE_POINTS = 300
_MAX_LOADING_FRACTION = 0.2  # of the elapsed time
_ID_LENGTH = 16  # hexadecimal digits


@dataclass(frozen=True)
class _Series:
    name: str
    frames: list[FrameRecord]
    events: list[EventRecord]


class SeriesWorkspace(Workspace):
    """The output directory of `monitor`, which a watch may be adding to."""

    kind = "series"
    _next_refresh_time = 0.0

    def describe(self) -> Mapping[str, object]:
        """Return the names of the series that have frames."""
        self.refresh()
        series = [{"id": key, "name": series.name} for key, series in self._series.items()]
        return {"series": series, "symptoms": list_symptoms()}

    def describe_series(self, series_id: str) -> Mapping[str, object]:
        """Return the curves, events and leaves of one series."""
        series = self._get_series(series_id)
        frames = series.frames
        leaves = [
            {
                "leaf": summary.leaf,
                "severity_percent": summary.severity_percent,
                "onset": event and {"frame": event["frame"], "time": event["time"]},
                "kind": event and event["kind"],
            }
            for summary in summarize_leaves(frames, series.events)
            for event in [summary.first_event]
        ]
        return {
            "id": series_id,
            "frames": [
                {name: frame.get(name) for name in ("frame", "time", *_CURVE_COLUMNS)}
                for frame in frames
            ],
            "positions": _compute_positions(frames),
            "events": [
                {name: event.get(name) for name in _EVENT_COLUMNS} for event in series.events
            ],
            "leaves": leaves,
            "leaf_curves": _sample_leaf_curves(frames) if len(leaves) > 1 else {},
        }

    def describe_frame(self, series_id: str, index: int) -> Mapping[str, object]:
        """Return a frame's row, and its leaves' centres as fractions of its width and height."""
        frame = self._get_frame(series_id, index)
        overlay = self._read_overlay(frame)
        centers = {}
        if overlay:
            height, width = overlay.tissue.shape
            centers = {key: (x / width, y / height) for key, (x, y) in overlay.leaf_centers.items()}
        return {
            "record": {name: value for name, value in frame.items() if name != "leaves"},
            "version": _hash_value(frame),
            "has_photo": self._find_photo(frame) is not None,
            "has_overlay": overlay is not None,
            "leaf_centers": centers,
        }

    def encode_photo(self, series_id: str, index: int, *, is_full_size: bool) -> bytes | None:
        """Return a frame as a JPEG file, or None if its file is gone or has changed."""
        frame = self._get_frame(series_id, index)
        photo = self._find_photo(frame)
        if photo is None:
            return None
        if not is_video(photo.path):
            return encode_original(photo, is_full_size=is_full_size)
        capture = cv2.VideoCapture(str(photo.path), cv2.CAP_FFMPEG)
        capture.set(cv2.CAP_PROP_POS_FRAMES, int(frame["file"].rpartition("#")[2]))
        succeeded, bgr = capture.read()
        capture.release()
        if not succeeded:
            return None
        return encode_display_image(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), is_full_size=is_full_size)

    def encode_tissue(self, series_id: str, index: int) -> bytes | None:
        """Return a frame's tissue classes as a translucent PNG file, if they were stored."""
        overlay = self._read_overlay(self._get_frame(series_id, index))
        return encode_tissue_layer(overlay.tissue) if overlay else None

    @override
    def refresh(self) -> None:
        # A watch saves after every frame, and a long history is slow to read.
        with self._lock:
            if time.monotonic() >= self._next_refresh_time:
                start_time = time.monotonic()
                super().refresh()
                duration = time.monotonic() - start_time
                self._next_refresh_time = start_time + duration / _MAX_LOADING_FRACTION

    @property
    def _history_path(self) -> Path:
        return get_state_directory(self.directory) / "monitor.sqlite"

    @override
    def _list_watched_paths(self) -> Sequence[Path]:
        return [self._history_path, get_state_path(self.directory, LOCATIONS_STATE)]

    @override
    def _load(self) -> None:
        with self._read_history() as history:
            source = Path(history.get_setting("source") or "")
            all_series = [
                _Series(name, list(history.get_frames(name)), list(history.get_events(name)))
                for name in sorted(history.list_series(), key=natural_sort_key)
            ]
        self._series = {_hash_value(series.name): series for series in all_series if series.frames}
        names = [frame["file"] for series in all_series for frame in series.frames]
        photos = {name: _locate_frame(source, name) for name in names if source.is_absolute()}
        self.originals = Originals(photos | load_photo_locations(self.directory))

    @contextmanager
    def _read_history(self) -> Iterator[History]:
        """Open the history without writing to it, unless its format must be upgraded."""
        path = self._history_path
        with translate_storage_errors(path), closing(sqlite3.connect(path)) as connection:
            if connection.execute("PRAGMA user_version").fetchone()[0] == FORMAT_VERSION:
                yield History(connection)
                return
        with open_history(path) as history:
            yield history

    def _get_series(self, series_id: str) -> _Series:
        if series_id not in self._series:
            raise LeafscoutError("That series is no longer in the results.")
        return self._series[series_id]

    def _get_frame(self, series_id: str, index: int) -> FrameRecord:
        frames = self._get_series(series_id).frames
        if index >= len(frames):
            raise LeafscoutError(f"The series has {len(frames)} frames, and no frame {index}.")
        return frames[index]

    def _read_overlay(self, frame: FrameRecord) -> FrameOverlay | None:
        if frame["status"] != "ok":
            return None
        with self._read_history() as history:
            return history.get_overlay(frame["series"], frame["frame"])

    def _find_photo(self, frame: FrameRecord) -> PhotoFile | None:
        photo = self.originals.photos.get(frame["file"])
        is_readable = frame["status"] not in FAILURE_STATUSES
        return photo if is_readable and photo and has_content(photo, frame["digest"]) else None


def _locate_frame(source: Path, name: str) -> PhotoFile:
    """Return the file of the frame `name`, from the directory, video or file `source`."""
    file_name, _, page = name.rpartition("#")
    if not page.isdecimal():
        return PhotoFile(name, source / name)
    if file_name != source.name:
        return PhotoFile(name, source / file_name, page=int(page))
    is_video_frame = source.suffix.lower() in VIDEO_SUFFIXES
    return PhotoFile(name, source, page=None if is_video_frame else int(page))


def _compute_positions(frames: Sequence[FrameRecord]) -> list[float]:
    """Return each frame's position on the time axis, in seconds or else as its index.

    A frame that has no valid time shares the position of the measured frame before it.
    """
    times = {
        index: datetime.fromisoformat(frame["time"])
        for index, frame in enumerate(frames)
        if frame["time"] and frame["rate_per"] == "day" and frame["status"] != "wrong_time"
    }
    seconds = {
        index: value.replace(tzinfo=value.tzinfo or UTC).timestamp()
        for index, value in times.items()
    }
    if len(set(seconds.values())) < 2:
        return [float(index) for index in range(len(frames))]
    first_time = next(iter(seconds.values()))
    return list(accumulate((seconds.get(index, first_time) for index in range(len(frames))), max))


def _sample_leaf_curves(frames: Sequence[FrameRecord]) -> dict[int, dict[str, list[object]]]:
    """Return the columns `frame` and `_CURVE_COLUMNS` of each leaf, in a sample of `frames`."""
    measured_frames = [frame for frame in frames if frame.get("leaves")]
    step = len(measured_frames) // _MAX_LEAF_CURVE_POINTS + 1
    curves: dict[int, dict[str, list[object]]] = defaultdict(lambda: defaultdict(list))
    for frame in reversed(measured_frames[::-step]):
        for leaf in frame["leaves"]:
            curves[leaf["leaf"]]["frame"].append(frame["frame"])
            for name in _CURVE_COLUMNS:
                curves[leaf["leaf"]][name].append(leaf.get(name))
    return curves


def _hash_value(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:_ID_LENGTH]
