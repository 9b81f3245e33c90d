"""Reading of the design table, which assigns a plot, treatment, block and date to each photo."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from leafscout.errors import LeafscoutError
from leafscout.io.files import PathLike
from leafscout.io.tables.cells import is_blank
from leafscout.io.tables.reading import TableRow, normalize_heading
from leafscout.trial.assessments import list_split_date_columns, read_assessments
from leafscout.trial.catalog import PhotoCatalog
from leafscout.trial.columns import PLOT_DATE_KEY, PLOT_KEY
from leafscout.trial.design_rows import RESERVED_HEADINGS, read_design_rows
from leafscout.trial.factors import (
    TREATMENT_ALIASES,
    find_conflict,
    validate_unused_column,
)
from leafscout.trial.labels import normalize_label, resolve_treatments, unify_spellings
from leafscout.trial.layout import (
    Layout,
    find_replicate_column,
    find_site_columns,
    join_levels,
    validate_layout,
)
from leafscout.trial.leaf_selection import WHOLE_PHOTO, read_leaf_numbers
from leafscout.trial.matching import Matches, match_photos


@dataclass(frozen=True, eq=False)
class Design:
    """A design joined to the photos.

    Attributes
    ----------
    plots : DataFrame
        `PLOT_KEY`, and the design's unused columns that are constant within each plot.
    dates : DataFrame
        `date` and `day`, in order. `day` counts from the first date unless the design gives it.
    photos : DataFrame
        `file`, `leaf`, `PLOT_DATE_KEY`, and whether the design marks the row as `excluded`.
    unmatched_rows : DataFrame
        `line` and `file` of the rows that match no photo.
    unmatched_reasons : mapping
        Why a photo matches no row, by file, where there is a specific reason.
    notes : list of str
        Notes on unused columns and on similar treatment names.
    layout : Layout
        The factors of the treatments, and the sites and replicates of the blocks.
    """

    plots: pd.DataFrame
    dates: pd.DataFrame
    photos: pd.DataFrame
    unmatched_rows: pd.DataFrame
    unmatched_reasons: Mapping[str, str]
    notes: list[str]
    layout: Layout


def read_design(
    table: PathLike | pd.DataFrame,
    catalog: PhotoCatalog,
    factors: Sequence[str] = (),
    main_plot: str | None = None,
) -> Design:
    """Join the design `table` to the photos in `catalog`.

    `factors` and `main_plot` are as in `analyse_trial`. Raises `LeafscoutError` if the design
    contradicts itself or has a factor that would be left out.
    """
    main_plot = None if main_plot is None else normalize_heading(main_plot)
    factor_columns = _select_factor_columns(list(map(normalize_heading, factors)), main_plot)
    factors = list(factor_columns)
    rows = read_design_rows(table, factor_columns)
    matches = match_photos(rows, catalog)
    row_table, unmatched_rows = _tabulate_matches(rows, matches, factors)
    rows = row_table["row"].tolist()
    row_table = row_table.reset_index(names="table_index")
    levels = pd.DataFrame({factor: _read_levels(rows, factor) for factor in factors})
    row_table["treatment"] = join_levels(levels)
    for column in ("block", "plot"):
        row_table[column] = _read_labels(rows, column, [row.get_text(column) for row in rows])
    row_table["excluded"] = [row.parse_boolean("excluded") for row in rows]
    has_plot_column = bool(row_table["plot"].any())
    if not has_plot_column and not row_table["block"].any():
        raise LeafscoutError(
            f"{rows[0].path} has neither 'plot' nor 'block'. Add one: plots are the replicates."
        )
    row_table["leaf"], leaf_headings = read_leaf_numbers(rows, row_table["file"].tolist(), catalog)
    unused_columns = _collect_unused_columns(rows).drop(columns=leaf_headings)
    row_table, block_headings = _nest_blocks(row_table, unused_columns)

    # One entry for each photo of each row; a row that matches no photo has one without a file.
    entries = row_table.explode("file").reset_index(names="row_index")
    if matches.leaves:
        entry_keys = entries[["table_index", "file", "leaf"]].to_numpy()
        entries["leaf"] = [
            matches.leaves.get((index, file), leaf) for index, file, leaf in entry_keys
        ]
    assessments, notes = read_assessments(entries, catalog)
    entries = entries.join(assessments)
    levels = levels.loc[entries["row_index"]].reset_index(drop=True)
    for factor in factors:
        levels[factor], factor_notes = resolve_treatments(entries.assign(treatment=levels[factor]))
        notes += factor_notes
    entries["treatment"] = join_levels(levels)
    if not has_plot_column:
        entries["plot"] = entries["block"] + "-" + entries["treatment"]
    _validate_plot_treatments(entries)
    photos = _list_photos(entries)

    row_entries = entries.drop_duplicates(["row_index", "day"]).reset_index(drop=True)
    unused_columns = unused_columns.loc[row_entries["row_index"]].reset_index(drop=True)
    unused_headings = unused_columns.columns.drop(block_headings).tolist()
    for heading in unused_headings:
        validate_unused_column(
            row_entries,
            heading,
            unused_columns[heading],
            has_plot_column=has_plot_column,
            factors=[rows[0].headings[factor] for factor in factors],
        )
    if unused_headings:
        notes.append(
            f"Columns of the design that the analysis does not use: {', '.join(unused_headings)}."
        )
    blocks = entries.drop_duplicates("block").set_index("block")
    layout = Layout(
        levels=levels.groupby(entries["treatment"], sort=False).first(),
        main_plot=main_plot,
        sites=blocks.get("site"),
        replicates=blocks.get("replicate"),
    )
    validate_layout(layout, entries, unused_headings)
    return Design(
        plots=_describe_plots(row_entries, unused_columns),
        dates=entries[["date", "day"]].drop_duplicates().sort_values("day"),
        photos=photos,
        unmatched_rows=unmatched_rows,
        unmatched_reasons=matches.reasons,
        notes=notes,
        layout=layout,
    )


def _select_factor_columns(factors: list[str], main_plot: str | None) -> dict[str, list[str]]:
    """Map the heading of each factor to its aliases. Only `treatment` has any."""
    if not factors:
        factors = ["treatment"] if main_plot in (None, "treatment") else [main_plot, "treatment"]
    for factor in factors:
        if factor in RESERVED_HEADINGS or factors.count(factor) > 1:
            raise LeafscoutError(
                f"--factors and --main-plot must name distinct treatment factors, got {factor!r}. "
                "Blocks, plots, dates and sites are read from their columns without an option."
            )
    if main_plot is not None and (main_plot not in factors or len(factors) < 2):
        raise LeafscoutError(
            f"--main-plot is {main_plot!r}, so --factors must list it and the subplot factor."
        )
    aliases = [alias for alias in TREATMENT_ALIASES if alias not in factors]
    return {factor: aliases if factor == "treatment" else [] for factor in factors}


def _nest_blocks(
    row_table: pd.DataFrame, unused_columns: pd.DataFrame
) -> tuple[pd.DataFrame, list[str]]:
    """Add `site` and `replicate` if the design has them, and prefix `block` with both.

    Also return the headings of `unused_columns` that they are read from.
    """
    rows = row_table["row"].tolist()

    def read_column(heading: str) -> list[str]:
        return _read_labels(rows, heading, unused_columns[heading].tolist())

    headings = find_site_columns(row_table, unused_columns)
    site_columns = {heading: read_column(heading) for heading in headings}
    prefixes = join_levels(pd.DataFrame(site_columns, row_table.index))
    if headings:
        row_table = row_table.assign(site=prefixes)
    if heading := find_replicate_column(row_table, unused_columns, prefixes):
        headings.append(heading)
        prefixes = join_levels(pd.DataFrame({"site": prefixes, "replicate": read_column(heading)}))
        row_table = row_table.assign(replicate=prefixes)
    blocks = join_levels(pd.DataFrame({"prefix": prefixes, "block": row_table["block"]}))
    return row_table.assign(block=blocks), headings


def _tabulate_matches(
    rows: Sequence[TableRow], matches: Matches, factors: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a table of each `row` and its list of photos (`file`), and one of unmatched rows."""
    row_table = pd.DataFrame({"row": rows, "file": matches.files})
    is_matched = row_table["file"].astype(bool)
    unmatched_rows = [
        (row.line, query)
        for row, query, files in zip(rows, matches.queries, matches.files, strict=True)
        if not files
    ]
    # A row with neither photos nor a treatment is a comment below the table.
    has_treatment = row_table["row"].map(lambda row: any(map(row.get_text, factors)))
    return (
        row_table[is_matched | has_treatment],
        pd.DataFrame(unmatched_rows, columns=["line", "file"]),
    )


