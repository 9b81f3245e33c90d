"""The background job queue. It is in the database, so a job commits with its trigger.

Queued jobs store the path ``leafscout.service.tasks.perform`` and the lower-case name of their
`Job`. Neither may change without a migration.
"""

import logging
from datetime import timedelta
from enum import IntEnum
from importlib import import_module
from typing import NamedTuple

from django.db import transaction
from django.tasks import TaskContext, task
from django.utils import timezone
from django_tasks_db.models import DBTaskResult

from leafscout.service.runtime.faults import describe_fault

MAX_ATTEMPTS = 5
_FAULT_RETRY_DELAY = timedelta(seconds=30)
_logger = logging.getLogger(__name__)


class Job(IntEnum):
    """A kind of background job. The value is its priority: higher runs first."""

    NOTIFY = 60
    RETRAIN = 50
    SCAN = 45
    ANALYSE = 40
    FOLLOW = 30
    RETAG = 10
    REGROUP = 0


ARCHIVE_PRIORITY = 20  # of imported photos, so that an import delays no farmer's report
# Modules of `jobs`, imported on demand because the web process must load no image library.
# Each defines `run_job`, and `abandon_job` if the job takes a record ID.
_JOB_MODULES = {
    Job.NOTIFY: "notification_delivery",
    Job.RETRAIN: "retraining",
    Job.SCAN: "outbreak_scan",
    Job.ANALYSE: "photo_analysis",
    Job.FOLLOW: "camera_frames",
    Job.RETAG: "retagging",
    Job.REGROUP: "grouping",
}


class Backlog(NamedTuple):
    """The number of unfinished jobs, and the time since the oldest became due."""

    job_count: int
    oldest_job_seconds: float


@task(takes_context=True)
def perform(context: TaskContext[..., None], job_name: str, *record_ids: int) -> None:
    """Run a job, or abandon it after `MAX_ATTEMPTS` failures or worker crashes.

    After a storage fault it is enqueued as a new job, whose attempt count starts from zero.
    """
    module = import_module(f"leafscout.service.jobs.{_JOB_MODULES[Job[job_name.upper()]]}")
    try:
        if context.attempt <= MAX_ATTEMPTS:
            module.run_job(*record_ids)
        elif record_ids:
            module.abandon_job(*record_ids)
    except Exception as error:
        if (fault := describe_fault(error)) is None:
            raise
        _logger.error("The job %s is postponed. %s", job_name, fault)
        retry_time = timezone.now() + _FAULT_RETRY_DELAY
        context.task_result.task.using(run_after=retry_time).enqueue(job_name, *record_ids)


def enqueue_job(
    job: Job, *record_ids: int, delay_seconds: float = 0, priority: int | None = None
) -> None:
    """Add `job` to the queue, within the caller's transaction."""
    job_name = job.name.lower()
    due_time = timezone.now() + timedelta(seconds=delay_seconds)
    job_task = perform.using(priority=priority or int(job), queue_name=job_name, run_after=due_time)
    job_task.enqueue(job_name, *record_ids)


def request_job(job: Job, delay_seconds: float = 1) -> None:
    """Enqueue a service-wide `job`, unless one is pending. It runs after the caller commits."""
    pending_jobs = DBTaskResult.objects.filter(queue_name=job.name.lower(), status="READY")
    with transaction.atomic():  # the lock keeps a worker from starting it before that commit
        if not pending_jobs.select_for_update(skip_locked=True).first():
            enqueue_job(job, delay_seconds=delay_seconds)


def get_backlog() -> Backlog:
    """Return the size and age of the queue."""
    unfinished_jobs = DBTaskResult.objects.exclude(status="SUCCESSFUL")
    due_time = unfinished_jobs.order_by("run_after").values_list("run_after", flat=True).first()
    age_seconds = (timezone.now() - due_time).total_seconds() if due_time else 0.0
    return Backlog(unfinished_jobs.count(), max(0.0, age_seconds))
