"""The HTML report of monitoring: the curves and events of each series."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from leafscout.io.tables.writing import build_typed_frame
from leafscout.monitoring.frame_sources import natural_sort_key
from leafscout.monitoring.history import History
from leafscout.monitoring.leaf_summary import LeafSummary, summarize_leaves
from leafscout.monitoring.records import EventRecord, FrameRecord, RunOptions
from leafscout.monitoring.tables import COLUMN_DTYPES, iterate_leaf_rows
from leafscout.reporting.pages import quote_relative_path, write_page
from leafscout.reporting.plots import GRAY, GREEN, ORANGE, NotebookFigure, encode_plot_url
from leafscout.severity.overlay import TISSUE_COLORS

# Limits for each series.
_MAX_CHANGES = 300
_MAX_LEAVES_WITH_CARDS = 8  # with more, the leaves' changes are summarised in a table
_MAX_PLOTTED_FRAMES = 1000
_MAX_PLOTTED_LEAF_FRAMES = 200
_MAX_FRAMES_WITH_MARKERS = 79

_MIN_AXIS_LIMIT = 5
_AXIS_HEADROOM_RATIO = 1.08
_PLOT_MARGINS = {
    "left": 0.07,
    "right": 0.98,
    "top": 0.93,
    "bottom": 0.11,
    "wspace": 0.3,
    "hspace": 0.14,
}
_LOCAL_TIME_LENGTH = len("2024-06-01T12:00:00")


class _Curve(NamedTuple):
    value_column: str
    rate_column: str
    title: str
    unit: str
    color: str


_CURVES = [
    _Curve("organ_pixels", "area_rate", "Plant area", "pixels", GREEN),
    _Curve("severity_percent", "severity_rate", "Severity", "%", ORANGE),
    _Curve("yellowing_depth", "yellowing_rate", "Depth of yellowing", "0 to 100", "#a88a00"),
]


@dataclass
class _StatusGroup:
    """The unmeasured frames of one status."""

    first_frame: FrameRecord
    frame_count: int = 0


@dataclass(frozen=True)
class _SeriesSection:
    """The template's values for one series."""

    name: str
    frame_count: int
    leaf_count: int
    event_count: int
    change_count: int
    last_event: EventRecord | None
    changes: list[list[EventRecord]]  # the events of those shown as cards, latest first
    leaf_summaries: list[LeafSummary]  # only for a tray
    status_groups: list[_StatusGroup]
    last_frame: FrameRecord | None  # that was measured
    overlay_path: str | None
    plot_url: str | None


def write_report(history: History, output_directory: Path, options: RunOptions) -> None:
    """Write ``report.html``, which links to the images in `output_directory`."""
    series_names = sorted(history.list_series(), key=natural_sort_key)
    write_page(
        output_directory / "report.html",
        "monitoring/templates/monitor.html",
        sections=[_create_section(history, series) for series in series_names],
        legend={tissue.name.lower(): color for tissue, color in TISSUE_COLORS.items()},
        options=options,
        quote_path=quote_relative_path,
    )


