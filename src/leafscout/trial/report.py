"""The trial's HTML report. User names appear only as HTML text, so every script is displayed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from leafscout.reporting.pages import write_page
from leafscout.reporting.plots import GRAY, GREEN, create_plot, encode_plot_url
from leafscout.trial.analysis import Analysis
from leafscout.trial.anova import (
    SIGNIFICANCE_LEVEL,
    BlockModel,
    compute_critical_ranges,
    compute_difference_errors,
)
from leafscout.trial.columns import get_value_column
from leafscout.trial.notes import build_date_labels
from leafscout.trial.options import TrialOptions
from leafscout.trial.traits import ClassRange

_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b4fb5")
# Each styled treatment has its own marker, so that a print in black and white can be read.
_FILLED_SYMBOLS = {"s": "■", "^": "▲", "D": "◆", "v": "▼", "*": "★", "<": "◀", ">": "▶", "o": "●"}
_HOLLOW_SYMBOLS = {"s": "□", "^": "△", "D": "◇", "v": "▽", "*": "☆", "<": "◁", ">": "▷", "o": "○"}
_GRID_COLOR = "#eceeeb"
_MAX_STYLED_TREATMENTS = 14  # with more, only the best `_HIGHLIGHTED_TREATMENTS` have a colour
_HIGHLIGHTED_TREATMENTS = 5
_MAX_LISTED_ROWS = 200
_RANKING_WIDTH_INCHES = 6.0
_RANKING_ROW_INCHES = 0.28
_MAX_DAY_TICKS = 10
_MAX_BLOCK_COLUMNS = 8  # more do not fit on A4, so the plots of a treatment wrap in one cell
_TRANSFORM_LABELS = {
    "none": "",
    "sqrt": "square root",
    "log": "log(1 + x)",
    "arcsine": "arcsine of the root",
}


@dataclass(frozen=True)
class _LineStyle:
    color: str
    marker: str  # a Matplotlib marker code, or empty
    is_filled: bool = True

    @property
    def symbol(self) -> str:
        """The marker as a character, for the HTML legend."""
        return (_FILLED_SYMBOLS if self.is_filled else _HOLLOW_SYMBOLS)[self.marker]


_CHECK_STYLE = _LineStyle("#1d2520", "o")
_BACKGROUND_STYLE = _LineStyle("#c9cfca", "")


def write_trial_report(
    path: Path,
    analysis: Analysis,
    notes: Sequence[str],
    options: TrialOptions,
    class_range: ClassRange | None,
) -> None:
    """Write the report to `path`. It links to the CSV tables in the same directory."""
    value_column = get_value_column(analysis.primary_metric)
    means = analysis.primary_comparison.means
    model = analysis.primary_comparison.test_model
    ranked_treatments = analysis.treatments.sort_values(value_column, kind="stable")
    check = None if analysis.layout.is_factorial else analysis.check
    styles = _assign_line_styles(ranked_treatments["treatment"].tolist(), check)
    plots = analysis.plots.assign(value=analysis.plots[value_column])
    is_used = analysis.photos["status"] == "ok"
    used_photos = analysis.photos[is_used]
    trait_label = "disease index" if class_range else options.trait
    write_page(
        path,
        "trial/templates/trial.html",
        analysis=analysis,
        notes=notes,
        treatments=ranked_treatments.to_dict("records"),
        means=means.to_dict("index"),
        ticks=_compute_axis_ticks(pd.concat([plots["value"], means["low"], means["high"]])),
        plots=_group_records(plots, "treatment"),
        blocks=plots["block"].unique().tolist(),
        max_block_columns=_MAX_BLOCK_COLUMNS,
        progress=_group_records(analysis.progress, "treatment"),
        date_labels=build_date_labels(analysis.progress),
        styles=styles,
        progress_plot_urls=_render_progress_plots(analysis, styles, trait_label),
        anova=model.anova_table.to_dict("index"),
        factor_means=_group_records(
            analysis.factor_means[analysis.factor_means["figure"] == analysis.primary_metric],
            "factor",
        ),
        precision=_compute_precision(model),
        residual_plot_url=None if model.untestable_reason else _render_residual_plot(model),
        used_photo_count=used_photos["file"].nunique(),
        omitted_count=int(np.count_nonzero(~is_used)),
        class_range=class_range,
        has_variation_coefficient=not (options.is_ordinal or options.is_signed),
        rank_tests=analysis.primary_comparison.rank_tests,
        overridden_photo_count=len(used_photos[used_photos["severity_source"] == "user"]),
        flagged_photo_count=used_photos.loc[used_photos["flags"] != "", "file"].nunique(),
        omitted_photos=analysis.photos[~is_used].head(_MAX_LISTED_ROWS).to_dict("records"),
        unmatched_rows=analysis.unmatched_rows.head(_MAX_LISTED_ROWS).to_dict("records"),
        transform_label="ranks" if class_range else _TRANSFORM_LABELS[options.transform],
        trait=trait_label,
        threshold=options.threshold,
        significance_level=SIGNIFICANCE_LEVEL,
    )


def plot_ranking(treatments: pd.DataFrame) -> Figure:
    """Plot the measured rows of ``treatments.csv``, with the lowest mean at the top."""
    table = treatments.dropna(subset="rank").sort_values("rank", kind="stable")
    metric = table["ranked_by"].iloc[0]
    column = metric if metric in table else get_value_column(metric)
    figure, axes = create_plot(_RANKING_WIDTH_INCHES, 1 + _RANKING_ROW_INCHES * len(table))
    positions = np.arange(len(table))
    axes.hlines(positions, table[f"{metric}_low"], table[f"{metric}_high"], color=GRAY)
    axes.plot(table[column], positions, "o", color=GREEN)
    axes.set_yticks(positions, table["treatment"], parse_math=False)
    axes.secondary_yaxis("right").set_ticks(positions, table["group"])
    axes.set_xlabel(column, parse_math=False)
    axes.set_ylim(len(table) - 0.5, -0.5)
    return figure


def _group_records(table: pd.DataFrame, column: str) -> dict[str, list[object]]:
    groups: dict[str, list[object]] = {}
    for record in table.to_dict("records"):
        groups.setdefault(record[column], []).append(record)
    return groups


def _assign_line_styles(
    ranked_treatments: Sequence[str], check: str | None
) -> dict[str, _LineStyle]:
    treatments = [treatment for treatment in ranked_treatments if treatment != check]
    if len(treatments) > _MAX_STYLED_TREATMENTS:
        treatments = treatments[:_HIGHLIGHTED_TREATMENTS]
    markers = [marker for marker in _FILLED_SYMBOLS if marker != _CHECK_STYLE.marker]
    styles = {
        treatment: _LineStyle(
            _COLORS[index % len(_COLORS)], markers[index % len(markers)], index < len(markers)
        )
        for index, treatment in enumerate(treatments)
    }
    if check:
        styles[check] = _CHECK_STYLE
    return styles


def _compute_axis_ticks(values: pd.Series) -> list[float]:
    min_value = min(values.min(), 0)
    max_value = max(values.max(), 0) or (0 if min_value else 1)
    locator = MaxNLocator(nbins=4, steps=[1, 2, 5])
    return [float(tick) for tick in locator.tick_values(min_value, max_value)]


def _compute_precision(model: BlockModel) -> dict[str, float]:
    """Return the coefficient of variation `cv` (%), and Tukey's `hsd` if it is constant."""
    if model.untestable_reason:
        return {}
    precision = {"cv": 100 * model.error_variance**0.5 / model.residuals["fitted"].mean()}
    critical_differences = compute_critical_ranges(model) * compute_difference_errors(model)
    pair_differences = critical_differences[~np.eye(len(model.means), dtype=bool)] / 2**0.5
    if np.allclose(pair_differences, pair_differences[0]):
        precision["hsd"] = pair_differences[0]
    return precision


