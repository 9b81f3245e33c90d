"""The plot of a batch's severities."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from leafscout.reporting.plots import GRAY, GREEN, create_plot

_SYMPTOM_COLORS = {
    "necrotic": "#6b3a1e",
    "chlorotic": "#e3c22b",
    "mildew": "#b9b4d8",
    "eaten": "#2f6fb5",
}
_MAX_BAR_COUNT = 40
_MAX_LABEL_LENGTH = 32
_WIDTH_INCHES = 7.0
_BAR_INCHES = 0.25
_MARGIN_INCHES = 1.2


def plot_severity(photos: pd.DataFrame) -> Figure:
    """Draw a stacked bar for each row of the photo table, or a histogram if there are many."""
    if len(photos) <= _MAX_BAR_COUNT:
        figure, axes = create_plot(_WIDTH_INCHES, _MARGIN_INCHES + _BAR_INCHES * len(photos))
        _draw_bars(axes, photos)
        figure.legend(loc="outside upper center", ncols=len(_SYMPTOM_COLORS) + 1, frameon=False)
    else:
        figure, axes = create_plot(_WIDTH_INCHES)
        percents = photos["severity_percent"].dropna()
        axes.hist(percents, "sturges", color=GREEN, edgecolor="white")
        axes.set_ylabel(f"Photos ({len(percents)} of {len(photos)} measured)")
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel("Severity (%)")
    axes.set_xlim(left=0)
    return figure


def _draw_bars(axes: Axes, photos: pd.DataFrame) -> None:
    positions = np.arange(len(photos))
    offsets = np.zeros(len(photos))
    for symptom, color in _SYMPTOM_COLORS.items():
        percents = photos[f"{symptom}_percent"].fillna(0).to_numpy()
        axes.barh(positions, percents, left=offsets, color=color, label=symptom)
        offsets = offsets + percents
    is_rated = (photos["severity_source"] == "user") & photos["severity_percent"].notna()
    if is_rated.any():
        ratings = photos.loc[is_rated, "severity_percent"]
        axes.barh(positions[is_rated], ratings, color=GRAY, label="your rating")
    for position, status in enumerate(photos["status"]):
        if status != "ok":
            axes.text(0, position, f" {status}", color=GRAY, verticalalignment="center")
    labels = [
        name if len(name) <= _MAX_LABEL_LENGTH else f"…{name[-_MAX_LABEL_LENGTH:]}"
        for name in photos["file"]
    ]
    axes.set_yticks(positions, labels, parse_math=False)
    axes.set_ylim(len(photos) - 0.5, -0.5)
    axes.use_sticky_edges = False  # the empty end segments of a bar would remove the margin
