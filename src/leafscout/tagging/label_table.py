"""Class names read from a table: the ``groups.csv`` of `cluster`, or the user's own."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from leafscout.clustering.results import COLUMN_DTYPES
from leafscout.errors import LeafscoutError
from leafscout.io.files import PathLike
from leafscout.io.photos.discovery import PhotoFile
from leafscout.io.photos.sources import compute_photo_digest
from leafscout.io.tables.file_names import PhotoNameIndex
from leafscout.io.tables.reading import FILE_COLUMN, TableRow, read_table
from leafscout.tagging.label_directories import UNLABELED_DIRECTORY, ClassPath, normalize_name

_COLUMN_ALIASES = {
    "category": ("crop",),
    "label": ("class", "diagnosis"),
    "digest": (),
    "excluded": (),
}
_CLASS_COLUMNS = ("category", "label")
_LABEL_HEADINGS = ("disease", "pest", "symptom", "condition", "problem", "diagnosis", "class")
_MISSING_VALUES = frozenset({"na", "n/a", "#n/a", "nan", "null"})  # from R, Excel and databases
_DIRECTORY_NAME_PATTERN = re.compile(r'[^.\\/:*?"<>|\x00-\x1f][^\\/:*?"<>|\x00-\x1f]{0,59}')


@dataclass(frozen=True)
class LabelTable:
    """The content of a table of labels, matched to photos."""

    class_paths: dict[PhotoFile, ClassPath]
    unmatched: list[str]  # labelled file names that match no photo, or a changed one
    withdrawn_photos: list[PhotoFile]  # listed with no class, or as excluded
    has_digests: bool  # true for the tables that leafscout writes, which cover a whole batch


class LabelRow(NamedTuple):
    """A row of a table of labels. `digest` is empty if the table gives none."""

    source: TableRow
    digest: str
    category: str
    label: str
    excluded: bool


def read_label_rows(path: PathLike) -> list[LabelRow]:
    """Return the rows of a table of labels, without matching them to photos."""
    return [
        LabelRow(
            row,
            row.get_text("digest").lower(),
            _get_name(row, "category"),
            _get_name(row, "label"),
            row.parse_boolean("excluded"),
        )
        for row in read_table(path, FILE_COLUMN, _COLUMN_ALIASES, ignored_columns=COLUMN_DTYPES)
    ]


def read_labels(
    path: PathLike, photos: Sequence[PhotoFile]
) -> tuple[dict[PhotoFile, ClassPath], list[str]]:
    """Return the `class_paths` and `unmatched` of `read_label_table`."""
    table = read_label_table(path, photos)
    return table.class_paths, table.unmatched


def read_label_table(path: PathLike, photos: Sequence[PhotoFile]) -> LabelTable:
    """Read a table of labels, and match its rows to `photos`.

    A file name is unmatched if there is no such photo, or if the row's digest is not the photo's.
    The name of a multi-page file without a page number labels all its pages.
    """
    label_rows = read_label_rows(path)
    rows = [row.source for row in label_rows if _has_class(row)]
    if not rows:
        raise LeafscoutError(f"{path} labels no photo. Fill a column named category or label.")
    used_columns = [
        column for column in _CLASS_COLUMNS if any(_get_name(row, column) for row in rows)
    ]
    _validate_unused_labels(rows, used_columns)

    photos_by_name = _group_by_name(photos)
    name_index = PhotoNameIndex(photos_by_name)
    class_paths: dict[PhotoFile, ClassPath] = {}
    unmatched = []
    for row in rows:
        class_path = _parse_class_path(row, used_columns)
        named_photos = photos_by_name.get(name_index.resolve_row(row) or "", [])
        digest = row.get_text("digest").lower()
        matches = [photo for photo in named_photos if not _has_changed(photo, digest)]
        if not matches:
            unmatched.append(row.get_text("file"))
        for photo in matches:
            first_class_path = class_paths.setdefault(photo, class_path)
            if normalize_name("/".join(first_class_path)) != normalize_name("/".join(class_path)):
                raise row.build_error(
                    f"{photo.name} has another label on an earlier line. Keep one."
                )
    if not class_paths:
        raise LeafscoutError(
            f"No file in {path}, such as {unmatched[0]!r}, matches an unchanged photo. "
            "Give the photos that the table was made for."
        )
    withdrawn_names = (
        name_index.find_matches(row.source.get_text("file"))
        for row in label_rows
        if not _has_class(row)
    )
    withdrawn_photos = [
        photo
        for names in withdrawn_names
        if len(names) == 1
        for photo in photos_by_name[next(iter(names))]
        if photo not in class_paths
    ]
    has_digests = all(row.get_text("digest") for row in rows)
    return LabelTable(class_paths, unmatched, withdrawn_photos, has_digests)


def validate_class_name(name: str) -> None:
    """Raise `LeafscoutError` unless the category or label `name` is a valid directory name."""
    if not _DIRECTORY_NAME_PATTERN.fullmatch(name):
        raise LeafscoutError(
            f"{name!r} is not a valid directory name. Use up to 60 characters, with no leading "
            'dot and none of \\ / : * ? " < > |'
        )


def _has_class(row: LabelRow) -> bool:
    return bool(row.category or row.label) and not row.excluded


def _group_by_name(photos: Sequence[PhotoFile]) -> dict[str, list[PhotoFile]]:
    """Map each photo's name to that photo, and each multi-page file's name to its pages."""
    photos_by_name = defaultdict(list)
    for photo in photos:
        photos_by_name[photo.name].append(photo)
        if photo.page is not None:
            photos_by_name[photo.name.removesuffix(f"#{photo.page}")].append(photo)
    return photos_by_name


def _validate_unused_labels(rows: Sequence[TableRow], used_columns: Sequence[str]) -> None:
    """Raise if an unused column such as `disease` holds the labels, or splits one of them."""
    first_values: dict[tuple[str, ...], str] = {}
    for row in rows:
        class_key = tuple(normalize_name(_get_name(row, column)) for column in used_columns)
        cells = row.get_unused_cells()
        for heading in _LABEL_HEADINGS:
            value = normalize_name(cells.get(heading, ""))
            if not value or value in _MISSING_VALUES:
                continue
            first_value = first_values.setdefault((heading, *class_key), value)
            if "label" not in used_columns or first_value != value:
                raise row.build_error(
                    f"column {heading!r} would change the labels, but is not read. "
                    "Make it the column named 'label', or delete it."
                )


def _has_changed(photo: PhotoFile, expected_digest: str) -> bool:
    return bool(expected_digest) and compute_photo_digest(photo) != expected_digest


def _parse_class_path(row: TableRow, columns: Sequence[str]) -> ClassPath:
    if not _get_name(row, columns[0]):
        raise row.build_error("this photo has no category, though others have. Give it one.")
    class_path = tuple(_get_name(row, column) or UNLABELED_DIRECTORY for column in columns)
    try:
        for name in class_path:
            validate_class_name(name)
    except LeafscoutError as error:
        raise row.build_error(str(error)) from None
    return class_path


def _get_name(row: TableRow, column: str) -> str:
    """Return the text of a cell; empty if it is one of `_MISSING_VALUES`."""
    text = row.get_text(column)
    return "" if text.lower() in _MISSING_VALUES else text
