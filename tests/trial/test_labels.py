"""Treatments with similar names."""

import pytest

from leafscout import LeafscoutError
from tests.trial.builders import build_factorial_design, read_design_with_files


@pytest.mark.parametrize("has_plot_column", [True, False])
@pytest.mark.parametrize(
    "treatments",
    [["RR", "Rr", "rr"], ["RR", "Rr", "Check"], ["1", "1,000", "1.000"], ["10²", "102"]],
)
def test_replicated_treatments_with_similar_names_are_not_merged(treatments, has_plot_column):
    table = build_factorial_design(block=[1, 2, 3], treatment=treatments)
    design = read_design_with_files(table if has_plot_column else table.drop(columns="plot"))
    assert design.plots["treatment"].tolist() == treatments * 3


def test_a_miscapitalised_treatment_is_merged_with_a_note():
    table = build_factorial_design(block=[1, 2, 3], treatment=["Copper", "Neem"])
    table.loc[4, "treatment"] = "copper"
    design = read_design_with_files(table)
    assert design.plots["treatment"].tolist() == ["Copper", "Neem"] * 3
    assert design.notes == ["'Copper' and 'copper' are analysed as one treatment."]
    with pytest.raises(LeafscoutError, match=r"line 6.*one treatment or several"):
        read_design_with_files(table.drop(columns="block"))
