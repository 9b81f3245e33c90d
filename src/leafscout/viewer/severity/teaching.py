"""Making a profile from the corrections, previewing its effect, and measuring again with it."""

import secrets
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from leafscout.errors import LeafscoutError
from leafscout.execution.batch import ProgressCallback
from leafscout.execution.output_directory import OutputDirectory
from leafscout.execution.worker_pool import WorkerPool
from leafscout.io.corrections import get_corrections_directory
from leafscout.io.photos.discovery import PhotoFile
from leafscout.severity.api import SeverityConfig, measure_batch
from leafscout.severity.corrections.replay import build_marks
from leafscout.severity.profiles.api import sample_evenly
from leafscout.severity.profiles.fitting import Marks, SampleRecord, fit_profile_to_photos
from leafscout.severity.profiles.profile import NetworkProfile, write_profile
from leafscout.severity.profiles.rating_fitting import MIN_RATING_COUNT
from leafscout.severity.publishing import COCO_FILE
from leafscout.viewer.severity.descriptions import GalleryEntry
from leafscout.viewer.severity.workspace import SeverityWorkspace

_PROFILE_FILE = "profile.json"
_MAX_TESTED_PHOTOS = 100
_MAX_SHOWN_CHANGES = 12


class _Change(TypedDict):
    """The severity of a photo that did not teach the profile, without it and with it."""

    id: str
    version: str
    file: str
    before: float
    after: float


@dataclass(frozen=True)
class Candidate:
    """A profile that is not applied yet."""

    profile: NetworkProfile
    records: list[SampleRecord]  # of the photos that taught it
    description: Mapping[str, object]  # for the page
    overlays: Mapping[str, bytes]  # JPEG files, by photo id


def fit_candidate(
    workspace: SeverityWorkspace, workers: WorkerPool, progress: ProgressCallback
) -> Candidate:
    """Fit a profile to the marks and ratings, and measure a sample of the other photos with it."""
    settings = workspace.require_settings()
    if settings.options.classifier != "network":
        raise LeafscoutError("A profile adapts the tissue network: measure without --classifier.")
    entries = [entry for entry in workspace.list_entries() if entry["status"] == "ok"]
    marks, ratings = _collect_annotations(workspace, entries)
    if not marks and len(ratings) < MIN_RATING_COUNT:
        raise LeafscoutError(
            "There is too little to teach from. Paint some tissue as healthy or diseased, or type "
            f"your figure for at least {MIN_RATING_COUNT} photos."
        )
    ids = {entry["file"]: entry["id"] for entry in entries}
    photos = [workspace.originals.require_photo(name) for name in ids if name in marks | ratings]
    profile, records = fit_profile_to_photos(
        photos, marks, ratings, settings.options, workers, progress
    )
    others = [
        entry
        for entry in entries
        if not entry["is_by_user"] and "severity_source" not in workspace.get_record(entry["id"])
    ]
    sample = sample_evenly(others, _MAX_TESTED_PHOTOS)
    changes, overlays = _measure_changes(workspace, sample, profile, workers, progress)
    differences = [change["after"] - change["before"] for change in changes]
    description = {
        "key": secrets.token_hex(8),
        "is_identity": profile.head.is_identity,
        "sources": [
            {"id": ids[record["file"]], "file": record["file"], "reason": record.get("reason", "")}
            for record in records
        ],
        "replaces": settings.description.get("profile"),
        "other_count": len(others),
        "tested_count": len(changes),
        "mean_change": statistics.fmean(differences or [0]),
        "changes": changes[:_MAX_SHOWN_CHANGES],
    }
    return Candidate(profile, records, description, overlays)


def apply_candidate(
    workspace: SeverityWorkspace,
    candidate: Candidate,
    workers: WorkerPool,
    progress: ProgressCallback,
) -> None:
    """Store the profile among the corrections, and measure all photos again with it."""
    settings = workspace.require_settings()
    if settings.masks == "":
        raise LeafscoutError("These results used masks from Python, so measure them again there.")
    entries = workspace.list_entries()
    photos = [workspace.originals.require_photo(entry["file"]) for entry in entries]
    profile_path = get_corrections_directory(workspace.directory) / _PROFILE_FILE
    with workspace.publish_lock:
        write_profile(profile_path, candidate.profile)
        result = measure_batch(
            photos,
            OutputDirectory(workspace.directory),
            SeverityConfig(settings.options, profile_path),
            workers,
            progress,
            command=settings.command,
            scale=settings.scale,
            classes=settings.classes,
            masks=settings.masks,
            mask_classes=settings.mask_classes,
            extra_files=settings.extra_files,
        )
        if COCO_FILE in settings.extra_files:
            result.write_coco(workspace.directory / COCO_FILE)


def _collect_annotations(
    workspace: SeverityWorkspace, entries: Sequence[GalleryEntry]
) -> tuple[dict[str, Marks], dict[str, float]]:
    """Return the marks and the typed severities, by photo name."""
    marks: dict[str, Marks] = {}
    ratings = {}
    for entry in entries:
        is_rated = entry["is_rated"]
        if entry["is_corrected"] and (photo := workspace.load_corrected_photo(entry["id"])):
            if (photo_marks := build_marks(photo.edits, photo.maps.photo_size)) is not None:
                marks[entry["file"]] = photo_marks
            is_rated |= all(
                organ.rating is not None and not organ.is_excluded for organ in photo.organs
            )
        if is_rated and entry["severity_percent"] is not None:
            ratings[entry["file"]] = entry["severity_percent"]
    return marks, ratings


def _measure_changes(
    workspace: SeverityWorkspace,
    entries: Sequence[GalleryEntry],
    profile: NetworkProfile,
    workers: WorkerPool,
    progress: ProgressCallback,
) -> tuple[list[_Change], dict[str, bytes]]:
    """Return the changes under `profile`, largest first, and the overlays of those shown."""
    settings = workspace.require_settings()
    photos: list[PhotoFile] = []
    for entry in entries:
        digest = workspace.get_record(entry["id"])["digest"]
        photos += filter(None, [workspace.originals.find_photo(entry["file"], digest)])
    if not photos:
        return [], {}
    directory = OutputDirectory(None)
    profile_path = Path(directory.path, _PROFILE_FILE)
    write_profile(profile_path, profile)
    config = SeverityConfig(settings.options, profile_path)
    table = measure_batch(photos, directory, config, workers, progress, scale=settings.scale).photos
    percents = table.set_index("file")["severity_percent"].dropna().to_dict()
    changes = [
        _Change(
            id=entry["id"],
            version=entry["version"],
            file=entry["file"],
            before=entry["severity_percent"] or 0,
            after=percents[entry["file"]],
        )
        for entry in entries
        if entry["file"] in percents
    ]
    changes.sort(key=lambda change: -abs(change["after"] - change["before"]))
    overlays = {
        change["id"]: (directory.path / "overlays" / f"{change['file']}.jpg").read_bytes()
        for change in changes[:_MAX_SHOWN_CHANGES]
    }
    return changes, overlays
