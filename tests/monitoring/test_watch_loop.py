"""Watching a directory."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from leafscout import LeafscoutError, monitor_series
from leafscout.monitoring import (
    file_watcher,
    watch_loop,
)
from leafscout.monitoring.history import open_history
from tests.support.camera import (
    draw_frame,
    save_frames,
    start_watch,
    wait_until,
)
from tests.support.environment import STORED_DIRECTORY


def test_a_transient_error_in_the_table_of_times_does_not_end_the_watch(tmp_path, monkeypatch):
    table = tmp_path / "times.csv"
    table.write_text("file,time\nf0.png,2024-06-0x")
    with open_history(tmp_path / "history") as history:
        watcher = file_watcher.FileWatcher(save_frames(tmp_path / "in", [draw_frame()]), history)
        source = watch_loop._FrameSource(watcher, table, "in")
        assert source.poll_frames() == {}
        table.write_text("file,time\nf0.png,2024-06-03")
        assert source.poll_frames()["in"][0].time.day == 3
        table.write_text("")
        monkeypatch.setattr(watch_loop, "TIMEOUT_SECONDS", 0)
        with pytest.raises(LeafscoutError, match=r"times\.csv"):
            source.poll_frames()


@pytest.mark.slow
def test_one_frame_with_a_wrong_time_is_excluded_instead_of_the_next_ones(tmp_path):
    days = ["2024-06-01", "2024-06-02", "2031-01-01", "2024-06-03", "2024-06-04"]
    with start_watch(tmp_path / "in", tmp_path / "out") as rows:
        for count, (day, percent) in enumerate(zip(days, [0, 4, 6, 8, 12], strict=True), 1):
            save_frames(tmp_path / "in", [draw_frame(percent)], [f"{day}.png"])
            wait_until(lambda count=count: len(rows) == count)
    table = pd.read_csv(tmp_path / "out" / "series.csv")
    assert list(table["status"]) == ["ok", "ok", "wrong_time", "ok", "ok"]
    assert pd.isna(table["severity_percent"][2])
    assert table["severity_rate"][4] == pytest.approx(4, abs=0.6)


def test_the_watch_stops_when_its_directory_vanishes(tmp_path, monkeypatch):
    monkeypatch.setattr(watch_loop, "_MISSING_DIRECTORY_TIMEOUT_SECONDS", 0)
    directory = save_frames(tmp_path / "in", [draw_frame()])
    with pytest.raises(LeafscoutError, match="no longer exists"):
        monitor_series(
            directory, tmp_path / "out", watch=True, on_frame=lambda *_: shutil.rmtree(directory)
        )
    assert list(pd.read_csv(tmp_path / "out" / "series.csv")["status"]) == ["ok"]


@pytest.mark.slow
def test_the_watch_accepts_a_renamed_profile_and_refuses_none(tmp_path):
    profile = shutil.copy(STORED_DIRECTORY / "profile-1.json", tmp_path)
    monitor_series(save_frames(tmp_path / "in", [draw_frame()]), tmp_path / "out", profile=profile)
    renamed_profile = Path(profile).rename(tmp_path / "bean rust (2).json")
    save_frames(tmp_path / "in", [draw_frame()], ["f1.png"])
    with start_watch(tmp_path / "in", tmp_path / "out", profile=renamed_profile) as rows:
        wait_until(lambda: rows)
    assert [row["frame"] for row in rows] == [1]
    with pytest.raises(LeafscoutError, match="another profile"):
        monitor_series(tmp_path / "in", tmp_path / "out", watch=True)
