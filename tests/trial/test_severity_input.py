"""Reading of severity results and of their review."""

import pandas as pd
import pytest
from pytest import approx

from leafscout import analyse_trial, measure_severity
from tests.support.drawing import save_leaf
from tests.trial.builders import replace_in_file, write_design


def test_later_verdicts_apply_unless_the_photo_has_changed(results_directory):
    replace_in_file(results_directory / "severity.csv", "ok,40,40,1,", "ok,40,40,1,review_outdated")
    (results_directory / "review.csv").write_text(
        "file,excluded,severity,digest\n2024-06-13/p1/a.jpg,yes,,\n2024-06-13\\p1\\b,,50,\n"
        "2024-06-13/p10/a.jpg,yes,,0123\nlost.jpg,yes,,\n"
    )
    trial = analyse_trial(results_directory / "severity.csv", write_design(results_directory))
    assert trial.plots["audpc"].tolist() == approx([300, 50, 300, 80])
    assert len([note for note in trial.notes if "review.csv" in note]) == 2


def test_a_verdict_can_be_withdrawn_but_a_note_does_not_revert_an_edited_severity(
    results_directory,
):
    replace_in_file(results_directory / "severity.csv", "flags", "severity_source")
    replace_in_file(results_directory / "severity.csv", "ok,30,30,1,", "excluded,,34,1,user")
    replace_in_file(results_directory / "severity.csv", "ok,40,40,1,", "ok,60,40,1,measured")
    review_text = "file,excluded,note\n2024-06-13/p1/a,no,\n2024-06-13/p10/a,,checked"
    (results_directory / "review.csv").write_text(review_text)
    final_severities = analyse_trial(results_directory, write_design(results_directory)).plots[
        "severity_percent"
    ]
    assert final_severities.tolist() == [32, 10, 50, 12]


@pytest.mark.slow
def test_result_frame_and_directory_inputs_give_the_same_analysis(tmp_path):
    for name, percent in {"a1": 30, "a2": 34, "b1": 8, "b2": 10}.items():
        save_leaf(tmp_path / "photos" / f"{name}.jpg", percent)
    severity_result = measure_severity(
        tmp_path / "photos", tmp_path / "s", setting="plain", workers=1
    )
    names = ["a1", "a2", "b1", "b2"]
    design = pd.DataFrame({"file": names, "plot": names, "treatment": ["None"] * 2 + ["B"] * 2})
    expected, *other_tables = (
        analyse_trial(source, design).to_frame()
        for source in (severity_result, severity_result.to_frame(), tmp_path / "s")
    )
    assert expected["control_percent"][1] == approx(72, abs=5)
    assert (expected["severity_high"] > expected["severity_sampling_high"]).all()
    for table in other_tables:
        pd.testing.assert_frame_equal(expected, table)
