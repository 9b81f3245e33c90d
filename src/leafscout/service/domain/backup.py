"""Backup and restore: one ZIP file, with a JSON line for each record and every stored file.

A backup names its migration. Restoring migrates to it, loads the records and migrates forward, so
every later release opens the backup, on either kind of database.
"""

import base64
import itertools
import json
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from django.apps import apps
from django.apps.registry import Apps
from django.conf import settings
from django.contrib.sessions.models import Session
from django.core.exceptions import SuspiciousFileOperation
from django.core.files import File
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import IntegrityError, connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model, QuerySet

from leafscout.errors import LeafscoutError, OutputConflictError
from leafscout.service.models import Frame, Kind, Photo, Report, Status, Token, User
from leafscout.service.runtime.startup import is_generated_secret
from leafscout.service.runtime.storage import PHOTO_DIRECTORY, iterate_stored_names, write_durably
from leafscout.service.tasks import ARCHIVE_PRIORITY, Job, enqueue_job, request_job

FORMAT_VERSION = 1
_MANIFEST_NAME = "leafscout.json"
_SECRET_NAME = "secret"
_BATCH_SIZE = 200  # records
_STORAGE_PROBE_COUNT = 20  # photos
_CORRUPTION_ERRORS = (
    BadZipFile, zlib.error, EOFError, KeyError, ValueError, IntegrityError, SuspiciousFileOperation,
)  # fmt: skip

ProgressCallback = Callable[[int, int], None]


def write_backup(path: Path, progress: ProgressCallback) -> list[str]:
    """Write a backup to `path`; return the names of photos that are missing from the storage.

    Files are stored before their records, so a listing made after the snapshot includes every file
    that the snapshot references.
    """
    check_storage()
    migration = MigrationLoader(None).graph.leaf_nodes("service")[0][1]
    with create_archive(path, "backup", migration=migration) as archive:
        archive.writestr(_SECRET_NAME, settings.SECRET_KEY)
        with _open_snapshot():
            for model in _list_backed_up_models(apps):
                add_records(archive, model._default_manager.all())
            referenced_names = {*Photo.objects.values_list("file", flat=True)}
        stored_names = list(iterate_stored_names())
        for done_count, name in enumerate(stored_names, 1):
            add_file(archive, name, name)
            progress(done_count, len(stored_names))
    return sorted(referenced_names.difference(stored_names))


def check_storage() -> None:
    """Raise if the configured directory or bucket holds none of the newest photos."""
    photos = Photo.objects.exclude(report__farmer__is_active=False)
    newest_names = photos.order_by("-pk").values_list("file", flat=True)[:_STORAGE_PROBE_COUNT]
    if newest_names and not any(map(default_storage.exists, newest_names)):
        raise LeafscoutError(
            "The service's photos are not here. Give serve's own --data and LEAFSCOUT_BUCKET."
        )


def restore_backup(path: Path, progress: ProgressCallback) -> None:
    """Restore the backup at `path` into an empty service.

    Files are written first, then all records in one transaction, so a failed run can be repeated.
    """
    if User.objects.exists() or Report.objects.exists():
        raise LeafscoutError("This service is not empty. Restore into a new --data or database.")
    try:
        with ZipFile(path) as archive:
            migration = _read_migration_name(archive, path)
            _reject_foreign_secret(archive.read(_SECRET_NAME))
            names = [name for name in archive.namelist() if name.startswith(f"{PHOTO_DIRECTORY}/")]
            for done_count, name in enumerate(names, 1):
                with archive.open(name) as file:
                    default_storage.save(name, File(file))
                progress(done_count, len(names))
            with write_durably(settings.DATA_DIRECTORY / _SECRET_NAME) as temporary_path:
                temporary_path.write_bytes(archive.read(_SECRET_NAME))
            Token.objects.all().delete()
            Session.objects.all().delete()
            _load_records(archive, migration)
    except _CORRUPTION_ERRORS:
        raise LeafscoutError(f"{path} is damaged or is not a backup. Give another.") from None
    _enqueue_unfinished_jobs()


