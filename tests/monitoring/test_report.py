"""The report of `monitor`."""

from pathlib import Path

import numpy as np
import pandas as pd
from typer.testing import CliRunner

from leafscout import monitor_series
from leafscout.cli import app
from leafscout.monitoring import (
    report,
)
from leafscout.monitoring.history import open_history
from leafscout.severity.tissue.classes import Tissue
from tests.support.camera import (
    draw_frame,
    save_frames,
)


def test_the_command_reports_each_subdirectory_as_a_series_despite_a_bad_file(tmp_path, page):
    name = "=<b>row & 1"
    save_frames(
        tmp_path / "in" / name,
        [draw_frame(), *[draw_frame(5)] * 3],
        ["2.png", "9.PNG", "10.png", "11.png"],
    )
    (save_frames(tmp_path / "in" / "b", [draw_frame()]) / "f1.png").write_bytes(b"")
    output_directory = tmp_path / "out"
    run = CliRunner().invoke(app, ["monitor", str(tmp_path / "in"), "--out", str(output_directory)])
    assert run.exit_code == 1
    assert "b/f1.png: The file is empty" in run.output
    series = pd.read_csv(output_directory / "series.csv")
    events = pd.read_csv(output_directory / "events.csv")
    assert [Path(file).name for file in series["file"]] == [
        "2.png",
        "9.PNG",
        "10.png",
        "11.png",
        "f0.png",
        "f1.png",
    ]
    assert list(events["series"]) == [f"'{name}"]
    page.goto((output_directory / "report.html").as_uri())
    assert page.locator("h2").all_inner_texts() == [name, "b"]
    page.locator(".event").scroll_into_view_if_needed()
    page.wait_for_function(
        "[...document.querySelectorAll('.event img')].every(image => image.naturalWidth)"
    )
    assert "nitrogen" in page.locator(".event").inner_text()


def test_a_long_series_is_plotted_from_its_measured_frames(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "_MAX_PLOTTED_FRAMES", 2)
    frames = [draw_frame(), draw_frame() // 20, draw_frame(), draw_frame() // 20]
    result = monitor_series(frames, tmp_path)
    assert "severity at 2<" in (tmp_path / "report.html").read_text()
    assert list(result.plot().axes[0].lines[-1].get_xdata()) == [0, 2]


def test_a_tray_is_summarised_by_its_first_and_worst_leaves(tmp_path, measurer, page):
    def draw_tray(percents):
        leaves = np.array([draw_frame(percents.get(number, 0)) for number in range(1, 10)])
        return np.vstack([np.hstack(row) for row in np.split(leaves, 3)])

    frames = [draw_tray({}), *[draw_tray({7: 6})] * 3, *[draw_tray({7: 6, 2: 30})] * 3]
    monitor_series(frames, tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("h3").all_inner_texts() == ["2 of 9 leaves changed"]
    assert page.locator(".first-leaves td:first-child").all_inner_texts() == ["7", "2"]
    assert page.locator(".worst-leaves td:first-child").all_inner_texts()[:2] == ["2", "7"]
    assert page.locator(".event").count() == 0


def test_each_measured_frame_has_a_stored_overlay(tmp_path, measurer):
    monitor_series([draw_frame(), draw_frame() // 20, draw_frame(5)], tmp_path)
    with open_history(tmp_path / ".leafscout" / "monitor.sqlite") as history:
        healthy, dark, spotted = (history.get_overlay("frames", index) for index in range(3))
    assert dark is None
    x, y = map(round, spotted.leaf_centers[1])
    assert healthy.tissue[y, x] == Tissue.HEALTHY
    assert spotted.tissue[y, x] == Tissue.CHLOROTIC
