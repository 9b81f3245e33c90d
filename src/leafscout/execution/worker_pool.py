"""Running a task over many photos, in local processes or on a Dask cluster.

One photo's failure never stops the others. A task writes nothing, so it may safely run twice.
"""

import itertools
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import cast

import loky

from leafscout.errors import LeafscoutError
from leafscout.execution.process_setup import configure_worker_process
from leafscout.execution.tasks import Task, TaskRecord, create_crash_record, run_photo_task
from leafscout.io.photos.discovery import PhotoFile

_SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
_IDLE_TIMEOUT_SECONDS = 20  # after which a worker exits and frees its memory
_MAX_GPU_WORKERS = 4  # each holds a copy of the network on the GPU
_QUEUED_PHOTOS_PER_WORKER = 3


@dataclass(frozen=True)
class WorkerPool:
    """The processes that run tasks.

    Attributes
    ----------
    count
        The number of local processes. By default there is at most one per core.
    scheduler
        The address of a Dask scheduler, whose workers are used instead.
    """

    count: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.count is not None and self.count < 1:
            raise LeafscoutError(f"workers must be at least 1, got {self.count}.")

    @property
    def local_count(self) -> int:
        """The maximum number of concurrent workers on this machine."""
        return self.count or int(loky.cpu_count())

    def run[Photo: PhotoFile, Record: TaskRecord](
        self,
        task: Task[Photo, Record],
        photos: Sequence[Photo],
        *,
        photos_per_worker: int,
        uses_gpu: Callable[[], bool] | None = None,
    ) -> Iterator[tuple[Photo, Record]]:
        """Yield each photo with its record, in order of completion.

        Parameters
        ----------
        task
            Returns a photo's record. An exception or a crash gives a record with a `reason`.
        photos
            The photos to process.
        photos_per_worker
            The number of photos that take about a second, as starting a process does. Unless
            `count` is set, one process is started for each such number.
        uses_gpu
            Returns whether the task would use this machine's GPU. It is called only if there is
            local work, since it may import PyTorch.
        """
        if not photos:
            return iter(())
        if self.scheduler:
            from leafscout.execution.dask_cluster import run_on_dask

            return run_on_dask(task, photos, self.scheduler, photos_per_worker)
        default_count = min(self.local_count, len(photos) // photos_per_worker)
        if uses_gpu and uses_gpu():
            default_count = min(default_count, _MAX_GPU_WORKERS)
        process_count = min(self.count or default_count, len(photos))
        if process_count <= 1:
            return ((photo, run_photo_task(task, photo)) for photo in photos)
        return _run_in_processes(task, iter(photos), process_count)


def _run_in_processes[Photo: PhotoFile, Record: TaskRecord](
    task: Task[Photo, Record], photos: Iterator[Photo], process_count: int
) -> Iterator[tuple[Photo, Record]]:
    while unfinished_photos := (yield from _run_until_crash(task, photos, process_count)):
        for photo in unfinished_photos:  # one at a time, to identify which caused the crash
            if (yield from _run_until_crash(task, iter([photo]), 1)):
                yield photo, cast(Record, create_crash_record())


def _run_until_crash[Photo: PhotoFile, Record: TaskRecord](
    task: Task[Photo, Record], photos: Iterator[Photo], process_count: int
) -> Generator[tuple[Photo, Record], None, list[Photo]]:
    """Yield results with a bounded queue; if a worker dies, return the photos in that queue."""
    parent_sentinel, parent_end = multiprocessing.Pipe(duplex=False)
    executor = loky.ProcessPoolExecutor(
        process_count,
        timeout=_IDLE_TIMEOUT_SECONDS,
        env=_SINGLE_THREAD_ENVIRONMENT,
        initializer=_initialize_worker,
        initargs=(parent_sentinel,),
    )
    queue_size = _QUEUED_PHOTOS_PER_WORKER * process_count
    submitted: dict[Future[Record], Photo] = {}
    unsubmitted: list[Photo] = []
    try:
        while True:
            unsubmitted = list(itertools.islice(photos, queue_size - len(submitted)))
            while unsubmitted:
                submitted[executor.submit(run_photo_task, task, unsubmitted[0])] = unsubmitted[0]
                del unsubmitted[0]
            if not submitted:
                return []
            for future in wait(submitted, return_when=FIRST_COMPLETED).done:
                yield submitted[future], future.result()
                del submitted[future]
    except loky.BrokenProcessPool:
        return [*submitted.values(), *unsubmitted]
    finally:
        executor.shutdown(kill_workers=True)
        parent_sentinel.close()
        parent_end.close()


def _initialize_worker(parent_sentinel: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    threading.Thread(target=_exit_with_parent, args=(parent_sentinel,), daemon=True).start()
    configure_worker_process()


def _exit_with_parent(parent_sentinel: Connection) -> None:
    """Block on a pipe that only the parent can write to, and exit when it closes.

    Every operating system closes a process's pipes when it ends, even if it was killed.
    """
    with suppress(EOFError, OSError):
        parent_sentinel.recv_bytes()
    os._exit(1)
