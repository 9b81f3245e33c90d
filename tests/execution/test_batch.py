import errno
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from functools import partial

import pandas as pd
import pytest

from leafscout import LeafscoutError, measure_severity
from leafscout.errors import PhotoError
from leafscout.execution import result_cache
from leafscout.execution.batch import run_batch
from leafscout.execution.output_guard import guard_outputs
from leafscout.execution.worker_pool import WorkerPool
from leafscout.io.files import lock_output_directory
from leafscout.io.photos.discovery import find_photos
from tests.support.drawing import save_leaf


@pytest.fixture
def run_test_batch(tmp_path):
    """Return a function that runs a task over five small files and returns the records."""
    for name in "abcde":
        (tmp_path / f"{name}.jpg").write_text(name)

    def run_task_on_files(task, worker_count=1, version="1", **options):
        with guard_outputs(tmp_path / "out", "test") as outputs:
            return run_batch(
                task,
                find_photos(tmp_path),
                outputs=outputs,
                job="test",
                algorithm_version=version,
                options=options,
                image_suffixes={"previews": ".jpg"},
                workers=WorkerPool(worker_count),
                photos_per_worker=5,
            )

    return run_task_on_files


def create_task(run_number, **fields):
    return lambda _: {"status": "ok", "run": run_number, **fields}


def get_column(records, key):
    return [record[key] for record in records]


def count_cached_records(output_directory):
    uri = f"file:{output_directory}/.leafscout/severity.sqlite?mode=ro"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            return connection.execute("SELECT count(*) FROM results").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


def test_only_changed_photos_and_options_are_processed_again(run_test_batch, tmp_path):
    processed_names = []

    def read_text(photo):
        processed_names.append(photo.name)
        return {"status": "ok", "text": photo.path.read_text()}

    run_test_batch(read_text)
    original_stat = (tmp_path / "b.jpg").stat()
    (tmp_path / "b.jpg").write_text("x")  # the size and the modification time stay the same
    os.utime(tmp_path / "b.jpg", ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    assert get_column(run_test_batch(read_text), "text") == list("axcde")
    assert processed_names[5:] == ["b.jpg"]
    run_test_batch(read_text, seed=1)
    assert len(processed_names) == 11
    run_test_batch(read_text, version="2", seed=1)
    assert len(processed_names) == 16


def test_a_photo_whose_image_was_deleted_is_processed_again(run_test_batch, tmp_path):
    records = run_test_batch(create_task(1, images={"previews": b"content"}))
    assert records[1]["pictures"] == ["previews/b.jpg.jpg"]
    (tmp_path / "out/previews/b.jpg.jpg").unlink()
    assert get_column(run_test_batch(create_task(2)), "run") == [1, 2, 1, 1, 1]


def test_a_provisional_record_is_not_cached(run_test_batch):
    run_test_batch(create_task(1, provisional=True))
    assert get_column(run_test_batch(create_task(2)), "run") == [2] * 5


@pytest.mark.slow
def test_a_photo_that_raises_or_kills_its_worker_stops_no_other(run_test_batch):
    def fail_on_two_photos(photo):
        if photo.name == "b.jpg":
            os.kill(os.getpid(), signal.SIGKILL)
        if photo.name == "d.jpg":
            raise ZeroDivisionError
        return {"status": "ok"}

    records = run_test_batch(fail_on_two_photos, worker_count=2)
    assert get_column(records, "status") == ["ok", "failed", "ok", "failed", "ok"]
    assert "crashed" in records[1]["reason"]
    assert get_column(run_test_batch(create_task(2)), "status") == ["ok"] * 5


def test_two_runs_cannot_share_an_output_directory(tmp_path):
    save_leaf(tmp_path / "a.png")
    with lock_output_directory(tmp_path / "out"), pytest.raises(LeafscoutError, match="Another"):
        measure_severity(tmp_path / "a.png", tmp_path / "out")


@pytest.mark.parametrize("intact_bytes", [0, 100, 4096])
def test_a_corrupt_cache_is_rebuilt(run_test_batch, tmp_path, intact_bytes):
    run_test_batch(create_task(1))
    path = tmp_path / "out/.leafscout/test.sqlite"
    content = path.read_bytes()
    path.write_bytes(content[:intact_bytes].ljust(len(content), b"x"))
    assert get_column(run_test_batch(create_task(2)), "run") == [2] * 5
    assert get_column(run_test_batch(create_task(3)), "run") == [2] * 5


def test_a_locked_cache_is_reported_and_kept(run_test_batch, tmp_path, monkeypatch):
    monkeypatch.setattr(result_cache, "LOCK_TIMEOUT_SECONDS", 0)
    run_test_batch(create_task(1))
    with closing(sqlite3.connect(tmp_path / "out/.leafscout/test.sqlite")) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        with pytest.raises(LeafscoutError, match=r"Another program has locked .*test\.sqlite"):
            run_test_batch(create_task(2))
    assert run_test_batch(create_task(3))[0]["run"] == 1


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_full_disk_is_not_attributed_to_the_photo(run_test_batch, is_wrapped):
    def raise_disk_full(_):
        try:
            raise OSError(errno.ENOSPC, "No space left on device")
        except OSError:
            if is_wrapped:
                raise PhotoError("unreadable", "The file cannot be fetched.") from None
            raise

    with pytest.raises(LeafscoutError, match=r"No space left.*free disk space"):
        run_test_batch(raise_disk_full)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("signal_number", "expected_status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)]
)
def test_an_interrupted_run_resumes_to_the_table_that_one_worker_gives(
    tmp_path, signal_number, expected_status
):
    photo_directory = tmp_path / "photos"
    output_directory = tmp_path / "out"
    for index in range(24):
        save_leaf(photo_directory / f"{index}.jpg", index, seed=index)
    arguments = ["severity", photo_directory, "--out", output_directory, "--workers", "2"]
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # ignored in background
    process = subprocess.Popen(
        [sys.executable, "-m", "leafscout", *arguments],
        start_new_session=True,
        preexec_fn=restore_sigint,
    )
    while count_cached_records(output_directory) < 2 and process.poll() is None:
        time.sleep(0.01)
    os.killpg(process.pid, signal_number)
    assert process.wait() == expected_status
    completed_counts = []
    resumed = measure_severity(
        photo_directory,
        output_directory,
        workers=1,
        progress=lambda completed, _: completed_counts.append(completed),
    )
    assert 2 <= completed_counts[0] < 24
    expected = measure_severity(photo_directory, workers=1)
    pd.testing.assert_frame_equal(resumed.photos, expected.photos)
