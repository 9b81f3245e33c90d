"""Analysis of variance and the Tukey-Kramer test, for balanced and unbalanced block designs."""

import string
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy import interpolate, linalg, stats

from leafscout.arrays import BoolArray, FloatArray

SIGNIFICANCE_LEVEL = 0.05
ZERO_TOLERANCE = 1e-9  # a smaller magnitude is rounding error
_RANK_TOLERANCE = 1e-10  # relative to the largest eigenvalue
_MEAN_DECIMALS = 9  # means that are equal to this precision are ties
_RANGE_DECIMALS = 10
_MAX_EXACT_P_VALUES = 70  # SciPy takes about 10 ms for each, so more are interpolated
_MIN_P_VALUE = 1e-12


@dataclass(frozen=True, eq=False)
class BlockModel:
    """The least-squares fit of value = block + treatment, or of an extension in `models`.

    Attributes
    ----------
    means : Series
        Least-squares mean of each treatment, adjusted to the average block.
    covariance : ndarray of shape (treatment_count, treatment_count)
        Covariance of `means`.
    unscaled_covariance : ndarray of shape (treatment_count, treatment_count)
        Covariance of `means` for independent plots of unit variance.
    pair_df : ndarray of shape (treatment_count, treatment_count)
        Degrees of freedom of the difference of each pair of `means`.
    residuals : DataFrame
        For each plot: `treatment`, `fitted`, `residual`, and `df`, its contribution to `error_df`.
    anova_table : DataFrame
        One row for each source of variation. Each term is adjusted for the other.
    untestable_reason : str
        Why treatments cannot be tested, or empty if they can.
    is_connected : bool
        Whether treatment effects can be separated from block effects.
    mean_df : float or None
        Degrees of freedom of a mean, if its variance is not from the residual alone.
    is_approximate : bool
        Whether imbalance makes the tests against an error term other than the residual inexact.
    """

    means: pd.Series
    covariance: FloatArray
    unscaled_covariance: FloatArray
    pair_df: FloatArray
    residuals: pd.DataFrame
    anova_table: pd.DataFrame
    untestable_reason: str
    is_connected: bool = True
    mean_df: float | None = None
    is_approximate: bool = False

    @property
    def standard_errors(self) -> pd.Series:
        """The standard errors of `means`."""
        return pd.Series(np.sqrt(self.covariance.diagonal()), self.means.index)

    @property
    def error_df(self) -> int:
        """The residual degrees of freedom."""
        return int(self.anova_table["df"]["error"])

    @property
    def error_variance(self) -> float:
        """The residual mean square."""
        variance: float = self.anova_table["mean_square"]["error"]
        return variance


def fit_block_model(values: pd.Series, treatments: pd.Series, blocks: pd.Series) -> BlockModel:
    """Fit the additive model to three series that have one element for each plot.

    With a single block, this is the one-way analysis.
    """
    treatment_indicators = pd.get_dummies(treatments, dtype=float)
    treatment_count = treatment_indicators.shape[1]
    block_indicators = pd.get_dummies(blocks, dtype=float).to_numpy()
    # Block effects sum to zero, so that the treatments' coefficients are their adjusted means.
    block_contrasts = block_indicators[:, 1:] - block_indicators[:, :1]
    design_matrix = np.hstack([treatment_indicators, block_contrasts])
    response = values.to_numpy(float)

    inverse_gram, rank = linalg.pinvh(
        design_matrix.T @ design_matrix, rtol=_RANK_TOLERANCE, return_rank=True
    )
    coefficients = inverse_gram @ (design_matrix.T @ response)
    residuals = response - design_matrix @ coefficients
    residuals[abs(residuals) < ZERO_TOLERANCE * abs(response).max()] = 0
    leverages = ((design_matrix @ inverse_gram) * design_matrix).sum(axis=1)
    residual_table = pd.DataFrame(
        {
            "treatment": treatments,
            "fitted": response - residuals,
            "residual": residuals,
            "df": 1 - leverages,
        }
    )
    anova_table = _build_anova_table(values, treatments, blocks, residuals, rank)

    means = pd.Series(coefficients[:treatment_count], treatment_indicators.columns)
    error_variance = anova_table["mean_square"]["error"]
    untestable_reason = ""
    is_connected = rank == design_matrix.shape[1]
    if not is_connected:
        means = values.groupby(treatments).mean()
        error_variance = np.nan
        untestable_reason = "the blocks share too few treatments to tell the two apart"
    elif treatment_count < 2:
        untestable_reason = "there is only one treatment"
    elif rank == len(response):
        untestable_reason = "there are no replicate plots"
    elif not residuals.any():
        untestable_reason = "replicate plots do not vary at all"
    if untestable_reason:
        anova_table[["f", "p"]] = np.nan
    unscaled_covariance = inverse_gram[:treatment_count, :treatment_count]
    return BlockModel(
        means=means,
        covariance=error_variance * unscaled_covariance,
        unscaled_covariance=unscaled_covariance,
        pair_df=np.full(unscaled_covariance.shape, float(len(response) - rank)),
        residuals=residual_table,
        anova_table=anova_table,
        untestable_reason=untestable_reason,
        is_connected=is_connected,
    )


