"""The order, times and series of `monitor`'s frames, and damaged videos."""

import cv2
import pytest
from PIL import ExifTags, Image
from typer.testing import CliRunner

from leafscout import LeafscoutError, monitor_series
from leafscout.cli import app
from tests.support.camera import (
    draw_frame,
    save_frames,
)

JPEG_START_MARKER = b"\xff\xd8\xff"


def write_video(path, severities, codec="MJPG"):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 5, (320, 240))
    for percent in severities:
        writer.write(draw_frame(percent)[..., ::-1])
    writer.release()
    return path


def get_statuses(result):
    indices = [int(file.rpartition("#")[2]) for file in result.frames["file"]]
    return dict(zip(indices, result.frames["status"], strict=True))


@pytest.mark.slow
def test_a_table_of_times_orders_the_frames_and_rates_are_per_day(tmp_path):
    directory = save_frames(
        tmp_path / "in", [draw_frame(10), draw_frame(0), draw_frame(20), draw_frame(0)]
    )
    table = "Camera 1\n\nFile;Time\nF0.PNG;15.06.2024 09:00\nf1;13.06.2024 09:00\n"
    table += "f2.png;17.06.2024 09:00\nx.png;18.06.2024\n"
    (tmp_path / "times.csv").write_text(table)
    result = monitor_series(directory, times=tmp_path / "times.csv")
    assert list(result.frames["file"]) == ["f1.png", "f0.png", "f2.png", "f3.png"]
    assert list(result.frames["status"]) == ["ok", "ok", "ok", "no_time"]
    assert result.frames["severity_rate"][2] == pytest.approx(5, abs=0.5)
    assert result.unmatched_times == ["x.png"]


def test_a_subdirectory_with_its_parents_name_is_a_separate_series(tmp_path):
    (tmp_path / "bed" / "bed").mkdir(parents=True)
    for name in ("a.png", "bed/b.png"):
        (tmp_path / "bed" / name).touch()
    assert sorted(monitor_series(tmp_path / "bed").frames["series"]) == [".", "bed"]


@pytest.mark.slow
def test_day_first_names_keep_their_format_after_the_deciding_frame_is_deleted(tmp_path):
    directory = save_frames(
        tmp_path / "in", [draw_frame(0), draw_frame(8)], ["28-06-2024.png", "02-07-2024.png"]
    )
    monitor_series(directory, tmp_path / "out")
    (directory / "28-06-2024.png").unlink()
    save_frames(directory, [draw_frame(16)], ["06-07-2024.png"])
    frames = monitor_series(directory, tmp_path / "out").frames
    assert [time[:10] for time in frames["time"]] == ["2024-06-28", "2024-07-02", "2024-07-06"]
    assert frames["severity_rate"][2] == pytest.approx(2, abs=0.3)


@pytest.mark.slow
def test_directories_named_by_date_are_one_series(tmp_path):
    for directory in (
        "north/2024-06-01",
        "north/2024-06-09",
        "2024-06-01/south",
        "2024-06-09/south",
    ):
        save_frames(tmp_path / directory, [draw_frame(8 if "06-09" in directory else 0)])
    result = monitor_series(tmp_path)
    assert list(result.frames["series"]) == ["north", "north", "south", "south"]
    assert list(result.events["series"]) == ["north", "south"]
    assert result.frames["severity_rate"][1] == pytest.approx(1, abs=0.2)


def test_exif_offsets_order_frames_across_a_clock_change(tmp_path):
    times = {"c": ("02:20", "+02:00"), "b": ("02:50", "+02:00"), "a": ("02:10", "+01:00")}
    for stem, (clock, offset) in times.items():
        exif = Image.Exif()
        tags = exif.get_ifd(ExifTags.IFD.Exif)
        tags[ExifTags.Base.DateTimeOriginal] = f"2024:10:27 {clock}:00"
        tags[ExifTags.Base.OffsetTimeOriginal] = offset
        Image.fromarray(draw_frame()).save(tmp_path / f"{stem}.jpg", exif=exif)
    frames = monitor_series(tmp_path).frames
    assert list(frames["file"]) == ["c.jpg", "b.jpg", "a.jpg"]
    assert set(frames["status"]) == {"ok"}


def test_date_and_hour_columns_are_combined(tmp_path):
    table = tmp_path / "times.csv"
    table.write_text("file,date,hour\nf0.png,2024-06-03,14:00\nf1.png,2024-06-03,08:00\n")
    frames = monitor_series(save_frames(tmp_path / "in", [draw_frame()] * 2), times=table).frames
    assert list(frames["time"]) == ["2024-06-03T08:00:00", "2024-06-03T14:00:00"]


def test_an_implausible_span_is_refused(tmp_path):
    save_frames(tmp_path, [draw_frame()] * 2, ["2000-01-01.png", "2024-06-01.png"])
    with pytest.raises(LeafscoutError, match="2000-01-01"):
        monitor_series(tmp_path)


@pytest.mark.slow
def test_a_video_is_a_series(tmp_path):
    path = write_video(tmp_path / "a.MP4", [0] * 4 + [5] * 8, "mp4v")
    for _ in range(2):
        result = monitor_series(path, tmp_path / "out", every=2)
        assert list(result.frames["status"]) == ["ok"] * 6
        assert result.events[["file", "kind"]].to_numpy().tolist() == [["a.MP4#8", "yellowing"]]
    write_video(path, [9] * 12, "mp4v")
    with pytest.raises(LeafscoutError, match="another video"):
        monitor_series(path, tmp_path / "out", every=2)
    path.write_bytes(b"no video")
    with pytest.raises(LeafscoutError, match="cannot be read as a video"):
        monitor_series(path)


@pytest.mark.parametrize("suffix", ["avi", "mkv"])
@pytest.mark.parametrize("damaged_index", [0, 2, 5])
@pytest.mark.slow
def test_a_damaged_frame_has_a_row_and_the_others_keep_their_indices(
    tmp_path, suffix, damaged_index
):
    path = write_video(tmp_path / f"a.{suffix}", [0] * 6)
    content = bytearray(path.read_bytes())
    start = len(JPEG_START_MARKER.join(content.split(JPEG_START_MARKER)[: damaged_index + 1]))
    end = content.index(b"\xff\xd9", start) + 2
    content[start:end] = bytes(end - start)
    path.write_bytes(content)
    expected = dict.fromkeys(range(6), "ok") | {damaged_index: "unreadable"}
    for _ in range(2):
        assert get_statuses(monitor_series(path, tmp_path / "out")) == expected


@pytest.mark.slow
def test_a_truncated_video_has_a_row_for_the_rest_until_it_is_copied_again(tmp_path):
    path = write_video(tmp_path / "a.avi", [0] * 8)
    content = path.read_bytes()
    path.write_bytes(JPEG_START_MARKER.join(content.split(JPEG_START_MARKER)[:5])[:-900])
    run = CliRunner().invoke(app, ["monitor", str(path), "--out", str(tmp_path / "out")])
    assert run.exit_code == 1
    assert "3 ok, 1 unreadable" in run.output
    assert "Frames 3 to 7 cannot be decoded" in run.output
    path.write_bytes(content)
    assert get_statuses(monitor_series(path, tmp_path / "out")) == dict.fromkeys(range(8), "ok")
