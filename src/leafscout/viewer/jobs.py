"""The one long job that a viewer runs at a time, on a thread, with progress and cancellation."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, override

from leafscout.errors import LeafscoutError
from leafscout.execution.batch import ProgressCallback
from leafscout.io.storage_errors import translate_storage_errors

_LOG = logging.getLogger("leafscout")
_MAX_WARNING_COUNT = 20


@dataclass
class JobStatus:
    """The progress of a job. `completed` and `total` count photos."""

    number: int  # from 1, in the order in which jobs were started
    title: str
    state: Literal["running", "done", "failed", "cancelled"] = "running"
    completed: int = 0
    total: int = 0
    error: str = ""
    warnings: list[str] = field(default_factory=list)


class _JobCancelled(BaseException):
    """Raised in a job's progress callback. Like Ctrl-C, it is not a photo's failure."""


class JobRunner:
    """Runs jobs. `status` is that of the last one, if any."""

    def __init__(self) -> None:
        self.status: JobStatus | None = None
        self._lock = threading.Lock()
        self._cancel_event = threading.Event()

    def start_job(self, title: str, job: Callable[[ProgressCallback], object]) -> JobStatus:
        """Call `job` on a new thread; raise `LeafscoutError` if another job is running."""
        with self._lock:
            if self.status and self.status.state == "running":
                raise LeafscoutError(f"{self.status.title} is still in progress. Wait, or stop it.")
            self._cancel_event.clear()
            self.status = JobStatus(self.status.number + 1 if self.status else 1, title)
            threading.Thread(target=self._run_job, args=(job, self.status), daemon=True).start()
            return self.status

    def cancel_job(self) -> None:
        """Stop the running job after its current photo. Its saved results are kept."""
        self._cancel_event.set()

    def _run_job(self, job: Callable[[ProgressCallback], object], status: JobStatus) -> None:
        def update_progress(completed: int, total: int) -> None:
            if self._cancel_event.is_set():
                raise _JobCancelled
            status.completed = completed
            status.total = total

        handler = _WarningCollector(status.warnings)
        _LOG.addHandler(handler)
        try:
            with translate_storage_errors():
                job(update_progress)
            status.state = "done"
        except _JobCancelled:
            status.state = "cancelled"
        except Exception as error:
            status.error = str(error) if isinstance(error, LeafscoutError) else repr(error)
            status.state = "failed"
            if not isinstance(error, LeafscoutError):
                raise
        finally:
            _LOG.removeHandler(handler)


class _WarningCollector(logging.Handler):
    """Appends each distinct warning to a list."""

    def __init__(self, messages: list[str]) -> None:
        super().__init__(logging.WARNING)
        self._messages = messages

    @override
    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if message not in self._messages and len(self._messages) < _MAX_WARNING_COUNT:
            self._messages.append(message)
