"""The lifetime of local worker processes."""

import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

BATCH_SCRIPT = """
import os, time
from pathlib import Path
from leafscout.io.photos.discovery import PhotoFile
from leafscout.execution.worker_pool import WorkerPool

def block_worker(photo):
    os.write(1, f"{os.getpid()}\\n".encode())
    time.sleep(600)

photos = [PhotoFile(name, Path(name)) for name in "ab"]
list(WorkerPool(2).run(block_worker, photos, photos_per_worker=1))
"""
TIMEOUT_SECONDS = 60


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.slow
def test_busy_workers_exit_when_their_parent_is_killed():
    with subprocess.Popen([sys.executable, "-c", BATCH_SCRIPT], stdout=subprocess.PIPE) as parent:
        worker_pids = {int(parent.stdout.readline()) for _ in range(2)}
        children = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while any(map(is_running, children)) and time.monotonic() < deadline:
        time.sleep(0.1)
    survivors = list(filter(is_running, children))
    for survivor in survivors:
        survivor.kill()
    assert worker_pids <= {child.pid for child in children}
    assert survivors == []
