"""Matching of a design's rows to photos: by `file`, by `qr_text`, or by the plot's identifier."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from leafscout.errors import LeafscoutError
from leafscout.io.tables.file_patterns import match_rows
from leafscout.io.tables.reading import TableRow
from leafscout.severity.calibration.qr_codes import QR_TEXT_SEPARATOR
from leafscout.trial.catalog import PhotoCatalog
from leafscout.trial.design_rows import list_label_columns
from leafscout.trial.field_book import match_file_names
from leafscout.trial.labels import normalize_label


@dataclass(frozen=True)
class Matches:
    """The photos of each row of a design."""

    files: list[list[str]]
    queries: list[str]  # the file, pattern or label that each row names
    reasons: Mapping[str, str] = field(default_factory=dict)  # why a photo matches no row
    # By row index and file: the leaf that has the row's label, if each leaf has its own.
    leaves: Mapping[tuple[int, str], int] = field(default_factory=dict)


def match_photos(rows: Sequence[TableRow], catalog: PhotoCatalog) -> Matches:
    """Return the photos of each of `rows`; raise `LeafscoutError` if no row has any."""
    if any(row.get_text("file") for row in rows):
        matches = _match_files(rows, catalog)
        remedy = (
            f"Name the photos as the results do, such as {catalog.files[0]!r}, or give their "
            "directory or a pattern."
        )
    else:
        matches = _match_best_label_column(rows, catalog)
        examples = [*catalog.qr_texts.values(), catalog.files[0]]
        remedy = (
            f"The photos' labels or names are like {examples[0]!r}. Give the design a column "
            "'file' or 'qr_text'."
        )
    if not any(matches.files):
        raise rows[0].build_error(
            f"neither {matches.queries[0]!r} nor any other row matches a photo. {remedy}"
        )
    return matches


def _match_files(rows: Sequence[TableRow], catalog: PhotoCatalog) -> Matches:
    """Match on `file`. A row that also has a `qr_text` takes no photo with another label."""
    patterns = [row.get_text("file") for row in rows]
    file_lists = match_rows(rows, catalog.files)
    labels = [row.get_text("qr_text") for row in rows]
    if not any(labels) or not catalog.qr_texts:
        return Matches(file_lists, patterns)
    label_matches = _match_labels(labels, catalog, uses_file_names=False)
    labels_by_file = defaultdict(set)
    for files, label in zip(file_lists, labels, strict=True):
        for file in files:
            labels_by_file[file].add(normalize_label(label))
    reasons = dict(label_matches.reasons)
    for index, label_files in enumerate(map(set, label_matches.files)):
        if not patterns[index]:
            file_lists[index] = label_matches.files[index]
        elif labels[index]:
            # Without a readable label, a photo's name suffices if it allows only one label.
            file_lists[index] = [
                file
                for file in file_lists[index]
                if file in label_files
                or (file not in catalog.qr_texts and len(labels_by_file[file]) == 1)
            ]
    queries = [" ".join(filter(None, pair)) for pair in zip(patterns, labels, strict=True)]
    return Matches(file_lists, queries, reasons, label_matches.leaves)


def _match_best_label_column(rows: Sequence[TableRow], catalog: PhotoCatalog) -> Matches:
    """Match on the column that most photos are labelled with or named after."""
    candidates = {
        heading: _match_labels(labels, catalog, uses_file_names=heading != "qr_text")
        for heading, labels in list_label_columns(rows).items()
    }
    if not candidates:
        raise LeafscoutError(
            f"{rows[0].path} has no column 'file', 'qr_text', 'plot_id' or 'plot' by which to find "
            "the photos. Add one."
        )
    counts = {heading: sum(map(len, matches.files)) for heading, matches in candidates.items()}
    best_heading, *tied_headings = (name for name in counts if counts[name] == max(counts.values()))
    for heading in tied_headings:
        if candidates[heading].files != candidates[best_heading].files:
            raise LeafscoutError(
                f"The photos may be named after the column {best_heading!r} or {heading!r} of "
                f"{rows[0].path}. Give it a column 'file' or 'qr_text'."
            )
    return candidates[best_heading]


def _match_labels(labels: list[str], catalog: PhotoCatalog, *, uses_file_names: bool) -> Matches:
    keys = [normalize_label(label) for label in labels]
    known_keys = set(keys) - {""}
    files_by_key = defaultdict(list)
    reasons = {}
    leaves_by_key: dict[str, dict[str, int]] = defaultdict(dict)
    unlabelled_files = []
    for file in catalog.files:
        qr_text = catalog.qr_texts.get(file, "")
        photo_keys = _find_keys(qr_text, known_keys)
        if photo_keys and file in catalog.leaf_qr_texts:
            for number, text in catalog.leaf_qr_texts[file].items():
                files_by_key[normalize_label(text)].append(file)
                leaves_by_key[normalize_label(text)][file] = number
        elif len(photo_keys) == 1:
            files_by_key[photo_keys[0]].append(file)
        elif photo_keys:
            reasons[file] = f"It shows several of the design's labels: {qr_text}."
        else:
            unlabelled_files.append(file)
            if qr_text:
                reasons[file] = f"No row of the design has its label, {qr_text}."
            elif catalog.qr_texts:
                reasons[file] = "It has no readable QR label. Give a row with its name in 'file'."
    if uses_file_names:
        for key, files in match_file_names(known_keys, unlabelled_files).items():
            files_by_key[key] += files
    leaves = {
        (index, file): number
        for index, key in enumerate(keys)
        for file, number in leaves_by_key[key].items()
    }
    return Matches([files_by_key.get(key, []) for key in keys], labels, reasons, leaves)


def _find_keys(qr_text: str, known_keys: Collection[str]) -> list[str]:
    if normalize_label(qr_text) in known_keys:  # a single label may contain the separator
        return [normalize_label(qr_text)]
    return [
        key for key in map(normalize_label, qr_text.split(QR_TEXT_SEPARATOR)) if key in known_keys
    ]
