"""The django-tasks-db worker, with leases so that a killed worker's job is retried."""

import logging
import os
import secrets
import threading
import time
from datetime import timedelta
from typing import Any

from django.contrib.sessions.models import Session
from django.db import connection
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone
from django_tasks_db.management.commands.db_worker import Worker
from django_tasks_db.models import DBTaskResult

from leafscout.service.domain.held_photos import delete_expired_photos
from leafscout.service.jobs.photo_analysis import preload_backbone
from leafscout.service.models import Submission, Tally
from leafscout.service.runtime.faults import describe_fault

LEASE_DURATION = timedelta(seconds=30)
_HEARTBEAT_SECONDS = 5
_JOB_TIMEOUT = timedelta(minutes=20)
_SUBMISSION_RETENTION_PERIOD = timedelta(days=30)
_logger = logging.getLogger(__name__)


class LeasingWorker(Worker):
    """A worker that renews the `started_at` of its current job, as a lease.

    With `until_idle`, `run` returns once no job is due.
    """

    def __init__(self, *, until_idle: bool = False) -> None:
        super().__init__(
            queue_names=["*"], excluded_queue_names=[], backend_name="default", interval=0.5,
            batch=until_idle, startup_delay=False, max_tasks=None, worker_id=secrets.token_hex(8),
        )  # fmt: skip
        self.current_job: DBTaskResult[Any, Any] | None = None

    def run_task(self, db_task_result: DBTaskResult[Any, Any]) -> None:
        """Run one job, exposing it to the heartbeat thread."""
        self.current_job = db_task_result
        try:
            super().run_task(db_task_result)
        finally:
            self.current_job = None

    def run_until_stopped(self) -> None:
        """Load the backbone, start the heartbeat thread, and run jobs until a signal arrives."""
        preload_backbone()
        threading.Thread(target=self._send_heartbeats, daemon=True).start()
        self.configure_signals()
        self.run()

    def _send_heartbeats(self) -> None:
        while True:
            job = self.current_job
            if job and job.started_at and timezone.now() - job.started_at > _JOB_TIMEOUT:
                _logger.error("The job %s is stuck. Stopping this worker.", job.args_kwargs["args"])
                os._exit(1)
            try:
                if job:
                    DBTaskResult.objects.filter(pk=job.pk).update(started_at=Now())
                run_maintenance()
            except Exception as error:  # of the database or the storage; the lease must go on
                _logger.error("%s", describe_fault(error) or error)
                connection.close()
            time.sleep(_HEARTBEAT_SECONDS)


def run_maintenance() -> None:
    """Requeue jobs whose lease has expired; delete finished jobs and other expired records.

    Requeued jobs go to the back, so that repeated restarts do not exhaust one photo's attempts.
    """
    is_expired = Q(status__in=["RUNNING", "FAILED"], started_at__lt=Now() - LEASE_DURATION)
    DBTaskResult.objects.filter(is_expired).update(status="READY", run_after=Now())
    DBTaskResult.objects.filter(status="SUCCESSFUL").delete()
    Tally.objects.filter(ends__lt=Now()).delete()
    Session.objects.filter(expire_date__lt=Now()).delete()
    Submission.objects.filter(created__lt=Now() - _SUBMISSION_RETENTION_PERIOD).delete()
    delete_expired_photos()
