"""The public function of monitoring, which gives the curves and events of series of frames."""

import logging
import math
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from leafscout.arrays import IntArray
from leafscout.errors import FAILURE_STATUSES, LeafscoutError
from leafscout.execution.batch import ProgressCallback
from leafscout.execution.output_directory import OutputDirectory
from leafscout.execution.output_guard import guard_outputs
from leafscout.io.files import PathLike, claim_image_directory, get_state_directory
from leafscout.io.photos.discovery import PhotoFile
from leafscout.io.photos.sources import Photos, gather_photos
from leafscout.io.tables.writing import write_table
from leafscout.monitoring.frame_sources import (
    TimeTable,
    VideoSeries,
    create_source_frame,
    group_by_series,
    is_video,
)
from leafscout.monitoring.history import open_history
from leafscout.monitoring.notifications import Notifier
from leafscout.monitoring.recording import FrameCallback, SeriesRecorder
from leafscout.monitoring.records import EventRecord, FrameRecord, RunOptions
from leafscout.monitoring.report import plot_curves, write_report
from leafscout.monitoring.resume import group_stored_series, list_recent_files, plan_series
from leafscout.monitoring.tables import TABLE_NAMES, read_tables
from leafscout.monitoring.tracking.frame_measurement import FrameMeasurer
from leafscout.monitoring.watch_loop import watch_directory
from leafscout.reporting.notebook import TabularResult
from leafscout.severity.api import SeverityConfig
from leafscout.severity.options import Setting, SeverityOptions

_LOG = logging.getLogger("leafscout")


@dataclass(frozen=True, eq=False)
class MonitorResult(TabularResult):
    """The result of `monitor_series`. The tables' columns are described in ``docs/monitor.md``.

    Attributes
    ----------
    frames : pandas.DataFrame
        One row for each frame, as in ``series.csv``.
    leaves : pandas.DataFrame
        One row for each leaf in each frame, as in ``leaves.csv``.
    events : pandas.DataFrame
        One row for each event, as in ``events.csv``.
    unmatched_times : list of str
        The files in the table of times that match no frame.
    unnotified : int
        The number of addresses that could not be notified. The next run retries them.
    obsolete_failures : list of int
        The rows of `frames` that failed in an earlier run, and whose files have since been
        deleted or replaced. They do not affect the command's exit status.

    Examples
    --------
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> result = leafscout.monitor_series([draw_leaf(0, width=320).rgb], masks=True)
    >>> result.to_frame()["file"].tolist()
    ['0']
    >>> result.mask("0").shape
    (240, 320)
    """

    frames: pd.DataFrame
    leaves: pd.DataFrame
    events: pd.DataFrame
    unmatched_times: list[str]
    unnotified: int
    obsolete_failures: list[int]
    _output_directory: OutputDirectory = field(repr=False)

    def to_frame(self) -> pd.DataFrame:
        """Return a copy of `frames`."""
        return self.frames.copy()

    def plot(self, series: str | None = None) -> Figure:
        """Plot the curves of the report, as a Matplotlib figure.

        Parameters
        ----------
        series : str, optional
            A value in the column `series`. By default, the first with a measured frame.
        """
        measured_frames = self.frames[self.frames["status"] == "ok"]
        names = measured_frames["series"].unique().tolist()
        if series is None and names:
            series = names[0]
        if series not in names:
            raise LeafscoutError(
                f"series must be one of those with a measured frame, {names}, got {series!r}."
            )
        frames, leaves, events = (
            table[table["series"] == series]
            for table in (measured_frames, self.leaves, self.events)
        )
        return plot_curves(frames, leaves, events, is_timed=frames["rate_per"].iloc[0] == "day")

    def mask(self, file: str) -> IntArray:
        """Return the tissue mask of a measured frame, from a run with ``masks=True``.

        Parameters
        ----------
        file : str
            The frame's value in the column `file`.

        Returns
        -------
        numpy.ndarray
            The mask values of `measure_severity`, with the frame's shape (height, width).
        """
        return self._output_directory.read_indexed_image("masks", file)


