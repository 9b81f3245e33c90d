"""Drawing of printable pages. Lengths are in millimetres, from the top left of the printed area."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import batched, product
from pathlib import Path

import cv2
import numpy as np
from matplotlib import font_manager
from matplotlib import path as vector_path
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.transforms import Affine2D

from leafscout.arrays import BoolArray
from leafscout.severity.calibration.markers import MARKER_DICTIONARY
from leafscout.severity.calibration.quadrilaterals import UNIT_SQUARE
from leafscout.severity.calibration.sheet_layout import (
    MARKER_ORIGINS_MM,
    MARKER_SIDE_MM,
    SHEET_SIZE_MM,
    WORK_AREA_MM,
)
from leafscout.severity.grid.shape import GridShape
from leafscout.trial.options import Paper

_LABEL_GRID = GridShape(7, 2)
LABELS_PER_PAGE = _LABEL_GRID.cell_count

_MM_PER_INCH = 25.4
_PAPER_SIZES_MM = {"a4": (210.0, 297.0), "letter": (215.9, 279.4)}
_MARKER_MODULES = 6
_LABEL_MARKER = 0
_QR_SIDE_MM = 24.0
_QUIET_ZONE_MM = 5.0
_RULER_MM = 100
_RULER_TICK_MM = 10
_TITLE_POINTS = 12
_CAPTION_POINTS = 7
_CELL_POINTS = 6
_CHARACTER_WIDTH = 0.21  # millimetres for each point of the font size
_CAPITAL_WIDTH_RATIO = 1.15  # identifiers are mostly capitals and digits
_LINE_HEIGHT = 0.45
_GUIDE_COLOR = "#b8b8b8"  # light, so that it is never taken for tissue
_CELL_TEXT_COLOR = "#909090"
# Matplotlib's own font, then those of Windows, macOS and Linux for other scripts.
_FONT_FAMILIES = (
    *("DejaVu Sans", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
    *("Arial Unicode MS", "Noto Sans CJK SC", "Noto Sans Devanagari"),
)


@dataclass(frozen=True)
class Label:
    """The text of a QR code, the lines printed beside it, and the text of each cell by number."""

    text: str
    caption: Sequence[str] = ()
    cell_texts: Mapping[int, str] = field(default_factory=dict)


class _Page:
    """A page with the printed area at its centre."""

    def __init__(self, paper: Paper) -> None:
        """Create a blank page of the size `paper`."""
        size = np.array(_PAPER_SIZES_MM[paper])
        left, top = (size - SHEET_SIZE_MM) / 2
        self.figure = Figure(figsize=(size[0] / _MM_PER_INCH, size[1] / _MM_PER_INCH))
        to_fractions = Affine2D().translate(left, top - size[1]).scale(1 / size[0], -1 / size[1])
        self._transform = to_fractions + self.figure.transFigure

    def draw_modules(self, is_black: BoolArray, x: float, y: float, side: float) -> None:
        """Draw a square of black and white modules as one path, which has no seams."""
        origins = np.argwhere(is_black)[:, None, ::-1]
        squares = (origins + UNIT_SQUARE) * side / len(is_black) + (x, y)
        path = vector_path.Path.make_compound_path_from_polys(squares)
        self.figure.add_artist(
            PathPatch(path, facecolor="black", linewidth=0, transform=self._transform, snap=False)
        )

    def draw_marker(self, identifier: int, x: float, y: float) -> None:
        """Draw a marker with its top left at (`x`, `y`)."""
        dictionary = cv2.aruco.getPredefinedDictionary(MARKER_DICTIONARY)
        image = np.asarray(dictionary.generateImageMarker(identifier, _MARKER_MODULES))
        self.draw_modules(image == 0, x, y, MARKER_SIDE_MM)

    def draw_label(self, label: Label, x: float, y: float, width: float) -> None:
        """Draw the QR code at (`x`, `y`), and its text and caption beside it within `width`."""
        is_black = np.asarray(cv2.QRCodeEncoder.create().encode(label.text)) == 0
        rows, columns = np.nonzero(is_black)
        modules = is_black[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
        self.draw_modules(modules, x, y, _QR_SIDE_MM)
        text_x = x + _QR_SIDE_MM + _QUIET_ZONE_MM
        text_width = x + width - text_x
        title_points = min(
            _TITLE_POINTS, text_width / _CHARACTER_WIDTH / _CAPITAL_WIDTH_RATIO / len(label.text)
        )
        title_points = max(title_points, _CAPTION_POINTS)
        height = self.draw_text([label.text], (text_x, y, text_width, _QR_SIDE_MM), title_points)
        caption_box = (text_x, y + height, text_width, _QR_SIDE_MM - height)
        self.draw_text(label.caption, caption_box, _CAPTION_POINTS)

    def draw_text(
        self,
        paragraphs: Iterable[str],
        box: tuple[float, float, float, float],
        points: float,
        color: str = "black",
    ) -> float:
        """Draw as many wrapped lines as fit in `box` (x, y, width, height); return their height."""
        x, y, width, height = box
        line_length = max(1, round(width / (points * _CHARACTER_WIDTH)))
        lines = [line for text in paragraphs for line in textwrap.wrap(text, line_length)]
        max_line_count = max(1, int(height / (points * _LINE_HEIGHT)))
        if len(lines) > max_line_count:
            lines[max_line_count - 1 :] = [f"{lines[max_line_count - 1]}…"]
        self.figure.text(
            x,
            y,
            "\n".join(lines),
            transform=self._transform,
            verticalalignment="top",
            fontsize=points,
            fontfamily=_list_installed_fonts(),
            color=color,
            parse_math=False,
        )
        return len(lines) * points * _LINE_HEIGHT

    def draw_line(self, x: Sequence[float], y: Sequence[float], color: str = _GUIDE_COLOR) -> None:
        """Draw a thin line through the points with the coordinates `x` and `y`."""
        self.figure.add_artist(Line2D(x, y, color=color, linewidth=0.4, transform=self._transform))

    def draw_ruler(self, x: float, y: float, extra_options: str = "") -> None:
        """Draw a line with which to check the print's size, and the options for its photos."""
        self.draw_line([x, x + _RULER_MM], [y, y], "black")
        for tick_x in np.arange(x, x + _RULER_MM + 1, _RULER_TICK_MM).tolist():
            self.draw_line([tick_x, tick_x], [y - 1, y + 1], "black")
        text = (
            f"At actual size, this line is {_RULER_MM} mm. "
            f"Measure with --scale marker:{MARKER_SIDE_MM:g}{extra_options}"
        )
        self.draw_text([text], (x, y + 2, SHEET_SIZE_MM[0] - x, _QUIET_ZONE_MM), _CAPTION_POINTS)

    def draw_grid(self, box: tuple[float, float, float, float], shape: GridShape) -> None:
        """Draw the borders of the cells that divide `box` (x, y, width, height)."""
        left, top, width, height = box
        for x in np.linspace(left, left + width, shape.column_count + 1).tolist():
            self.draw_line([x, x], [top, top + height])
        for y in np.linspace(top, top + height, shape.row_count + 1).tolist():
            self.draw_line([left, left + width], [y, y])


