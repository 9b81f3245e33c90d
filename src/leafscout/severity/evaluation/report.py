"""The report on the agreement of severity with the user's masks or ratings."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from leafscout.reporting.pages import quote_relative_path, write_page
from leafscout.reporting.plots import GRAY, GREEN, ORANGE, create_plot, encode_plot_url

# The colour and marker of each method, in drawing order.
_METHOD_STYLES = {"hue_rule": (ORANGE, "x"), "leafscout": (GREEN, "o")}
_MARKER_AREA = 16  # square points
_MARKER_ALPHA = 0.7
_LINE_STYLES = {"bias": "-", "lower_limit": ":", "upper_limit": ":"}
_SCORE_TITLES = {
    "photos": "Photos with a mask or rating",
    "unmeasured": "Of those, with no figure",
    "ccc": "Lin's concordance (CCC)",
    "bias": "Bias, points",
    "mean_absolute_error": "Mean absolute error, points",
    "root_mean_square_error": "Root mean square error, points",
    "lower_limit": "Lower 95% limit of agreement",
    "upper_limit": "Upper 95% limit of agreement",
    "class_accuracy": "In the same class",
    "within_one_class": "Within one class",
    "weighted_kappa": "Weighted kappa",
    "iou_lesion": "IoU, lesion",
    "iou_healthy": "IoU, healthy",
    "iou_eaten": "IoU, eaten",
    "iou_fruit": "IoU, fruit",
    "iou_flower": "IoU, flower",
    "iou_pest": "IoU, pest",
    "iou_background": "IoU, background",
    "iou_leaf": "IoU, whole leaf",
    "pixel_accuracy": "Pixel accuracy",
}
_LARGEST_ERROR_COUNT = 8


def format_score_rows(scores: pd.DataFrame) -> list[list[str]]:
    """Return a row for each available score: its title, then its value for each method."""
    return [
        [title, *(_format_score(value) for value in scores[name].tolist())]
        for name, title in _SCORE_TITLES.items()
        if name in scores and scores[name].notna().any()
    ]


def write_agreement_report(
    path: Path,
    scores: pd.DataFrame,
    comparison: pd.DataFrame,
    unmatched: Sequence[str],
    options: Mapping[str, object],
) -> None:
    """Write the report to `path`, which must be beside the ``overlays`` directory."""
    pairs = comparison.dropna(subset=["severity_percent", "true_percent"])
    pairs = pairs.assign(error=pairs["severity_percent"] - pairs["true_percent"])
    plots = (
        [encode_plot_url(plot_agreement(pairs)), _draw_bland_altman_plot(pairs, scores)]
        if len(pairs)
        else []
    )
    leafscout_rows = comparison[comparison["method"] == "leafscout"]
    leafscout_pairs = pairs[pairs["method"] == "leafscout"]
    sorted_pairs = leafscout_pairs.sort_values("error", key=lambda errors: -errors.abs())
    write_page(
        path,
        "severity/templates/agreement.html",
        scores=format_score_rows(scores),
        plots=plots,
        largest_errors=sorted_pairs.head(_LARGEST_ERROR_COUNT).to_dict("records"),
        unmeasured=leafscout_rows[leafscout_rows["status"] != "ok"].to_dict("records"),
        unmatched=unmatched,
        quote_relative_path=quote_relative_path,
        options=options,
    )


def _format_score(value: float) -> str:
    if isinstance(value, int):
        return str(value)
    return "" if pd.isna(value) else f"{value:.3f}"


def plot_agreement(pairs: pd.DataFrame) -> Figure:
    """Plot measured against reference severity, for rows of the comparison table."""
    figure, axes = create_plot()
    axes.axline((0, 0), slope=1, color=GRAY, linewidth=1)
    for method, (color, marker) in _METHOD_STYLES.items():
        rows = pairs[pairs["method"] == method]
        axes.scatter(
            rows["true_percent"],
            rows["severity_percent"],
            _MARKER_AREA,
            color,
            marker=marker,
            alpha=_MARKER_ALPHA,
            label=method.replace("_", " "),
        )
    axes.set(xlabel="Your severity (%)", ylabel="Measured severity (%)", title="Agreement")
    axes.legend(frameon=False)
    return figure


def _draw_bland_altman_plot(pairs: pd.DataFrame, scores: pd.DataFrame) -> str:
    """Plot errors against means, with the bias and limits of agreement, and return a data URL."""
    figure, axes = create_plot()
    for method, (color, marker) in _METHOD_STYLES.items():
        rows = pairs[pairs["method"] == method]
        means = rows["true_percent"] + rows["error"] / 2
        axes.scatter(means, rows["error"], _MARKER_AREA, color, marker=marker, alpha=_MARKER_ALPHA)
        method_scores = scores[scores["method"] == method].iloc[0]
        for name, line_style in _LINE_STYLES.items():
            axes.axhline(method_scores[name], color=color, linestyle=line_style, linewidth=1)
    axes.set(xlabel="Mean of the two (%)", ylabel="Measured − yours (points)", title="Bland-Altman")
    return encode_plot_url(figure)
