"""Factorial, split-plot, incomplete-block and multi-site analyses.

Expected values come from textbook formulas, or from comparing nested regressions on effect codes.
"""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from leafscout import LeafscoutError, analyse_trial
from tests.trial.builders import build_factorial_design

VARIETIES = ["Rosa", "Vera", "Nola"]
TREATMENTS = ["Untreated", "Copper"]


def add_severities(table, *effect_terms):
    """Add a severity with noise and a random effect for each of `effect_terms`."""
    rng = np.random.default_rng(0)
    severities = rng.normal(40, 1, len(table))
    for term in effect_terms:
        codes = table.groupby(term.split(":")).ngroup()
        severities += rng.normal(0, 3, codes.max() + 1)[codes]
    return table.assign(severity=severities)


def analyse_table(table, **options):
    return analyse_trial(table[["file", "severity"]], table.drop(columns="severity"), **options)


def get_anova(result):
    return result.anova[result.anova["figure"] == "severity"].set_index("source")


def compute_residual_sum(table, terms):
    """Return the residual sum of squares of a regression on the effect codes of `terms`."""
    matrices = [np.ones((len(table), 1))]
    for term in terms:
        matrix = matrices[0]
        for column in term.split(":"):
            indicators = pd.get_dummies(table[column], dtype=float).to_numpy()
            codes = indicators[:, 1:] - indicators[:, :1]
            matrix = (matrix[:, :, None] * codes[:, None]).reshape(len(table), -1)
        matrices.append(matrix)
    matrix = np.hstack(matrices)
    residuals = table["severity"] - matrix @ np.linalg.lstsq(matrix, table["severity"])[0]
    return (residuals**2).sum()


def compute_term_sum(table, terms, *tested_terms):
    """Return the type III sum of squares of `tested_terms`."""
    other_terms = [term for term in terms if term not in tested_terms]
    return compute_residual_sum(table, other_terms) - compute_residual_sum(table, terms)


@pytest.fixture
def factorial():
    table = build_factorial_design(block=range(4), variety=VARIETIES, treatment=TREATMENTS)
    return add_severities(table, "block", "block:variety", "variety:treatment")


@pytest.fixture
def series():
    table = build_factorial_design(site=list("NSE"), block=[1, 2], treatment=list("ABCD"))
    return add_severities(table, "site:block", "site:treatment", "treatment")


@pytest.mark.parametrize("missing_plots", [[], [0, 7, 8]])
def test_a_factorial_has_type_three_tests(factorial, missing_plots):
    table = factorial.drop(missing_plots)
    anova = get_anova(analyse_table(table, factors="Variety, Treatment"))
    terms = ["block", "variety", "treatment", "variety:treatment"]
    dfs = [3, 2, 1, 2, 15 - len(missing_plots)]
    error_variance = compute_residual_sum(table, terms) / dfs[-1]
    sums = np.array([compute_term_sum(table, terms, term) for term in terms])
    assert anova["df"].tolist() == dfs
    assert anova["f"][terms].tolist() == approx(sums / dfs[:-1] / error_variance)


def test_three_factors_have_all_interactions():
    table = build_factorial_design(a=[1, 2], b=[1, 2, 3], c=[1, 2], copy=[1, 2])
    table = add_severities(table, "a:b:c").drop(columns="copy").drop(5)
    anova = get_anova(analyse_table(table, factors=["a", "b", "c"]))
    terms = ["a", "b", "c", "a:b", "a:c", "b:c", "a:b:c"]
    expected = [compute_term_sum(table, terms, term) for term in terms]
    assert anova["sum_of_squares"].drop("error").tolist() == approx(expected)


