"""Incidence, AUDPC and AUDPS of plots."""

import numpy as np
from pytest import approx

from leafscout import analyse_trial
from tests.trial.builders import analyse_severities, replace_in_file, write_design


def test_areas_and_abbott_control_match_published_values():
    result = analyse_severities(
        {"Untreated": [[40, 80, 90]], "A": [[10, 20, 22.5]]}, days=(14, 21, 28)
    )
    assert result.plots.loc[0, ["audpc", "audps", "relative_audpc"]].tolist() == [1015, 1470, 0.725]
    assert result.treatments["control_percent"].tolist() == approx([0, 75])
    assert result.treatments["audpc_low"].isna().all()
    assert any("no replicate plots" in note for note in result.notes)


def test_an_area_always_spans_all_assessment_days():
    curves = [[0, 10, 40], [0, np.nan, 40], [0, 10, np.nan], [np.nan, 10, 40], [np.nan] * 3]
    result = analyse_severities({"A": curves}, days=(0, 5, 20))
    assert result.plots["audpc"].tolist() == approx([400, 400, *[np.nan] * 3], nan_ok=True)
    expected_statuses = ["ok", "interpolated", "no_last_date", "no_first_date", "unmeasured"]
    assert result.plots["status"].tolist() == expected_statuses
    assert np.count_nonzero(result.plot_dates["severity_percent"].isna()) == 6


def test_a_date_with_only_the_check_is_excluded_from_the_area():
    treated_curves = [[np.nan, 10, 20]] * 2
    result = analyse_severities(
        {"Check": [[1, 20, 40]] * 2, "A": treated_curves, "B": treated_curves}, days=(-1, 0, 10)
    )
    assert result.treatments["audpc"].tolist() == approx([300, 150, 150])
    assert any("too few plots" in note and "day -1" in note for note in result.notes)


def test_incidence_counts_leaves_over_the_threshold(results_directory):
    replace_in_file(results_directory / "severity.csv", "ok,10,10,1", "ok,10,10,3")
    leaves = [f"2024-06-03/p1/a.jpg,{percent}" for percent in (1, 4, 25)]
    (results_directory / "leaves.csv").write_text("\n".join(["file,severity_percent", *leaves]))
    for threshold, diseased_count in [(1, 3), (5, 2)]:
        first_row = analyse_trial(
            results_directory, write_design(results_directory), threshold=threshold
        ).plot_dates.iloc[0]
        assert first_row["leaves"] == 4
        assert first_row["diseased_leaves"] == diseased_count
        assert first_row["incidence_percent"] == 25 * diseased_count
