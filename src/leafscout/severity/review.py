"""The user's verdicts on photos: ``review.csv``, which the viewer writes and every run applies."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

import pandas as pd

from leafscout.io.files import PathLike, read_state, write_state
from leafscout.io.tables.file_names import PhotoNameIndex
from leafscout.io.tables.reading import FILE_COLUMN, TableRow, normalize_file_name, read_table
from leafscout.io.tables.writing import write_table

REVIEW_FILE = "review.csv"

_LOG = logging.getLogger("leafscout")
_TIMES_STATE = "review-times"
_TIME_STEP_SECONDS = 1e-6
_DIGESTS_STATE = "photo-digests"
_VERDICT_COLUMNS = {
    "excluded": ("exclude",),
    "severity_percent": ("severity",),
    "note": ("notes", "comment"),
    "digest": (),
}
_REJECTED_COLUMNS = dict.fromkeys(
    ("leaf", "leaves", "leaf_no", "leaf_nr", "leaf_number", "leaf_id"),
    "A verdict applies to a whole photo, not to one leaf. Delete the column.",
)

type _Key = tuple[str, str]  # the file name and the digest, which may be empty


@dataclass(frozen=True)
class Verdict:
    """The user's correction of one photo. With a `digest`, it applies only to that content."""

    excluded: bool
    severity_percent: float | None
    note: str
    digest: str

    def applies_to(self, digest: str) -> bool:
        """Return whether the verdict applies to a photo with the content `digest`."""
        return self.digest in ("", digest)

    def __bool__(self) -> bool:
        """Return whether the verdict is not empty. An empty one withdraws an earlier one."""
        return self.excluded or self.severity_percent is not None or bool(self.note)


@dataclass(frozen=True)
class ReviewEntry:
    """One row of a review."""

    row: TableRow
    verdict: Verdict
    times: tuple[float, float]  # POSIX times at which it was made and saved; the later one wins


def merge_review(source: PathLike, output_directory: Path, names: Iterable[str]) -> int:
    """Add the verdicts in `source` to the stored review. Of two for a photo, the newer wins.

    Return the number of the photos `names` that `source` names. Nothing is added if a row without
    a digest matches several of them. The caller holds `lock_corrections`.
    """
    new_entries = _read_entries(Path(source))
    matched_entries, _ = _match_entries(new_entries, dict.fromkeys(names, ""))
    if outdated_files := _merge_entries(new_entries, output_directory):
        _LOG.warning(
            "%s is older than the verdicts in %s on %d photos, such as %s, which are kept. "
            "To change them, use the viewer or edit that file.",
            source,
            output_directory / REVIEW_FILE,
            len(outdated_files),
            outdated_files[0],
        )
    return len(matched_entries)


def store_verdict(
    output_directory: Path, name: str, verdict: Verdict, previous: ReviewEntry | None
) -> None:
    """Replace the `previous` entry of the photo `name`. The caller holds `lock_corrections`."""
    row = previous.row if previous else TableRow(output_directory / REVIEW_FILE, 0, {})
    # It must be the newest, even if the clock of a file server or of another machine is ahead.
    earlier_times = [entry.times[0] for entry in _load_review(output_directory)[0].values()]
    made_at = max([time.time(), *earlier_times]) + _TIME_STEP_SECONDS
    entry = ReviewEntry(row, verdict, (made_at, made_at))
    key = (normalize_file_name(name), verdict.digest)
    _merge_entries({key: entry}, output_directory, is_forced=True)


