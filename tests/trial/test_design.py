"""Reading and validation of the design table."""

import pytest
from pytest import approx

from leafscout import LeafscoutError, analyse_trial
from tests.trial.builders import EXPECTED_AUDPC, replace_in_file, write_design


@pytest.mark.parametrize(
    "design_options",
    [
        {},
        {
            "row_template": (
                "C:\\Trial\\{date}\\{plot}\\,{plot},{treatment},{block},{date} 09:1{number}"
            )
        },
        {
            "row_template": "{date}/{plot}/?.JPG,{number},{treatment},{block},{date_cell}",
            "date_cells": ("6/3/24", "6/13/24"),
        },
        {
            "row_template": "{date}/{plot},{plot},{treatment},{block},{date_cell}",
            "date_cells": ("7 DAT", "17 DAT"),
        },
        {
            "row_template": "{date}/{plot},{treatment},{block},{date_cell}",
            "header": "Folder,Trt,Rep,DAI",
            "date_cells": (0, 10),
        },
        {
            "row_template": "{plot},{plot},{treatment},{block}",
            "header": "Trial 7\n\nPattern,Plot No.,Treatment,Block",
        },
        {"extra_rows": ",,,,\nEntered on Monday\n2024-06-03/p2/a,P2,COPPER ,01,3 June 2024"},
    ],
)
def test_equivalent_designs_give_the_same_result(results_directory, design_options):
    trial = analyse_trial(results_directory, write_design(results_directory, **design_options))
    assert trial.to_frame()["audpc"].tolist() == approx(EXPECTED_AUDPC)
    assert trial.to_frame()["control_percent"].tolist() == approx([0, 74])
    assert trial.plot_dates["photos"].tolist() == [2] * 8


@pytest.mark.parametrize(
    ("design_options", "message"),
    [
        (
            {"row_template": "{date}/{plot}*,{plot},{treatment},{block},{date}"},
            "line 4.*p10/a.jpg also matches line 2",
        ),
        (
            {"extra_rows": "x,p1,Copper,1,2024-06-03"},
            "line 10.*'Copper', but 'Untreated' on line 2",
        ),
        ({"extra_rows": "x,p9,Copper,,2024-06-03"}, "line 10: block is empty"),
        ({"extra_rows": "x,#N/A,Copper,1,2024-06-03"}, "line 10: plot is empty"),
        ({"extra_rows": "x,p9,Copper,1,"}, "line 10: date is empty"),
        ({"extra_rows": "a.jpg,p1,Untreated,1,2024-06-03"}, "line 10.*Give its directory too"),
        (
            {"row_template": "{plot}.png,{plot},{treatment},{block},{date}"},
            "such as '2024-06-03/p1/a.jpg'",
        ),
        (
            {
                "row_template": "{date}/{plot},{plot},{treatment},{block},{date_cell}",
                "date_cells": ("3/6/2024", "4/6/2024"),
            },
            "may be",
        ),
        (
            {
                "row_template": "{date}/{plot},{plot},{treatment},{block},{date_cell}",
                "date_cells": ("3.06", "13.06"),
            },
            "Write dates",
        ),
        ({"header": "file,a,treatment,b,date"}, "neither 'plot' nor 'block'"),
        ({"header": "file,plot,treatment,block,site"}, "plot p1 has the site"),
    ],
)
def test_an_ambiguous_design_is_rejected_with_its_cause(results_directory, design_options, message):
    with pytest.raises(LeafscoutError, match=message):
        analyse_trial(results_directory, write_design(results_directory, **design_options))


def test_unmeasured_photos_and_unmatched_rows_are_listed_and_never_zero(results_directory):
    replace_in_file(results_directory / "severity.csv", "ok,30,30", "no_plant,,")
    replace_in_file(
        results_directory / "severity.csv", "ok,10,10", "\uff2f\uff2b.,10,10"
    )  # a retyped "OK."
    replace_in_file(results_directory / "severity.csv", "flags\n", "flags\nstray.jpg,ok,99,99,1,\n")
    trial = analyse_trial(
        results_directory,
        write_design(results_directory, extra_rows="gone/*,p3,Sulphur,1,2024-06-03"),
    )
    assert trial.treatments["audpc"].tolist() == approx(
        [*EXPECTED_AUDPC, float("nan")], nan_ok=True
    )
    omitted_photos = trial.photos.query("status != 'ok'")
    assert omitted_photos["status"].tolist() == ["no_plant", "not_in_design"]
    assert trial.unmatched_rows.to_numpy().tolist() == [[10, "gone/*"]]
    assert trial.plot_dates["photos_left_out"].sum() == 1


def test_the_design_excludes_plots_and_its_unused_columns_are_copied(results_directory):
    row_template = "{date}/{plot},{plot},{treatment},{block},{date},,v{number},{date}"
    path = write_design(
        results_directory, row_template, "file,plot,treatment,block,date,exclude,Row,rater"
    )
    trial = analyse_trial(results_directory, replace_in_file(path, ",,v1", ",yes,v1"))
    assert trial.plots["status"][0] == "no_first_date"
    assert trial.plots["row"].tolist() == ["v1", "v2", "v1", "v2"]
    assert "row" in trial.plot_dates
    assert "rater" not in trial.plot_dates
