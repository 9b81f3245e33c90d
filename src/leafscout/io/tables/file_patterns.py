"""Resolution of a table's `file` cell, which names a photo, a directory or a glob pattern."""

import fnmatch
import glob
import os
import re
from array import array
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from leafscout.io.tables.file_names import PhotoNameIndex
from leafscout.io.tables.reading import TableRow, normalize_file_name

_WILDCARD = re.compile(r"[*?]|\[.[^]]*\]")
_MAX_UNFILTERED_CANDIDATES = 16  # matching this many is faster than another intersection


def match_rows(rows: Sequence[TableRow], files: Sequence[str]) -> list[list[str]]:
    """Return the `files` that each of `rows` matches.

    While no row matches, leading directories that all rows have in common are removed.
    """
    index = _PatternIndex(files)
    cells = [normalize_file_name(row.get_text("file")) for row in rows]
    common_prefix = os.path.commonprefix([cell for cell in cells if cell])  # noqa: RUF071
    for start in (0, *(slash.end() for slash in re.finditer("/", common_prefix))):
        matches = [
            index.resolve_cell(cell[start:], row, is_anchored=start > 0)
            for cell, row in zip(cells, rows, strict=True)
        ]
        if any(matches):
            break
    return matches


class _PatternIndex:
    """A trigram index: a pattern is tested only on paths that contain its literal trigrams."""

    def __init__(self, files: Sequence[str]) -> None:
        self._files = files
        self._name_index = PhotoNameIndex(files)
        self._paths = [f"/{normalize_file_name(file).casefold()}" for file in files]

    def resolve_cell(self, cell: str, row: TableRow, *, is_anchored: bool) -> list[str]:
        """Read `cell` as a full name, else a directory, else an abbreviated name, else a pattern.

        With `is_anchored` it matches only from the root, so that ``june/p1`` with its leading
        directory removed does not match ``may/p1``.
        """
        name_matches = self._name_index.find_matches(cell)
        pattern = cell.casefold().strip("/")
        prefixes = ["/"] if is_anchored else ["/", "*/"]
        if is_anchored:
            name_matches = [name for name in name_matches if name.count("/") == pattern.count("/")]
        is_full_name = len(name_matches) == 1 and normalize_file_name(name_matches[0]) == cell
        if not pattern or is_full_name:
            return name_matches
        if directory_matches := self._match_first_pattern(prefixes, glob.escape(pattern) + "/*"):
            return directory_matches
        if len(name_matches) > 1:
            raise row.build_error(
                f"{cell!r} matches {name_matches[0]} and {name_matches[1]}. "
                "Give its directory too, or a pattern with * if you mean both."
            )
        return name_matches or self._match_first_pattern(prefixes, pattern, pattern + "/*")

    def _match_first_pattern(self, prefixes: Sequence[str], *patterns: str) -> list[str]:
        """Return the matches of the first combination of prefix and pattern that has any."""
        for prefix in prefixes:
            for pattern in patterns:
                if matches := self._match_pattern(prefix + pattern):
                    return matches
        return []

    def _match_pattern(self, pattern: str) -> list[str]:
        literals = _WILDCARD.split(pattern)
        trigrams = {trigram for literal in literals for trigram in _extract_trigrams(literal)}
        postings = sorted((self._postings.get(trigram, ()) for trigram in trigrams), key=len)
        candidates = np.asarray(postings[0] if postings else range(len(self._paths)), np.intc)
        for path_indices in map(np.asarray, postings[1:]):
            if len(candidates) <= _MAX_UNFILTERED_CANDIDATES:
                break
            nearest_indices = path_indices.take(path_indices.searchsorted(candidates), mode="clip")
            candidates = candidates[nearest_indices == candidates]
        return [
            self._files[index]
            for index in candidates.tolist()
            if fnmatch.fnmatchcase(self._paths[index], pattern)
        ]

    @cached_property
    def _postings(self) -> dict[str, Sequence[int]]:
        """The sorted indices of the paths that contain each trigram."""
        postings: dict[str, array[int]] = defaultdict(lambda: array("i"))
        for index, path in enumerate(self._paths):
            for trigram in _extract_trigrams(path):
                postings[trigram].append(index)
        return dict(postings)


def _extract_trigrams(text: str) -> set[str]:
    return {text[start : start + 3] for start in range(len(text) - 2)}
