"""Running a task on the workers of a Dask scheduler."""

import io
import math
import pickle
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import suppress
from functools import cache, partial
from importlib import import_module, metadata
from pathlib import Path
from typing import cast

import cloudpickle

from leafscout.errors import LeafscoutError
from leafscout.execution.process_setup import configure_worker_process
from leafscout.execution.tasks import Task, TaskRecord, create_crash_record, run_photo_task
from leafscout.io.photos.discovery import PhotoFile

try:
    import distributed
except ImportError:
    raise LeafscoutError(
        'A scheduler needs Dask. In the leafscout clone, run: pip install ".[distributed]"'
    ) from None

NO_WORKER_TIMEOUT_SECONDS = 120
_CONNECT_TIMEOUT_SECONDS = 10
_POLL_INTERVAL_SECONDS = 2
_QUEUED_CHUNKS_PER_THREAD = 3  # so that no thread waits for the network


def run_on_dask[Photo: PhotoFile, Record: TaskRecord](
    task: Task[Photo, Record], photos: Sequence[Photo], address: str, max_chunk_size: int
) -> Iterator[tuple[Photo, Record]]:
    """Yield each photo with its record, computed by the workers of the scheduler at `address`.

    Up to `max_chunk_size` photos go in one message, as each costs Dask about 10 ms. The scheduler
    reassigns the photos of a lost worker.
    """
    try:
        with distributed.Client(
            address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False
        ) as client:
            abandoned_photos = yield from _run_chunks(client, task, deque(photos), max_chunk_size)
            for photo in abandoned_photos:  # one at a time, as Dask blames a worker's whole queue
                if (yield from _run_chunks(client, task, deque([photo]), 1)):
                    yield photo, cast(Record, create_crash_record())
    except (OSError, ValueError, CancelledError) as error:
        raise LeafscoutError(
            f"Cannot reach the scheduler at {address} ({type(error).__name__}). Check the address "
            "and that the scheduler is running. Then run the same command again to resume."
        ) from None


@cache
def get_code_version(module_name: str) -> str:
    """Return the package version and the ``ALGORITHM_VERSION`` of a task's module, if it has one.

    A worker must report the same value as its client, or it could give different results.
    """
    algorithm_version = ""
    with suppress(ImportError):  # another release may lack the module
        algorithm_version = getattr(import_module(module_name), "ALGORITHM_VERSION", "")
    return f"{metadata.version('leafscout')} {algorithm_version}".strip()


def serialize_portably(value: object) -> bytes:
    """Pickle `value` so that each `Path` in it loads as the receiving platform's own class.

    A pickled `WindowsPath` cannot be loaded on Linux, nor a `PosixPath` on Windows.
    """
    buffer = io.BytesIO()
    _PortablePickler(buffer).dump(value)
    return buffer.getvalue()


class _PortablePickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> object:
        if isinstance(value, Path):
            return Path, (value.as_posix(),)
        return super().reducer_override(value)


class _ThreadCounter:
    """Polls the total number of threads of the scheduler's workers."""

    def __init__(self, client: distributed.Client) -> None:
        self._client = client
        self._thread_count = 0
        self._last_poll_time = -math.inf
        self._last_worker_time = time.monotonic()

    def count_threads(self) -> int:
        """Return the count, at least 1; raise after `NO_WORKER_TIMEOUT_SECONDS` with no worker."""
        now = time.monotonic()
        if now > self._last_poll_time + _POLL_INTERVAL_SECONDS:
            self._thread_count = sum(self._client.nthreads().values())
            self._last_poll_time = now
            if self._thread_count:
                self._last_worker_time = now
        if not self._thread_count and now > self._last_worker_time + NO_WORKER_TIMEOUT_SECONDS:
            raise LeafscoutError(
                f"The scheduler has had no worker for {NO_WORKER_TIMEOUT_SECONDS} seconds. "
                "Start some with `dask worker`, and run the same command again to resume."
            )
        return max(1, self._thread_count)


def _run_chunks[Photo: PhotoFile, Record: TaskRecord](
    client: distributed.Client,
    task: Task[Photo, Record],
    pending_photos: deque[Photo],
    max_chunk_size: int,
) -> Generator[tuple[Photo, Record], None, list[Photo]]:
    """Yield results; return the photos that Dask abandoned because their workers kept dying."""
    module_name = (task.func if isinstance(task, partial) else task).__module__
    code_version = get_code_version(module_name)
    executor = client.get_executor(pure=False)
    thread_counter = _ThreadCounter(client)
    submitted: dict[Future[list[Record]], list[Photo]] = {}
    abandoned_photos = []
    while pending_photos or submitted:
        queue_size = _QUEUED_CHUNKS_PER_THREAD * thread_counter.count_threads()
        while pending_photos and len(submitted) < queue_size:
            # Chunks shrink near the end, so that all workers finish together.
            chunk_size = max(1, min(max_chunk_size, len(pending_photos) // (2 * queue_size)))
            chunk = [pending_photos.popleft() for _ in range(chunk_size)]
            payload = serialize_portably((task, chunk))
            submitted[executor.submit(_run_on_worker, module_name, code_version, payload)] = chunk
        for future in wait(submitted, _POLL_INTERVAL_SECONDS, FIRST_COMPLETED).done:
            if isinstance(future.exception(), distributed.KilledWorker):
                abandoned_photos += submitted.pop(future)
            else:
                yield from zip(submitted.pop(future), future.result(), strict=True)
    return abandoned_photos


def _run_on_worker(module_name: str, expected_version: str, payload: bytes) -> list[TaskRecord]:
    worker_version = get_code_version(module_name)
    if worker_version != expected_version:
        raise LeafscoutError(
            f"A worker has another release of leafscout ({worker_version}, expected "
            f"{expected_version}), which would give different results. "
            "Install the same release on every machine, and restart the workers."
        )
    task, photos = pickle.loads(payload)
    is_in_caller_process = distributed.get_worker().address.startswith("inproc:")
    if not is_in_caller_process:
        configure_worker_process()
    return [run_photo_task(task, photo) for photo in photos]