def _build_anova_table(
    values: pd.Series, treatments: pd.Series, blocks: pd.Series, residuals: FloatArray, rank: int
) -> pd.DataFrame:
    error_df = len(values) - rank
    error_sum_of_squares = float(residuals @ residuals)
    rows = {}
    for source, other_factor in {"block": treatments, "treatment": blocks}.items():
        if source_df := rank - other_factor.nunique():
            reduced_model_residuals = values - values.groupby(other_factor).transform("mean")
            sum_of_squares = (reduced_model_residuals**2).sum() - error_sum_of_squares
            rows[source] = (source_df, max(sum_of_squares, 0))
    rows["error"] = (error_df, error_sum_of_squares)
    table = pd.DataFrame(rows.values(), pd.Index(rows, name="source"), ["df", "sum_of_squares"])
    table["mean_square"] = table["sum_of_squares"] / table["df"].where(table["df"] > 0)
    table["f"] = table["mean_square"].drop("error") / table["mean_square"]["error"]
    table["p"] = stats.f.sf(table["f"], table["df"], error_df)
    table["error_term"] = ["" if source == "error" else "error" for source in rows]
    return table


def compute_tukey_groups(model: BlockModel) -> pd.Series:
    """Return the letters of each treatment, from ``a`` for the highest mean.

    Treatments with no letter in common differ significantly.
    """
    if model.untestable_reason:
        return pd.Series("", model.means.index)
    order = np.argsort(-model.means.to_numpy().round(_MEAN_DECIMALS), kind="stable")
    is_similar = _compute_studentized_ranges(model) <= compute_critical_ranges(model)
    letters = assign_group_letters(is_similar[np.ix_(order, order)])
    return pd.Series(letters, model.means.index[order])


def compute_tukey_p_values(model: BlockModel) -> FloatArray:
    """Return the Tukey-Kramer p-value of each pair of treatments, as a square matrix."""
    ranges = _compute_studentized_ranges(model).round(_RANGE_DECIMALS)
    if model.untestable_reason:
        return np.full_like(ranges, np.nan)
    p_values = np.ones_like(ranges)
    for df in np.unique(model.pair_df).tolist():
        has_df = model.pair_df == df
        p_values[has_df] = _compute_range_p_values(ranges[has_df], len(ranges), df)
    return p_values


def _compute_range_p_values(ranges: FloatArray, treatment_count: int, df: float) -> FloatArray:
    knots = np.union1d(ranges, [0.0])
    if len(knots) == 1:
        return np.ones_like(ranges)
    if len(knots) > _MAX_EXACT_P_VALUES:
        knots = np.expm1(np.linspace(0, np.log1p(knots[-1]), _MAX_EXACT_P_VALUES))
    p_values = stats.studentized_range.sf(knots, treatment_count, df).clip(_MIN_P_VALUE, 1)
    return np.asarray(np.exp(interpolate.pchip_interpolate(knots, np.log(p_values), ranges)))


def compute_difference_errors(model: BlockModel) -> FloatArray:
    """Return the standard error of the difference of each pair of means, as a square matrix."""
    variances = model.covariance.diagonal()
    return np.asarray(np.sqrt((variances[:, None] + variances - 2 * model.covariance).clip(0)))


def compute_critical_ranges(model: BlockModel) -> FloatArray:
    """Return the studentized range above which each pair differs at `SIGNIFICANCE_LEVEL`."""
    ranges = np.empty(model.pair_df.shape)
    for df in np.unique(model.pair_df).tolist():
        ranges[model.pair_df == df] = _compute_critical_range(len(ranges), df)
    return ranges


@cache
def _compute_critical_range(treatment_count: int, error_df: float) -> float:
    return float(stats.studentized_range.isf(SIGNIFICANCE_LEVEL, treatment_count, error_df))


def _compute_studentized_ranges(model: BlockModel) -> FloatArray:
    means = model.means.to_numpy()
    errors = compute_difference_errors(model)
    return np.asarray(2**0.5 * abs(means[:, None] - means) / np.where(errors > 0, errors, np.inf))


def assign_group_letters(is_similar: BoolArray) -> list[str]:
    """Return a compact letter display: rows i and j have a common letter iff ``is_similar[i, j]``.

    `is_similar` is a symmetric matrix with a true diagonal.
    """
    row_count = len(is_similar)
    letters = [""] * row_count
    needs_letter = is_similar.copy()
    group_count = 0
    for first_row in range(row_count):
        while needs_letter[first_row].any():
            # Extend a pair that has no common letter to a maximal clique of similar rows.
            last_row = row_count - 1 - needs_letter[first_row, ::-1].argmax()
            is_member = is_similar[first_row] & is_similar[last_row]
            if not is_similar[is_member][:, is_member].all():
                for row in np.flatnonzero(is_member):
                    is_member &= is_similar[row] | ~is_member[row]
            needs_letter[is_member] &= ~is_member
            cycle, letter_index = divmod(group_count, len(string.ascii_letters))
            for row in np.flatnonzero(is_member):
                letters[row] += f"{string.ascii_letters[letter_index]}{cycle or ''}"
            group_count += 1
    return letters