def _collect_unused_columns(rows: Sequence[TableRow]) -> pd.DataFrame:
    """Return the non-empty columns that the analysis does not read."""
    table = pd.DataFrame([row.get_unused_cells() for row in rows]).fillna("")
    table = table.drop(columns=list_split_date_columns(rows), errors="ignore")
    return table[[heading for heading in table if table[heading].any()]]


def _read_levels(rows: Sequence[TableRow], factor: str) -> list[str]:
    """Return the column `factor`, which must be full. A level may be named "none"."""
    cells = [row.get_text(factor) for row in rows]
    if "" in cells:
        raise rows[cells.index("")].build_error(f"{factor} is empty. Fill it in on every row.")
    return cells


def _read_labels(rows: Sequence[TableRow], column: str, cells: list[str]) -> list[str]:
    """Return the `cells` of `column` with one spelling each. All or none may be blank."""
    labels = pd.Series(["" if is_blank(cell) else cell for cell in cells])
    cells = unify_spellings(labels, labels.map(normalize_label)).tolist()
    if "" in cells and any(cells):
        raise rows[cells.index("")].build_error(f"{column} is empty. Fill it in on every row.")
    return cells


def _validate_plot_treatments(entries: pd.DataFrame) -> None:
    if conflict := find_conflict(entries, ["block", "plot"], ["treatment"]):
        first, second = conflict
        raise second["row"].build_error(
            f"plot {second['plot']} has the treatment {second['treatment']!r}, but "
            f"{first['treatment']!r} on {first['row'].location}. "
            "Give each plot of a block its own name."
        )