def _create_section(history: History, series: str) -> _SeriesSection:
    frame_count = history.count_frames(series)
    metadata = history.get_metadata(series)
    assert metadata is not None
    # The last measured frame of each bin is plotted; a fixed step could select only night frames.
    frames_by_bin: dict[int, FrameRecord] = {}
    status_groups: dict[str, _StatusGroup] = {}
    for index, frame in enumerate(history.get_frames(series)):
        if frame["status"] == "ok":
            frames_by_bin[index * _MAX_PLOTTED_FRAMES // frame_count] = frame
        else:
            status_groups.setdefault(frame["status"], _StatusGroup(frame)).frame_count += 1
    frames = list(frames_by_bin.values())
    events = list(history.get_events(series))
    leaf_summaries = summarize_leaves(history.get_frames(series), events)
    is_tray = len(leaf_summaries) > _MAX_LEAVES_WITH_CARDS
    changes: dict[int, list[EventRecord]] = {}
    for event in reversed(events):
        if not (is_tray and event["leaf"]):
            changes.setdefault(event["change"], []).insert(0, event)
    leaf_frame_step = 1 + len(frames) // _MAX_PLOTTED_LEAF_FRAMES
    leaf_rows = iterate_leaf_rows(reversed(frames[::-leaf_frame_step]))
    leaf_table = build_typed_frame(list(leaf_rows), COLUMN_DTYPES["leaves"])
    plot_url = None
    if frames:
        frame_table = build_typed_frame(frames, COLUMN_DTYPES["series"])
        event_table = pd.DataFrame(events, columns=["frame", "time"])
        figure = plot_curves(frame_table, leaf_table, event_table, is_timed=metadata["timed"])
        plot_url = encode_plot_url(figure)
    return _SeriesSection(
        name=series,
        frame_count=frame_count,
        leaf_count=len(leaf_summaries),
        event_count=len(events),
        change_count=len({event["change"] for event in events}),
        last_event=events[-1] if events else None,
        changes=list(changes.values())[:_MAX_CHANGES],
        leaf_summaries=leaf_summaries if is_tray else [],
        status_groups=list(status_groups.values()),
        last_frame=frames[-1] if frames else None,
        overlay_path=metadata.get("picture"),
        plot_url=plot_url,
    )


def plot_curves(
    frames: pd.DataFrame, leaves: pd.DataFrame, events: pd.DataFrame, *, is_timed: bool
) -> Figure:
    """Plot each of `_CURVES` above its rate."""
    figure = NotebookFigure(figsize=(12, 4.8))
    grid = figure.subplots(
        2, len(_CURVES), sharex=True, height_ratios=(2, 1), gridspec_kw=_PLOT_MARGINS
    )
    positions = _get_x_positions(frames, is_timed=is_timed)
    event_positions = _get_x_positions(events, is_timed=is_timed).drop_duplicates()
    marker = "." if len(frames) <= _MAX_FRAMES_WITH_MARKERS else None
    rate_label = "change a day" if is_timed else "change a frame"
    for (value_axes, rate_axes), curve in zip(grid.T, _CURVES, strict=True):
        if curve.value_column != "organ_pixels":
            _plot_leaves(value_axes, leaves, curve.value_column, is_timed=is_timed)
            _plot_event_markers(value_axes, event_positions)
        values = frames[curve.value_column].astype(float)
        value_axes.plot(positions, values, color=curve.color, marker=marker, linewidth=2)
        upper_limit = max(_MIN_AXIS_LIMIT, _AXIS_HEADROOM_RATIO * value_axes.dataLim.y1)
        value_axes.set(title=curve.title, ylabel=curve.unit, ylim=(0, upper_limit))
        rate_axes.axhline(0, color=GRAY, linewidth=0.6)
        rate_axes.plot(positions, frames[curve.rate_column], color=curve.color, linewidth=1.2)
        rate_axes.set(ylabel=rate_label, xlabel=None if is_timed else "frame")
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
    if is_timed:
        locator = dates.AutoDateLocator(maxticks=8, minticks=3)  # type: ignore[no-untyped-call]
        formatter = dates.ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
        grid[1, 0].xaxis.set(major_locator=locator, major_formatter=formatter)
    return figure


def _plot_leaves(axes: Axes, leaves: pd.DataFrame, column: str, *, is_timed: bool) -> None:
    if leaves["leaf"].nunique() > 1:
        values = leaves.pivot(index="frame", columns="leaf", values=column)
        positions = _get_x_positions(leaves.drop_duplicates("frame"), is_timed=is_timed)
        axes.plot(positions, values, color=GRAY, linewidth=0.6, alpha=0.4)


def _plot_event_markers(axes: Axes, positions: pd.Series) -> None:
    heights = [1] * len(positions)  # the top edge
    transform = axes.get_xaxis_transform()
    axes.plot(positions, heights, "v", color=GRAY, markersize=4, transform=transform, clip_on=False)


def _get_x_positions(rows: pd.DataFrame, *, is_timed: bool) -> pd.Series:
    """Return each row's local time, or its frame index if the series has no times."""
    if not is_timed:
        return rows["frame"].astype(float)
    return pd.to_datetime(rows["time"].astype(str).str[:_LOCAL_TIME_LENGTH], format="ISO8601")
