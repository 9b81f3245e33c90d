"""Assembly of the trial's result tables, whose columns are documented in ``docs/trial.md``."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from leafscout.arrays import FloatArray
from leafscout.errors import LeafscoutError
from leafscout.trial.anova import (
    compute_difference_errors,
    compute_tukey_groups,
    compute_tukey_p_values,
)
from leafscout.trial.columns import (
    CONTROL_COLUMNS,
    METRIC_COLUMNS,
    PLOT_DATE_KEY,
    PLOT_KEY,
    STATISTICS,
    UNIT_KEY,
    get_value_column,
)
from leafscout.trial.design import Design
from leafscout.trial.layout import Layout, describe_layout
from leafscout.trial.leaf_selection import WHOLE_PHOTO
from leafscout.trial.means import Comparison, compare_treatments
from leafscout.trial.models import compute_marginal_model
from leafscout.trial.options import TrialOptions
from leafscout.trial.progress import (
    AREA_FUNCTIONS,
    select_assessment_days,
    tabulate_plot_dates,
    tabulate_plots,
)
from leafscout.trial.rank_tests import RankTest
from leafscout.trial.untreated_check import assign_checks

_MAX_TREATMENTS = 1000
_MAX_BLOCKS = 1000
_MAX_DATES = 400
_MAX_PLOTS = 20_000
_MAX_PLOT_DATES = 1_000_000
_RANK_DECIMALS = 9  # means that are equal to this precision share a rank
_DAILY_METRICS = ("severity", "incidence")


class _Response(NamedTuple):
    """A response variable on which treatments are compared."""

    metric: str
    day: float | None = None  # None for an area, which spans all days


@dataclass(frozen=True, eq=False)
class TrialTables:
    """The tables of an analysis, each written as the CSV file of its name."""

    plot_dates: pd.DataFrame
    plots: pd.DataFrame
    treatments: pd.DataFrame
    progress: pd.DataFrame
    anova: pd.DataFrame
    comparisons: pd.DataFrame
    photos: pd.DataFrame
    unmatched_rows: pd.DataFrame
    factor_means: pd.DataFrame
    rank_tests: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Analysis(TrialTables):
    """The tables, with the intermediate results that the notes and the report need."""

    check: str | None
    layout: Layout
    design_name: str
    days: FloatArray  # the assessment days that the areas span
    primary_metric: str  # ranks the treatments: "audpc", or "severity" with a single date
    primary_comparison: Comparison


def run_analysis(
    photos: pd.DataFrame, leaves: pd.DataFrame, design: Design, options: TrialOptions
) -> Analysis:
    """Analyse the measured `photos` and `leaves`, with the plot as the experimental unit."""
    _validate_design_size(design)
    photos = _assign_photos_to_plots(photos, design)
    if options.trait in design.plots.columns.drop(PLOT_KEY):
        renamed_plots = design.plots.rename(columns={options.trait: f"{options.trait}_in_design"})
        design = replace(design, plots=renamed_plots)
    treatments = pd.Index(design.plots["treatment"].unique(), name="treatment")
    layout = design.layout
    check, checks = assign_checks(layout.levels, options.check)
    plot_dates = tabulate_plot_dates(design, photos, leaves, options)
    days = select_assessment_days(plot_dates)
    plots = tabulate_plots(plot_dates, days)
    comparisons = _compare_responses(plots, plot_dates, days, layout, checks, options)
    final_comparisons = {
        response.metric: comparison
        for response, comparison in comparisons.items()
        if response.day in (None, days[-1])
    }
    primary_metric = "audpc" if "audpc" in final_comparisons else "severity"
    pairs = _tabulate_pairs(final_comparisons[primary_metric])
    treatment_table = _tabulate_treatments(
        final_comparisons, primary_metric, treatments, checks, pairs
    )
    if options.is_ordinal:
        mean_ranks = final_comparisons[primary_metric].test_model.means
        treatment_table["mean_rank"] = treatment_table["treatment"].map(mean_ranks)
    return Analysis(
        plot_dates=_join_levels(_join_design_columns(plot_dates, design), layout),
        plots=_join_levels(_join_design_columns(plots, design), layout),
        treatments=_join_levels(treatment_table, layout),
        progress=_tabulate_progress(comparisons, treatments, design.dates),
        anova=_tabulate_anova(comparisons, design.dates),
        comparisons=pairs,
        photos=_format_leaf_numbers(photos),
        unmatched_rows=design.unmatched_rows,
        factor_means=_tabulate_factor_means(final_comparisons, layout, options.min_value),
        rank_tests=_tabulate_rank_tests(comparisons, design.dates),
        check=check,
        layout=layout,
        design_name=describe_layout(layout, design.plots),
        days=days,
        primary_metric=primary_metric,
        primary_comparison=final_comparisons[primary_metric],
    )


def _validate_design_size(design: Design) -> None:
    limits = {
        "treatments": (design.plots["treatment"].nunique(), _MAX_TREATMENTS),
        "blocks": (design.plots["block"].nunique(), _MAX_BLOCKS),
        "dates": (len(design.dates), _MAX_DATES),
        "plots": (len(design.plots), _MAX_PLOTS),
        "plots × dates": (len(design.plots) * len(design.dates), _MAX_PLOT_DATES),
    }
    for name, (count, max_count) in limits.items():
        if count > max_count:
            raise LeafscoutError(
                f"The design has {count:,} {name}; the maximum is {max_count:,}. Split it."
            )


def _join_design_columns(table: pd.DataFrame, design: Design) -> pd.DataFrame:
    """Append the design's descriptive columns, for analyses in other programs."""
    return table.merge(design.plots, on=PLOT_KEY, suffixes=("", "_in_design"))


