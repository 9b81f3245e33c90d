"""The layout of a trial: its treatment factors, main plots, replicates and sites."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from leafscout.errors import LeafscoutError
from leafscout.io.tables.cells import is_blank
from leafscout.trial.columns import PLOT_KEY
from leafscout.trial.factors import BLOCK_ALIASES, SEASON_HEADINGS, SITE_HEADINGS, find_conflict
from leafscout.trial.labels import normalize_label

_LEVEL_SEPARATOR = " / "
_MAIN_PLOT_HEADINGS = ("main_plot", "mainplot", "whole_plot", "wholeplot")


@dataclass(frozen=True, eq=False)
class Layout:
    """The structure that determines the terms and error terms of the ANOVA.

    Attributes
    ----------
    levels : DataFrame
        Indexed by treatment, with a column for each factor. A treatment is a combination of levels.
    main_plot : str or None
        The factor on the main plots of a split-plot design.
    sites, replicates : Series or None
        The site and the complete replicate of each block, if the design has them.
    """

    levels: pd.DataFrame
    main_plot: str | None = None
    sites: pd.Series | None = None
    replicates: pd.Series | None = None

    @property
    def factors(self) -> list[str]:
        """The headings of the treatment factors."""
        return list(self.levels.columns)

    @property
    def is_factorial(self) -> bool:
        """Whether there are several treatment factors, as also in a split-plot design."""
        return len(self.factors) > 1


def join_levels(table: pd.DataFrame) -> pd.Series:
    """Return one label for each row of `table`, from its non-empty cells."""
    labels = [_LEVEL_SEPARATOR.join(filter(None, cells)) for cells in table.to_numpy()]
    return pd.Series(labels, table.index, dtype="str")


def find_site_columns(rows: pd.DataFrame, unused_columns: pd.DataFrame) -> list[str]:
    """Return the headings that together name the sites, or nothing if there is one site.

    `rows` has the columns `PLOT_KEY` and the index of `unused_columns`. Sites with one block each
    are analysed as blocks, so they also give nothing.
    """
    headings = [heading for heading in unused_columns.columns if heading in SITE_HEADINGS]
    levels = unused_columns[headings].map(_normalize_level)
    headings = [heading for heading in headings if levels[heading].nunique() > 1]
    if not headings:
        return []
    table = rows[PLOT_KEY].join(levels).assign(level=join_levels(levels[headings].fillna("")))
    has_plot_column = bool(table["plot"].any())
    for heading in headings:
        # Plots that recur with the same treatment may be repeated measures, as in an orchard.
        keys = [*PLOT_KEY, *(other for other in headings if other != heading)]
        is_recurring = table.groupby(keys)[heading].nunique().median() > 1
        if is_recurring and (has_plot_column or heading in SEASON_HEADINGS):
            return []
    table = table[table["level"] != ""]
    if not find_conflict(table, ["treatment"], ["level"]):
        return []
    is_nested = find_conflict(table, ["level"], ["block"])
    return headings if is_nested or find_conflict(table, ["block"], ["level"]) else []


def find_replicate_column(
    rows: pd.DataFrame, unused_columns: pd.DataFrame, sites: pd.Series
) -> str | None:
    """Return the heading of the complete replicates in each of which the block names repeat.

    `rows` has the columns `PLOT_KEY`; all three arguments have the same index.
    """
    for heading in unused_columns.columns.intersection(pd.Index(BLOCK_ALIASES)):
        table = rows[PLOT_KEY].assign(
            site=sites, level=unused_columns[heading].map(_normalize_level)
        )
        plots = table.dropna().drop_duplicates()
        if not find_conflict(plots, ["site", "block"], ["level"]):
            continue
        block_counts = plots.groupby(["site", "level"])["block"].transform("nunique")
        if (
            block_counts.min() > 1
            and block_counts.eq(plots.groupby("site")["block"].transform("nunique")).all()
            and plots.groupby(["site", "level", "treatment"]).size().median() == 1
            and plots.groupby(["site", "level", "block"]).size().median() > 1
        ):
            return str(heading)
    return None


def _normalize_level(cell: str) -> str | None:
    return None if is_blank(cell) else normalize_label(cell)


def validate_layout(layout: Layout, entries: pd.DataFrame, unused_headings: Sequence[str]) -> None:
    """Raise `LeafscoutError` for a layout that the analysis has no valid model for.

    `entries` has the columns `row`, `file`, `day` and `PLOT_KEY`.
    """
    if layout.sites is not None:
        _validate_sites(layout, entries.assign(site=entries["block"].map(layout.sites)))
    if not layout.is_factorial:
        return
    level_counts = layout.levels.nunique()
    if level_counts.min() < 2:
        raise LeafscoutError(
            f"The factor {level_counts.idxmin()!r} has one level. Remove it from --factors."
        )
    combination_count = math.prod(level_counts.tolist())
    if len(layout.levels) < combination_count:
        raise LeafscoutError(
            f"The design has {len(layout.levels)} of the {combination_count} combinations of "
            f"{' and '.join(layout.factors)}, so it is not factorial. Name each combination in "
            "one treatment column, and omit --factors and --main-plot."
        )
    if layout.main_plot:
        plots = entries.drop_duplicates(PLOT_KEY)
        if plots["block"].nunique() < 2 or plots.duplicated(["block", "treatment"]).any():
            raise LeafscoutError(
                f"--main-plot {layout.main_plot} needs at least two blocks, each with one plot of "
                "each combination. Name each plot's block in the column 'block'."
            )
    elif headings := [heading for heading in unused_headings if heading in _MAIN_PLOT_HEADINGS]:
        raise LeafscoutError(
            f"The design has the column {headings[0]!r}. Give --main-plot with the factor on the "
            f"main plots: {' or '.join(layout.factors)}. If there are none, delete the column."
        )


def _validate_sites(layout: Layout, entries: pd.DataFrame) -> None:
    if layout.is_factorial:
        raise LeafscoutError(
            "The design has several sites and several factors, but the analysis supports only one "
            "of the two. Analyse each site separately."
        )
    day_counts = entries.dropna(subset="file").groupby("site")["day"].nunique()
    if day_counts.min() < entries["day"].nunique():
        raise LeafscoutError(
            f"Site {day_counts.idxmin()} lacks an assessment date of another site. Replace 'date' "
            "with a column 'day' that has the same values at every site, or analyse each "
            "separately."
        )


def describe_layout(layout: Layout, plots: pd.DataFrame) -> str:
    """Return the design's name as a noun phrase. `plots` has the columns `PLOT_KEY`."""
    block_sizes = plots.groupby("block")["treatment"].nunique()
    site_count = 1 if layout.sites is None else layout.sites.nunique()
    if layout.main_plot:
        subplot_factors = " and ".join(name for name in layout.factors if name != layout.main_plot)
        return (
            f"split-plot design in blocks, with {layout.main_plot} on main plots and "
            f"{subplot_factors} on subplots"
        )
    has_incomplete_blocks = block_sizes.max() < len(layout.levels)
    if len(block_sizes) == site_count:
        name = "completely randomised design"
    elif layout.replicates is not None or (site_count == 1 and has_incomplete_blocks):
        name = "randomised incomplete-block design"
    else:
        name = "randomised block design"
    if layout.replicates is not None:
        name += f" in {layout.replicates.nunique()} replicates"
    if layout.is_factorial:
        return f"factorial {name}, with the factors {' and '.join(layout.factors)}"
    return f"{name} at {site_count} sites" if site_count > 1 else name
