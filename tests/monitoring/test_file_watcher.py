"""The detection of new and complete files."""

import threading
import time

import pandas as pd
import pytest

from leafscout import monitor_series
from leafscout.monitoring import (
    file_watcher,
)
from leafscout.monitoring.history import open_history
from tests.support.camera import (
    draw_frame,
    perturb_frames,
    save_frames,
    start_watch,
    wait_until,
)


@pytest.mark.slow
def test_a_half_written_file_is_waited_for_and_a_reused_name_is_a_new_frame(tmp_path, monkeypatch):
    directory = tmp_path / "in"
    content = (save_frames(tmp_path / "x", [draw_frame(5)]) / "f0.png").read_bytes()
    with start_watch(directory, tmp_path / "out") as rows:
        save_frames(directory, [draw_frame()], ["latest.png"])
        wait_until(lambda: len(rows) == 1)
        (directory / "latest.png").touch()
        time.sleep(0.3)
        (directory / "latest.png").write_bytes(content[: len(content) // 2])
        time.sleep(0.5)
        assert len(rows) == 1
        (directory / "latest.png").write_bytes(content)
        wait_until(lambda: len(rows) == 2)
        monkeypatch.setattr(file_watcher, "TIMEOUT_SECONDS", 0)
        (directory / "broken.png").write_bytes(content[:99])
        wait_until(lambda: len(rows) == 3)
    table = pd.read_csv(tmp_path / "out" / "series.csv")
    assert list(table["status"]) == ["ok", "ok", "unreadable"]
    assert table["severity_percent"][1] == pytest.approx(5, abs=1)


def test_a_preallocated_jpeg_is_not_reported_until_it_is_filled(tmp_path):
    path = save_frames(tmp_path / "in", perturb_frames([draw_frame()]), ["a.jpg"]) / "a.jpg"
    content = path.read_bytes()
    with open_history(tmp_path / "history") as history:
        watcher = file_watcher.FileWatcher(path.parent, history)
        path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
        assert watcher.poll_photos() == []
        path.write_bytes(content + bytes(4096))  # some cameras pad complete files
        assert [photo.name for photo in watcher.poll_photos()] == ["a.jpg"]


@pytest.mark.slow
def test_a_file_rewritten_while_it_is_queued_gives_one_row(tmp_path):
    directory = save_frames(tmp_path / "in", [draw_frame()] * 4)
    stop = threading.Event()

    def rewrite_last_file(row, _):
        if row["file"] == "f0.png":
            save_frames(directory, [draw_frame(5)], ["f3.png"])
        if row["file"] == "f3.png":
            stop.set()

    options = {"watch": True, "stop": stop, "on_frame": rewrite_last_file}
    frames = monitor_series(directory, tmp_path / "out", **options).frames
    assert list(frames["severity_percent"]) == pytest.approx([0, 0, 0, 5], abs=1)
