"""Running a task on one photo, in any process, so that a failure becomes the photo's record."""

from collections.abc import Callable
from functools import partial
from typing import TypedDict, cast

from leafscout.errors import LeafscoutError, PhotoError, StorageError
from leafscout.io.photos.discovery import PhotoFile
from leafscout.io.photos.remote import RemotePhoto, download_photo
from leafscout.io.photos.sources import compute_photo_digest
from leafscout.io.storage_errors import describe_storage_error, find_disk_full_error


class TaskRecord(TypedDict, total=False):
    """The keys that the records of all jobs share.

    A job subclasses it with ``total=False``, since a failure has only `status` and `reason`.

    Attributes
    ----------
    status, reason
        The outcome, and its explanation unless it is ``"ok"``.
    file, digest
        The photo's name and the digest of its content.
    provisional
        True if the record must not be cached, so that the next run computes it again.
    images
        From a task: the content of the image to save in each output subdirectory.
    pictures
        From `run_batch`, in place of `images`: their paths within the output directory.
    """

    status: str
    reason: str
    file: str
    digest: str
    provisional: bool
    images: dict[str, bytes]
    pictures: list[str]


type Task[Item, Record] = Callable[[Item], Record]


def run_task[Item, Record: TaskRecord](task: Task[Item, Record], item: Item) -> Record:
    """Return ``task(item)``, or a record with the `status` and `reason` of its failure.

    Raises
    ------
    LeafscoutError
        If the error is not specific to `item`, such as a full disk or missing weights.
    """
    try:
        return task(item)
    except Exception as error:
        if isinstance(error, LeafscoutError) and not isinstance(error, PhotoError):
            raise
        if disk_full_error := find_disk_full_error(error):
            raise StorageError(describe_storage_error(disk_full_error)) from error
        if isinstance(error, PhotoError):
            return cast(Record, TaskRecord(status=error.status, reason=error.reason))
        return cast(Record, _create_failure_record(f"{type(error).__name__}: {error}"))


def run_photo_task[Photo: PhotoFile, Record: TaskRecord](
    task: Task[Photo, Record], photo: Photo
) -> Record:
    """Call `run_task`. A remote photo is downloaded first, and its record gains its `digest`."""
    if isinstance(photo, RemotePhoto):
        return run_task(partial(_run_on_local_copy, cast(Task[PhotoFile, Record], task)), photo)
    return run_task(task, photo)


def create_crash_record() -> TaskRecord:
    """Return the record of a photo whose worker process died."""
    return _create_failure_record("it crashed its worker, perhaps for lack of memory")


def _run_on_local_copy[Record: TaskRecord](
    task: Task[PhotoFile, Record], photo: RemotePhoto
) -> Record:
    with download_photo(photo) as local_copy:
        record = run_task(task, local_copy)
        if "digest" not in record:
            record["digest"] = compute_photo_digest(local_copy)
        return record


def _create_failure_record(cause: str) -> TaskRecord:
    reason = f"The photo could not be processed ({cause}). Run the command again to retry it."
    return {"status": "failed", "reason": reason}
