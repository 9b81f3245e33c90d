"""The option `grid`. This module imports no numerical library."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from leafscout.errors import LeafscoutError

_MAX_LINE_COUNT = 100
_SHAPE_PATTERN = re.compile(r"(\d{1,9})[x×,](\d{1,9})")


class GridShape(NamedTuple):
    """The size of a grid."""

    row_count: int
    column_count: int

    def __str__(self) -> str:
        return f"{self.row_count}x{self.column_count}"

    @property
    def cell_count(self) -> int:
        """The number of cells."""
        return self.row_count * self.column_count

    def locate_cell(self, number: int) -> tuple[int, int]:
        """Return the row and column of the cell with the row-major `number`, all from 1."""
        row_index, column_index = divmod(number - 1, self.column_count)
        return row_index + 1, column_index + 1


def parse_grid(grid: str | Sequence[int]) -> GridShape:
    """Parse ``"4x6"`` or ``(4, 6)``, or raise `LeafscoutError`."""
    match = _SHAPE_PATTERN.fullmatch(re.sub(r"[\s()\[\]]", "", str(grid).lower()))
    if not match or not all(1 <= int(count) <= _MAX_LINE_COUNT for count in match.groups()):
        raise LeafscoutError(
            f"grid must be ROWSxCOLUMNS, such as 4x6, each from 1 to {_MAX_LINE_COUNT}, "
            f"got {grid!r}."
        )
    return GridShape(int(match[1]), int(match[2]))