def _join_levels(table: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Append a column such as `variety_level` for each factor of a factorial layout."""
    if not layout.is_factorial:
        return table
    levels = layout.levels.add_suffix("_level").reset_index(names="treatment")
    return table.merge(levels, how="left", on="treatment", suffixes=("_in_design", ""))


def _rank_means(means: pd.Series) -> pd.Series:
    """Return ranks from 1 for the lowest mean. Ties share the lower rank."""
    return means.round(_RANK_DECIMALS).rank(method="min").astype("Int64")


def _tabulate_factor_means(
    final_comparisons: Mapping[str, Comparison], layout: Layout, min_value: float
) -> pd.DataFrame:
    """Return the marginal mean of each factor level for each testable metric, in rank order."""
    tables = []
    for metric, comparison in final_comparisons.items():
        reason = comparison.model.untestable_reason or comparison.test_model.untestable_reason
        if reason or not layout.is_factorial:
            continue
        for factor in layout.factors:
            model = compute_marginal_model(comparison.model, layout, factor)
            test_model = compute_marginal_model(comparison.test_model, layout, factor)
            columns = {
                "mean": model.means.clip(min_value),
                "se": model.standard_errors,
                "group": compute_tukey_groups(test_model),
                "rank": _rank_means(model.means),
            }
            table = pd.DataFrame(columns).sort_values("rank").reset_index(names="level")
            tables.append(table.assign(figure=metric, factor=factor))
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
    return table.reindex(columns=["figure", "factor", "level", "mean", "se", "group", "rank"])


def _assign_photos_to_plots(photos: pd.DataFrame, design: Design) -> pd.DataFrame:
    """Return `photos` with their plots and dates. Only used photos keep the status ``ok``."""
    table = photos.merge(design.photos, how="left", on=UNIT_KEY)
    table = table.sort_values(UNIT_KEY, ignore_index=True)
    exclusions = {
        ("excluded", "Excluded in the design."): table.pop("excluded").eq(True),
        ("not_in_design", "No row of the design fits it."): table["day"].isna(),
    }
    for status_and_reason, is_excluded in exclusions.items():
        table.loc[is_excluded & (table["status"] == "ok"), ["status", "reason"]] = status_and_reason
    specific_reasons = table["file"].map(design.unmatched_reasons).dropna()
    table["reason"] = table["reason"].mask(
        table["status"].eq("not_in_design") & table.index.isin(specific_reasons.index),
        specific_reasons,
    )
    if not (table["status"] == "ok").any():
        raise LeafscoutError(
            "None of the design's photos has a measured value. See their status in the results. "
            f"For example, {table['file'].iloc[0]}: {table['reason'].iloc[0]}"
        )
    table = table.fillna(dict.fromkeys([*PLOT_KEY, "date"], ""))
    return table[[*UNIT_KEY, *PLOT_DATE_KEY, *photos.columns.drop(UNIT_KEY)]]


def _format_leaf_numbers(photos: pd.DataFrame) -> pd.DataFrame:
    """Leave `leaf` blank for a whole photo, and omit the column if all photos are whole."""
    numbers = photos["leaf"].astype("Int64").mask(photos["leaf"] == WHOLE_PHOTO)
    return photos.assign(leaf=numbers) if numbers.notna().any() else photos.drop(columns="leaf")


def _compare_responses(
    plots: pd.DataFrame,
    plot_dates: pd.DataFrame,
    days: FloatArray,
    layout: Layout,
    checks: Mapping[str, str],
    options: TrialOptions,
) -> dict[_Response, Comparison]:
    """Compare the treatments on each area, and on severity and incidence on each date."""
    responses: list[tuple[_Response, pd.DataFrame, float]] = []
    max_daily_value = 100.0 if options.is_percentage else np.inf
    if len(days) > 1:
        for metric, compute_area in AREA_FUNCTIONS.items():
            max_area = float(compute_area(np.full(len(days), max_daily_value), days))
            responses.append((_Response(metric), plots, max_area))
    for metric in ("severity",) if options.trait else _DAILY_METRICS:
        for _, day_table in plot_dates.groupby("day"):
            responses.append(
                (_Response(metric, day_table["day"].iloc[0]), day_table, max_daily_value)
            )
    return {
        response: compare_treatments(
            table,
            response.metric,
            max_value=max_value,
            layout=layout,
            checks=checks,
            transform=options.transform,
            is_ordinal=options.is_ordinal,
            min_value=options.min_value,
        )
        for response, table, max_value in responses
        if table[get_value_column(response.metric)].notna().any()
    }


def _tabulate_metric(
    metric: str, comparison: Comparison | None, treatments: pd.Index
) -> pd.DataFrame:
    """Return the statistics of `metric` for all `treatments`, blank where it was not measured."""
    column_names = {"mean": get_value_column(metric)}
    column_names |= {statistic: f"{metric}_{statistic}" for statistic in STATISTICS}
    means = comparison.means if comparison else pd.DataFrame()
    table = means.reindex(index=treatments, columns=list(column_names))
    return table.assign(group=table["group"].astype(object).fillna("")).rename(columns=column_names)


def _tabulate_treatments(
    final_comparisons: Mapping[str, Comparison],
    primary_metric: str,
    treatments: pd.Index,
    checks: Mapping[str, str],
    pairs: pd.DataFrame,
) -> pd.DataFrame:
    means = final_comparisons[primary_metric].means
    table = means.reindex(treatments)[["plots", "group", *CONTROL_COLUMNS]]
    table = table.fillna({"plots": 0, "group": ""}).astype({"plots": int})
    table.insert(0, "is_check", treatments.isin(checks.values()))
    table.insert(1, "ranked_by", primary_metric)
    is_against_check = pairs["against"] == pairs["treatment"].map(checks.get)
    table["p_against_check"] = pairs[is_against_check].set_index("treatment")["p"]
    metric_tables = [
        _tabulate_metric(metric, final_comparisons.get(metric), treatments)
        for metric in METRIC_COLUMNS
    ]
    table = pd.concat([table, *metric_tables], axis=1)
    ranks = _rank_means(final_comparisons[primary_metric].model.means)
    return table.assign(rank=ranks).reset_index()


def _tabulate_progress(
    comparisons: Mapping[_Response, Comparison], treatments: pd.Index, dates: pd.DataFrame
) -> pd.DataFrame:
    day_tables = []
    for date, day in dates.to_numpy():
        if severity_comparison := comparisons.get(_Response("severity", day)):
            plot_counts = severity_comparison.means["plots"].reindex(treatments, fill_value=0)
            table = pd.DataFrame({"date": date, "day": day, "plots": plot_counts})
            metric_tables = [
                _tabulate_metric(metric, comparisons.get(_Response(metric, day)), treatments)
                for metric in _DAILY_METRICS
            ]
            day_tables.append(pd.concat([table, *metric_tables], axis=1))
    return pd.concat(day_tables).reset_index()


def _tabulate_anova(
    comparisons: Mapping[_Response, Comparison], dates: pd.DataFrame
) -> pd.DataFrame:
    response_tables = [
        comparison.test_model.anova_table.reset_index().assign(
            figure=response.metric,
            day=np.nan if response.day is None else response.day,
            reason=comparison.test_model.untestable_reason,
        )
        for response, comparison in comparisons.items()
    ]
    table = pd.concat(response_tables).merge(dates, how="left", on="day").fillna({"date": ""})
    key_columns = ["figure", "date", "day"]
    return table[[*key_columns, *table.columns.drop([*key_columns, "error_term"]), "error_term"]]


def _tabulate_rank_tests(
    comparisons: Mapping[_Response, Comparison], dates: pd.DataFrame
) -> pd.DataFrame:
    dates_by_day = dict(zip(dates["day"], dates["date"], strict=True))
    rows = [
        (metric, dates_by_day.get(day, ""), np.nan if day is None else day, *test)
        for (metric, day), comparison in comparisons.items()
        for test in comparison.rank_tests
    ]
    return pd.DataFrame(rows, columns=["figure", "date", "day", *RankTest._fields])


def _tabulate_pairs(comparison: Comparison) -> pd.DataFrame:
    """Return a row for each ordered pair of different treatments."""
    treatments = comparison.model.means.index
    means = comparison.model.means.to_numpy()
    first_indices, second_indices = np.nonzero(~np.eye(len(treatments), dtype=bool))
    return pd.DataFrame(
        {
            "treatment": treatments[first_indices],
            "against": treatments[second_indices],
            "difference": means[first_indices] - means[second_indices],
            "se": compute_difference_errors(comparison.model)[first_indices, second_indices],
            "p": compute_tukey_p_values(comparison.test_model)[first_indices, second_indices],
        }
    )