@contextmanager
def create_archive(path: Path, kind: str, **manifest_fields: str) -> Iterator[ZipFile]:
    """Yield a new ZIP file, which appears at `path` atomically and never replaces a file."""
    _reject_existing_path(path)
    with (
        write_durably(path) as temporary_path,
        ZipFile(temporary_path, "w", ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(
            _MANIFEST_NAME, json.dumps({"kind": kind, "version": FORMAT_VERSION, **manifest_fields})
        )
        yield archive
        _reject_existing_path(path)  # it may have been created while the archive was written


def _reject_existing_path(path: Path) -> None:
    if path.exists(follow_symlinks=False):
        raise OutputConflictError(f"{path} exists. Give a new file name.")


def _reject_foreign_secret(restored_secret: bytes) -> None:
    path = settings.DATA_DIRECTORY / _SECRET_NAME
    content = path.read_bytes() if path.exists() else restored_secret
    if content != restored_secret and not is_generated_secret(content):
        raise OutputConflictError(
            f"Restoring would replace {path}, which leafscout did not write. "
            "Move it, or give a new directory as --data."
        )


def add_records(
    archive: ZipFile, rows: QuerySet[Any], excluded_columns: tuple[str, ...] = ()
) -> None:
    """Write `rows` to `archive` as JSON lines, without `excluded_columns`."""
    columns = [
        field.attname
        for field in rows.model._meta.concrete_fields
        if field.attname not in excluded_columns
    ]
    with archive.open(_get_records_name(rows.model), "w", force_zip64=True) as file:
        for row in rows.order_by("pk").values(*columns).iterator(_BATCH_SIZE):
            file.write(
                json.dumps(row, default=_serialize_value, ensure_ascii=False).encode() + b"\n"
            )


def add_file(archive: ZipFile, storage_name: str, archive_name: str) -> None:
    """Copy a stored file into `archive`, unless it was just erased or is partly written."""
    if not Path(storage_name).name.startswith(".") and default_storage.exists(storage_name):
        with (
            default_storage.open(storage_name) as source,
            archive.open(ZipInfo(archive_name), "w") as file,
        ):
            shutil.copyfileobj(source, file)


def _list_backed_up_models(registry: Apps) -> list[type[Model]]:
    """Return the models to back up. Sessions are included, as farmers have no password."""
    service_models = registry.get_app_config("service").get_models()
    return [Session, *(model for model in service_models if model.__name__ != "Tally")]


def _get_records_name(model: type[Model]) -> str:
    return f"records/{model._meta.model_name}.jsonl"


def _serialize_value(value: bytes | memoryview | date) -> str:
    return value.isoformat() if isinstance(value, date) else base64.b64encode(value).decode()


@contextmanager
def _open_snapshot() -> Iterator[None]:
    """Read from one consistent snapshot of the database, without blocking writers."""
    begin_statements = {
        "sqlite": "BEGIN",
        "postgresql": "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    }
    with connection.cursor() as cursor:
        cursor.execute(begin_statements[connection.vendor])
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def _read_migration_name(archive: ZipFile, path: Path) -> str:
    manifest = json.loads(archive.read(_MANIFEST_NAME))
    migration = str(manifest["migration"])
    is_known = ("service", migration) in MigrationLoader(None).disk_migrations
    if manifest["version"] > FORMAT_VERSION or not is_known:
        raise LeafscoutError(f"{path} is from a newer leafscout. Upgrade leafscout.")
    return migration


def _load_records(archive: ZipFile, migration: str) -> None:
    call_command("migrate", "service", migration, verbosity=0)
    models = _list_backed_up_models(
        MigrationLoader(None).project_state(("service", migration)).apps
    )
    with transaction.atomic(), connection.cursor() as cursor:
        for model in models:
            with archive.open(_get_records_name(model)) as file:
                for lines in itertools.batched(file, _BATCH_SIZE, strict=False):
                    model._default_manager.bulk_create(_parse_record(model, line) for line in lines)
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)
    call_command("migrate", verbosity=0)


def _parse_record(model: type[Model], line: bytes) -> Model:
    fields = {field.attname: field for field in model._meta.concrete_fields}
    return model(
        **{name: fields[name].to_python(value) for name, value in json.loads(line).items()}
    )


@transaction.atomic
def _enqueue_unfinished_jobs() -> None:
    """Recreate the job queue, which is not backed up, from the unfinished records."""
    pending_photos = Photo.objects.filter(status=Status.WAITING)
    for photo_id, kind in pending_photos.values_list("pk", "report__kind"):
        enqueue_job(
            Job.ANALYSE, photo_id, priority=ARCHIVE_PRIORITY if kind == Kind.ARCHIVE else None
        )
    for camera_id in Frame.objects.filter(status=Status.WAITING).values_list("camera", flat=True):
        enqueue_job(Job.FOLLOW, camera_id)
    for job in (Job.RETRAIN, Job.RETAG, Job.SCAN, Job.NOTIFY):
        request_job(job)