def monitor_series(
    source: Photos,
    out: PathLike | None = None,
    *,
    times: PathLike | None = None,
    profile: PathLike | None = None,
    setting: Setting = "auto",
    masks: bool = False,
    every: int = 1,
    notify: str | Sequence[str] = (),
    watch: bool = False,
    stop: threading.Event | None = None,
    on_frame: FrameCallback | None = None,
    on_trouble: Callable[[str], object] = _LOG.warning,
    progress: ProgressCallback | None = None,
) -> MonitorResult:
    """Measure plants over time, and raise an event when they change.

    Parameters
    ----------
    source : path, or sequence of paths or arrays
        A directory of frames, in which each subdirectory is a series; a video; or the frames
        of one series, as files or as uint8 RGB arrays of shape (height, width, 3).
    out : path, optional
        The output directory, for the tables and the report. A run continues the series that
        are stored there.
    times : path, optional
        A table with the columns `file` and `time`. By default, times are read from EXIF or from
        the file names.
    profile : path, optional
        A profile from `teach_profile`, which defines what counts as disease.
    setting : {"auto", "plain", "field"}, default "auto"
        As for `measure_severity`. "plain" needs no download, but is less accurate.
    masks : bool, default False
        Whether to write each frame's tissue mask.
    every : int, default 1
        The interval, in frames, at which a video is sampled.
    notify : str or sequence of str, optional
        Apprise addresses to which events are sent.
    watch : bool, default False
        Whether to keep processing the new frames in the directory `source`. It requires `out`.
    stop : threading.Event, optional
        Ends `watch` when it is set.
    on_frame : callable, optional
        Called with each new frame's row and the list of its events' rows, as dictionaries.
    on_trouble : callable, optional
        Called with a message when an address cannot be notified. By default it is logged.
    progress : callable, optional
        Called with the number of processed frames and their total.

    Returns
    -------
    MonitorResult
        The frames, leaves and events of all the series, including those of earlier runs.

    Raises
    ------
    LeafscoutError
        If an option or `source` is invalid, or `out` holds the results of another source.

    Examples
    --------
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> healthy = draw_leaf(0, width=320).rgb
    >>> yellowed = healthy.copy()
    >>> yellowed[105:135, 145:175] = (205, 180, 55)
    >>> result = leafscout.monitor_series([healthy, yellowed, yellowed, yellowed])
    >>> result.events[["frame", "kind"]].to_dict("records")
    [{'frame': 3, 'kind': 'yellowing'}]
    """
    _validate_options(source, out, every, watch)
    config = SeverityConfig(SeverityOptions(setting=setting), profile)
    measurer = FrameMeasurer(config.profile, setting)
    output_directory = OutputDirectory(out)
    notifier = Notifier([notify] if isinstance(notify, str) else notify, on_trouble)
    options = RunOptions()
    if profile_description := config.description.get("profile"):
        options["profile"] = str(profile_description)
    if setting != "auto":
        options["setting"] = setting
    if every > 1:
        options["every"] = every
    counter = _FrameCounter(progress, on_frame)
    output_files = [*(f"{name}.csv" for name in TABLE_NAMES), "report.html"]
    with (
        guard_outputs(
            output_directory.path,
            "monitor",
            files=output_files if output_directory.is_persistent else (),
            directories=["masks"] if masks else (),
            inputs=[source, times, profile],
        ) as outputs,
        open_history(get_state_directory(outputs.path) / "monitor.sqlite") as history,
    ):
        claim_image_directory(outputs.path / "pictures")
        recorder = SeriesRecorder(
            history, outputs.path, measurer, options, masks, counter.count_frame
        )
        unmatched_files = []
        photos = None
        if watch:
            watch_directory(Path(str(source)), times, recorder, notifier, stop or threading.Event())
        elif is_video(source):
            unmatched_files = _record_video(Path(str(source)), times, every, recorder, counter)
        else:
            photos = gather_photos(source)
            unmatched_files = _record_photos(source, photos, times, recorder, counter)
        failed_address_count = notifier.deliver_all(history, outputs.path)
        tables = read_tables(history)
        if output_directory.is_persistent:
            for name, table in tables.items():
                write_table(table, outputs.path / f"{name}.csv")
            write_report(history, outputs.path, options)
    return MonitorResult(
        tables["series"],
        tables["leaves"],
        tables["events"],
        unmatched_files,
        failed_address_count,
        _list_obsolete_failures(tables["series"], photos) if photos else [],
        output_directory,
    )


