"""The style and the encoding that all plots share."""

import base64
import io

from matplotlib.axes import Axes
from matplotlib.figure import Figure

GREEN = "#2e7d46"
ORANGE = "#c9691b"
GRAY = "#6b756d"
_DOTS_PER_INCH = 192  # twice the resolution of CSS pixels


class NotebookFigure(Figure):
    """A figure that a notebook displays without pyplot."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def create_plot(width: float = 4.6, height: float = 3.8) -> tuple[Figure, Axes]:
    """Create a figure of `width` by `height` inches, with one pair of axes."""
    figure = NotebookFigure(figsize=(width, height), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def encode_plot_url(figure: Figure) -> str:
    """Encode `figure` as a PNG ``data:`` URL."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=_DOTS_PER_INCH)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
