"""The `monitor` command."""

import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import leafscout
from leafscout.cli.app import OutOption, ProfileOption, app
from leafscout.cli.console import (
    exit_by_status,
    print_message,
    print_status_counts,
    print_unmatched_names,
    show_progress,
)
from leafscout.severity.options import Setting

if TYPE_CHECKING:
    from leafscout.monitoring.records import EventRecord, FrameRecord

_PRINTED_STATUSES = frozenset({"unreadable", "failed", "no_network", "no_time", "late"})


@app.command("monitor")
def run_monitor(
    source: Annotated[
        Path,
        typer.Argument(
            help="A video, or a directory of frames with a series in each subdirectory."
        ),
    ],
    out: OutOption,
    times: Annotated[
        Path | None,
        typer.Option(show_default="EXIF, or the names", help="A table of file and time."),
    ] = None,
    profile: ProfileOption = None,
    setting: Annotated[
        Setting, typer.Option(help="plain needs no download, but is less accurate.")
    ] = "auto",
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep processing the directory's new frames.")
    ] = False,
    notify: Annotated[
        list[str] | None,
        typer.Option(envvar="LEAFSCOUT_NOTIFY", help="An Apprise address to send events to."),
    ] = None,
    masks: Annotated[bool, typer.Option("--masks", help="Also write each frame's mask.")] = False,
    every: Annotated[int, typer.Option(min=1, help="Process every Nth frame of a video.")] = 1,
) -> None:
    """Monitor plants over time, and raise an event when they change."""
    if watch:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        print_message(f"Watching {source}. The report is {out / 'report.html'}. Stop with Ctrl-C.")
    with show_progress("Watching" if watch else "Monitoring") as progress:
        result = leafscout.monitor_series(
            source,
            out,
            times=times,
            profile=profile,
            setting=setting,
            masks=masks,
            every=every,
            notify=notify or (),
            watch=watch,
            on_frame=_print_frame_messages if watch else None,
            on_trouble=print_message,
            progress=progress,
        )
    print_message(f"Events: {len(result.events)}.")
    print_status_counts(result.frames, out)
    print_unmatched_names(result.unmatched_times, "files in the table of times")
    exit_by_status(result.frames.drop(index=result.obsolete_failures))
    if result.unnotified:
        raise typer.Exit(1)


def _print_frame_messages(frame: FrameRecord, events: list[EventRecord]) -> None:
    from leafscout.monitoring.notifications import format_event

    if frame["status"] in _PRINTED_STATUSES:
        print_message(f"{frame['file']}: {frame['reason']}")
    for event in events:
        print_message(format_event(event))