def _merge_entries(
    new_entries: Mapping[_Key, ReviewEntry], output_directory: Path, *, is_forced: bool = False
) -> list[str]:
    """Store `new_entries`. Unless `is_forced`, skip and return those older than stored ones."""
    entries, deletions = _load_review(output_directory)
    previous_verdicts = {key: entry.verdict for key, entry in entries.items()}
    keys_by_file: dict[str, list[_Key]] = defaultdict(list)
    for key in (*entries, *deletions):
        keys_by_file[key[0]].append(key)
    outdated_files = []
    for (file, digest), entry in new_entries.items():
        conflicting_keys = [
            key for key in keys_by_file[file] if not digest or key[1] in ("", digest)
        ]
        newer = [
            key
            for key in conflicting_keys
            if (entries[key].times if key in entries else deletions.get(key, ())) > entry.times
        ]
        if newer and not is_forced:
            current = entries[newer[0]].verdict if newer[0] in entries else None
            if _get_values(current) != _get_values(entry.verdict):
                outdated_files.append(file)
            continue
        for key in conflicting_keys:
            deletions.pop(key, None)
            if key != (file, digest):
                entries.pop(key, None)
        entries[file, digest] = entry
    for key in _find_redundant_withdrawals(entries):
        deletions[key] = entries.pop(key).times
    is_changed = previous_verdicts != {key: entry.verdict for key, entry in entries.items()}
    if is_changed or not (output_directory / REVIEW_FILE).exists():
        _write_entries(entries, output_directory / REVIEW_FILE)
    history = [[*key, _get_values(entry.verdict), entry.times] for key, entry in entries.items()]
    history += [[*key, None, times] for key, times in deletions.items()]
    write_state(output_directory, _TIMES_STATE, history)
    return outdated_files


def match_review(
    output_directory: Path, digests: Mapping[str, str]
) -> tuple[dict[str, ReviewEntry], list[str]]:
    """Return the stored review entries by photo name, and the file names that match no photo.

    `digests` maps each photo's name to its content digest. A verdict goes to the photo with its
    digest, whatever that is now named. A photo that only has a verdict's name also gets the entry,
    for which `Verdict.applies_to` is false.
    """
    entries, unmatched = _match_entries(_load_review(output_directory)[0], digests)
    unmatched_files = [file for (file, _), entry in unmatched.items() if entry.verdict]
    return {name: entry for name, entry in entries.items() if entry.verdict}, unmatched_files


def save_photo_digests(output_directory: Path, digests: Mapping[str, str]) -> None:
    """Store the content digests of the photos in the current tables, for `read_review`."""
    write_state(output_directory, _DIGESTS_STATE, digests)


def read_review(output_directory: Path) -> dict[str, tuple[TableRow, Verdict]]:
    """Return the review in `output_directory` by file name, with withdrawn verdicts.

    Verdicts on the photos of the last run have the photo's current name, and keep their `digest`
    only if the photo has changed.
    """
    digests = read_state(output_directory, _DIGESTS_STATE) or {}
    matched, unmatched = _match_entries(_load_review(output_directory)[0], digests)
    review = {file: (entry.row, entry.verdict) for (file, _), entry in unmatched.items()}
    for name, entry in matched.items():
        row = replace(entry.row, cells={**entry.row.cells, "file": name})
        is_current = entry.verdict.applies_to(digests[name])
        if is_current or entry.verdict:
            review[name] = (row, replace(entry.verdict, digest="") if is_current else entry.verdict)
    return review


def _match_entries(
    entries: Mapping[_Key, ReviewEntry], digests: Mapping[str, str]
) -> tuple[dict[str, ReviewEntry], dict[_Key, ReviewEntry]]:
    """Return the best entry of each photo, and the entries that match no photo."""
    photo_names = PhotoNameIndex(digests if entries else ())
    names_by_digest: dict[str, list[str]] = defaultdict(list)
    for name, digest in digests.items():
        names_by_digest[digest].append(name)
    candidates: dict[str, list[ReviewEntry]] = defaultdict(list)
    unmatched = {}
    for (file, digest), entry in entries.items():
        name_matches = photo_names.find_matches(file)
        if digest:
            copies = names_by_digest[digest]
            names = [name for name in copies if name in name_matches]
            names = names or (copies if len(copies) == 1 else [])
            # A photo that took over the name is flagged, unless the name matches several photos.
            names = [*names, *name_matches] if len(name_matches) == 1 else names
        else:
            names = [match] if (match := photo_names.resolve_row(entry.row)) else []
        for name in names:
            candidates[name].append(entry)
        if not names:
            unmatched[file, digest] = entry
    matched = {name: _select_entry(candidates[name], name, digests[name]) for name in candidates}
    return matched, unmatched


def _select_entry(entries: Iterable[ReviewEntry], name: str, digest: str) -> ReviewEntry:
    """Prefer an entry for this content, then the newest, then one with this exact name."""
    return max(
        entries,
        key=lambda entry: (
            entry.verdict.applies_to(digest),
            entry.times,
            normalize_file_name(entry.row.get_text("file")) == normalize_file_name(name),
        ),
    )


