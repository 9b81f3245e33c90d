"""Detection and description of faults of the disk, the database and the bucket."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django import db
from django.conf import settings

from leafscout.errors import StorageError
from leafscout.io.storage_errors import describe_storage_error, find_disk_full_error
from leafscout.service import limits

_POSTGRES_DISK_FULL = "53100"  # SQLSTATE
_S3_PACKAGES = ("botocore", "boto3", "s3transfer")
_PROGRAM_ERRORS = (db.IntegrityError, db.ProgrammingError, db.DataError)


def describe_fault(error: BaseException) -> str | None:
    """Return the cause and remedy if `error` comes from the service's storage, or else None.

    Such a fault is independent of the photo or request that was being processed.
    """
    database_path = Path(settings.DATA_DIRECTORY, "service.sqlite")
    if disk_full_error := find_disk_full_error(error):
        is_sqlite = isinstance(disk_full_error, sqlite3.Error)
        return describe_storage_error(disk_full_error, database_path if is_sqlite else None)
    if isinstance(error, db.Error) and not isinstance(error, _PROGRAM_ERRORS):
        if isinstance(error.__cause__, sqlite3.Error):
            return describe_storage_error(error.__cause__, database_path)
        if getattr(error.__cause__, "sqlstate", None) == _POSTGRES_DISK_FULL:
            return "Cannot write to the database, as its server's disk is full: free disk space."
        return (
            f"Cannot use the database ({' '.join(str(error).split())}): "
            "check LEAFSCOUT_DATABASE_URL and that its server runs."
        )
    if _is_bucket_error(error):
        return (
            f"Cannot use the bucket ({error}): "
            "check LEAFSCOUT_BUCKET, AWS_ENDPOINT_URL and the credentials."
        )
    return None


def _is_bucket_error(error: BaseException) -> bool:
    return type(error).__module__.startswith(_S3_PACKAGES)  # importing boto3 is slow


@contextmanager
def translate_faults() -> Iterator[None]:
    """Re-raise the errors that `describe_fault` describes as `StorageError`."""
    try:
        yield
    except Exception as error:
        is_untranslated = isinstance(error, OSError | db.Error) or _is_bucket_error(error)
        if not is_untranslated or (fault := describe_fault(error)) is None:
            raise
        raise StorageError(fault) from error


def is_disk_full() -> bool:
    """Return whether the data or temporary directory has under `limits.MIN_FREE_BYTES` free."""
    try:
        temporary_directory = Path(tempfile.gettempdir())
    except FileNotFoundError:  # no candidate directory accepted a test file
        return True
    directories = (settings.DATA_DIRECTORY, settings.DATA_DIRECTORY / "files", temporary_directory)
    return any(
        shutil.disk_usage(directory).free < limits.MIN_FREE_BYTES
        for directory in directories
        if directory.exists()
    )
