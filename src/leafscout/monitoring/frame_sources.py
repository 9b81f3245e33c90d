"""The frames to monitor: the series of each, its time, and their order."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NoReturn

from natsort import natsort_keygen, ns

from leafscout.errors import LeafscoutError, PhotoError
from leafscout.io.files import PathLike, compute_file_digest
from leafscout.io.photos.capture_times import read_exif_time, resolve_series_times
from leafscout.io.photos.decoding import Photo
from leafscout.io.photos.discovery import PhotoFile
from leafscout.io.photos.sources import PhotoArray, compute_photo_digest, load_photo
from leafscout.io.photos.video import VIDEO_SUFFIXES, MissingFrames, Video
from leafscout.io.tables.dates import TIME_COLUMNS, read_times, validate_time_span
from leafscout.io.tables.file_names import PhotoNameIndex
from leafscout.io.tables.path_times import remove_date_directories
from leafscout.io.tables.reading import FILE_COLUMN, read_table
from leafscout.monitoring.tracking.tracker_state import convert_to_days

FRAME_SHORT_SIDE = 900  # pixels; a frame with twice this or more is downscaled on decoding
natural_sort_key = natsort_keygen(alg=ns.IGNORECASE | ns.PATH)
_MAX_TIMED_VIDEO_FRAMES = 10**6


@dataclass(frozen=True)
class SourceFrame:
    """An input frame, which `load` decodes."""

    file: str
    digest: str
    time: datetime | None
    load: Callable[[], Photo]
    stamp: str = ""  # its file's size and modification time, which are cheaper than `digest`


class TimeTable:
    """The user's table of times, matched to the frame `names`. It is empty if `path` is None."""

    def __init__(self, path: PathLike | None, names: Sequence[str]) -> None:
        rows = [] if path is None else read_table(path, FILE_COLUMN, TIME_COLUMNS)
        self.times: dict[str, datetime] = {}
        self.unmatched_files: list[str] = []
        photo_names = PhotoNameIndex(names if rows else ())
        for row, time in zip(rows, read_times(rows), strict=True):
            if (name := photo_names.resolve_row(row)) is None:
                self.unmatched_files.append(row.get_text("file"))
            elif time and self.times.setdefault(name, time) != time:
                raise row.build_error(
                    f"{name} has another time in an earlier row. Keep one of them."
                )

    def resolve_times(
        self, photos: Sequence[PhotoFile], other_names: Iterable[str] = ()
    ) -> dict[str, datetime]:
        """Return the known times in one series, from the table, else from EXIF or the names.

        `other_names` are more frames of the series, which help to decide the format of dates.
        """
        times = {photo.name: self.times[photo.name] for photo in photos if photo.name in self.times}
        if any(time.tzinfo for time in self.times.values()):
            return times  # the camera's clock may be in another zone
        exif_times = {
            photo.name: read_exif_time(photo.path)
            for photo in photos
            if photo.name not in times and photo.page is None and not isinstance(photo, PhotoArray)
        }
        for name, time in _resolve_camera_times(exif_times, other_names).items():
            if time and name in exif_times:
                times[name] = time.replace(tzinfo=None) if self.times else time
        return times


def _resolve_camera_times(
    exif_times: dict[str, datetime | None], other_names: Iterable[str]
) -> dict[str, datetime | None]:
    """Complete `exif_times` from the file names, and from `other_names` if they are consistent."""

    def resolve_times(times: dict[str, datetime | None]) -> dict[str, datetime | None]:
        values = resolve_series_times(list(times), list(times.values()), validate_span=False)
        return dict(zip(times, values, strict=True))

    if not all(exif_times.values()):
        with suppress(LeafscoutError):
            return resolve_times(dict.fromkeys(other_names) | exif_times)
    return resolve_times(exif_times)


def is_video(source: object) -> bool:
    """Return whether `source` is a path with a video suffix, and is not a directory."""
    return (
        isinstance(source, str | os.PathLike)
        and Path(source).suffix.lower() in VIDEO_SUFFIXES
        and not Path(source).is_dir()
    )


