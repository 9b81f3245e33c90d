"""Options of the trial analysis. The command imports this module, so it must import quickly."""

import math
from dataclasses import dataclass
from typing import Literal

from leafscout.errors import LeafscoutError, validate_choice

Transform = Literal["none", "sqrt", "log", "arcsine"]
Paper = Literal["a4", "letter"]
DEFAULT_THRESHOLD_PERCENT = 1.0


@dataclass(frozen=True)
class TrialOptions:
    """The validated options of `analyse_trial`, which documents them."""

    check: str | None = None
    threshold: float = DEFAULT_THRESHOLD_PERCENT
    transform: Transform = "none"
    trait: str | None = None  # a normalised heading, or None for severity
    is_ordinal: bool = False  # the values are disease indices, and tests use their ranks
    is_signed: bool = False  # some values are negative, as in a CIELAB coordinate

    @property
    def min_value(self) -> float:
        """The lower bound of the analysed variable."""
        return -math.inf if self.is_signed else 0.0

    @property
    def is_percentage(self) -> bool:
        """Whether the analysed variable lies between 0 and 100."""
        return self.is_ordinal or self.trait is None or self.trait.endswith("_percent")

    def __post_init__(self) -> None:
        """Raise `LeafscoutError` for a value that is out of range."""
        if not 0 <= self.threshold < 100:
            raise LeafscoutError(
                f"threshold must be at least 0 and less than 100 (percent), got {self.threshold}."
            )
        validate_choice("transform", self.transform, Transform)
        if self.is_ordinal and self.transform != "none":
            raise LeafscoutError(
                f"transform must be 'none' for classes, which are tested by rank, got "
                f"{self.transform!r}."
            )
        if self.is_signed and self.transform != "none":
            raise LeafscoutError(
                f"transform must be 'none' for {self.trait}, which has negative values, got "
                f"{self.transform!r}."
            )
        if self.transform == "arcsine" and not self.is_percentage:
            raise LeafscoutError(
                f"transform 'arcsine' needs a trait whose name ends in '_percent', got "
                f"{self.trait!r}. Use 'sqrt' or 'log'."
            )
