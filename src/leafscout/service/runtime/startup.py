"""Startup: the data directory, the secret key, Django's setup and database migrations."""

import math
import os
import re
import secrets
import zoneinfo
from pathlib import Path
from urllib.parse import urlsplit

import django
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader
from filelock import FileLock

from leafscout.errors import LeafscoutError, StorageError
from leafscout.service.runtime.faults import translate_faults
from leafscout.service.runtime.storage import store_file, write_durably

_MIGRATION_LOCK_ID = 0x1EAF
_SECRET_BYTES = 50


def open_service(data_directory: Path, *, create: bool = False) -> None:
    """Configure Django and migrate the database. Without `create`, the service must exist."""
    _check_environment()
    database_url = os.environ.get("LEAFSCOUT_DATABASE_URL")
    if not (create or database_url or (data_directory / "service.sqlite").exists()):
        raise LeafscoutError(
            f"There is no service in {data_directory}. Give its data directory as --data."
        )
    os.umask(0o077)
    data_directory.mkdir(parents=True, exist_ok=True)
    with FileLock(data_directory / "lock"):
        os.environ["DJANGO_SETTINGS_MODULE"] = "leafscout.service.settings"
        os.environ["LEAFSCOUT_FOLDER"] = str(data_directory.absolute())
        if not os.environ.get("LEAFSCOUT_SECRET_KEY"):
            os.environ["LEAFSCOUT_SECRET_KEY"] = _load_or_create_secret(data_directory)
        django.setup()
        with translate_faults():
            _apply_migrations()


def verify_storage() -> None:
    """Raise if the SQLite file is corrupt or locked, or if a file cannot be stored."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            if cursor.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise StorageError(
                    f"{connection.settings_dict['NAME']} is corrupt: "
                    "restore a backup into a new directory."
                )
        with transaction.atomic():  # takes the write lock
            pass
    probe_name = f".probe-{secrets.token_hex(8)}"
    store_file(probe_name, b"probe")
    default_storage.delete(probe_name)


def _check_environment() -> None:
    url, time_zone = (os.environ.get(f"LEAFSCOUT_{name}") for name in ("URL", "TIME_ZONE"))
    url_parts = urlsplit(url or "")
    if url and (
        url_parts.scheme not in ("http", "https")
        or not url_parts.hostname
        or url_parts.path.strip("/")
    ):
        raise LeafscoutError(
            f"--url or LEAFSCOUT_URL is {url!r}. Give one like https://advice.example.org."
        )
    if time_zone and time_zone not in zoneinfo.available_timezones():
        raise LeafscoutError(f"LEAFSCOUT_TIME_ZONE is {time_zone!r}. Give one like Africa/Nairobi.")
    database_url = os.environ.get("LEAFSCOUT_DATABASE_URL")
    if database_url and not database_url.startswith(("postgres://", "postgresql://")):
        raise LeafscoutError(
            "LEAFSCOUT_DATABASE_URL is not PostgreSQL's. Give postgres://user:password@host/name."
        )


def _load_or_create_secret(data_directory: Path) -> str:
    path = data_directory / "secret"
    if not path.exists():
        with write_durably(path) as temporary_path:
            temporary_path.write_text(secrets.token_urlsafe(_SECRET_BYTES))
    return path.read_text()


def is_generated_secret(content: bytes) -> bool:
    """Return whether `content` has the format of a secret that `open_service` generates."""
    return re.fullmatch(rb"[\w-]{%d}" % math.ceil(_SECRET_BYTES * 4 / 3), content) is not None


def _apply_migrations() -> None:
    if connection.vendor == "postgresql":  # other machines may be starting too
        connection.cursor().execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK_ID])
    loader = MigrationLoader(connection)
    unknown_migrations = loader.applied_migrations.keys() - loader.disk_migrations
    if any(app_label == "service" for app_label, _name in unknown_migrations):
        raise LeafscoutError("The database is from a newer leafscout. Upgrade leafscout.")
    if loader.disk_migrations.keys() - loader.applied_migrations:
        call_command("migrate", verbosity=0)
    connection.close()  # releases the advisory lock
