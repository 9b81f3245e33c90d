"""Rank tests, for ordinal classes."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, stats

from leafscout.trial.anova import BlockModel
from leafscout.trial.layout import Layout

_TIE_DECIMALS = 9
_RANK_TOLERANCE = 1e-10  # relative to the largest eigenvalue


class RankTest(NamedTuple):
    """A row of ``rank_tests.csv``. `statistic` is F if there is an `error_df`, else chi-squared."""

    source: str
    test: str
    statistic: float
    df: float
    error_df: float
    p: float


def rank_values(values: pd.Series) -> pd.Series:
    """Return ranks from 1, with the mean rank for ties."""
    return values.round(_TIE_DECIMALS).rank()


def run_rank_tests(
    values: pd.Series, plots: pd.DataFrame, layout: Layout, rank_model: BlockModel
) -> list[RankTest]:
    """Test each treatment term of `layout`.

    `plots` has `treatment` and `block` for each of `values`. `rank_model` is the layout's model of
    `rank_values`, which supplies the error terms of designs with several factors or sites.
    """
    if layout.is_factorial or layout.sites is not None:
        table = rank_model.anova_table
        table = table.drop(["block", "replicate", "site"], errors="ignore").dropna(subset="p")
        error_dfs = table["error_term"].map(rank_model.anova_table["df"])
        return [
            RankTest(str(source), "ANOVA of ranks", row["f"], row["df"], error_df, row["p"])
            for (source, row), error_df in zip(table.iterrows(), error_dfs, strict=True)
        ]
    is_replicated = plots["treatment"].duplicated().any()
    if not rank_model.is_connected or not is_replicated:
        return []
    statistic, df = _compute_block_rank_statistic(values, plots["treatment"], plots["block"])
    if not df:
        return []
    p_value = float(stats.chi2.sf(statistic, df))
    return [RankTest("treatment", _name_test(plots), statistic, df, np.nan, p_value)]


def _compute_block_rank_statistic(
    values: pd.Series, treatments: pd.Series, blocks: pd.Series
) -> tuple[float, int]:
    """Return the Skillings-Mack statistic and its degrees of freedom, allowing for ties.

    It is Kruskal-Wallis's for one block, Friedman's for complete blocks, and Durbin's for balanced
    incomplete blocks. The covariance is that of all permutations within blocks.
    """
    indicators = pd.get_dummies(treatments, dtype=float)
    sums = np.zeros(indicators.shape[1])
    covariance = np.zeros((len(sums), len(sums)))
    for _, block_values in values.groupby(blocks):
        plot_count = len(block_values)
        if plot_count == 1:
            continue
        ranks = rank_values(block_values).to_numpy()
        scores = (ranks - ranks.mean()) / np.sqrt(plot_count + 1)
        block_indicators = indicators.loc[block_values.index].to_numpy()
        counts = block_indicators.sum(axis=0)
        sums += scores @ block_indicators
        covariance += scores.var(ddof=1) * (np.diag(counts) - np.outer(counts, counts) / plot_count)
    inverse, rank = linalg.pinvh(covariance, rtol=_RANK_TOLERANCE, return_rank=True)
    return float(sums @ inverse @ sums), int(rank)


def _name_test(plots: pd.DataFrame) -> str:
    plot_counts = pd.crosstab(plots["block"], plots["treatment"]).to_numpy()
    if len(plot_counts) == 1:
        return "Kruskal-Wallis"
    if plot_counts.min() == 0 or plot_counts.min() < plot_counts.max():
        return "Skillings-Mack"
    return "Friedman" if plot_counts.max() == 1 else "Mack-Skillings"
