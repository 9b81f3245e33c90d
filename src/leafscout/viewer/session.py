"""The state of one viewer: its open results directory and its job."""

import threading
from dataclasses import dataclass
from pathlib import Path

from leafscout.errors import LeafscoutError
from leafscout.execution.worker_pool import WorkerPool
from leafscout.io.files import get_state_directory
from leafscout.viewer.groups import GroupsWorkspace
from leafscout.viewer.jobs import JobRunner, JobStatus
from leafscout.viewer.series import SeriesWorkspace
from leafscout.viewer.severity.teaching import Candidate
from leafscout.viewer.severity.workspace import SeverityWorkspace
from leafscout.viewer.workspace import Workspace

# By a file that only that kind of results has.
_WORKSPACE_TYPES: dict[str, type[Workspace]] = {
    "severity.csv": SeverityWorkspace,
    "groups.safetensors": GroupsWorkspace,
    ".leafscout/monitor.sqlite": SeriesWorkspace,
}


@dataclass(frozen=True)
class SessionStatus:
    """What each tab polls for. Without a workspace, `kind` is ``"start"``."""

    kind: str
    directory: str
    job: JobStatus | None
    can_start_jobs: bool
    revision: int = 0
    has_outdated_tables: bool = False
    are_photos_missing: bool = False
    error: str = ""  # of reading the directory or of writing its tables


class ViewerSession:
    """One run of the viewer, which ends when `stop_event` is set.

    Unless it `can_start_jobs`, it never opens another directory than its first. With a
    `profile_path`, teaching saves the profile there and ends the session, and measures nothing.
    """

    def __init__(
        self, workers: WorkerPool, stop_event: threading.Event | None, *, can_start_jobs: bool
    ) -> None:
        self.workers = workers
        self.stop_event = stop_event or threading.Event()
        self.can_start_jobs = can_start_jobs
        self.jobs = JobRunner()
        self.workspace: Workspace | None = None
        self.candidate: Candidate | None = None
        self.profile_path: Path | None = None
        self.saved_candidate: Candidate | None = None

    def open_directory(self, directory: Path) -> None:
        """Open the results in `directory`; raise `LeafscoutError` if there are none."""
        workspace_type = find_workspace_type(directory)
        if workspace_type is None:
            raise LeafscoutError(
                f"{directory} holds no results of severity, cluster or monitor. Give the --out "
                "directory of one of those, or give no directory to start from photos."
            )
        workspace = workspace_type(directory)
        if self.workspace:
            self.workspace.close()
        self.workspace = workspace
        self.candidate = None

    def get_status(self) -> SessionStatus:
        """Return the status, after loading any changes that other programs have made."""
        workspace = self.workspace
        if workspace is None:
            return SessionStatus("start", "", self.jobs.status, self.can_start_jobs)
        error_message = workspace.publish_error
        try:
            workspace.refresh()
        except LeafscoutError as error:
            error_message = str(error)
        return SessionStatus(
            workspace.kind,
            str(workspace.directory),
            self.jobs.status,
            self.can_start_jobs,
            workspace.revision,
            workspace.has_outdated_tables,
            workspace.originals.are_missing,
            error_message,
        )

    def close(self) -> None:
        """Cancel the job, and write the outdated tables."""
        self.jobs.cancel_job()
        if self.workspace:
            self.workspace.close()


def find_workspace_type(directory: Path) -> type[Workspace] | None:
    """Return the kind of workspace for the results in `directory`, or None if it holds none."""
    if get_state_directory(directory).is_dir():
        for file_name, workspace_type in _WORKSPACE_TYPES.items():
            if (directory / file_name).is_file():
                return workspace_type
    return None
