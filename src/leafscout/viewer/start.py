"""The start page: choosing directories, and running a first job on one."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from natsort import os_sorted

from leafscout.clustering.api import cluster_photos
from leafscout.errors import LeafscoutError
from leafscout.execution.batch import ProgressCallback
from leafscout.io.photos.discovery import PHOTO_SUFFIXES, is_ignored_name
from leafscout.io.photos.video import VIDEO_SUFFIXES
from leafscout.monitoring.api import monitor_series
from leafscout.severity.api import measure_severity
from leafscout.severity.options import Organ
from leafscout.viewer.groups import GroupsWorkspace
from leafscout.viewer.session import ViewerSession, find_workspace_type

_MAX_LISTED_ENTRIES = 2000
_LISTED_FILE_SUFFIXES = VIDEO_SUFFIXES | {".json"}


@dataclass(frozen=True)
class DirectoryListing:
    """A directory, for the page's chooser. All paths are absolute."""

    path: str
    parent: str | None
    roots: list[str]  # the home directory and the drives
    directories: list[str]
    files: list[str]  # videos and profiles
    photo_count: int  # without those of subdirectories
    has_results: bool


@dataclass(frozen=True)
class JobRequest:
    """The start form. An empty `profile`, `scale` or `grid` is not given."""

    job: Literal["severity", "cluster", "monitor"]
    photos: str
    output_directory: str
    organ: Organ = "leaf"
    profile: str = ""
    scale: str = ""
    grid: str = ""


def parse_path(text: str) -> Path:
    """Return the absolute path in `text`, which may be quoted as Windows' "Copy as path" does."""
    text = text.strip().strip('"')
    if not text or "\0" in text:
        raise LeafscoutError(f"{text!r} is not a path. Choose a directory.")
    return Path(os.path.abspath(os.path.expanduser(text)))  # noqa: PTH100, PTH111


def list_directory(text: str) -> DirectoryListing:
    """List the directory `text`, or its nearest existing ancestor; by default, the home."""
    path = parse_path(text) if text.strip() else Path.home()
    path = next((ancestor for ancestor in (path, *path.parents) if ancestor.is_dir()), Path.home())
    directories = []
    files = []
    photo_count = 0
    with os.scandir(path) as entries:
        for entry in entries:
            suffix = Path(entry.name).suffix.lower()
            with suppress(OSError):
                if is_ignored_name(entry.name):
                    continue
                if entry.is_dir():
                    directories.append(entry.path)
                elif suffix in _LISTED_FILE_SUFFIXES:
                    files.append(entry.path)
                elif suffix in PHOTO_SUFFIXES:
                    photo_count += 1
    return DirectoryListing(
        path=str(path),
        parent=str(path.parent) if path.parents else None,
        roots=[str(Path.home()), *getattr(os, "listdrives", lambda: ["/"])()],
        directories=os_sorted(directories)[:_MAX_LISTED_ENTRIES],
        files=os_sorted(files)[:_MAX_LISTED_ENTRIES],
        photo_count=photo_count,
        has_results=find_workspace_type(path) is not None,
    )


def run_first_job(session: ViewerSession, request: JobRequest, progress: ProgressCallback) -> None:
    """Run the job, and open its results in `session`."""
    photos = parse_path(request.photos)
    directory = parse_path(request.output_directory)
    profile = parse_path(request.profile) if request.profile.strip() else None
    worker_count = session.workers.count
    match request.job:
        case "severity":
            measure_severity(
                photos,
                directory,
                organ=request.organ,
                profile=profile,
                grid=request.grid.strip() or None,
                scale=request.scale.strip() or None,
                workers=worker_count,
                progress=progress,
            )
        case "cluster":
            join = directory if find_workspace_type(directory) is GroupsWorkspace else None
            cluster_photos(photos, directory, join=join, workers=worker_count, progress=progress)
        case "monitor":
            monitor_series(photos, directory, profile=profile, progress=progress)
    session.open_directory(directory)