@cache
def _list_installed_fonts() -> list[str]:
    installed_names = set(font_manager.get_font_names())
    return [family for family in _FONT_FAMILIES if family in installed_names]


def draw_sheets(labels: Iterable[Label], paper: Paper, shape: GridShape | None) -> Iterator[Figure]:
    """Yield a page for each of `labels`. One with an empty text has no code."""
    margin = MARKER_SIDE_MM + 2 * _QUIET_ZONE_MM
    width, height = SHEET_SIZE_MM
    for label in labels:
        page = _Page(paper)
        for identifier, (x, y) in MARKER_ORIGINS_MM.items():
            page.draw_marker(identifier, x, y)
        if label.text:
            page.draw_label(label, margin, 0, width - 2 * margin)
        if shape:
            page.draw_grid(WORK_AREA_MM, shape)
            _draw_cell_texts(page, shape, label.cell_texts)
        page.draw_ruler(margin, height - MARKER_SIDE_MM / 2, f" --grid {shape}" if shape else "")
        yield page.figure


def _draw_cell_texts(page: _Page, shape: GridShape, cell_texts: Mapping[int, str]) -> None:
    left, top, area_width, area_height = WORK_AREA_MM
    width = area_width / shape.column_count
    height = area_height / shape.row_count
    positions = product(range(shape.row_count), range(shape.column_count))
    for number, (row, column) in enumerate(positions, 1):
        text = f"{row + 1},{column + 1} {cell_texts.get(number, '')}"
        box = (left + column * width + 1, top + row * height + 1, width - 2, height / 2)
        page.draw_text([text], box, _CELL_POINTS, _CELL_TEXT_COLOR)


def draw_label_pages(labels: Iterable[Label], paper: Paper) -> Iterator[Figure]:
    """Yield pages of labels to cut out, each with a marker, a QR code and its caption."""
    width, height = np.divide(SHEET_SIZE_MM, _LABEL_GRID[::-1]).tolist()
    for page_labels in batched(labels, LABELS_PER_PAGE, strict=False):
        page = _Page(paper)
        page.draw_grid((0, 0, *SHEET_SIZE_MM), _LABEL_GRID)
        page.draw_ruler(0, SHEET_SIZE_MM[1] + _QUIET_ZONE_MM / 2)
        for index, label in enumerate(page_labels):
            row, column = divmod(index, _LABEL_GRID.column_count)
            x = column * width + _QUIET_ZONE_MM
            y = row * height + (height - _QR_SIDE_MM) / 2
            page.draw_marker(_LABEL_MARKER, x, y + (_QR_SIDE_MM - MARKER_SIDE_MM) / 2)
            offset = MARKER_SIDE_MM + _QUIET_ZONE_MM
            page.draw_label(label, x + offset, y, width - offset - _QUIET_ZONE_MM - 1)
        yield page.figure


def write_pdf(pages: Iterable[Figure], path: Path) -> None:
    """Write `pages` to one file, with one in memory at a time."""
    with PdfPages(path, metadata={"CreationDate": None}) as pdf:
        for page in pages:
            pdf.savefig(page)
