"""A full disk, a locked or corrupt database, and a missing bucket."""

import errno
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest
from django.db import connection
from django.test import Client, override_settings
from django.utils import timezone
from django_tasks_db.models import DBTaskResult
from moto import mock_aws

from leafscout.errors import StorageError
from leafscout.monitoring.driver import SeriesDriver
from leafscout.service import tasks
from leafscout.service.jobs import photo_analysis
from leafscout.service.models import Frame, Photo, Report, User
from leafscout.service.runtime import storage
from leafscout.service.runtime.faults import translate_faults
from leafscout.service.runtime.startup import verify_storage
from leafscout.service.runtime.worker import LeasingWorker
from tests.service.cooperative import draw_leaf_jpeg, post_frame, run_pending_jobs
from tests.service.live import POSTGRES_URL, Service

sqlite_only = pytest.mark.skipif(bool(POSTGRES_URL), reason="tests a fault of SQLite")


def raise_disk_full(*_arguments, **_options):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@contextmanager
def set_pragma(name, value):
    with connection.cursor() as cursor:
        [original_value] = cursor.execute(f"PRAGMA {name}").fetchone()
        cursor.execute(f"PRAGMA {name} = {value}")
        try:
            yield
        finally:
            cursor.execute(f"PRAGMA {name} = {original_value}")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "function"),
    [(storage, "_sync_path"), (photo_analysis, "compute_photo_features")],
    ids=["storing an image", "caching weights"],
)
def test_a_full_disk_postpones_analysis(cooperative, monkeypatch, module, function):
    cooperative.submit_report(draw_leaf_jpeg())
    with monkeypatch.context() as patch:
        patch.setattr(module, function, raise_disk_full)
        for _ in range(tasks.MAX_ATTEMPTS + 1):
            DBTaskResult.objects.update(run_after=timezone.now())
            LeasingWorker(until_idle=True).run()
    assert Photo.objects.get().status == "waiting"
    assert DBTaskResult.objects.get(status="READY").priority == tasks.Job.ANALYSE
    run_pending_jobs()
    assert Photo.objects.get().status == "done"


@pytest.mark.slow
def test_a_full_disk_postpones_a_frame(cooperative, monkeypatch):
    post_frame(cooperative.create_camera_client(), draw_leaf_jpeg(), 1)
    with monkeypatch.context() as patch:
        patch.setattr(SeriesDriver, "process_file", raise_disk_full)
        DBTaskResult.objects.update(run_after=timezone.now())
        LeasingWorker(until_idle=True).run()
    assert Frame.objects.get().status == "waiting"
    run_pending_jobs()
    assert Frame.objects.get().status == "done"


def test_an_upload_to_a_full_disk_gets_503(cooperative, monkeypatch):
    monkeypatch.setattr(storage, "_sync_path", raise_disk_full)
    cooperative.phone_client.raise_request_exception = False
    response = cooperative.post_report(draw_leaf_jpeg())
    assert response.status_code == 503
    assert "disk of the service is full" in response.json()["detail"]
    assert not Report.objects.exists()


def test_healthz_reports_a_full_disk(service, monkeypatch):
    assert Client().get("/healthz").json()["status"] == "ok"
    usage = shutil.disk_usage(service.data_directory)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _path: usage)
    response = Client().get("/healthz")
    assert response.status_code == 503
    assert response.json() == {"status": "disk full"}


@sqlite_only
def test_a_full_database_is_named(service):
    expected = pytest.raises(StorageError, match=r"service\.sqlite, as the disk is full")
    with set_pragma("max_page_count", 1), expected, translate_faults():
        User.objects.create(name="x" * 50_000_000)


@sqlite_only
def test_a_locked_database_is_named(service):
    with closing(sqlite3.connect(service.data_directory / "service.sqlite")) as other_connection:
        other_connection.execute("BEGIN IMMEDIATE")
        expected = pytest.raises(StorageError, match=r"has locked .*service\.sqlite")
        with set_pragma("busy_timeout", 0), expected, translate_faults():
            verify_storage()


@pytest.mark.slow
@sqlite_only
@pytest.mark.parametrize(
    ("intact_fraction", "arguments"),
    [(0, ["service", "invite", "lead"]), (0.5, ["serve", "--port", "0", "--workers", "0"])],
)
def test_a_corrupt_database_gives_one_line_and_status_2(
    service, tmp_path, intact_fraction, arguments
):
    path = tmp_path / "service.sqlite"
    connection.cursor().execute("VACUUM INTO %s", [str(path)])
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * intact_fraction)].ljust(len(content), b"\0"))
    command = [sys.executable, "-m", "leafscout", *arguments]
    environment = Service(tmp_path).environment
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert result.returncode == 2
    [line] = result.stderr.splitlines()
    assert str(path) in line
    assert "is corrupt" in line


@pytest.mark.slow
def test_a_mistyped_bucket_is_named(service):
    bucket = {"BACKEND": "storages.backends.s3.S3Storage", "OPTIONS": {"bucket_name": "mistyped"}}
    expected = pytest.raises(StorageError, match=r"bucket does not exist.*LEAFSCOUT_BUCKET")
    with mock_aws(), override_settings(STORAGES={"default": bucket}), expected, translate_faults():
        verify_storage()
