"""Reader of a table of severity ratings."""

from collections.abc import Sequence

from leafscout.errors import LeafscoutError
from leafscout.io.files import PathLike
from leafscout.io.tables.file_names import PhotoNameIndex
from leafscout.io.tables.reading import FILE_COLUMN, TableRow, read_table
from leafscout.severity.ordinal_scale import OrdinalScale

_REQUIRED_COLUMNS = {**FILE_COLUMN, "severity_percent": ("severity", "rating", "percent")}
_OPTIONAL_COLUMNS = {"excluded": ("exclude",)}
_CLASS_COLUMNS = {
    "severity_class": ("class", "score", "grade", "rating", "severity"),
    "severity_percent": ("percent",),
}


def read_ratings(
    path: PathLike, names: Sequence[str], classes: OrdinalScale | None = None
) -> tuple[dict[str, float], list[str]]:
    """Return ratings (0 to 100) by photo name, and the table's files that match none of `names`.

    With `classes`, a row may give a `severity_class`, which is returned as its midpoint.
    """
    if classes is None:
        rows = read_table(path, _REQUIRED_COLUMNS, _OPTIONAL_COLUMNS)
    else:
        rows = read_table(path, FILE_COLUMN, {**_CLASS_COLUMNS, **_OPTIONAL_COLUMNS})
        if rows and _CLASS_COLUMNS.keys().isdisjoint(rows[0].cells):
            raise LeafscoutError(f"{path} needs a column 'severity_class' or 'severity_percent'.")
    name_index = PhotoNameIndex(names)
    ratings: dict[str, float] = {}
    unmatched_names = []
    for row in rows:
        if row.parse_boolean("excluded"):
            continue
        name = name_index.resolve_row(row)
        if name is None:
            unmatched_names.append(row.get_text("file") or row.location)
            continue
        rating = _parse_rating(row, classes)
        if rating is not None and ratings.setdefault(name, rating) != rating:
            raise row.build_error(
                f"{name} has another rating in an earlier row. Give one, such as the mean."
            )
    return ratings, unmatched_names


def _parse_rating(row: TableRow, classes: OrdinalScale | None) -> float | None:
    if classes is None or (value := row.parse_number("severity_class")) is None:
        return row.parse_percent("severity_percent")
    if value not in range(classes.lowest_class, classes.highest_class + 1):
        raise row.build_error(
            f"severity_class is {value:g}. Give a whole number from {classes.lowest_class} to "
            f"{classes.highest_class} for the classes {classes}, or name the column "
            "severity_percent."
        )
    return classes.compute_midpoint(int(value))