def test_control_is_relative_to_the_check_of_the_same_variety(factorial):
    result = analyse_table(factorial, factors="variety,treatment")
    means = factorial.pivot_table("severity", "variety", "treatment").loc[VARIETIES]
    treated = result.treatments.query("not is_check")
    assert result.check == "Untreated"
    assert treated["variety_level"].tolist() == VARIETIES
    expected = 100 * (1 - means["Copper"] / means["Untreated"])
    assert treated["control_percent"].tolist() == approx(expected.tolist())
    assert treated["p_against_check"].notna().all()
    assert result.treatments["rank"].tolist() == stats.rankdata(means[TREATMENTS]).tolist()


@pytest.mark.parametrize("missing_plots", [[], [3]])
def test_a_split_plot_tests_main_plots_against_their_own_error(factorial, missing_plots):
    table = factorial.drop(missing_plots)
    result = analyse_table(table, main_plot="variety")
    anova = get_anova(result)
    terms = ["block", "variety", "block:variety", "treatment", "variety:treatment"]
    sums = {term: compute_term_sum(table, terms, term) for term in terms}
    error_df = 9 - len(missing_plots)
    error_variance = compute_residual_sum(table, terms) / error_df
    assert anova["df"].tolist() == [3, 2, 6, 1, 2, error_df]
    assert anova["f"]["variety"] == approx(sums["variety"] / 2 / (sums["block:variety"] / 6))
    assert anova["p"]["variety"] == approx(stats.f.sf(anova["f"]["variety"], 2, 6))
    assert anova["f"]["treatment"] == approx(sums["treatment"] / error_variance)
    assert anova["f"]["variety:treatment"] == approx(sums["variety:treatment"] / 2 / error_variance)
    assert any("approximate" in note for note in result.notes) == bool(missing_plots)


def test_split_plot_comparisons_have_the_textbook_standard_errors(factorial):
    result = analyse_table(factorial, factors="variety,treatment", main_plot="variety")
    main_variance, variance = get_anova(result)["mean_square"][["main_plot_error", "error"]]
    pairs = result.comparisons.set_index(["against", "treatment"]).loc["Rosa / Copper"]
    mixed_df = (main_variance + variance) ** 2 / (main_variance**2 / 6 + variance**2 / 9)
    expected = {
        "Rosa / Untreated": ((2 * variance / 4) ** 0.5, 9),
        "Vera / Copper": ((2 * (variance + main_variance) / 8) ** 0.5, mixed_df),
    }
    for name, (error, df) in expected.items():
        studentized_range = 2**0.5 * abs(pairs["difference"][name]) / error
        assert pairs["se"][name] == approx(error)
        assert pairs["p"][name] == approx(stats.studentized_range.sf(studentized_range, 6, df))
    varieties = result.factor_means.query("figure == 'severity' and factor == 'variety'")
    assert varieties["mean"].tolist() == approx(
        sorted(factorial.groupby("variety")["severity"].mean())
    )
    assert varieties["se"].tolist() == approx([(main_variance / 8) ** 0.5] * 3)


@pytest.mark.parametrize("missing_plots", [[], [2, 13]])
def test_treatments_are_tested_against_their_interaction_with_sites(series, missing_plots):
    table = series.drop(missing_plots)
    result = analyse_table(table)
    anova = get_anova(result)
    terms = ["site", "block", "site:block", "treatment", "site:treatment"]
    sums = {term: compute_term_sum(table, terms, term) for term in terms}
    error_df = 9 - len(missing_plots)
    error_variance = compute_residual_sum(table, terms) / error_df
    block_sum = compute_term_sum(table, terms, "block", "site:block")
    assert result.design_name == "randomised block design at 3 sites"
    assert anova["df"].tolist() == [2, 3, 3, 6, error_df]
    assert anova["f"]["site"] == approx(sums["site"] / 2 / (block_sum / 3))
    assert anova["f"]["treatment"] == approx(sums["treatment"] / 3 / (sums["site:treatment"] / 6))
    assert anova["f"]["treatment:site"] == approx(sums["site:treatment"] / 6 / error_variance)
    if not missing_plots:
        expected_error = (2 * sums["site:treatment"] / 6 / 6) ** 0.5
        assert result.comparisons["se"].tolist() == approx([expected_error] * 12)


