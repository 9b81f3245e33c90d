"""Analysis of a column other than severity."""

import pandas as pd
import pytest
from pytest import approx

from leafscout import LeafscoutError, analyse_trial
from tests.trial.builders import build_factorial_design


@pytest.fixture
def table():
    design = build_factorial_design(treatment=["Untreated", "Copper"], block=[1, 2], day=[0, 10])
    counts = [100, 300, 200, 400, 0, 100, 40, 120]
    return design.drop(columns="plot").assign(lesion_count=counts)


def test_a_trait_replaces_severity_and_is_not_limited_to_100(table, tmp_path):
    result = analyse_trial(table, table, tmp_path, trait="Lesion count")
    means = pd.read_csv(tmp_path / "treatments.csv")
    assert means["audpc"].tolist() == approx([2500, 650])
    assert means["lesion_count"].tolist() == approx([350, 110])
    assert means["control_percent"].tolist() == approx([0, 74])
    assert set(result.anova["figure"]) == {"audpc", "audps", "lesion_count"}
    for path in tmp_path.glob("*.csv"):
        assert pd.read_csv(path).filter(regex="severity|incidence|relative").columns.empty
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "AUDPC of lesion_count" in report
    assert "Incidence" not in report


def test_excluded_overridden_and_blank_photos_have_no_trait(table, tmp_path):
    results = table[["file"]].assign(severity_percent=50, necrotic_percent=[None, *range(7)])
    results.to_csv(tmp_path / "severity.csv", index=False)
    (tmp_path / "review.csv").write_text("file,excluded,severity\np1.jpg,yes,\np2.jpg,,9\n")
    photos = analyse_trial(tmp_path, table, trait="necrotic_percent").photos
    assert photos["status"].tolist() == ["unmeasured", "excluded", "unmeasured", *["ok"] * 5]
    assert photos["necrotic_percent"].dropna().tolist() == [2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trait": "area"}, "no header row with 'file' and 'area'"),
        ({"trait": "treatment"}, "line 2: treatment is 'Untreated'"),
        ({"trait": "offset", "transform": "log"}, "negative values"),
        ({"trait": "rank"}, "names another output column"),
        ({"trait": "lesion_count", "transform": "arcsine"}, "Use 'sqrt' or 'log'"),
    ],
)
def test_an_invalid_trait_is_rejected(table, options, message):
    with pytest.raises(LeafscoutError, match=message):
        analyse_trial(table.assign(offset=-1, rank=1), table, **options)


def test_a_trait_may_be_negative(tmp_path):
    design = build_factorial_design(block=[1, 2], treatment=["Untreated", "Copper"])
    results = design[["file"]].assign(colour_a=[-4, -20, -6, -21])
    treatments = analyse_trial(results, design, tmp_path, trait="colour_a").treatments
    assert treatments["colour_a"].tolist() == pytest.approx([-5, -20.5])
    assert treatments["colour_a_high"][1] < 0
    assert treatments["control_percent"].isna().all()
