"""The option `scale`: where each photo's pixels per millimetre come from."""

import hashlib
import math
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, cast

import pandas as pd

from leafscout.errors import LeafscoutError
from leafscout.io.files import PathLike
from leafscout.io.tables.cells import parse_number
from leafscout.io.tables.file_patterns import match_rows
from leafscout.io.tables.reading import FILE_COLUMN, TableRow, read_table

# The argument of `measure_severity`.
Scale = float | PathLike | pd.DataFrame | None
ScaleKind = Literal["constant", "scanner", "table", "marker", "square", "card"]

_MM_PER_INCH = 25.4
_REFERENCE_PATTERN = re.compile(r"(marker|square|card)(?::(.+?)(?:mm)?)?")
_TABLE_COLUMNS = {"pixels_per_mm": ("px_per_mm", "scale"), "dpi": ("ppi",), "mm_per_pixel": ()}
_DIGEST_LENGTH = 16  # hexadecimal digits
_MISSING_REASONS = {
    "scanner": "The file states no scanner resolution.",
    "table": "The table of scales has no value for this photo.",
}


@dataclass(frozen=True)
class ScaleSource:
    """A parsed `Scale`.

    Attributes
    ----------
    kind : ScaleKind
        Where the scale comes from.
    value : float or None
        Pixels per millimetre for "constant", or the reference object's side in millimetres.
    table : mapping
        Pixels per millimetre by photo name, for "table".
    """

    kind: ScaleKind
    value: float | None = None
    table: Mapping[str, float] = field(default_factory=dict, repr=False)

    @property
    def is_in_photo(self) -> bool:
        """Whether a reference object must be detected in each photo."""
        return self.kind in ("marker", "square", "card")

    @property
    def description(self) -> float | str:
        """JSON data that identifies the scale, for cache keys and reports."""
        if self.kind == "table":
            digest = hashlib.sha256(repr(sorted(self.table.items())).encode()).hexdigest()
            return f"table ({digest[:_DIGEST_LENGTH]})"
        if self.value is None:
            return self.kind
        return self.value if self.kind == "constant" else f"{self.kind}:{self.value:.12g}"

    @property
    def missing_reason(self) -> str:
        """Why `get_pixels_per_mm` returned None."""
        return _MISSING_REASONS.get(self.kind, "")

    def get_pixels_per_mm(self, name: str, scanner_dpi: float | None) -> float | None:
        """Return the scale of the photo `name`; None if it is unknown or `is_in_photo`."""
        if self.kind == "scanner":
            return scanner_dpi / _MM_PER_INCH if scanner_dpi else None
        return self.value if self.kind == "constant" else self.table.get(name)


def parse_scale(scale: Scale | ScaleSource, names: Sequence[str]) -> ScaleSource | None:
    """Parse the option for the photos `names`, or raise `LeafscoutError`."""
    if scale is None or isinstance(scale, ScaleSource):
        return scale
    if isinstance(scale, pd.DataFrame):
        return _read_scale_table(scale, names)
    text = str(scale).lower().replace(" ", "")
    if text == "scanner":
        return ScaleSource("scanner")
    if match := _REFERENCE_PATTERN.fullmatch(text):
        side_mm = _parse_positive_number(match[2] or "")
        if side_mm or text == "card":
            return ScaleSource(cast(ScaleKind, match[1]), side_mm)
    elif number := _parse_positive_number(text.removesuffix("dpi")):
        return ScaleSource("constant", number / _MM_PER_INCH if text.endswith("dpi") else number)
    elif isinstance(scale, str | os.PathLike) and os.path.isfile(scale):  # noqa: PTH113
        return _read_scale_table(scale, names)
    raise LeafscoutError(
        "scale must be a positive number of pixels per millimetre, 'scanner', a resolution such as "
        "300dpi, marker:MM, square:MM, card, card:MM or an existing table, where MM is a side in "
        f"millimetres, got {str(scale)!r}."
    )


def _parse_positive_number(text: str) -> float | None:
    with suppress(ValueError):
        if 0 < (value := parse_number(text)) < math.inf:
            return value
    return None


def _read_scale_table(table: PathLike | pd.DataFrame, names: Sequence[str]) -> ScaleSource:
    rows = read_table(table, FILE_COLUMN, _TABLE_COLUMNS)
    if not rows or not rows[0].cells.keys() & _TABLE_COLUMNS.keys():
        raise LeafscoutError(
            "The table of scales needs rows with 'file' and one of "
            f"{', '.join(map(repr, _TABLE_COLUMNS))}."
        )
    scales: dict[str, float] = {}
    for row, files in zip(rows, match_rows(rows, names), strict=True):
        pixels_per_mm = _parse_row(row)
        if pixels_per_mm is None:
            continue
        for file in files:
            if scales.setdefault(file, pixels_per_mm) != pixels_per_mm:
                raise row.build_error(f"{file} has another scale in an earlier row.")
    if not scales:
        raise rows[0].build_error(
            f"neither this nor any other row gives the scale of a photo, such as {names[0]!r}."
        )
    return ScaleSource("table", table=scales)


def _parse_row(row: TableRow) -> float | None:
    """Return the row's pixels per millimetre, from the first column that has a value."""
    for column in _TABLE_COLUMNS:
        if (value := row.parse_number(column)) is None:
            continue
        if value <= 0:
            raise row.build_error(f"{column} is {value:g}. Give a positive number, or nothing.")
        return {"pixels_per_mm": value, "dpi": value / _MM_PER_INCH, "mm_per_pixel": 1 / value}[
            column
        ]
    return None
