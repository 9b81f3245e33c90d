"""`teach` without annotations: the viewer on a sample of photos, until a profile is saved.

The directory ``<profile>.marks`` holds the sample's results with their corrections, and a copy of
each corrected photo, so that a later session can continue with other photos.
"""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from leafscout.errors import LeafscoutError
from leafscout.execution.batch import ProgressCallback
from leafscout.execution.output_directory import OutputDirectory
from leafscout.execution.worker_pool import WorkerPool
from leafscout.io.files import claim_image_directory, write_atomically
from leafscout.io.photos.decoding import open_image
from leafscout.io.photos.discovery import PhotoFile
from leafscout.io.photos.indexed_images import read_indexed_image
from leafscout.io.photos.sources import PhotoArray, Photos, compute_photo_digest, gather_photos
from leafscout.io.tables.writing import build_typed_frame
from leafscout.severity.api import SeverityConfig, measure_batch
from leafscout.severity.corrections.edits import (
    Edit,
    Region,
    TissueName,
    get_edits_directory,
    store_edits,
)
from leafscout.severity.options import SeverityOptions
from leafscout.severity.profiles.api import COLUMN_DTYPES, TeachResult, sample_evenly
from leafscout.severity.profiles.profile import check_profile_path
from leafscout.severity.tissue.classes import MASK_BACKGROUND, MASK_HEALTHY, MASK_LESION
from leafscout.viewer.originals import has_content
from leafscout.viewer.server import serve_session
from leafscout.viewer.session import ViewerSession, find_workspace_type
from leafscout.viewer.severity.workspace import SeverityWorkspace

_MAX_OFFERED_PHOTOS = 100
_LEGACY_MARK_TISSUES: dict[int, TissueName] = {
    MASK_HEALTHY: "healthy",
    MASK_LESION: "necrotic",
    MASK_BACKGROUND: "background",
}


def teach_in_viewer(
    photos: Photos,
    profile_path: Path,
    options: SeverityOptions,
    workers: WorkerPool,
    on_page: Callable[[str], object],
    progress: ProgressCallback | None,
) -> TeachResult:
    """Serve the viewer on `photos` and the earlier marks, until the user saves the profile."""
    check_profile_path(profile_path)
    sample = sample_evenly(gather_photos(photos), _MAX_OFFERED_PHOTOS)
    marks_directory = claim_image_directory(Path(f"{profile_path.absolute()}.marks"))
    directory = marks_directory / "results"
    legacy_photos = _import_legacy_marks(marks_directory, directory)
    earlier_photos = [*legacy_photos.values(), *_copy_corrected_photos(directory)]
    new_photos = [
        _save_array(photo, marks_directory) if isinstance(photo, PhotoArray) else photo
        for photo in sample
        if compute_photo_digest(photo) not in legacy_photos
    ]
    photo_files = _merge_photos(new_photos, earlier_photos)
    measure_batch(
        photo_files, OutputDirectory(directory), SeverityConfig(options), workers, progress
    )
    session = ViewerSession(workers, None, can_start_jobs=False)
    session.profile_path = profile_path
    session.open_directory(directory)
    try:
        serve_session(session, on_page)
    finally:
        _copy_corrected_photos(directory)
    if session.saved_candidate is None:
        raise LeafscoutError(
            f"No profile was saved. Your marks are kept in {marks_directory}: teach again with "
            "the same output to continue."
        )
    table = build_typed_frame(session.saved_candidate.records, COLUMN_DTYPES)
    return TeachResult(profile_path, table, [])


def _import_legacy_marks(marks_directory: Path, directory: Path) -> dict[str, PhotoFile]:
    """Convert the masks of release 0.2 to edits, once; return its copies by original digest."""
    photos = {}
    for path in sorted(marks_directory.glob("photos/[!.]*.png")):
        with open_image(path) as image:
            name = PurePosixPath(str(image.info.get("Title", "")).replace("\\", "/")).name
        photo = PhotoFile(name or path.name, path)
        photos[path.stem] = photo
        digest = compute_photo_digest(photo)
        mask_path = marks_directory / "masks" / path.name
        if mask_path.exists() and not (get_edits_directory(directory) / f"{digest}.json").exists():
            marks = read_indexed_image(mask_path)
            edits: list[Edit] = [
                Region.from_mask(np.equal(marks, value), tissue, within_organs=False)
                for value, tissue in _LEGACY_MARK_TISSUES.items()
                if value in marks
            ]
            store_edits(directory, digest, photo.name, edits)
    return photos


def _copy_corrected_photos(directory: Path) -> list[PhotoFile]:
    """Keep a copy of each photo that has a verdict or edits, and return the copies."""
    if find_workspace_type(directory) is not SeverityWorkspace:
        return []
    workspace = SeverityWorkspace(directory)
    workspace.close()
    copies = []
    for entry in workspace.list_entries():
        photo = workspace.originals.photos.get(entry["file"])
        if photo and entry["is_by_user"]:
            digest = workspace.get_record(entry["id"])["digest"]
            copy = replace(
                photo, path=directory.parent / "originals" / f"{digest}{photo.path.suffix}"
            )
            if not copy.path.exists() and has_content(photo, digest):
                with write_atomically(copy.path) as temporary_path:
                    shutil.copyfile(photo.path, temporary_path)
            if copy.path.exists():
                copies.append(copy)
    return copies


def _save_array(photo: PhotoArray, marks_directory: Path) -> PhotoFile:
    path = marks_directory / "arrays" / f"{compute_photo_digest(photo)}.png"
    with write_atomically(path) as temporary_path:
        Image.fromarray(photo.rgb).save(temporary_path, compress_level=1)
    return PhotoFile(photo.name, path)


def _merge_photos(
    new_photos: Sequence[PhotoFile], earlier_photos: Sequence[PhotoFile]
) -> list[PhotoFile]:
    """Add the `earlier_photos` of other content to `new_photos`, under names that are free."""
    photos = {photo.name: photo for photo in new_photos}
    digests = set(map(compute_photo_digest, new_photos))
    for photo in earlier_photos:
        if (digest := compute_photo_digest(photo)) not in digests:
            name = f"earlier/{digest}/{photo.name}" if photo.name in photos else photo.name
            photos[name] = replace(photo, name=name)
            digests.add(digest)
    return list(photos.values())
