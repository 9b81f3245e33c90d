"""A summary of each leaf of a series, to show which were affected first and worst."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from leafscout.monitoring.records import EventRecord, FrameRecord


@dataclass
class LeafSummary:
    """The course of one numbered leaf."""

    leaf: int
    severity_percent: float = 0.0  # in the last frame that measured it
    peak_rate: float | None = None  # its highest `severity_rate`
    first_event: EventRecord | None = None
    last_event: EventRecord | None = None


def summarize_leaves(
    frames: Iterable[FrameRecord], events: Iterable[EventRecord]
) -> list[LeafSummary]:
    """Summarise one series' `frames` and `events`, both in order.

    The leaves are sorted by the frame of their first change, and then by falling severity.
    """
    summaries: dict[int, LeafSummary] = {}
    frame_indices: dict[tuple[str, str | None], int] = {}
    for frame in frames:
        frame_indices.setdefault((frame["file"], frame["time"]), frame["frame"])
        for record in frame.get("leaves", ()):
            summary = summaries.setdefault(record["leaf"], LeafSummary(record["leaf"]))
            summary.severity_percent = record["severity_percent"]
            rate = record["severity_rate"]
            if rate is not None and (summary.peak_rate is None or rate > summary.peak_rate):
                summary.peak_rate = rate
    for event in events:
        if event["leaf"] in summaries:
            summary = summaries[event["leaf"]]
            summary.first_event = summary.first_event or event
            summary.last_event = event

    def get_sort_key(summary: LeafSummary) -> tuple[float, float]:
        onset_index = math.inf
        if event := summary.first_event:
            onset_index = frame_indices.get(
                (event["first_file"], event["first_time"]), event["frame"]
            )
        return onset_index, -summary.severity_percent

    return sorted(summaries.values(), key=get_sort_key)