def test_block_names_that_repeat_in_each_replicate_are_incomplete_blocks():
    table = build_factorial_design(row=range(3), column=range(3), rep=[1, 2])
    table["treatment"] = table["row"] * 3 + table["column"]
    table["block"] = table["row"].where(table["rep"] == 1, table["column"])
    table = add_severities(table, "rep:block", "treatment")
    result = analyse_table(table)
    terms = ["rep", "block", "rep:block", "treatment"]
    expected = compute_term_sum(table, terms, "treatment") / 8
    expected /= compute_residual_sum(table, terms) / 4
    assert result.design_name == "randomised incomplete-block design in 2 replicates"
    assert get_anova(result)["df"].tolist() == [1, 4, 8, 4]
    assert get_anova(result)["f"]["treatment"] == approx(expected)
    renamed = table.assign(block=table["rep"] * 10 + table["block"]).drop(columns="rep")
    expected_means = analyse_table(renamed).treatments["severity_percent"].tolist()
    assert result.treatments["severity_percent"].tolist() == approx(expected_means)


@pytest.mark.parametrize(
    ("unmeasured", "reason"),
    [
        ("block == 0 and variety == 'Rosa'", "a main plot has no measured subplot"),
        ("treatment == 'Copper' and variety == 'Rosa'", "a combination of the factors has no"),
        ("plot in (0, 3, 8)", "over 10% of the subplots are missing"),
    ],
)
def test_a_split_plot_with_too_few_plots_is_not_tested(factorial, unmeasured, reason, tmp_path):
    factorial.loc[factorial.eval(unmeasured), "severity"] = np.nan
    result = analyse_table(factorial, main_plot="variety", out=tmp_path)
    assert result.anova["p"].isna().all()
    assert result.treatments["severity_low"].isna().all()
    assert reason in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_treatment_that_is_absent_from_a_site_prevents_the_tests(series):
    result = analyse_table(series.query("site != 'N' or treatment != 'A'"))
    assert result.anova["p"].isna().all()
    assert "no measured plot at some site" in get_anova(result)["reason"].iloc[0]


@pytest.mark.parametrize(
    ("modify", "options", "message"),
    [
        (lambda t: t, {}, "--factors treatment,variety.*--main-plot"),
        (lambda t: t, {"factors": "variety,block"}, "distinct treatment factors, got 'block'"),
        (lambda t: t, {"factors": "variety,dose"}, "no header row with.*'dose'"),
        (lambda t: t, {"main_plot": "treatment"}, "--factors must list it"),
        (lambda t: t.drop(columns="block"), {"main_plot": "variety"}, "at least two blocks"),
        (lambda t: t[t["plot"] % 6 > 0], {"main_plot": "variety"}, "5 of the 6 combinations"),
        (lambda t: t.assign(site=t["block"] // 2), {"main_plot": "variety"}, "several sites"),
        (
            lambda t: t.assign(whole_plot=t["plot"] // 2),
            {"factors": "variety,treatment"},
            "Give --main-plot",
        ),
    ],
)
def test_an_ambiguous_factorial_design_is_rejected(factorial, modify, options, message):
    with pytest.raises(LeafscoutError, match=message):
        analyse_table(modify(factorial), **options)


@pytest.mark.parametrize(
    ("modify", "message"),
    [
        (lambda t: t.assign(plot=t["treatment"]), "same plots were assessed again"),
        (lambda t: t.rename(columns={"site": "year"}).drop(columns="plot"), "each year"),
        (lambda t: t.assign(day=t["plot"] // 8), "lacks an assessment date"),
        (lambda t: t.assign(rep=t["plot"] % 2), "column 'rep' cannot be left out"),
    ],
)
def test_an_ambiguous_multi_site_design_is_rejected(series, modify, message):
    with pytest.raises(LeafscoutError, match=message):
        analyse_table(modify(series))
