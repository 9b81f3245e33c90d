"""No command replaces a file that is not its own, and storage faults get one true message."""

import errno
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import Image

from leafscout import (
    LeafscoutError,
    evaluate_severity,
    measure_severity,
    run_demo,
    segment_photos,
    teach_profile,
)
from leafscout.execution.output_guard import guard_outputs
from leafscout.io.files import write_text
from tests.support.commands import run_command
from tests.support.drawing import save_leaf

RATINGS = "file,severity_percent\na.jpg,2\nb.jpg,30\n"


@pytest.fixture
def photo_directory(tmp_path):
    save_leaf(tmp_path / "photos/a.jpg", 5)
    save_leaf(tmp_path / "photos/b.jpg", 25, seed=1)
    return tmp_path / "photos"


@pytest.fixture
def output_directory(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def edit_mask(path):
    with Image.open(path) as image:
        image.paste(2, (0, 0, 20, 20))
        image.save(path)
    return path.read_bytes()


def remove_manifest(output_directory):
    """Make the directory look as if a release with no manifest wrote it an hour ago."""
    (output_directory / "lesions.csv").unlink(missing_ok=True)  # which 0.2.0 did not write
    for path in [
        output_directory / ".leafscout/outputs.sqlite",
        *output_directory.glob(".leafscout/*.json"),
    ]:
        path.unlink()
    for path in output_directory.rglob("*"):
        os.utime(path, (path.stat().st_mtime - 3600,) * 2)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["severity"], "severity.csv"),
        (["severity"], "leaves.csv"),
        (["severity"], "report.html"),
        (["severity", "--coco"], "masks.json"),
        (["segment"], "segments.csv"),
        (["cluster"], "groups.csv"),
    ],
)
def test_a_user_file_is_never_replaced(photo_directory, output_directory, command, name):
    (output_directory / name).write_text(RATINGS)
    result = run_command(*command, photo_directory, "--out", output_directory)
    assert result.exit_code == 2
    assert f"{name} was not written by leafscout" in result.stderr
    assert (output_directory / name).read_text() == RATINGS
    assert not list(output_directory.rglob("*.png"))


@pytest.mark.parametrize("name", ["severity.csv", "scores.csv"])
def test_ratings_are_not_replaced_by_measurements(photo_directory, output_directory, name):
    (output_directory / name).write_text(RATINGS)
    with pytest.raises(LeafscoutError, match="is an input"):
        evaluate_severity(photo_directory, output_directory, ratings=output_directory / name)
    assert (output_directory / name).read_text() == RATINGS


@pytest.mark.slow
def test_the_output_of_another_command_is_not_replaced(photo_directory, output_directory, tmp_path):
    measure_severity(photo_directory, output_directory)
    expected = (output_directory / "severity.csv").read_bytes()
    ratings = tmp_path / "ratings.csv"
    ratings.write_text(RATINGS)
    with pytest.raises(LeafscoutError, match="written by `leafscout severity`"):
        evaluate_severity(photo_directory / "a.jpg", output_directory, ratings=ratings)
    with pytest.raises(LeafscoutError, match="written by `leafscout severity`"):
        run_demo(output_directory)
    result = run_command("cluster", photo_directory, "--out", output_directory)
    assert "report.html was written by `leafscout severity`" in result.stderr
    segment_photos(photo_directory, output_directory)  # shares no file name
    evaluate_severity(photo_directory, output_directory, ratings=ratings)  # gives the same table
    assert (output_directory / "severity.csv").read_bytes() == expected


@pytest.mark.parametrize("is_legacy", [False, True])
def test_an_edited_mask_is_kept(photo_directory, output_directory, is_legacy):
    measure_severity(photo_directory, output_directory)
    if is_legacy:
        remove_manifest(output_directory)
    expected = edit_mask(output_directory / "masks/b.jpg.png")
    assert (
        "Modified masks are kept"
        in run_command("severity", photo_directory, "--out", output_directory).stderr
    )
    progress = []
    with pytest.raises(LeafscoutError, match=r"b\.jpg\.png was modified"):
        measure_severity(
            photo_directory, output_directory, seed=1, progress=lambda *step: progress.append(step)
        )
    assert not progress
    assert (output_directory / "masks/b.jpg.png").read_bytes() == expected
    (output_directory / "masks/b.jpg.png").unlink()
    assert measure_severity(photo_directory, output_directory, seed=1).photos[
        "status"
    ].tolist() == ["ok", "ok"]


