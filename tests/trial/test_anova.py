"""ANOVA and Tukey's test.

The wheat trial's ANOVA is from Clewer and Scarisbrick (2001). Values that the book lacks are from
R 4.5.3: lm, drop1, and emmeans 2.0.4.
"""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from leafscout.trial.anova import assign_group_letters, compute_tukey_p_values, fit_block_model
from tests.trial.builders import WHEAT, analyse_severities


def get_severity_anova(result):
    return result.anova[result.anova["figure"] == "severity"]


def list_pair_p_values(result):
    return result.comparisons.query("treatment < against")["p"].tolist()


def test_block_design_matches_the_published_analysis():
    result = analyse_severities(WHEAT)
    table = get_severity_anova(result)
    means = result.to_frame()
    assert table["df"].tolist() == [2, 3, 6]
    assert table["sum_of_squares"].tolist() == approx([9.78, 6.63, 2.40])
    assert table["f"].tolist()[:2] == approx([12.225, 5.525])
    assert table["p"].tolist()[:2] == approx([0.0076505, 0.0367303], rel=1e-4)
    assert means["severity_percent"].tolist() == approx([6.5, 7.6, 6.6, 8.3])
    assert means["severity_se"].tolist() == approx([0.365148372] * 4)
    assert means.loc[3, ["severity_low", "severity_high"]].tolist() == approx([7.406514, 9.193486])
    assert means["group"].tolist() == ["b", "ab", "ab", "a"]
    assert list_pair_p_values(result) == approx(
        [0.2447044, 0.9971413, 0.0486374, 0.3066179, 0.5655568, 0.0609012], rel=1e-5
    )


def test_missing_plots_give_adjusted_means():
    result = analyse_severities(WHEAT | {"V2": [np.nan, 6.8, 6.2], "V3": [7.3, 6.1, np.nan]})
    means = result.to_frame()
    assert get_severity_anova(result)["f"].tolist()[:2] == approx([97.47368, 91.13580])
    assert means["plots"].tolist() == [3, 2, 2, 3]
    assert means["severity_percent"].tolist() == approx([6.5, 7.02285714, 6.26285714, 8.3])
    assert means["severity_se"].tolist()[:2] == approx([0.0902377811, 0.1171602775])
    assert means["group"].tolist() == ["bc", "b", "c", "a"]
    assert list_pair_p_values(result) == approx(
        [0.0775467, 0.4675984, 0.0005108, 0.0376964, 0.0034383, 0.0005607], abs=1e-5
    )


@pytest.mark.parametrize(
    ("transform", "apply_transform"),
    [("none", np.array), ("log", np.log1p), ("arcsine", lambda x: np.arcsin(np.sqrt(x) / 10))],
)
def test_a_design_without_blocks_gives_the_one_way_analysis(transform, apply_transform):
    values = WHEAT | {"V4": [9.5, 8]}
    result = analyse_severities(values, has_blocks=False, transform=transform)
    samples = [apply_transform(plot_values) for plot_values in values.values()]
    assert get_severity_anova(result)["p"].iloc[0] == approx(stats.f_oneway(*samples).pvalue)
    assert list_pair_p_values(result) == approx(
        stats.tukey_hsd(*samples).pvalue[np.triu_indices(4, 1)]
    )
    assert result.treatments["severity_percent"][0] == approx(6.5)


def test_interpolated_p_values_are_accurate():
    treatments = pd.Series(np.repeat(range(20), 3))
    model = fit_block_model(
        treatments + np.random.default_rng(0).normal(size=60), treatments, treatments * 0
    )
    ranges = abs(model.means - model.means[0]) / model.standard_errors
    expected = stats.studentized_range.sf(ranges, 20, 40)
    assert compute_tukey_p_values(model)[0] == approx(expected, rel=0.01, abs=1e-9)


def test_treatments_confounded_with_blocks_are_not_tested():
    result = analyse_severities({"A": [1, 2, np.nan, np.nan], "B": [np.nan, np.nan, 7, 9]})
    assert result.treatments["severity_percent"].tolist() == [1.5, 8]
    assert result.anova["p"].isna().all()
    assert result.treatments["severity_low"].isna().all()


@given(st.lists(st.booleans(), min_size=49, max_size=49))
def test_rows_have_a_common_letter_exactly_if_they_are_similar(bits):
    upper = np.triu(np.reshape(bits, (7, 7)))
    is_similar = upper | upper.T | np.eye(7, dtype=bool)
    letters = [set(row_letters) for row_letters in assign_group_letters(is_similar)]
    has_common_letter = [[bool(first & second) for second in letters] for first in letters]
    assert has_common_letter == is_similar.tolist()