def _describe_plots(entries: pd.DataFrame, unused_columns: pd.DataFrame) -> pd.DataFrame:
    by_plot = unused_columns.groupby([entries[name] for name in PLOT_KEY], sort=False)
    return by_plot.first().loc[:, (by_plot.nunique() == 1).all()].reset_index()


def _list_photos(entries: pd.DataFrame) -> pd.DataFrame:
    photos = entries.dropna(subset="file").astype({"file": "str"})
    has_whole_photo = photos["leaf"].eq(WHOLE_PHOTO).groupby(photos["file"]).transform("any")
    if conflict := find_conflict(photos[has_whole_photo], ["file"], ["leaf"]):
        first, second = conflict
        raise second["row"].build_error(
            f"{second['file']} also matches {first['row'].location}, but only one of the two rows "
            "names a leaf or cell. Name one in both."
        )
    if conflict := find_conflict(photos, ["file", "leaf"], PLOT_DATE_KEY):
        first, second = conflict
        raise second["row"].build_error(
            f"{second['file']} also matches {first['row'].location}, which gives it another plot "
            f"or date. {_describe_conflict_remedy(first, second)}"
        )
    photos = photos.sort_values("excluded").drop_duplicates(["file", "leaf"], keep="last")
    return photos[["file", "leaf", *PLOT_DATE_KEY, "excluded"]]


def _describe_conflict_remedy(first: pd.Series, second: pd.Series) -> str:
    if second["leaf"] != WHOLE_PHOTO and first["day"] == second["day"]:
        return "Give each leaf or cell of a photo one row."
    if first["day"] != second["day"] and not second["row"].get_text("file"):
        return "Give each date's directory in 'file', or one row for each plot and no date column."
    return (
        "Narrow one of the two: plot1_* instead of plot1*, which also matches plot10. If they "
        "share the photo, add a column 'leaf', or 'row' and 'column' for results with --grid."
    )
