"""The stored results of `cluster`, and the table and report that show them with the labels."""

from dataclasses import asdict
from pathlib import Path
from typing import TypedDict

from leafscout.clustering.labels import GroupedPhoto, PhotoLabel, read_stored_labels
from leafscout.io.corrections import lock_corrections
from leafscout.io.files import read_state, write_state
from leafscout.io.tables.writing import build_typed_frame, write_table
from leafscout.reporting.pages import write_page

COLUMN_DTYPES = {
    "file": "str",
    "status": "str",
    "flags": "str",
    "group": "Int64",
    "duplicate_of": "str",
    "silhouette": "float64",
    "reason": "str",
}
PUBLISHED_FILES = ("groups.csv", "report.html")
RESULTS_STATE = "group-results"

_LABEL_DTYPES = dict.fromkeys(("category", "label", "excluded", "digest"), "str")


class GroupResults(TypedDict):
    """A clustering, as JSON data."""

    rows: list[dict[str, object]]  # of all files: `COLUMN_DTYPES` and `digest`
    photos: list[GroupedPhoto]  # those that could be read
    colors: dict[str, str]  # by group number
    map_cells: list[dict[str, object]]
    map_size: list[int]  # columns, rows
    mean_silhouette: float | None
    silhouette_plot: str | None  # a data URL
    identity: str
    options: dict[str, object]


def save_group_results(output_directory: Path, results: GroupResults) -> None:
    """Store `results`, so that the outputs can be written again when the labels change."""
    write_state(output_directory, RESULTS_STATE, results)


def load_group_results(output_directory: Path) -> GroupResults | None:
    """Return the stored results, or None in a directory of release 0.2."""
    results: GroupResults | None = read_state(output_directory, RESULTS_STATE)
    return results


def publish_groups(output_directory: Path, results: GroupResults) -> None:
    """Write `PUBLISHED_FILES` with the stored labels. The caller holds the output guard."""
    with lock_corrections(output_directory):
        labels = read_stored_labels(output_directory)
    photos = results["photos"]
    cells_by_file = {
        photo["file"]: {
            **photo_class._asdict(),
            "excluded": "yes" if labels.photos.get(photo["digest"], PhotoLabel()).excluded else "",
        }
        for photo, photo_class in zip(photos, labels.resolve_classes(photos), strict=True)
    }
    rows = [row | cells_by_file.get(str(row["file"]), {}) for row in results["rows"]]
    columns = COLUMN_DTYPES | (_LABEL_DTYPES if labels.photos or labels.names else {})
    write_table(build_typed_frame(rows, columns), output_directory / "groups.csv")
    write_page(
        output_directory / "report.html",
        "clustering/templates/groups.html",
        **results,
        unread=[row for row in rows if row["status"] != "ok"],
        group_names=labels.resolve_group_names(photos),
        labels={digest: asdict(label) for digest, label in labels.photos.items()},
    )
