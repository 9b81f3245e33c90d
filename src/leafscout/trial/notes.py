"""Notes on omitted data and on weaknesses of an analysis."""

from collections.abc import Iterable, Iterator

import pandas as pd
from scipy import stats

from leafscout.trial.analysis import Analysis
from leafscout.trial.anova import SIGNIFICANCE_LEVEL, ZERO_TOLERANCE, BlockModel
from leafscout.trial.means import Comparison
from leafscout.trial.options import TrialOptions

_MAX_LISTED_NAMES = 8
_VARIANCE_TREND_SIGNIFICANCE = 0.01
_PLOT_STATUS_NOTES = {
    "unmeasured": "Left out, with no measured photo",
    "no_first_date": "No AUDPC or AUDPS, since the first date is missing",
    "no_last_date": "No AUDPC or AUDPS, since the last date is missing",
    "interpolated": "A missing date is interpolated linearly in AUDPC and AUDPS",
}


def list_analysis_notes(analysis: Analysis, options: TrialOptions) -> list[str]:
    """Return sentences for the user on omitted data and on weaknesses of `analysis`."""
    return [
        *_generate_photo_notes(analysis, expects_intervals=options.trait is None),
        *_generate_plot_notes(analysis),
        *(() if options.is_signed else _generate_check_notes(analysis)),
        *_generate_test_notes(analysis.primary_comparison),
        *(
            ()
            if options.is_ordinal or options.is_signed
            else _generate_variance_notes(analysis.primary_comparison.test_model)
        ),
    ]


def build_date_labels(table: pd.DataFrame) -> dict[float, str]:
    """Map each `day` of `table` to its `date`, or to a label such as ``day 7`` if it has none."""
    dates = table[["day", "date"]].drop_duplicates().to_numpy()
    return {day: date or f"day {day:g}" for day, date in dates}


def format_name_list(names: Iterable[str]) -> str:
    """Join the first `_MAX_LISTED_NAMES` of `names`, and state how many are omitted."""
    names = list(names)
    text = ", ".join(names[:_MAX_LISTED_NAMES])
    omitted_count = len(names) - _MAX_LISTED_NAMES
    return f"{text} and {omitted_count} more" if omitted_count > 0 else text


def _generate_photo_notes(analysis: Analysis, *, expects_intervals: bool) -> Iterator[str]:
    photos = analysis.photos
    used_photos = photos[photos["status"] == "ok"]
    if len(used_photos) < len(photos):
        status_counts = photos["status"].value_counts().drop("ok")
        labels = [f"{count} {status}" for status, count in status_counts.items()]
        yield f"{'Leaves' if 'leaf' in photos else 'Photos'} left out: {format_name_list(labels)}."
    if not analysis.unmatched_rows.empty:
        rows = analysis.unmatched_rows.to_numpy()
        labels = [f"{file or 'no file'} (line {line})" for line, file in rows]
        yield f"Rows of the design that match no photo: {format_name_list(labels)}."
    lacks_interval = used_photos["severity_low"].isna() & (used_photos["severity_source"] != "user")
    if expects_intervals and (photo_count := used_photos.loc[lacks_interval, "file"].nunique()):
        yield (
            "The measurement uncertainty is unknown, and so not in the intervals, "
            f"for {photo_count} photos."
        )


def _generate_plot_notes(analysis: Analysis) -> Iterator[str]:
    plots = analysis.plots
    date_labels = build_date_labels(analysis.plot_dates)
    if sparse_dates := [label for day, label in date_labels.items() if day not in analysis.days]:
        yield (
            "Dates with too few plots to count in AUDPC or the final figures: "
            f"{format_name_list(sparse_dates)}."
        )
    plot_labels = "plot " + plots["plot"]
    if plot_labels.duplicated().any():
        plot_labels += " of block " + plots["block"]
    for status, note in _PLOT_STATUS_NOTES.items():
        has_status = plots["status"] == status
        if has_status.any():
            yield f"{note}: {format_name_list(plot_labels[has_status])}."
    if len(analysis.days) > 1 and analysis.primary_metric != "audpc":
        yield "No plot has both the first and the last date. Give each assessment a single date."
    if list(date_labels.values()) == ["day 0"]:
        yield "The design gives no dates, so all photos count as one assessment."
    layout = analysis.layout
    if layout.is_factorial or layout.sites is not None or layout.replicates is not None:
        yield f"The trial is analysed as a {analysis.design_name}."
    elif plots["block"].nunique() == 1:
        yield "The design has no blocks, so it is analysed as completely randomised."


def _generate_check_notes(analysis: Analysis) -> Iterator[str]:
    means = analysis.primary_comparison.means
    if analysis.check is None:
        yield "No single treatment is named as an untreated check. For control, give --check."
    elif means["control_percent"].isna().all():
        yield f"There is no control, since the check ({analysis.check}) has no measured disease."
    elif len(means) > 1 and means["control_low"].isna().all():
        yield "Control has no interval, since the check's mean is too uncertain."


def _generate_test_notes(comparison: Comparison) -> Iterator[str]:
    model = comparison.test_model
    if model.untestable_reason:
        subject = "Pairs of treatments" if comparison.rank_tests else "Treatments"
        yield f"{subject} cannot be tested, since {model.untestable_reason}."
        return
    if model.is_approximate:
        yield (
            "The data are unbalanced, so tests against the main-plot error or the interaction "
            "with sites are approximate."
        )
    p_values = model.anova_table["p"]
    for source in p_values.index[p_values < SIGNIFICANCE_LEVEL]:
        if ":" in source:
            yield (
                f"The interaction of {source.replace(':', ' and ')} is significant, so a mean "
                "over one of them may hide opposite effects."
            )


def _generate_variance_notes(model: BlockModel) -> Iterator[str]:
    if model.untestable_reason:
        return
    fitted_values = model.residuals["fitted"]
    absolute_residuals = model.residuals["residual"].abs()
    if min(fitted_values.std(), absolute_residuals.std()) > ZERO_TOLERANCE:
        trend = stats.spearmanr(fitted_values, absolute_residuals, alternative="greater")
        if trend.pvalue < _VARIANCE_TREND_SIGNIFICANCE:
            yield (
                "Plots with more disease vary more, which Tukey's test does not allow for. "
                "Try --transform sqrt or log."
            )
