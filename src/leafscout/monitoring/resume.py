"""Reconciling a series' input frames with its history, without dropping any measurement.

A series is recomputed only if the input still holds every frame that it has results for.
Otherwise the stored results stay, failed frames are retried, and new frames are appended.
"""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from leafscout.errors import FAILURE_STATUSES, LeafscoutError
from leafscout.io.tables.dates import validate_time_span
from leafscout.monitoring.frame_sources import (
    SourceFrame,
    get_series_name,
    is_mostly_timed,
    sort_frames,
)
from leafscout.monitoring.history import History
from leafscout.monitoring.recording import SeriesRecorder
from leafscout.monitoring.records import FrameRecord
from leafscout.monitoring.tracking.tracker_state import convert_to_days

_LOG = logging.getLogger("leafscout")
_RECENT_FILE_COUNT = 400
_RETRIED_STATUSES = frozenset({"failed", "no_network"})


@dataclass(frozen=True)
class SeriesPlan:
    """The `frames` to append in order, and what is to be done to the history before that."""

    frames: list[SourceFrame]
    is_timed: bool
    obsolete_series: Sequence[str] = ()  # stored series to delete
    replaced_frame_count: int = 0  # failed rows to delete from the end; `frames` includes them
    retries: Sequence[tuple[FrameRecord, SourceFrame]] = ()  # failed rows to update in place


def group_stored_series(history: History, root_series: str) -> dict[str, list[str]]:
    """Map each series to the stored ones that belong to it, such as one per date directory."""
    groups: dict[str, list[str]] = {}
    for stored_series in history.list_series():
        for record in history.get_recent_frames(stored_series, 1):
            series = get_series_name(record["file"], root_series)
            groups.setdefault(series, []).append(stored_series)
    return groups


def list_recent_files(history: History, series: str) -> list[str]:
    """Return the latest file names of `series`, which help to decide the format of dates."""
    return [record["file"] for record in history.get_recent_frames(series, _RECENT_FILE_COUNT)]


def plan_series(
    recorder: SeriesRecorder,
    series: str,
    frames: Sequence[SourceFrame],
    stored_series: Sequence[str],
) -> SeriesPlan:
    """Decide which of all the input `frames` of `series` to process. Nothing is written."""
    records = [record for name in stored_series for record in recorder.history.get_frames(name)]
    missing_records = _select_missing_records(records, frames)
    if missing_records:
        return _plan_append(recorder, series, frames, records, missing_records)
    is_timed = is_mostly_timed(frames)
    if is_timed:
        validate_time_span({frame.file: frame.time for frame in frames if frame.time})
    ordered_frames = sort_frames(frames, is_timed=is_timed)
    is_prefix = (
        list(stored_series) == [series]
        and recorder.is_current(series)
        and recorder.history.is_timed(series, default=is_timed) == is_timed
        and len(records) <= len(frames)
        and all(
            _is_reusable(recorder, *pair) for pair in zip(records, ordered_frames, strict=False)
        )
    )
    if is_prefix:
        return SeriesPlan(ordered_frames[len(records) :], is_timed)
    return SeriesPlan(ordered_frames, is_timed, stored_series)


def is_new_frame(history: History, frame: SourceFrame) -> bool:
    """Return whether `frame` is absent from the history, in which a file name may recur."""
    for age, record in enumerate(history.get_file_frames(frame.file)):
        if record["digest"] == frame.digest and (
            age == 0
            or record["stamp"] == frame.stamp
            or (frame.time is not None and _has_time(record, frame.time))
        ):
            return False
    return True


def _select_missing_records(
    records: Sequence[FrameRecord], frames: Sequence[SourceFrame]
) -> list[FrameRecord]:
    """Return the `records` that cannot be recomputed from `frames`, each frame being used once."""
    digests = {frame.file: frame.digest for frame in frames}
    stored_files = {record["file"] for record in records}
    renamed_counts = Counter(
        (frame.digest, frame.stamp) for frame in frames if frame.file not in stored_files
    )
    missing_records = []
    for record in reversed(records):
        key = (record["digest"], record["stamp"])
        if record["status"] in FAILURE_STATUSES:
            continue
        if digests.get(record["file"]) == record["digest"]:
            del digests[record["file"]]
        elif renamed_counts[key]:
            renamed_counts[key] -= 1
        else:
            missing_records.append(record)
    return missing_records[::-1]


def _plan_append(
    recorder: SeriesRecorder,
    series: str,
    frames: Sequence[SourceFrame],
    records: Sequence[FrameRecord],
    missing_records: Sequence[FrameRecord],
) -> SeriesPlan:
    history = recorder.history
    if not all(map(recorder.has_same_options, {record["series"] for record in records})):
        raise LeafscoutError(
            f"{recorder.output_directory} holds frames of {series} that are missing, measured with "
            "other options. Use the same options, or choose another output directory."
        )
    frames_by_file = {frame.file: frame for frame in frames}
    _validate_unchanged_times(records, frames_by_file)
    moved_keys = {
        (record["digest"], record["stamp"])
        for record in records
        if not _is_present(record, frames_by_file)
    }
    retried_frames = _match_failed_records(records, frames_by_file)
    retried_files = {frame.file for frame in retried_frames.values()}
    new_frames = [
        frame
        for frame in frames
        if frame.file not in retried_files
        and is_new_frame(history, frame)
        and (frame.digest, frame.stamp) not in moved_keys
    ]
    _validate_no_edits(records, frames_by_file, {frame.file for frame in new_frames})
    _LOG.warning(
        "%s: %d measured frames were deleted or replaced, such as %s. Their results are kept. "
        "To measure only the present files, choose another output directory.",
        series,
        len(missing_records),
        missing_records[0]["file"],
    )
    is_timed = history.is_timed(series, default=is_mostly_timed(frames))
    replaced_frame_count = 0
    for index in reversed(range(len(records))):
        if records[index]["series"] != series:
            continue
        if index not in retried_frames or _precedes_last_time(retried_frames[index], records):
            break
        new_frames.append(retried_frames.pop(index))
        replaced_frame_count += 1
    return SeriesPlan(
        sort_frames(new_frames, is_timed=is_timed or is_mostly_timed(new_frames)),
        is_timed,
        replaced_frame_count=replaced_frame_count,
        retries=[(records[index], frame) for index, frame in retried_frames.items()],
    )


