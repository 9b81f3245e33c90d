"""Reruns of `monitor` keep every stored measurement, and never replace the user's files."""

import shutil
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from leafscout import LeafscoutError, monitor_series
from leafscout.monitoring import (
    frame_sources,
)
from tests.support.camera import (
    GROWING_SEVERITIES,
    draw_frame,
    draw_growing_series,
    save_frames,
)
from tests.support.environment import STORED_DIRECTORY


@pytest.fixture(scope="module")
def images():
    return draw_growing_series()


def run_monitor(tmp_path, **options):
    """Return the result, and the files that this run processed."""
    files = []
    options["on_frame"] = lambda row, _: files.append(row["file"])
    return monitor_series(tmp_path / "in", tmp_path / "out", **options), files


def assert_severities(result, count):
    assert list(result.frames["severity_percent"]) == pytest.approx(
        GROWING_SEVERITIES[:count], abs=1.2, rel=0.2
    )


def install_version_1_history(tmp_path):
    """Copy the stored history of the first five `images`, and return its path."""
    path = tmp_path / "out" / ".leafscout" / "monitor.sqlite"
    path.parent.mkdir(parents=True)
    return shutil.copy(STORED_DIRECTORY / "monitor-1.sqlite", path)


@pytest.mark.slow
def test_resuming_equals_a_single_run_even_if_old_frames_are_deleted(tmp_path, images):
    expected = monitor_series(save_frames(tmp_path / "expected" / "in", images))
    directory = tmp_path / "in"
    rows = []
    for count in (3, 7, 9):
        save_frames(directory, images[:count])
        if count == 9:
            (directory / "f0.png").unlink()
        result = monitor_series(
            directory, tmp_path / "out", on_frame=lambda row, _: rows.append(row)
        )
    assert len(rows) == 9
    pd.testing.assert_frame_equal(result.frames, expected.frames)
    pd.testing.assert_frame_equal(result.events, expected.events)
    assert len(result.events) == 2


@pytest.mark.slow
def test_a_moved_source_is_resumed_and_another_source_is_refused(tmp_path, images):
    monitor_series(save_frames(tmp_path / "in", images[:5]), tmp_path / "out")
    with pytest.raises(LeafscoutError, match="other frames"):  # though their names are the same
        monitor_series(save_frames(tmp_path / "other", [draw_frame(5)]), tmp_path / "out")
    moved_directory = (tmp_path / "in").rename(tmp_path / "moved")
    assert len(monitor_series(moved_directory, tmp_path / "out").frames) == 5


@pytest.mark.parametrize("is_card_erased", [True, False])
@pytest.mark.slow
def test_restarted_file_names_are_appended(tmp_path, images, is_card_erased):
    save_frames(tmp_path / "in", images[:5])
    run_monitor(tmp_path)
    if is_card_erased:
        shutil.rmtree(tmp_path / "in")
    save_frames(tmp_path / "in", images[5:8])
    for expected_files in (["f0.png", "f1.png", "f2.png"], []):
        result, files = run_monitor(tmp_path)
        assert files == expected_files
        assert_severities(result, 8)
    assert all((tmp_path / "out" / name).exists() for name in result.events["before"])
    assert result.events["frame"][0] == 4


@pytest.mark.slow
def test_deleted_middle_and_last_frames_are_kept(tmp_path, images):
    save_frames(tmp_path / "in", images[:5])
    expected, _ = run_monitor(tmp_path)
    for name in ("f2.png", "f4.png"):
        (tmp_path / "in" / name).unlink()
    result, _ = run_monitor(tmp_path)
    pd.testing.assert_frame_equal(result.frames, expected.frames)
    pd.testing.assert_frame_equal(result.events, expected.events)


@pytest.mark.slow
def test_repeated_runs_on_one_file_name_build_a_series(tmp_path, images):
    for image in images[:5]:
        save_frames(tmp_path / "in", [image], ["latest.png"])
        run_monitor(tmp_path)
    (tmp_path / "in" / "latest.png").rename(tmp_path / "in" / "archived.png")
    result, _ = run_monitor(tmp_path)
    assert_severities(result, 5)
    assert len(result.events) == 1


@pytest.mark.slow
def test_an_inserted_or_renamed_frame_recomputes_a_complete_series(tmp_path, images):
    save_frames(tmp_path / "in", [images[0], images[2]], ["f0.png", "f2.png"])
    run_monitor(tmp_path)
    save_frames(tmp_path / "in", [images[1]], ["f1.png"])
    (tmp_path / "in" / "f2.png").rename(tmp_path / "in" / "f3.png")
    assert list(run_monitor(tmp_path)[0].frames["file"]) == ["f0.png", "f1.png", "f3.png"]


