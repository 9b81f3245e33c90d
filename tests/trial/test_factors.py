"""Design columns that the analysis does not read."""

import pytest

from leafscout import LeafscoutError
from tests.trial.builders import build_factorial_design, read_design_with_files


@pytest.mark.parametrize("has_plot_column", [True, False])
@pytest.mark.parametrize("heading", ["variety", "fungicide", "mulch"])
def test_a_column_that_splits_treatments_is_rejected(heading, has_plot_column):
    table = build_factorial_design(block=[1, 2], treatment=["A", "B"], **{heading: ["u", "v"]})
    with pytest.raises(LeafscoutError, match=f"line 3: .*column '{heading}' cannot be left out"):
        read_design_with_files(table if has_plot_column else table.drop(columns="plot"))


@pytest.mark.parametrize(
    ("heading", "values"), [("week", [1, 2]), ("scored", ["2024-06-03", "2024-06-17"])]
)
def test_an_unread_assessment_column_is_rejected(heading, values):
    table = build_factorial_design(block=[1, 2], treatment=["A", "B"], **{heading: values})
    with pytest.raises(LeafscoutError, match=f"column '{heading}'.*name it 'date' or 'day'"):
        read_design_with_files(table.assign(plot=table["treatment"]))


def test_descriptive_columns_are_accepted_and_named():
    table = build_factorial_design(block=[1, 2], treatment=["A", "B"], leaf=[1, 2]).drop(
        columns="plot"
    )
    table = table.assign(variety="Rosa", dose=table["treatment"], site=table["block"])
    design = read_design_with_files(table)
    assert len(design.plots) == 4
    assert design.notes[0].endswith("does not use: leaf, variety, dose, site.")
