"""Assessment dates from the design and from paths."""

import pandas as pd
import pytest

from leafscout import LeafscoutError, analyse_trial
from leafscout.trial.catalog import PhotoCatalog
from leafscout.trial.design import read_design
from tests.trial.builders import DATES, build_factorial_design, read_design_with_files


def test_year_month_and_day_columns_form_one_date():
    table = build_factorial_design(block=[1], treatment=["A", "B"])
    table = table.assign(year=[2024, 2025], month=[12, 1], day=[28, 4])
    assert read_design_with_files(table).dates.to_numpy().tolist() == [
        ["2024-12-28", 0],
        ["2025-01-04", 7],
    ]


def test_a_mistyped_year_is_rejected():
    table = build_factorial_design(block=[1], treatment=["A", "B"]).assign(
        date=["2024-06-03", "2042-06-10"]
    )
    with pytest.raises(LeafscoutError, match="line 2 is dated 2024-06-03 and the next, line 3"):
        read_design_with_files(table)


def test_dates_in_file_names_separate_assessments():
    table = pd.DataFrame({"file": ["p1_*", "p2_*"], "plot": [1, 2], "treatment": ["A", "B"]})
    files = [f"p{plot}_leaf_2024-06-{day}-10-01-11.jpg" for plot in (1, 2) for day in ("03", "13")]
    ratings = pd.DataFrame({"file": [*files, "Total"], "severity": [10, 30, 40, 60, 140]})
    assert analyse_trial(ratings, table).treatments["audpc"].tolist() == [200, 500]
    one_date_per_plot = [files[0], files[3]]
    assert len(read_design(table, PhotoCatalog(one_date_per_plot)).dates) == 1
    with pytest.raises(LeafscoutError, match=r"p1_extra\.jpg has no date"):
        read_design(table, PhotoCatalog([*files, "p1_extra.jpg"]))
    with pytest.raises(LeafscoutError, match="two-digit year"):
        read_design(table, PhotoCatalog(["p1_03-06-24.jpg", "p1_17-06-24.jpg"]))


def test_the_varying_directory_date_is_the_assessment_date():
    table = pd.DataFrame({"file": ["p1"], "plot": "p1", "treatment": "Copper"})
    for directory_template in ("sown_2024-04-01/{}", "{}/copied_2024-07-01"):
        files = [f"{directory_template.format(date)}/p1/a.jpg" for date in DATES]
        assert read_design(table, PhotoCatalog(files)).dates["date"].tolist() == list(DATES)
    with pytest.raises(LeafscoutError, match="name two dates"):
        read_design(table, PhotoCatalog([*files, "2024-06-03/copied_2024-07-02/p1/a.jpg"]))


def analyse_capture_times(times_by_plot):
    """Analyse a photo of each plot at each of its times. Severity is the day of the month."""
    rows = [
        (f"p{plot}_{index}.jpg", time, int(time[8:10]) if time else 0)
        for plot, times in enumerate(times_by_plot)
        for index, time in enumerate(times)
    ]
    results = pd.DataFrame(rows, columns=["file", "captured_at", "severity"])
    design = pd.DataFrame({"plot": range(4), "treatment": list("ABAB")})
    return analyse_trial(results, design.assign(file=[f"p{plot}_*" for plot in range(4)]))


def test_capture_times_separate_assessments_that_take_two_days():
    first_day = ["2024-06-03 10:00:00", "2024-06-13 10:00:00"]
    second_day = ["2024-06-04 09:00:00", "2024-06-13 11:00:00"]
    trial = analyse_capture_times([first_day, first_day, second_day, second_day])
    assert trial.progress["date"].unique().tolist() == list(DATES)
    assert trial.plots["audpc"].tolist() == [80, 80, 85, 85]
    assert any("2024-06-03 to 2024-06-04" in note for note in trial.notes)
    with pytest.raises(LeafscoutError, match=r"p3_0\.jpg has no date"):
        analyse_capture_times([first_day, first_day, first_day, [""]])


def test_daily_assessments_stay_separate_but_a_retaken_photo_does_not():
    days = ["2024-06-03 10:00:00", "2024-06-04 10:00:00"]
    assert analyse_capture_times([days] * 4).progress["day"].nunique() == 2
    assert analyse_capture_times([days, *[days[:1]] * 3]).progress["day"].nunique() == 1
