"""Aggregation of photos into plots: disease on each date, and the area under its progress curve."""

import numpy as np
import pandas as pd

from leafscout.arrays import FloatArray
from leafscout.trial.columns import (
    INCIDENCE_COLUMNS,
    METRIC_COLUMNS,
    PLOT_DATE_KEY,
    PLOT_KEY,
    SEVERITY_COLUMNS,
    UNIT_KEY,
)
from leafscout.trial.design import Design
from leafscout.trial.options import TrialOptions

_MIN_PLOT_FRACTION = 0.5  # of the plots measured on the most complete date


def compute_audpc(percents: FloatArray, days: FloatArray) -> FloatArray:
    """Return the area under the disease progress curve, in percent-days.

    `percents` has shape (..., len(days)), and the result lacks its last axis.
    """
    return np.asarray(np.trapezoid(percents, days))


def compute_audps(percents: FloatArray, days: FloatArray) -> FloatArray:
    """Return the area under the disease progress stairs (Simko and Piepho, 2012).

    Shapes and units are as in `compute_audpc`.
    """
    mean_interval = (days[-1] - days[0]) / (len(days) - 1)
    end_correction = mean_interval * (percents[..., 0] + percents[..., -1]) / 2
    return np.asarray(compute_audpc(percents, days) + end_correction)


AREA_FUNCTIONS = {"audpc": compute_audpc, "audps": compute_audps}


def tabulate_plot_dates(
    design: Design, photos: pd.DataFrame, leaves: pd.DataFrame, options: TrialOptions
) -> pd.DataFrame:
    """Return severity and incidence for each plot and date, or NaN where there is no photo.

    A leaf is diseased if its severity exceeds `options.threshold`. The bounds of the photos'
    intervals are averaged and not narrowed, because their errors may be correlated.
    A disease index is the mean of the plot's leaves, and any other value that of its photos.
    """
    is_used = photos["status"] == "ok"
    used_photos = _fill_missing_bounds(photos[is_used])
    leaves = _fill_missing_bounds(leaves).merge(
        used_photos[[*UNIT_KEY, *PLOT_DATE_KEY]], on=UNIT_KEY
    )
    leaves[INCIDENCE_COLUMNS] = np.where(leaves[SEVERITY_COLUMNS] > options.threshold, 100.0, 0.0)
    photo_groups = used_photos.groupby(PLOT_DATE_KEY)
    leaf_groups = leaves.groupby(PLOT_DATE_KEY)
    counts = {
        "photos": photo_groups["file"].nunique(),
        "photos_left_out": photos[~is_used].groupby(PLOT_DATE_KEY)["file"].nunique(),
        "leaves": leaf_groups.size(),
        "diseased_leaves": leaf_groups["incidence_percent"].sum() / 100,
    }
    table = design.plots[PLOT_KEY].merge(design.dates, how="cross").set_index(PLOT_DATE_KEY)
    value_groups = leaf_groups if options.is_ordinal else photo_groups
    table = table.join(value_groups[SEVERITY_COLUMNS].mean())
    table = table.join(leaf_groups[INCIDENCE_COLUMNS].mean())
    for column, count in counts.items():
        table[column] = count.reindex(table.index, fill_value=0).astype(int)
    return table.reset_index()


def _fill_missing_bounds(table: pd.DataFrame) -> pd.DataFrame:
    """Treat a severity without an interval, such as a user's rating, as exact."""
    return table.assign(
        severity_low=np.fmin(table["severity_low"], table["severity_percent"]),
        severity_high=np.fmax(table["severity_high"], table["severity_percent"]),
    )


def select_assessment_days(plot_dates: pd.DataFrame) -> FloatArray:
    """Return the sorted days with at least half as many measured plots as the most complete."""
    plot_counts = plot_dates.groupby("day")["severity_percent"].count()
    return plot_counts.index[plot_counts >= _MIN_PLOT_FRACTION * plot_counts.max()].to_numpy(float)


def tabulate_plots(plot_dates: pd.DataFrame, days: FloatArray) -> pd.DataFrame:
    """Return each plot's areas over `days`, and its disease on the last of them.

    A missing day between two others is interpolated linearly. A plot without the first or last day
    has no area, because an area over a shorter period would be too small.
    """
    plots = plot_dates[plot_dates["day"] == days[-1]].reset_index(drop=True)
    severities = plot_dates.loc[plot_dates["day"].isin(days), SEVERITY_COLUMNS]
    curves = severities.to_numpy().reshape(len(plots), len(days), len(SEVERITY_COLUMNS))
    for column_index in range(len(SEVERITY_COLUMNS)):
        curve_table = pd.DataFrame(curves[..., column_index].T, days)
        percents = curve_table.interpolate("index", limit_area="inside").to_numpy().T
        for metric, compute_area in AREA_FUNCTIONS.items():
            areas = compute_area(percents, days) if len(days) > 1 else np.nan
            plots[METRIC_COLUMNS[metric][column_index]] = areas
    plots["relative_audpc"] = plots["audpc"] / (100 * (days[-1] - days[0]))
    is_measured = ~np.isnan(curves[..., 0])
    plots["dates"] = np.count_nonzero(is_measured, axis=1)
    status_conditions = {
        "unmeasured": ~is_measured.any(axis=1),
        "no_first_date": ~is_measured[:, 0],
        "no_last_date": ~is_measured[:, -1],
        "interpolated": ~is_measured.all(axis=1),
    }
    plots["status"] = np.select(list(status_conditions.values()), list(status_conditions), "ok")
    metric_columns = [column for columns in METRIC_COLUMNS.values() for column in columns]
    return pd.DataFrame(plots[[*PLOT_KEY, "status", "dates", *metric_columns, "relative_audpc"]])
