"""`view_results`: the viewer, on a results directory or on its start page."""

import threading
from collections.abc import Callable
from pathlib import Path

from leafscout.execution.worker_pool import WorkerPool
from leafscout.io.files import PathLike
from leafscout.viewer.server import serve_session
from leafscout.viewer.session import ViewerSession


def view_results(
    results: PathLike | None = None,
    *,
    workers: int | None = None,
    on_page: Callable[[str], object] = print,
    stop: threading.Event | None = None,
) -> None:
    """Serve the viewer on this machine, and block until the user quits it.

    Parameters
    ----------
    results : str or Path, optional
        The output directory of `measure_severity`, `cluster_photos` or `monitor_series`. Without
        it, the page asks for a directory of photos and runs the job.
    workers : int, optional
        The number of worker processes of the jobs that the page starts.
    on_page : callable
        Called with the URL of the page once it is served.
    stop : threading.Event, optional
        Ends the viewer when it is set.

    Raises
    ------
    LeafscoutError
        If `results` is not such a directory.

    Examples
    --------
    >>> import threading
    >>> import leafscout
    >>> stop = threading.Event()
    >>> leafscout.view_results(on_page=lambda url: stop.set(), stop=stop)
    """
    session = ViewerSession(WorkerPool(workers), stop, can_start_jobs=results is None)
    if results is not None:
        session.open_directory(Path(results).absolute())
    serve_session(session, on_page)