def _find_redundant_withdrawals(entries: Mapping[_Key, ReviewEntry]) -> list[_Key]:
    """Return the empty verdicts that override no verdict filed under another name."""
    active_keys = [key for key, entry in entries.items() if entry.verdict]
    stems = {PurePosixPath(file).stem.casefold() for file, _ in active_keys}
    digests = {digest for _, digest in active_keys if digest}
    return [
        (file, digest)
        for (file, digest), entry in entries.items()
        if not entry.verdict
        and digest not in digests
        and PurePosixPath(file).stem.casefold() not in stems
    ]


def _load_review(
    output_directory: Path,
) -> tuple[dict[_Key, ReviewEntry], dict[_Key, tuple[float, float]]]:
    """Return the stored entries, and the times at which other verdicts were withdrawn.

    A row that the user has typed, changed or deleted dates from the file's modification time.
    """
    path = output_directory / REVIEW_FILE
    if not path.exists():
        return {}, {}
    modified_at = _get_modification_time(path)
    edit_times = (modified_at, modified_at)
    entries = {key: replace(entry, times=edit_times) for key, entry in _read_entries(path).items()}
    deletions = {}
    for file, digest, values, times in read_state(output_directory, _TIMES_STATE) or ():
        entry = entries.get((file, digest))
        if entry is None:
            deletions[file, digest] = edit_times if values else tuple(times)
        elif _get_values(entry.verdict) == values:
            entries[file, digest] = replace(entry, times=tuple(times))
    return entries, deletions


def _get_modification_time(path: Path) -> float:
    """Return the POSIX time to the microsecond, which survives a round trip through ISO 8601."""
    return round(path.stat().st_mtime, 6)


def _get_values(verdict: Verdict | None) -> list[object] | None:
    """Return the fields other than `digest`, or None for an empty verdict."""
    return list(astuple(verdict)[:-1]) if verdict else None


def _read_entries(path: Path) -> dict[_Key, ReviewEntry]:
    columns = {**_VERDICT_COLUMNS, "reviewed_at": ()}
    rows = read_table(path, FILE_COLUMN, columns, rejected_columns=_REJECTED_COLUMNS)
    saved_at = _get_modification_time(path)
    entries: dict[_Key, ReviewEntry] = {}
    for row in rows:
        if not row.cells.keys() & {"excluded", "severity_percent"}:
            raise row.build_error(
                "the header has neither 'excluded' nor 'severity_percent'. Add one."
            )
        file = normalize_file_name(row.get_text("file"))
        verdict = Verdict(
            excluded=row.parse_boolean("excluded"),
            severity_percent=row.parse_percent("severity_percent"),
            note=row.get_text("note"),
            digest=row.get_text("digest"),
        )
        entry = ReviewEntry(row, verdict, (_parse_review_time(row) or saved_at, saved_at))
        if entries.setdefault((file, verdict.digest), entry).verdict != verdict:
            raise row.build_error(
                f"{file} has another verdict on an earlier line. Keep one of the two."
            )
    return entries


def _parse_review_time(row: TableRow) -> float | None:
    if not (text := row.get_text("reviewed_at")):
        return None
    try:
        return datetime.fromisoformat(text).astimezone(UTC).timestamp()
    except ValueError, OverflowError, OSError:
        raise row.build_error(
            f"reviewed_at must be an ISO 8601 time or empty, got {text!r}."
        ) from None


def _write_entries(entries: Mapping[_Key, ReviewEntry], path: Path) -> None:
    """Write the review, with any columns that the user added."""
    rows = [
        {
            **entry.row.get_unused_cells(),
            "file": file,
            "excluded": "yes" if entry.verdict.excluded else "",
            "severity_percent": entry.verdict.severity_percent,
            "note": entry.verdict.note,
            "digest": digest,
        }
        for (file, digest), entry in entries.items()
    ]
    columns = dict.fromkeys(["file", *_VERDICT_COLUMNS, *(name for row in rows for name in row)])
    write_table(pd.DataFrame(rows, columns=list(columns)), path)
