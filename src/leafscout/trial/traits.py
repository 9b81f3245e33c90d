"""Traits and ordinal classes, whose values the analysis carries in the severity columns."""

import re
from dataclasses import dataclass

import pandas as pd

from leafscout.errors import LeafscoutError
from leafscout.severity.ordinal_scale import Classes, OrdinalScale, parse_classes
from leafscout.trial.columns import STATISTICS
from leafscout.trial.options import TrialOptions

DISEASE_INDEX = "disease_index"

_RANGE_PATTERN = re.compile(r"\s*(\d{1,3})\s*-\s*(\d{1,3})\s*")
_METRIC_NAME_COLUMNS = ("figure", "ranked_by")
_SEVERITY_ONLY_COLUMNS = (
    *("leaves", "diseased_leaves", "severity_source", "incidence_percent"),
    *(f"incidence_{statistic}" for statistic in STATISTICS),
)


@dataclass(frozen=True)
class ClassRange:
    """The lowest and highest ordinal class. With a `scale`, values are percentages to classify."""

    lowest: int
    highest: int
    scale: OrdinalScale | None = None

    def compute_index(self, value: float) -> float:
        """Return the disease index of one leaf: 0 for the lowest class, and 100 for the highest."""
        leaf_class = self.scale.classify_percent(value) if self.scale else value
        return 100 * (leaf_class - self.lowest) / (self.highest - self.lowest)


def parse_class_range(classes: Classes, *, is_severity: bool) -> ClassRange:
    """Parse the option `classes`, for severity in percent or else for a column of classes."""
    match = _RANGE_PATTERN.fullmatch(classes) if isinstance(classes, str) else None
    if match is None:
        scale = parse_classes(classes)
        return ClassRange(scale.lowest_class, scale.highest_class, scale if is_severity else None)
    if is_severity or int(match[1]) >= int(match[2]):
        raise LeafscoutError(
            f"classes is {classes!r}. A range is from the lowest to the highest class, and needs "
            "--trait with the column of classes. For severity, give limits such as 0,5,25,50,100."
        )
    return ClassRange(int(match[1]), int(match[2]))


def rename_trait_columns(table: pd.DataFrame, options: TrialOptions) -> pd.DataFrame:
    """Return `table` with `options.trait` in place of severity, and without incidence.

    Raises `LeafscoutError` if the trait has the name of another column of `table`.
    """
    trait = options.trait
    if trait is None:
        return table
    table = table.drop(columns=list(_SEVERITY_ONLY_COLUMNS), errors="ignore")
    if not options.is_percentage:
        table = table.drop(columns="relative_audpc", errors="ignore")
    for column in table.columns.intersection(pd.Index(_METRIC_NAME_COLUMNS)):
        table[column] = table[column].replace("severity", trait)
    names = {f"severity_{statistic}": f"{trait}_{statistic}" for statistic in STATISTICS}
    table = table.rename(columns={"severity_percent": trait, **names})
    if table.columns.has_duplicates:
        raise LeafscoutError(f"trait is {trait!r}, which names another output column. Rename it.")
    return table
