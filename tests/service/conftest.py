"""A service inside the test process, which is emptied after each test."""

import os
import shutil
import tempfile
from pathlib import Path

import django
import pytest

from tests.service.live import POSTGRES_URL, Service, create_database, make_database_url

DATA_DIRECTORY = Path(tempfile.gettempdir(), f"leafscout-tests-{os.getpid()}", "service")
os.environ.update(
    DJANGO_SETTINGS_MODULE="leafscout.service.settings",
    LEAFSCOUT_FOLDER=str(DATA_DIRECTORY),
    LEAFSCOUT_DATABASE_URL=make_database_url(POSTGRES_URL),
    LEAFSCOUT_BUCKET="",
    LEAFSCOUT_URL="",
    LEAFSCOUT_SECRET_KEY="for tests",
    LEAFSCOUT_TIME_ZONE="UTC",
)
django.setup()


@pytest.fixture(scope="session")
def migrated_database():
    from django.core.management import call_command
    from django.db import connection
    from django.test import override_settings

    DATA_DIRECTORY.mkdir(parents=True)
    fast_hasher = {"PASSWORD_HASHERS": ["django.contrib.auth.hashers.MD5PasswordHasher"]}
    with create_database(POSTGRES_URL, os.environ["LEAFSCOUT_DATABASE_URL"]) as url:
        with override_settings(ALLOWED_HOSTS=["testserver"], **fast_hasher):
            call_command("migrate", verbosity=0)
            yield url
        connection.close()
    shutil.rmtree(DATA_DIRECTORY.parent)


@pytest.fixture
def service(migrated_database):
    """Yield the in-process service, which subprocesses can also open."""
    from tests.service.cooperative import reset_service

    with Service(DATA_DIRECTORY, migrated_database) as live_service:
        yield live_service
    reset_service()


@pytest.fixture
def cooperative(service, tmp_path):
    from tests.service.cooperative import Cooperative

    return Cooperative(tmp_path)


@pytest.fixture
def second_service(tmp_path):
    """Yield a separate service that has never been started."""
    with create_database(POSTGRES_URL) as url, Service(tmp_path / "other", url) as live_service:
        yield live_service