@pytest.mark.parametrize("is_legacy", [False, True])
def test_an_edited_table_is_kept(photo_directory, output_directory, is_legacy):
    measure_severity(photo_directory, output_directory)
    if is_legacy:
        remove_manifest(output_directory)
    with (output_directory / "severity.csv").open("a") as file:
        file.write("c.jpg,ok,,40\n")
    with pytest.raises(LeafscoutError, match=r"severity\.csv was modified"):
        measure_severity(photo_directory, output_directory)


def test_a_legacy_mask_edited_before_the_last_run_is_kept(photo_directory, output_directory):
    measure_severity(photo_directory, output_directory)
    remove_manifest(output_directory)
    edit_mask(output_directory / "masks/a.jpg.png")
    os.utime(output_directory / "report.html", (time.time() + 1,) * 2)
    with pytest.raises(LeafscoutError, match=r"a\.jpg\.png was modified"):
        measure_severity(photo_directory, output_directory, seed=1)


@pytest.mark.slow
def test_a_copy_of_a_legacy_directory_is_recognized(photo_directory, output_directory, tmp_path):
    measure_severity(photo_directory, output_directory, coco=True)
    segment_photos(photo_directory, output_directory)
    remove_manifest(output_directory)
    copy = shutil.copytree(output_directory, tmp_path / "copy", copy_function=shutil.copyfile)
    for path in sorted(copy.glob("masks/*")):
        os.utime(path, (time.time() + 1,) * 2)  # as if they were copied last
    assert len(measure_severity(photo_directory, copy, seed=1, coco=True).photos) == 2
    assert segment_photos(photo_directory, copy, seed=1).segments["file"].nunique() == 2


def test_a_file_edited_during_the_run_is_kept(output_directory):
    with guard_outputs(output_directory, "test", files=["table.csv"]):
        (output_directory / "table.csv").write_text(RATINGS)
        with pytest.raises(LeafscoutError, match="was not written"):
            write_text(output_directory / "table.csv", "")
    assert (output_directory / "table.csv").read_text() == RATINGS


@pytest.mark.slow
def test_an_untaught_rerun_warns_about_taught_results(photo_directory, output_directory, tmp_path):
    measure_severity(photo_directory, tmp_path / "first")
    masks = shutil.copytree(tmp_path / "first/masks", tmp_path / "masks")
    teach_profile(photo_directory, tmp_path / "rust.json", masks=masks, workers=1)
    measure_severity(photo_directory, output_directory, profile=tmp_path / "rust.json")
    arguments = ["severity", photo_directory, "--out", output_directory]
    assert "taught by the profile rust.json" in run_command(*arguments).stderr
    assert "taught" not in run_command(*arguments).stderr.replace(str(output_directory), "")


@pytest.mark.parametrize("method", ["open", "replace"])
def test_a_table_open_in_excel_is_named(photo_directory, output_directory, monkeypatch, method):
    measure_severity(photo_directory, output_directory)
    table = output_directory / "severity.csv"
    original = getattr(Path, method)

    def deny_writing(path, *arguments, **keywords):
        is_opening_table = path == table and "r+b" in arguments
        if is_opening_table or table in arguments:
            raise PermissionError(errno.EACCES, "Permission denied", os.fspath(path))
        return original(path, *arguments, **keywords)

    monkeypatch.setattr(Path, method, deny_writing)
    result = run_command("severity", photo_directory, "--out", output_directory)
    assert result.exit_code == 2
    assert f"{table} is denied: close it if it is open" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("max_file_bytes", [1000, 14_000])
def test_a_failed_write_gives_one_line_and_status_2(
    photo_directory, output_directory, max_file_bytes
):
    resource = pytest.importorskip("resource")
    process = subprocess.run(
        [
            sys.executable,
            "-B",
            "-m",
            "leafscout",
            "severity",
            photo_directory,
            "--out",
            output_directory,
        ],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes,) * 2),
        capture_output=True,
        text=True,
        check=False,
    )
    assert process.returncode == 2
    (line,) = process.stderr.splitlines()
    assert line.startswith(f"Error: Cannot write {output_directory}")
    assert "disk space" in line
    assert measure_severity(photo_directory, output_directory).photos["status"].tolist() == [
        "ok",
        "ok",
    ]
