"""Leases and retries of jobs."""

from datetime import timedelta

import pytest
from django.utils import timezone
from django_tasks_db.models import DBTaskResult

from leafscout.service import tasks
from leafscout.service.domain import triage
from leafscout.service.runtime.worker import LEASE_DURATION, run_maintenance
from tests.service.cooperative import draw_leaf_jpeg, run_pending_jobs


@pytest.mark.parametrize(("crash_count", "status"), [(1, "done"), (tasks.MAX_ATTEMPTS, "failed")])
def test_a_crashed_workers_job_is_retried_up_to_the_limit(cooperative, crash_count, status):
    report = cooperative.submit_report(draw_leaf_jpeg())
    for _ in range(crash_count):
        DBTaskResult.objects.get().claim("dead")
        run_maintenance()
        assert DBTaskResult.objects.get().status == "RUNNING"
        DBTaskResult.objects.update(
            started_at=timezone.now() - LEASE_DURATION - timedelta(seconds=1)
        )
        run_maintenance()
    run_pending_jobs()
    assert triage.get_review_queue(cooperative.expert).get(pk=report.pk).status == status


def test_repeated_restarts_spread_attempts_over_jobs(cooperative):
    for _ in range(3):
        cooperative.submit_report(b"photo")
    for _ in range(3):
        DBTaskResult.objects.ready().first().claim("dead")
        DBTaskResult.objects.update(started_at=timezone.now() - 2 * LEASE_DURATION)
        run_maintenance()
    assert [len(job.worker_ids) for job in DBTaskResult.objects.all()] == [1, 1, 1]
