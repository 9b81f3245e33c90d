"""Failed frames in a series that cannot be recomputed, since other frames were deleted."""

import pandas as pd
import pytest
from typer.testing import CliRunner

from leafscout import monitor_series
from leafscout.cli import app
from leafscout.monitoring import frame_sources
from tests.support.camera import draw_frame, save_frames

SEVERITIES = [0, 0, 4, 8, 12]
UNTIMED_NAMES = [f"f{index}.png" for index in range(5)]
TIMED_NAMES = [f"2024-06-0{day}.png" for day in range(1, 6)]


def save_series(directory, names):
    return save_frames(
        directory, [draw_frame(percent) for percent in SEVERITIES[: len(names)]], names
    )


def run_command(tmp_path):
    """Return the exit status and ``series.csv``."""
    run = CliRunner().invoke(app, ["monitor", str(tmp_path / "in"), "--out", str(tmp_path / "out")])
    return run.exit_code, pd.read_csv(tmp_path / "out" / "series.csv")


@pytest.mark.parametrize("names", [UNTIMED_NAMES, TIMED_NAMES])
@pytest.mark.slow
def test_a_repaired_middle_frame_is_measured_in_its_own_row(tmp_path, names):
    directory = save_series(tmp_path / "in", names[:4])
    (directory / names[2]).write_bytes(b"truncated")
    before = monitor_series(directory, tmp_path / "out")
    save_series(directory, names)
    (directory / names[0]).unlink()
    exit_status, frames = run_command(tmp_path)
    assert exit_status == 0
    assert list(frames["file"]) == names
    assert list(frames["frame"]) == [0, 1, 2, 3, 4]
    assert list(frames["severity_percent"]) == pytest.approx(SEVERITIES, abs=1.2, rel=0.2)
    assert frames["severity_percent"][3] == before.frames["severity_percent"][3]
    assert frames["flags"][2] == "new_view"
    assert pd.isna(frames["severity_rate"][2])
    assert frames["severity_rate"][4] > 2


@pytest.mark.parametrize("last_name", ["f2.png", "renamed.png"])
@pytest.mark.slow
def test_a_failed_last_frame_is_retried_in_order(tmp_path, monkeypatch, last_name):
    directory = save_series(tmp_path / "in", UNTIMED_NAMES[:3])
    load_photo = frame_sources.load_photo

    def fail_on_last_frame(photo, **options):
        if photo.name == "f2.png":
            raise MemoryError
        return load_photo(photo, **options)

    with monkeypatch.context() as patch:
        patch.setattr(frame_sources, "load_photo", fail_on_last_frame)
        frames = monitor_series(directory, tmp_path / "out").frames
    assert list(frames["status"]) == ["ok", "ok", "failed"]
    (directory / "f0.png").unlink()
    (directory / "f2.png").rename(directory / last_name)
    frames = monitor_series(directory, tmp_path / "out").frames
    assert list(frames["file"]) == ["f0.png", "f1.png", last_name]
    assert list(frames["severity_percent"]) == pytest.approx(SEVERITIES[:3], abs=1.2, rel=0.2)
    assert frames["severity_rate"][2] == pytest.approx(2, abs=0.5)


@pytest.mark.slow
def test_only_a_failure_of_a_present_file_sets_the_exit_status(tmp_path):
    directory = save_series(tmp_path / "in", UNTIMED_NAMES[:3])
    (directory / "f1.png").write_bytes(b"truncated")
    monitor_series(directory, tmp_path / "out")
    for deleted_name, expected_exit_status in [("f0.png", 1), ("f1.png", 0)]:
        (directory / deleted_name).unlink()
        exit_status, frames = run_command(tmp_path)
        assert exit_status == expected_exit_status
        assert list(frames["status"]) == ["ok", "unreadable", "ok"]


@pytest.mark.slow
def test_a_new_frame_under_the_name_of_a_failed_one_is_appended(tmp_path):
    directory = save_frames(tmp_path / "in", [draw_frame()] * 3)
    (directory / "f1.png").write_bytes(b"truncated")
    monitor_series(directory, tmp_path / "out")
    save_frames(directory, [draw_frame(3), draw_frame(4)])  # the camera's numbering restarts
    result = monitor_series(directory, tmp_path / "out")
    assert list(result.frames["status"]) == ["ok", "unreadable", "ok", "ok", "ok"]
    assert result.obsolete_failures == [1]