def _render_progress_plots(
    analysis: Analysis, styles: Mapping[str, _LineStyle], trait: str | None
) -> dict[str, str]:
    """Return a data URL for each metric's progress curves, or none for a single date."""
    if analysis.progress["day"].nunique() < 2:
        return {}
    first_date = analysis.plot_dates["date"].iloc[0]
    labels = {"severity": "Severity (%)", "incidence": "Incidence (%)"}
    return {
        metric: _render_progress_plot(analysis.progress, metric, label, styles, first_date)
        for metric, label in ({"severity": trait} if trait else labels).items()
    }


def _render_progress_plot(
    progress: pd.DataFrame,
    metric: str,
    label: str,
    styles: Mapping[str, _LineStyle],
    first_date: str,
) -> str:
    value_column = get_value_column(metric)
    figure, axes = create_plot(5.4, 3.6)
    for treatment, curve in progress.dropna(subset=value_column).groupby("treatment"):
        style = styles.get(str(treatment), _BACKGROUND_STYLE)
        axes.plot(
            curve["day"],
            curve[value_column],
            color=style.color,
            marker=style.marker,
            markerfacecolor=style.color if style.is_filled else "white",
            markersize=6,
            zorder=3 if style.marker else 1,
            clip_on=False,
        )
    axes.set_xlabel(f"Days from {first_date}" if first_date else "Day")
    axes.set_ylabel(label)
    axes.set_ylim(
        None if progress[value_column].min() < 0 else 0, 100 if metric == "incidence" else None
    )
    if progress["day"].nunique() <= _MAX_DAY_TICKS:
        axes.set_xticks(progress["day"].unique())
    axes.grid(axis="y", color=_GRID_COLOR)
    return encode_plot_url(figure)


def _render_residual_plot(model: BlockModel) -> str:
    figure, axes = create_plot(4.2, 2.6)
    axes.axhline(0, color=GRAY, linewidth=1)
    axes.scatter(model.residuals["fitted"], model.residuals["residual"], s=16, c=GREEN, alpha=0.7)
    axes.set(xlabel="Fitted value", ylabel="Residual")
    return encode_plot_url(figure)
