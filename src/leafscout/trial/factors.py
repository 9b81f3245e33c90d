"""Detection of design columns that the analysis cannot omit."""

import re
from collections.abc import Sequence

import pandas as pd

from leafscout.io.tables.cells import is_blank
from leafscout.trial.columns import PLOT_KEY
from leafscout.trial.labels import normalize_label

TREATMENT_ALIASES = (
    *("trt", "treat", "treatment_name", "variety", "cultivar", "genotype", "entry"),
    *("germplasm_name", "germplasmname", "accession_name", "accession", "seed_name"),
)
BLOCK_ALIASES = (
    *("blk", "bloc", "block_id", "block_no", "block_number"),
    *("rep", "replicate", "replication", "rep_number"),
)
PLOT_ALIASES = ("plot_id", "plot_no", "plot_number")

_FACTOR_HEADINGS = {
    *TREATMENT_ALIASES,
    *("gen", "cv", "hybrid", "rootstock", "isolate", "strain", "inoculum"),
    *("fungicide", "product", "dose", "rate", "timing", "nitrogen", "irrigation", "tillage"),
    *("factor", "factor_a", "factor_b", "factor_1", "factor_2"),
}
SEASON_HEADINGS = {"year", "season"}
SITE_HEADINGS = {
    *("site", "location", "loc", "env", "environment", "trial", "experiment"),
    *SEASON_HEADINGS,
}
_ASSESSMENT_HEADINGS = {"assessment", "timepoint", "time_point", "visit", "week", "month", "stage"}
# Positions in the field and samples within a plot are not factors, however they are arranged.
_NON_FACTOR_PATTERN = re.compile(
    r"(field_)?(row|col|column|range|x|y|plant|leaf|tiller|fruit|side|sample|subsample|pot"
    r"|photo|image|rater|observer|note|comment)s?(_(id|no|number|position))?"
)
_DATE_PATTERN = r"\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}\b"

_FACTOR_REMEDY = (
    "If every combination was randomised to its own plot, give --factors {factors}. For a "
    "split-plot design, also give --main-plot with the factor on the main plots. If it is no "
    "factor, delete the column."
)
_SITE_REMEDY = (
    "If each {heading} has its own plots, give them distinct names in the column 'plot'. If the "
    "same plots were assessed again, analyse each {heading} separately. If it is no site or "
    "season, delete the column."
)
_BLOCK_REMEDY = (
    "The two columns do not form incomplete blocks within complete replicates. Give each block "
    "its own name, or delete one column."
)
_PLOT_REMEDY = "Give each plot its own name in the column 'plot'."
_DATE_REMEDY = "If it separates assessments, name it 'date' or 'day'. Otherwise delete the column."


def find_conflict(
    table: pd.DataFrame, keys: list[str], values: list[str]
) -> tuple[pd.Series, pd.Series] | None:
    """Return the first two rows of `table` that have equal `keys` and different `values`."""
    distinct_rows = table.drop_duplicates([*keys, *values])
    conflicting_rows = distinct_rows[distinct_rows.duplicated(keys)]
    if conflicting_rows.empty:
        return None
    has_same_keys = (distinct_rows[keys] == conflicting_rows[keys].iloc[0]).all(axis=1)
    return distinct_rows[has_same_keys].iloc[0], conflicting_rows.iloc[0]


def validate_unused_column(
    entries: pd.DataFrame,
    heading: str,
    cells: pd.Series,
    *,
    has_plot_column: bool,
    factors: Sequence[str],
) -> None:
    """Raise `LeafscoutError` if the column splits what is analysed as one plot, block or treatment.

    `entries` has the columns `row`, `day` and `PLOT_KEY`; `cells` has the same index. `factors`
    are the headings that already make up the treatments.
    """
    factor_remedy = _FACTOR_REMEDY.format(factors=",".join([*factors, heading]))
    site_remedy = _SITE_REMEDY.format(heading=heading)
    table = entries.assign(cell=cells, level=cells.map(normalize_label))
    # "none" and "-" are levels of a factor such as fungicide, but an empty cell is no evidence.
    table = table[cells != ""] if heading in _FACTOR_HEADINGS else table[~cells.map(is_blank)]
    if table["level"].nunique() < 2:
        return
    if heading in _FACTOR_HEADINGS:
        _validate_single_level(table, heading, ["treatment"], factor_remedy)
    elif heading in BLOCK_ALIASES:
        _validate_single_level(table, heading, ["block"], _BLOCK_REMEDY)
    elif heading in PLOT_ALIASES:
        _validate_single_level(table, heading, PLOT_KEY, _PLOT_REMEDY)
    elif heading in SITE_HEADINGS:
        _validate_single_level(table, heading, PLOT_KEY, site_remedy)
        _validate_single_level(table, heading, ["block"], site_remedy)
        if find_conflict(table, ["level"], ["block"]):  # sites with one block each are the blocks
            _validate_single_level(table, heading, ["treatment"], site_remedy)
    elif heading in _ASSESSMENT_HEADINGS or table["cell"].str.match(_DATE_PATTERN).all():
        if entries["day"].nunique() == 1:
            table["level"] = table["level"].str.replace(r"[ t]\d\d?:\d\d.*", "", regex=True)
            _validate_single_level(table, heading, PLOT_KEY, _DATE_REMEDY)
    elif not _NON_FACTOR_PATTERN.fullmatch(heading) and _is_crossed(table):
        if not has_plot_column:
            _validate_single_level(table, heading, [*PLOT_KEY, "day"], _PLOT_REMEDY)
        elif find_conflict(table, PLOT_KEY, ["level"]) is None and _is_replicated(table):
            _validate_single_level(table, heading, ["treatment"], factor_remedy)


def _is_crossed(table: pd.DataFrame) -> bool:
    """Return whether most treatments have every level in each block and on each date."""
    level_counts = table.groupby(["treatment", "block", "day"])["level"].nunique()
    return bool(level_counts.median() == table["level"].nunique())


def _is_replicated(table: pd.DataFrame) -> bool:
    """Return whether a level has several plots of a treatment, unlike a mere replicate number."""
    return bool(table.drop_duplicates(PLOT_KEY).groupby(["treatment", "level"]).size().median() > 1)


def _validate_single_level(table: pd.DataFrame, heading: str, keys: list[str], remedy: str) -> None:
    if conflict := find_conflict(table, keys, ["level"]):
        first, second = conflict
        unit = "plot" if "plot" in keys else keys[0]
        subject = f"{unit} {second[unit]}" if second[unit] else "the trial"
        raise second["row"].build_error(
            f"{subject} has the {heading} {second['cell']!r}, but {first['cell']!r} on "
            f"{first['row'].location}, so column {heading!r} cannot be left out. {remedy}"
        )
