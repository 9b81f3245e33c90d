"""Ordinal severity classes, such as those of Horsfall and Barratt (1945)."""

import math
import re
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from leafscout.errors import LeafscoutError

# "horsfall-barratt", or the upper limits in percent as text or numbers.
Classes = str | Sequence[float]


@dataclass(frozen=True)
class OrdinalScale:
    """Consecutively numbered classes, each of which includes its upper limit.

    Attributes
    ----------
    upper_limits : tuple of float
        In percent, increasing, and ending in 100.
    lowest_class : int
        The number of the first class.
    """

    upper_limits: tuple[float, ...]
    lowest_class: int = 0

    def __str__(self) -> str:
        if self == HORSFALL_BARRATT:
            return "horsfall-barratt"
        return ",".join(f"{limit:.12g}" for limit in self.upper_limits)

    @property
    def highest_class(self) -> int:
        """The number of the last class."""
        return self.lowest_class + len(self.upper_limits) - 1

    def classify_percent(self, percent: float) -> int:
        """Return the class of a severity from 0 to 100."""
        return self.lowest_class + bisect_left(self.upper_limits, percent)

    def compute_midpoint(self, severity_class: int) -> float:
        """Return the middle of the class's range, in percent."""
        index = severity_class - self.lowest_class
        lower_limit = self.upper_limits[index - 1] if index else 0
        return (lower_limit + self.upper_limits[index]) / 2


# Class 1 is exactly 0%, and class 12 exactly 100%.
HORSFALL_BARRATT = OrdinalScale(
    (0, 3, 6, 12, 25, 50, 75, 87, 94, 97, math.nextafter(100, 0), 100), lowest_class=1
)


def parse_classes(classes: Classes) -> OrdinalScale:
    """Return the scale that `classes` names. A last limit under 100 is followed by 100."""
    if isinstance(classes, str) and classes.strip().lower() == str(HORSFALL_BARRATT):
        return HORSFALL_BARRATT
    with suppress(ValueError, TypeError):
        items = re.findall(r"[^\s,%]+", classes) if isinstance(classes, str) else classes
        limits = [float(item) for item in items]
        if limits[-1:] != [100]:
            limits.append(100)
        if len(limits) > 1 and limits[0] >= 0 and all(low < high for low, high in pairwise(limits)):
            return OrdinalScale(tuple(limits))
    raise LeafscoutError(
        "classes must be 'horsfall-barratt', or increasing upper limits from 0 to 100 percent "
        f"such as 0,5,25,50,100, got {classes!r}."
    )
