"""Treatment means of one metric, with confidence intervals, Tukey groups and percent control."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from leafscout.trial.anova import (
    SIGNIFICANCE_LEVEL,
    ZERO_TOLERANCE,
    BlockModel,
    compute_tukey_groups,
)
from leafscout.trial.columns import CONTROL_COLUMNS, METRIC_COLUMNS, get_value_column
from leafscout.trial.layout import Layout
from leafscout.trial.models import fit_model
from leafscout.trial.options import Transform
from leafscout.trial.rank_tests import RankTest, rank_values, run_rank_tests

_PHOTO_TAIL_PROBABILITY = 0.05  # on each side of a photo's 90% interval
# Converts a margin of a photo's interval to the confidence level of the treatment means.
_MARGIN_SCALE = stats.norm.isf(SIGNIFICANCE_LEVEL / 2) / stats.norm.isf(_PHOTO_TAIL_PROBABILITY)


@dataclass(frozen=True, eq=False)
class Comparison:
    """The comparison of all treatments on one metric.

    Attributes
    ----------
    means : DataFrame
        For each treatment: `plots`, `mean`, `se`, the intervals, `group` and `CONTROL_COLUMNS`.
    model : BlockModel
        The fit on the original scale.
    test_model : BlockModel
        The fit on the transformed scale or on ranks, which the significance tests use.
    rank_tests : list of RankTest
        Empty unless the values are ordinal.
    """

    means: pd.DataFrame
    model: BlockModel
    test_model: BlockModel
    rank_tests: list[RankTest]


def compare_treatments(
    plots: pd.DataFrame,
    metric: str,
    *,
    max_value: float,
    layout: Layout,
    checks: Mapping[str, str],
    transform: Transform,
    is_ordinal: bool = False,
    min_value: float = 0.0,
) -> Comparison:
    """Compare treatments on `metric`, omitting the plots that have no value for it.

    Parameters
    ----------
    plots : DataFrame
        One row for each plot, with `treatment`, `block` and the `METRIC_COLUMNS` of `metric`.
    metric : str
        A key of `METRIC_COLUMNS`.
    max_value : float
        The value of `metric` at 100% disease.
    layout : Layout
        The factors, sites and replicates.
    checks : mapping
        The untreated check of each treatment. Without one, percent control is NaN.
    transform : Transform
        The scale of the significance tests.
    is_ordinal : bool
        Test the ranks of the values instead.
    min_value : float
        The lower bound of `metric`. Unless it is 0, there is no percent control.
    """
    value_column = get_value_column(metric)
    plots = plots.dropna(subset=value_column)
    model = fit_model(plots[value_column], plots["treatment"], plots["block"], layout)
    test_model = model
    rank_tests = []
    if is_ordinal:
        ranks = rank_values(plots[value_column])
        test_model = fit_model(ranks, plots["treatment"], plots["block"], layout)
        rank_tests = run_rank_tests(plots[value_column], plots, layout, test_model)
    elif transform != "none":
        transformed_values = _transform_values(plots[value_column], transform, max_value)
        test_model = fit_model(transformed_values, plots["treatment"], plots["block"], layout)
    by_treatment = plots.groupby("treatment")
    means = _compute_intervals(
        model, by_treatment[METRIC_COLUMNS[metric]].mean(), min_value, max_value
    )
    means[CONTROL_COLUMNS] = np.nan
    treatment_checks = means.index.map(checks.get)
    for check in set(checks.values()):
        if min_value == 0 and means["mean"].get(check, 0) > ZERO_TOLERANCE:
            control = _compute_control(means[treatment_checks == check], check)
            means.loc[control.index, CONTROL_COLUMNS] = control
    means = means.assign(group=compute_tukey_groups(test_model), plots=by_treatment.size())
    return Comparison(means, model, test_model, rank_tests)


def _transform_values(values: pd.Series, transform: Transform, max_value: float) -> pd.Series:
    if transform == "arcsine":
        return ((values / max_value).clip(0, 1) ** 0.5).apply(np.arcsin)
    return values.apply(np.sqrt if transform == "sqrt" else np.log1p)


def _compute_intervals(
    model: BlockModel, unadjusted_means: pd.DataFrame, min_value: float, max_value: float
) -> pd.DataFrame:
    """Combine sampling and measurement uncertainty into an interval for each treatment.

    `unadjusted_means` has the arithmetic means of the metric and of its lower and upper bounds.
    """
    value, low, high = (column for _, column in unadjusted_means.items())
    lower_margin = _MARGIN_SCALE * (value - low)
    upper_margin = _MARGIN_SCALE * (high - value)
    sampling_margin = _compute_sampling_margin(model)
    mean = model.means.clip(min_value, max_value)
    bounds = {
        "low": mean - np.hypot(sampling_margin, lower_margin),
        "high": mean + np.hypot(sampling_margin, upper_margin),
        "sampling_low": mean - sampling_margin,
        "sampling_high": mean + sampling_margin,
    }
    measurement_bounds = {
        "measurement_low": mean - lower_margin,
        "measurement_high": mean + upper_margin,
    }
    means = pd.DataFrame({"mean": mean, **bounds, **measurement_bounds}).clip(min_value, max_value)
    # Identical plots, as at 100% incidence, give no estimate of the uncertainty.
    means.loc[means["high"] - means["low"] < ZERO_TOLERANCE, list(bounds)] = np.nan
    return means.assign(se=model.standard_errors, sampling_margin=sampling_margin)


def _compute_sampling_margin(model: BlockModel) -> pd.Series:
    """Return the half-width of each mean's 95% interval, from variation between plots alone.

    Variance grows with disease, so the larger of the pooled and the unpooled margin is used.
    A model with several error terms has only the pooled margin.
    """
    tail_probability = SIGNIFICANCE_LEVEL / 2
    if model.mean_df is not None:
        return model.standard_errors * float(stats.t.isf(tail_probability, model.mean_df))
    pooled_margin = stats.t.isf(tail_probability, model.error_df) * model.standard_errors
    residuals = model.residuals.assign(square=model.residuals["residual"] ** 2)
    by_treatment = residuals.groupby("treatment")
    variance_ratio = by_treatment["square"].sum() / by_treatment["df"].sum() / model.error_variance
    unpooled_t = stats.t.isf(tail_probability, by_treatment.size() - 1)
    unpooled_margin = unpooled_t * model.standard_errors * variance_ratio**0.5
    return pd.Series(np.fmax(pooled_margin, unpooled_margin))


def _compute_control(means: pd.DataFrame, check: str) -> pd.DataFrame:
    """Return Abbott's percent control with Fieller's interval, as `CONTROL_COLUMNS`.

    The interval is widened by the change in the ratio under a bias that is common to all photos.
    """
    mean = means["mean"]
    check_row = means.T[check]
    check_mean = check_row["mean"]
    check_margin = check_row["sampling_margin"]
    ratio = mean / check_mean

    denominator = check_mean**2 - check_margin**2
    if denominator <= 0:  # the check's interval includes 0, so Fieller's interval is unbounded
        denominator = np.nan
    center = mean * check_mean / denominator
    discriminant = mean**2 * check_margin**2 + means["sampling_margin"] ** 2 * denominator
    half_width = discriminant**0.5 / denominator

    ratios = means / check_row.where(check_row > 0)
    biased_ratios = ratios[["measurement_low", "mean", "measurement_high"]]
    max_ratio = ratio + np.hypot(center + half_width - ratio, biased_ratios.max(axis=1) - ratio)
    min_ratio = ratio - np.hypot(ratio - center + half_width, ratio - biased_ratios.min(axis=1))
    has_interval = (means.index != check) & means["low"].notna()
    control_ratios = {
        "control_percent": ratio,
        "control_low": max_ratio.where(has_interval),
        "control_high": min_ratio.clip(0).where(has_interval),
    }
    return 100 * (1 - pd.DataFrame(control_ratios))
