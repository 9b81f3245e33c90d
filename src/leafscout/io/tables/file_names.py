"""Resolution of the file names in user tables to photos."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from leafscout.io.tables.reading import TableRow, normalize_file_name


class PhotoNameIndex:
    """Looks up photos by name, in any letter case, with optional directories and extension."""

    def __init__(self, names: Iterable[str]) -> None:
        """Index `names`, which are relative paths with ``/`` separators."""
        self._names_by_path = {normalize_file_name(name): name for name in names}
        self._names_by_partial_path: dict[str, list[str]] = defaultdict(list)
        for path, name in self._names_by_path.items():
            for path_suffix in _list_path_suffixes(path):
                extension = PurePosixPath(path_suffix).suffix
                for partial_path in {path_suffix, path_suffix.removesuffix(extension)}:
                    self._names_by_partial_path[partial_path].append(name)

    def find_matches(self, query: str) -> list[str]:
        """Return the name that equals `query`, or else all names that it abbreviates."""
        path = normalize_file_name(query)
        if path in self._names_by_path:
            return [self._names_by_path[path]]
        return self._names_by_partial_path.get(path.casefold(), [])

    def resolve_row(self, row: TableRow) -> str | None:
        """Return the name that the `file` cell of `row` matches, or None if there is none.

        Raises `LeafscoutError` if it matches several.
        """
        query = row.get_text("file")
        matches = self.find_matches(query)
        if len(matches) > 1:
            raise row.build_error(
                f"{query!r} matches {matches[0]} and {matches[1]}. Give its full name."
            )
        return matches[0] if matches else None


def _list_path_suffixes(path: str) -> list[str]:
    """Return ``a/b/c``, ``b/c`` and ``c`` for ``A/b/c``."""
    components = path.casefold().split("/")
    return ["/".join(components[start:]) for start in range(len(components))]
