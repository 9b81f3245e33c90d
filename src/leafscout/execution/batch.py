"""Resumable batches: a photo is processed once per content, options and algorithm version."""

import errno
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from leafscout.errors import FAILURE_STATUSES
from leafscout.execution.digests import DigestResolver
from leafscout.execution.output_guard import OutputGuard
from leafscout.execution.result_cache import ResultCache
from leafscout.execution.tasks import Task, TaskRecord
from leafscout.execution.worker_pool import WorkerPool
from leafscout.io.files import claim_image_directory, get_state_directory, write_bytes
from leafscout.io.photos.discovery import PhotoFile

# Called with the number of photos completed and the total number.
ProgressCallback = Callable[[int, int], None]

# Write errors that a photo's name causes. Any other is a storage fault, and stops the batch.
_FILE_NAME_ERRNOS = frozenset(
    {errno.ENAMETOOLONG, errno.EINVAL, errno.EILSEQ, errno.EEXIST, errno.ENOTDIR, errno.EISDIR}
)


@dataclass(frozen=True)
class PhotoInput:
    """A photo together with a further input of its own, such as a mask.

    Attributes
    ----------
    item
        What the task receives in place of the photo. It has the photo's name.
    digest
        A hash of the further input, which becomes part of the photo's cache key.
    preserved_images
        The subdirectories in which the photo's image is that input, and so is not written.
    """

    item: PhotoFile
    digest: str = ""
    preserved_images: tuple[str, ...] = ()


def run_batch[Record: TaskRecord](
    task: Task[PhotoFile, Record],
    photos: Sequence[PhotoFile],
    *,
    outputs: OutputGuard,
    job: str,
    algorithm_version: str,
    options: Mapping[str, object],
    image_suffixes: Mapping[str, str],
    workers: WorkerPool,
    photos_per_worker: int,
    uses_gpu: Callable[[], bool] | None = None,
    progress: ProgressCallback | None = None,
    photo_inputs: Mapping[str, PhotoInput] | None = None,
) -> list[Record]:
    """Return the record of each photo, running `task` only where none is cached.

    Parameters
    ----------
    task
        Returns a photo's record, which must be JSON data apart from its `images`.
    photos
        The photos, with distinct names.
    outputs
        The guard of the output directory, which holds the images and the cache.
    job
        The name of the cache file.
    algorithm_version, options
        All that determines a record besides the photo's content.
    image_suffixes
        The file suffix for each subdirectory that the task has images for.
    workers
        The processes that run the task.
    photos_per_worker, uses_gpu
        See `WorkerPool.run`.
    progress
        Called once with the number of cached photos, then after each computed photo.
    photo_inputs
        By photo name, for the photos that have a further input.

    Returns
    -------
    list
        The records in the order of `photos`, with `file`, `digest` and `pictures` added. Failed
        and `provisional` records are not cached.

    Raises
    ------
    OutputConflictError
        Before any task runs, if an image that would be replaced was modified.
    """
    for directory_name in image_suffixes:
        claim_image_directory(outputs.path / directory_name)
    options_key = json.dumps([algorithm_version, options], sort_keys=True)
    cache_path = get_state_directory(outputs.path) / f"{job}.sqlite"
    records: dict[str, Record] = {}
    photos_by_name = {photo.name: photo for photo in photos}
    inputs = {photo.name: PhotoInput(photo) for photo in photos} | dict(photo_inputs or {})

    def report_progress() -> None:
        if progress:
            progress(len(records), len(photos))

    def compute_records(pending_photos: list[PhotoFile]) -> Iterator[tuple[PhotoFile, Record]]:
        pending_inputs = [inputs[photo.name] for photo in pending_photos]
        _check_images_replaceable(outputs, pending_inputs, image_suffixes)
        report_progress()
        items = [photo_input.item for photo_input in pending_inputs]
        for item, record in workers.run(
            task, items, photos_per_worker=photos_per_worker, uses_gpu=uses_gpu
        ):
            photo = photos_by_name[item.name]
            digests[photo.name] = cast(TaskRecord, record).pop("digest", digests[photo.name])
            resolver.store_digest(photo, digests[photo.name])
            cache.delete(photo.name)  # first, since its images are about to be replaced
            image_paths = _get_image_paths(inputs[photo.name], image_suffixes)
            yield photo, _save_images(outputs, image_paths, record)
            report_progress()

    def identify_photo(photo: PhotoFile) -> tuple[str, str]:
        return photo.name, digests[photo.name] + options_key + inputs[photo.name].digest

    def has_images(_: PhotoFile, record: TaskRecord) -> bool:
        return all((outputs.path / path).exists() for path in record.get("pictures", []))

    def is_final(photo: PhotoFile, record: Record) -> bool:
        is_retried = record["status"] in FAILURE_STATUSES or record.get("provisional", False)
        return bool(digests[photo.name]) and not is_retried

    with ResultCache[Record](cache_path) as cache, DigestResolver() as resolver:
        digests = {photo.name: resolver.get_digest(photo) for photo in photos}
        for photo, record in cache.get_or_compute(
            photos,
            identify=identify_photo,
            compute=compute_records,
            is_reusable=has_images,
            is_cacheable=is_final,
        ):
            records[photo.name] = record
    return [
        cast(Record, {"file": name, "digest": digest, **records[name]})
        for name, digest in digests.items()
    ]


def _get_image_paths(photo_input: PhotoInput, image_suffixes: Mapping[str, str]) -> dict[str, str]:
    """Return the relative path of the photo's image in each subdirectory that is written."""
    return {
        name: f"{name}/{photo_input.item.name}{suffix}"
        for name, suffix in image_suffixes.items()
        if name not in photo_input.preserved_images
    }


def _check_images_replaceable(
    outputs: OutputGuard, inputs: Sequence[PhotoInput], image_suffixes: Mapping[str, str]
) -> None:
    paths = (
        outputs.path / relative_path
        for photo_input in inputs
        for relative_path in _get_image_paths(photo_input, image_suffixes).values()
    )
    outputs.check_replaceable(*filter(outputs.is_guarded, paths))


def _save_images[Record: TaskRecord](
    outputs: OutputGuard, paths: Mapping[str, str], record: Record
) -> Record:
    """Write the record's `images`, and replace them in it by their paths."""
    all_images = cast(TaskRecord, record).pop("images", {})
    images = {name: content for name, content in all_images.items() if name in paths}
    try:
        for path in paths.values():  # a photo that now fails must keep no earlier image
            outputs.remove(outputs.path / path)
        for directory_name, content in images.items():
            write_bytes(outputs.path / paths[directory_name], content)
    except OSError as error:
        if error.errno not in _FILE_NAME_ERRNOS:
            raise
        reason = f"Its results cannot be saved under its name ({error.strerror}). Rename the photo."
        return cast(Record, TaskRecord(status="failed", reason=reason))
    if images:
        record["pictures"] = [paths[directory_name] for directory_name in images]
    return record