def get_series_name(file: str, root_series: str) -> str:
    """Return the directory of `file` without its date components, or else `root_series`."""
    return remove_date_directories(file.rpartition("/")[0]) or root_series


def group_by_series(photos: Iterable[PhotoFile], root_series: str) -> dict[str, list[PhotoFile]]:
    """Group `photos` by series, in the natural order of the series' names."""
    groups = defaultdict(list)
    for photo in photos:
        groups[get_series_name(photo.name, root_series)].append(photo)
    return {series: groups[series] for series in sorted(groups, key=natural_sort_key)}


def create_source_frame(photo: PhotoFile, times: Mapping[str, datetime]) -> SourceFrame:
    """Identify the content of `photo` without decoding it."""
    load = partial(load_photo, photo, short_side=FRAME_SHORT_SIDE)
    stamp = read_file_stamp(photo.path)  # before the digest, so that no later write is missed
    return SourceFrame(photo.name, compute_photo_digest(photo), times.get(photo.name), load, stamp)


def read_file_stamp(path: Path) -> str:
    """Return the size and modification time of `path`, or "" if it does not exist."""
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"


def is_mostly_timed(frames: Sequence[SourceFrame]) -> bool:
    """Return whether the series is ordered by time. If not, its rates are per frame."""
    return 2 * len([frame for frame in frames if frame.time]) > len(frames)


def sort_frames(frames: Sequence[SourceFrame], *, is_timed: bool) -> list[SourceFrame]:
    """Sort by time if `is_timed`, with frames that have none last; otherwise naturally by name."""
    sorted_frames = sorted(frames, key=lambda frame: natural_sort_key(frame.file))
    if not is_timed:
        return sorted_frames
    return sorted(
        sorted_frames, key=lambda frame: convert_to_days(frame.time) if frame.time else float("inf")
    )


class VideoSeries:
    """The frames of a video at intervals of `step`, named as in ``clip.mp4#12``."""

    def __init__(self, path: Path, times_path: PathLike | None, step: int) -> None:
        if not path.exists():
            raise LeafscoutError(f"{path} does not exist. Give a video or a directory of frames.")
        self._video = Video(path)
        self._path = path
        self._step = step
        self.digest = compute_file_digest(path)
        self.frame_count = self._video.header_frame_count
        indices = range(min(self.frame_count, _MAX_TIMED_VIDEO_FRAMES) if times_path else 0)
        self.time_table = TimeTable(times_path, [self._format_name(index) for index in indices])
        validate_time_span(self.time_table.times)

    def compute_first_frame_digest(self) -> str:
        """Return the pixel digest of the first readable frame; raise if there is none."""
        for frame in self._video.read_frames():
            if not isinstance(frame, MissingFrames):
                return compute_photo_digest(
                    PhotoArray(self._path.name, self._path, frame.photo.rgb)
                )
        raise LeafscoutError(f"{self._path} has no frame that can be read. Copy it again.")

    def read_frames(self, *, after_file: str | None) -> Iterator[SourceFrame]:
        """Yield the frames after the one named `after_file`, and one for each missing run."""
        start = int(after_file.rpartition("#")[2]) + 1 if after_file else 0
        for frame in self._video.read_frames(start=start, step=self._step):
            load: Callable[[], Photo]
            if isinstance(frame, MissingFrames):
                name = self._format_name(frame.indices[0])
                load = partial(_raise_missing_frames, frame.indices)
            else:
                name = self._format_name(frame.index)
                load = partial(replace, frame.photo)
            yield SourceFrame(name, self.digest, self.time_table.times.get(name), load)

    def _format_name(self, index: int) -> str:
        return f"{self._path.name}#{index}"


def _raise_missing_frames(indices: range) -> NoReturn:
    subject = f"Frames {indices[0]} to {indices[-1]}" if len(indices) > 1 else f"Frame {indices[0]}"
    reason = f"{subject} cannot be decoded: the video is damaged or truncated. Copy it again."
    raise PhotoError("unreadable", reason)