def _validate_options(source: Photos, out: PathLike | None, every: int, watch: bool) -> None:
    if every < 1:
        raise LeafscoutError(f"every must be at least 1, got {every}.")
    if every > 1 and not is_video(source):
        raise LeafscoutError(f"every is {every}, but it applies only to a video. Omit it.")
    if watch and not (isinstance(source, str | os.PathLike) and Path(source).is_dir() and out):
        raise LeafscoutError("watch needs a source directory that exists, and an output directory.")


def _list_obsolete_failures(frames: pd.DataFrame, photos: Sequence[PhotoFile]) -> list[int]:
    """Return the indices of the failed `frames` that are not the last row of one of `photos`."""
    last_indices = {file: index for index, file in enumerate(frames["file"])}
    input_indices = {last_indices.get(photo.name) for photo in photos}
    return [
        index
        for index, status in enumerate(frames["status"])
        if status in FAILURE_STATUSES and index not in input_indices
    ]


@dataclass
class _FrameCounter:
    progress: ProgressCallback | None
    on_frame: FrameCallback | None
    processed_count: int = 0
    total_count: int = 0

    def count_frame(self, frame: FrameRecord, events: list[EventRecord]) -> None:
        self.processed_count += 1
        if self.progress and self.total_count:
            self.progress(self.processed_count, max(self.processed_count, self.total_count))
        if self.on_frame:
            self.on_frame(frame, events)


def _record_photos(
    source: Photos,
    photos: Sequence[PhotoFile],
    times_path: PathLike | None,
    recorder: SeriesRecorder,
    counter: _FrameCounter,
) -> list[str]:
    """Record every series of `source`. Return the files in `times_path` that match no frame."""
    time_table = TimeTable(times_path, [photo.name for photo in photos])
    if times_path is not None and not time_table.times:
        raise LeafscoutError(
            f"No row of {times_path} gives a frame's time. "
            "Its column `file` must match the frames' names."
        )
    root_series = recorder.register_source(source, photos)
    stored_series = group_stored_series(recorder.history, root_series)
    plans = {}
    for series, series_photos in group_by_series(photos, root_series).items():
        times = time_table.resolve_times(series_photos, list_recent_files(recorder.history, series))
        frames = [create_source_frame(photo, times) for photo in series_photos]
        plans[series] = plan_series(recorder, series, frames, stored_series.get(series, ()))
    counter.total_count = len(photos)
    counter.processed_count = len(photos) - sum(
        len(plan.frames) + len(plan.retries) for plan in plans.values()
    )
    for series, plan in plans.items():
        for name in plan.obsolete_series:
            recorder.reset_series(name)
        recorder.history.delete_last_frames(series, plan.replaced_frame_count)
        for failed_record, frame in plan.retries:
            recorder.retry_frame(failed_record, frame)
        recorder.record_frames(series, plan.frames, is_timed=plan.is_timed)
    return time_table.unmatched_files


def _record_video(
    path: Path,
    times_path: PathLike | None,
    every: int,
    recorder: SeriesRecorder,
    counter: _FrameCounter,
) -> list[str]:
    """Record the video at `path`. Return the files in `times_path` that match no frame."""
    history = recorder.history
    video = VideoSeries(path, times_path, every)
    series = recorder.register_source(path, [PhotoFile(f"{path.name}#0", path)])
    times = video.time_table.times
    inputs = [
        video.digest,
        recorder.writes_masks,
        {name: str(time) for name, time in times.items()},
    ]
    extent = {"first_frame": video.compute_first_frame_digest(), "size": path.stat().st_size}
    stored_inputs = history.get_setting("video")
    stored_extent = history.get_setting("video_extent") or {}
    is_longer_copy = (
        stored_extent.get("first_frame") == extent["first_frame"]
        and stored_extent["size"] <= extent["size"]
    )
    if stored_inputs and stored_inputs[0] != video.digest and not is_longer_copy:
        raise LeafscoutError(
            f"{recorder.output_directory} holds the results of another video named {path.name}. "
            "Choose another output directory."
        )
    if stored_inputs != inputs or not recorder.is_current(series):
        recorder.reset_series(series)
    history.set_setting("video", inputs)
    history.set_setting("video_extent", extent)
    counter.processed_count = history.count_frames(series)
    counter.total_count = math.ceil(video.frame_count / every)
    last_file = next((record["file"] for record in history.get_recent_frames(series, 1)), None)
    recorder.record_frames(series, video.read_frames(after_file=last_file), is_timed=bool(times))
    return video.time_table.unmatched_files
