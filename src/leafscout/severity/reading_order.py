"""The order in which a photo's organs are numbered."""

from collections.abc import Iterable
from typing import Protocol

from leafscout.arrays import BoolArray


class Windowed(Protocol):
    """An object that occupies a window of an image."""

    @property
    def window(self) -> tuple[slice, slice]:
        """The rows and the columns."""

    @property
    def mask(self) -> BoolArray:
        """The object's pixels within `window`."""


def sort_in_reading_order[Item: Windowed](items: Iterable[Item]) -> list[Item]:
    """Return `items` in rows from the top, each row from the left."""
    ordered: list[Item] = []
    remaining = sorted(items, key=lambda item: item.window[0].start)
    while remaining:
        middle = remaining[0].window[0].start + len(remaining[0].mask) / 2
        row = [item for item in remaining if item.window[0].start < middle]
        ordered += sorted(row, key=lambda item: item.window[1].start)
        remaining = remaining[len(row) :]
    return ordered
