"""Reading and merging of review tables."""

import os
import time

import pandas as pd
import pytest

from leafscout import LeafscoutError, measure_severity
from leafscout.io.files import compute_file_digest
from leafscout.severity.review import read_review
from tests.support.commands import run_command
from tests.support.drawing import save_leaf
from tests.support.reviewing import create_batch


@pytest.fixture
def batch(tmp_path):
    return create_batch(tmp_path)


def write_review(path, text, age_seconds=0):
    path.write_text(text)
    modified_at = time.time() - age_seconds
    os.utime(path, (modified_at, modified_at))
    return path


def test_a_review_can_be_typed_in_a_spreadsheet(batch):
    (batch.output_directory / "review.csv").write_text(
        "File;Exclude;Severity\nA;Yes;\nz;;2,5\nmissing.jpg;x;\n"
    )
    result = measure_severity(*batch)
    assert list(result.photos["status"]) == ["ok", "excluded", "ok"]
    assert list(result.leaves["status"]) == ["ok", "excluded"]
    assert result.photos["severity_percent"][2] == 2.5
    assert result.unmatched_reviews == ["missing.jpg"]
    (batch.output_directory / "review.csv").write_text("file,excluded\na.jpg,perhaps\n")
    with pytest.raises(LeafscoutError, match=r"line 2.*perhaps"):
        measure_severity(*batch)


def test_an_older_review_does_not_undo_newer_verdicts(batch, tmp_path, caplog):
    old = write_review(tmp_path / "old.csv", "file,severity\na.jpg,1\nz.jpg,2\n", age_seconds=200)
    new = write_review(tmp_path / "new.csv", "file,severity\na.jpg,9\n", age_seconds=100)
    batch.rerun(review=new)
    assert batch.rerun(review=old).loc[["a.jpg", "z.jpg"], "severity_percent"].tolist() == [9, 2]
    assert "old.csv is older" in caplog.text
    write_review(
        batch.output_directory / "review.csv", "file,severity\na.jpg,20\n"
    )  # z.jpg is deleted
    table = batch.rerun(review=old)
    assert table.loc["a.jpg", "severity_percent"] == 20
    assert table.loc["z.jpg", "status"] == "no_plant"


def test_verdicts_follow_digests_when_two_directories_hold_the_same_name(tmp_path):
    output_directory = tmp_path / "out"
    directories = [tmp_path / "monday", tmp_path / "friday"]
    for percent, directory in zip((11, 22), directories, strict=True):
        save_leaf(directory / "a.jpg", percent)
        text = f"file,severity,digest\na.jpg,{percent},{compute_file_digest(directory / 'a.jpg')}\n"
        result = measure_severity(
            directory, output_directory, review=write_review(tmp_path / "r.csv", text)
        )
        assert result.photos["severity_percent"].tolist() == [percent]
    expected = {"monday/a.jpg": 11, "friday/a.jpg": 22}
    table = measure_severity(directories, output_directory).photos.set_index("file")
    assert table["severity_percent"].to_dict() == expected
    review = read_review(output_directory)
    assert {name: verdict.severity_percent for name, (_, verdict) in review.items()} == expected


def test_a_leaf_column_is_rejected(batch, tmp_path):
    review = write_review(tmp_path / "r.csv", "file,Leaf,excluded\na.jpg,2,yes\n")
    with pytest.raises(LeafscoutError, match=r"line 2.*whole photo"):
        batch.rerun(review=review)
    assert not (batch.output_directory / "review.csv").exists()


def test_unused_columns_are_named_on_stderr_and_kept(batch, tmp_path):
    write_review(batch.output_directory / "review.csv", "file,excluded,rater\nz.jpg,yes,second\n")
    review = write_review(tmp_path / "r.csv", "file,excluded,My figure\na.jpg,,12.5\n")
    result = run_command(
        "severity", batch.photo_directory, "--out", batch.output_directory, "--review", review
    )
    assert result.exit_code == 0
    assert "my_figure" in result.stderr
    assert result.stderr.count("rater") == 1
    batch.rerun(review=write_review(review, "file,excluded\na.jpg,yes\n"))
    assert pd.read_csv(batch.output_directory / "review.csv")["rater"][0] == "second"
