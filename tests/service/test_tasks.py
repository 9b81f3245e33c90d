"""Compatibility of the job queue and of sessions with databases that version 0.1.0 wrote."""

import pytest
from django.test import Client
from django.utils import timezone
from django_tasks_db.models import DBTaskResult

from leafscout.service.domain import taggers
from leafscout.service.models import Camera, Frame, Photo, Sorting
from tests.service.cooperative import draw_leaf_jpeg, post_frame, run_pending_jobs


def replace_queue(job_name, *record_ids):
    """Leave one job in the queue, with the column values that 0.1.0 stored."""
    DBTaskResult.objects.all().delete()
    DBTaskResult.objects.create(
        task_path="leafscout.service.tasks.perform",
        backend_name="default",
        queue_name=job_name,
        args_kwargs={"args": [job_name, *record_ids], "kwargs": {}},
        run_after=timezone.now(),
    )


def test_a_stored_analysis_job_runs(cooperative):
    photo = cooperative.submit_report(draw_leaf_jpeg()).photos.get()
    replace_queue("analyse", photo.pk)
    run_pending_jobs()
    assert Photo.objects.get().status == "done"


def test_a_stored_camera_job_runs(cooperative):
    post_frame(cooperative.create_camera_client(), draw_leaf_jpeg(), 1)
    replace_queue("follow", Camera.objects.get().pk)
    run_pending_jobs()
    assert Frame.objects.get().status == "done"


@pytest.mark.parametrize("job_name", ["regroup", "retag"])
def test_a_stored_grouping_job_runs(cooperative, job_name):
    [photo] = cooperative.create_similar_photos(0, 0, 1)
    replace_queue(job_name)
    run_pending_jobs()
    assert Sorting.objects.get().nameless == [[photo.pk]]


def test_a_stored_retraining_job_runs(cooperative):
    cooperative.create_similar_photos(0, 0, 3, category="coffee")
    cooperative.create_similar_photos(1, 0, 3, category="tea")
    replace_queue("retrain")
    run_pending_jobs()
    assert taggers.get_active_version().classes == ["coffee/", "tea/"]


def test_a_stored_session_stays_signed_in(cooperative):
    client = Client()
    client.force_login(cooperative.farmer, backend="leafscout.service.access.RoleBackend")
    assert client.get("/api/me").status_code == 200