def _match_failed_records(
    records: Sequence[FrameRecord], frames: dict[str, SourceFrame]
) -> dict[int, SourceFrame]:
    """Map the index of each failed record to its frame: unchanged, renamed, or repaired."""
    last_indices = {record["file"]: index for index, record in enumerate(records)}
    renamed_frames = {
        (frame.digest, frame.stamp): frame
        for frame in frames.values()
        if frame.file not in last_indices
    }
    matched_frames = {}
    for index, record in enumerate(records):
        if record["status"] not in FAILURE_STATUSES:
            continue
        if renamed_frame := renamed_frames.pop((record["digest"], record["stamp"]), None):
            matched_frames[index] = renamed_frame
        elif record["file"] in frames and index == last_indices[record["file"]]:
            frame = frames[record["file"]]
            if frame.digest == record["digest"] or _is_repaired(index, records, frames):
                matched_frames[index] = frame
    return matched_frames


def _is_repaired(
    index: int, records: Sequence[FrameRecord], frames: dict[str, SourceFrame]
) -> bool:
    """Return whether the rewritten file of ``records[index]`` is that frame, and not a new one."""
    frame = frames[records[index]["file"]]
    if frame.time and records[index]["time"]:
        return _has_time(records[index], frame.time)
    if _precedes_last_time(frame, records):
        return True
    if frame.time and any(record["status"] == "ok" for record in records[index:]):
        return False
    for record in reversed(records[:index]):
        if record["status"] not in FAILURE_STATUSES and record["file"] in frames:
            return _is_present(record, frames)  # if not, the camera is reusing its file names
    return any(_is_present(record, frames) for record in records[index:])


def _precedes_last_time(frame: SourceFrame, records: Sequence[FrameRecord]) -> bool:
    """Return whether `frame` has a time before that of the last measured record."""
    for record in reversed(records):
        if frame.time and record["status"] == "ok" and record["time"]:
            last_time = datetime.fromisoformat(record["time"])
            return convert_to_days(frame.time) < convert_to_days(last_time)
    return False


def _validate_unchanged_times(
    records: Sequence[FrameRecord], frames: dict[str, SourceFrame]
) -> None:
    """Refuse a corrected time, since the rates that depend on it cannot be recomputed."""
    for record in records:
        if record["status"] != "ok" or not record["time"] or not _is_present(record, frames):
            continue
        frame = frames[record["file"]]
        if frame.time and frame.stamp == record["stamp"] and not _has_time(record, frame.time):
            raise LeafscoutError(
                f"{frame.file} was measured at {record['time']}, but its time is now "
                f"{frame.time.isoformat()}, and other frames of its series are missing. "
                "Restore the time, or choose another output directory."
            )


def _validate_no_edits(
    records: Sequence[FrameRecord], frames: dict[str, SourceFrame], new_files: set[str]
) -> None:
    """Refuse a replaced file that seems to be an edit of an old frame, and not a new frame."""
    present_indices = [index for index, record in enumerate(records) if _is_present(record, frames)]
    last_indices = {record["file"]: index for index, record in enumerate(records)}
    for file in sorted(new_files & last_indices.keys()):
        index = last_indices[file]
        record = records[index]
        if time := frames[file].time:
            is_edit = _has_time(record, time) and record["time"] != records[-1]["time"]
        else:
            is_edit = bool(present_indices) and present_indices[0] < index < present_indices[-1]
        if is_edit and record["status"] == "ok":
            raise LeafscoutError(
                f"{file} was edited after it and later frames were measured. Restore it, or "
                "choose another output directory to measure the series again."
            )


def _is_present(record: FrameRecord, frames: dict[str, SourceFrame]) -> bool:
    frame = frames.get(record["file"])
    return frame is not None and frame.digest == record["digest"]


def _is_reusable(recorder: SeriesRecorder, record: FrameRecord, frame: SourceFrame) -> bool:
    needs_mask = recorder.writes_masks and record["status"] == "ok"
    return (
        record["file"] == frame.file
        and record["digest"] == frame.digest
        and _has_time(record, frame.time)
        and record["status"] not in _RETRIED_STATUSES
        and not (needs_mask and not recorder.get_mask_path(frame.file).exists())
    )


def _has_time(record: FrameRecord, time: datetime | None) -> bool:
    """Compare times. If only one has a UTC offset, their local times are compared."""
    if time is None or record["time"] is None:
        return time is None and record["time"] is None
    stored_time = datetime.fromisoformat(record["time"])
    if stored_time.tzinfo and time.tzinfo:
        return stored_time == time
    return stored_time.replace(tzinfo=None) == time.replace(tzinfo=None)
