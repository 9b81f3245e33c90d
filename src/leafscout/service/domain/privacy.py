"""Export and erasure of one farmer's data, and deletion of old camera frames."""

import re
from datetime import timedelta
from pathlib import Path

from django.core.files.storage import default_storage
from django.db import connection, transaction
from django.utils import timezone

from leafscout.errors import LeafscoutError
from leafscout.service.access import get_visible_records
from leafscout.service.domain.backup import add_file, add_records, check_storage, create_archive
from leafscout.service.domain.deletion import delete_reports
from leafscout.service.models import (
    Advisory,
    Camera,
    Frame,
    InputRecord,
    Photo,
    Plot,
    Reply,
    Report,
    Role,
    Status,
    User,
)
from leafscout.service.runtime.storage import get_farmer_directory, iterate_stored_names

_INTERNAL_COLUMNS = ("password", "signature", "twin_id", "original_id", "fingerprint")


def get_farmer(farmer_id: int) -> User:
    """Return the farmer whose page shows `farmer_id`; raise `LeafscoutError` if there is none."""
    farmer = User.objects.filter(pk=farmer_id, role=Role.FARMER).first()
    if farmer is None:
        raise LeafscoutError(
            f"There is no farmer {farmer_id}. Give the number shown on their page."
        )
    return farmer


def export_farmer(farmer: User, path: Path) -> None:
    """Write the farmer's records, original photos and frames to a ZIP file at `path`."""
    check_storage()
    photos = get_visible_records(farmer, Photo)
    frames = Frame.objects.filter(camera__in=get_visible_records(farmer, Camera))
    replies = Reply.objects.filter(advisory__in=get_visible_records(farmer, Advisory))
    farmer_records = [
        get_visible_records(farmer, model) for model in (User, Plot, Report, InputRecord, Advisory)
    ]
    with create_archive(path, "farmer") as archive:
        for rows in (*farmer_records, farmer.farms.all(), photos, frames, replies):
            add_records(archive, rows, _INTERNAL_COLUMNS)
        add_records(archive, get_visible_records(farmer, Camera), ("state",))
        for directory, files in (("photos", photos), ("frames", frames)):
            for pk, file, name in files.values_list("pk", "file", "name"):
                add_file(archive, file, f"{directory}/{pk}-{re.sub(r'[^A-Za-z0-9.]+', '-', name)}")


def erase_farmer(farmer: User) -> None:
    """Delete `farmer` with all their records and files.

    The account is deactivated first and deleted last, so an interrupted run can be repeated.
    """
    check_storage()
    directory = get_farmer_directory(farmer.pk)
    User.objects.filter(pk=farmer.pk).update(is_active=False)
    _delete_files(directory)
    delete_reports(farmer.reports.all())
    farmer.delete()
    _delete_files(directory)  # files that a worker was still writing
    if connection.vendor == "sqlite":  # deleted rows remain in the write-ahead log
        transaction.on_commit(
            lambda: connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
        )


def prune_frames(days: int) -> int:
    """Delete the files of processed frames over `days` old; return their count.

    The images of events are separate files, and are kept.
    """
    check_storage()
    old_frames = Frame.objects.filter(taken__lt=timezone.now() - timedelta(days))
    files = set(old_frames.exclude(status=Status.WAITING).values_list("file", flat=True))
    stored_names = [name for name in iterate_stored_names() if name in files]
    for name in stored_names:
        default_storage.delete(name)
    return len(stored_names)


def _delete_files(directory: str) -> None:
    for name in list(iterate_stored_names(directory)):
        default_storage.delete(name)