@pytest.mark.parametrize("stem", ["f", "2024-06-0"])
@pytest.mark.slow
def test_an_edited_middle_frame_is_refused(tmp_path, images, stem):
    save_frames(tmp_path / "in", images[:3], [f"{stem}{number}.png" for number in (1, 2, 3)])
    run_monitor(tmp_path)
    save_frames(tmp_path / "in", [images[8]], [f"{stem}2.png"])
    with pytest.raises(LeafscoutError, match=r"2\.png was edited"):
        run_monitor(tmp_path)


@pytest.mark.slow
def test_a_corrected_time_is_refused_if_the_series_cannot_be_recomputed(tmp_path, images):
    save_frames(tmp_path / "in", images[:2])
    times = tmp_path / "times.csv"
    times.write_text("file,time\nf0,2024-06-01\nf1,2024-06-02\n")
    run_monitor(tmp_path, times=times)
    (tmp_path / "in" / "f0.png").unlink()
    times.write_text("file,time\nf1,2024-06-03\n")
    with pytest.raises(LeafscoutError, match="its time is now 2024-06-03"):
        run_monitor(tmp_path, times=times)


def test_a_history_of_version_1_is_resumed(tmp_path, images):
    install_version_1_history(tmp_path)
    names = [f"f{index}.png" for index in range(9)]
    save_frames(tmp_path / "in", images[4:], names[4:])
    result, files = run_monitor(tmp_path)
    assert files == names[5:]
    assert_severities(result, 9)
    assert list(result.frames["flags"][5:]) == ["new_method", "", "", ""]
    assert list(result.frames["mildew_percent"].notna()) == [False] * 5 + [True] * 4
    assert list(result.events["file"]) == ["f4.png", "f8.png"]
    assert list(result.events["change"]) == [1, 1]
    assert result.events["summary"][0].startswith("Yellowing appeared on leaf 1 in frame f2.png")


@pytest.mark.parametrize(("first_index", "processed_count"), [(0, 5), (1, 0)])
@pytest.mark.slow
def test_a_new_algorithm_recomputes_only_a_complete_series(
    tmp_path, images, first_index, processed_count
):
    install_version_1_history(tmp_path)
    save_frames(
        tmp_path / "in", images[first_index:5], [f"f{index}.png" for index in range(first_index, 5)]
    )
    result, files = run_monitor(tmp_path)
    assert len(files) == processed_count
    assert_severities(result, 5)


@pytest.mark.parametrize(("deleted_count", "series_count"), [(0, 1), (1, 3)])
@pytest.mark.slow
def test_stored_series_of_date_directories_are_merged_or_kept(
    tmp_path, images, monkeypatch, deleted_count, series_count
):
    directories = [tmp_path / "in" / f"2024-06-0{day}" for day in (1, 2, 3)]
    with monkeypatch.context() as patch:
        patch.setattr(frame_sources, "remove_date_directories", lambda directory: directory)
        for directory, image in zip(directories[:2], images, strict=False):
            save_frames(directory, [image])
        assert run_monitor(tmp_path)[0].frames["series"].nunique() == 2
    for directory in directories[:deleted_count]:
        shutil.rmtree(directory)
    save_frames(directories[2], [images[2]])
    result, _ = run_monitor(tmp_path)
    assert_severities(result, 3)
    assert result.frames["series"].nunique() == series_count


@pytest.mark.parametrize("is_input", [True, False])
def test_a_users_table_is_not_overwritten(tmp_path, is_input):
    table = tmp_path / "series.csv"
    content = "file,time\nf0.png,2024-06-01\n"
    table.write_text(content)
    with pytest.raises(LeafscoutError, match="would overwrite"):
        monitor_series(
            save_frames(tmp_path / "in", [draw_frame()]),
            tmp_path,
            times=table if is_input else None,
        )
    assert table.read_text() == content


def test_a_corrupt_or_newer_history_is_reported_and_left_intact(tmp_path):
    path = install_version_1_history(tmp_path)
    save_frames(tmp_path / "in", [draw_frame()])
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(LeafscoutError, match="newer leafscout"):
        run_monitor(tmp_path)
    path.write_bytes(b"corrupt" * 100)
    with pytest.raises(LeafscoutError, match=r"monitor\.sqlite, which is corrupt"):
        run_monitor(tmp_path)
    assert path.read_bytes() == b"corrupt" * 100
