"""Copying of photos into the labelled directory tree that `train` reads."""

import shutil
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import pandas as pd

from leafscout.errors import LeafscoutError, OutputConflictError, PhotoError
from leafscout.io.files import (
    PathLike,
    compute_file_digest,
    lock_output_directory,
    read_state,
    write_atomically,
    write_state,
)
from leafscout.io.photos.discovery import PHOTO_SUFFIXES, PhotoFile, PhotoPaths, find_photos
from leafscout.io.photos.sources import compute_photo_digest, encode_page
from leafscout.io.tables.writing import build_typed_frame
from leafscout.reporting.notebook import TabularResult
from leafscout.tagging.label_directories import UNLABELED_DIRECTORY
from leafscout.tagging.label_table import read_label_table

_COLUMN_DTYPES = dict.fromkeys(("file", "status", "copy", "reason"), "str")
_MAX_STEM_LENGTH = 50  # characters
_DIGEST_PREFIX_LENGTH = 12  # hexadecimal digits
_MANIFEST_STATE = "collected"


class _CopyRecord(TypedDict):
    """Where `collect` last put a copy. A copy that is now elsewhere was moved by the user."""

    directory: str  # relative to the output directory
    original: str  # the photo's path
    table: str  # the path of the table that labelled it


@dataclass(frozen=True, eq=False)
class CollectResult(TabularResult):
    r"""The result of `collect_photos`.

    Attributes
    ----------
    photos : pandas.DataFrame
        One row per labelled photo: `file`, `status`, `copy` (the path relative to the output
        directory) and `reason`.
    unmatched : list of str
        File names in the table that match no photo, or a photo whose digest has changed.

    Examples
    --------
    >>> from pathlib import Path
    >>> from PIL import Image
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> Image.fromarray(draw_leaf(10, width=320).rgb).save("leaf.jpg")
    >>> _ = Path("labels.csv").write_text("file,label\nleaf.jpg,rust\nlost.jpg,rust\n")
    >>> leafscout.collect_photos("leaf.jpg", "labels.csv", "labelled").unmatched
    ['lost.jpg']
    """

    photos: pd.DataFrame
    unmatched: list[str]

    def to_frame(self) -> pd.DataFrame:
        """Return a copy of `photos`."""
        return self.photos.copy()


def collect_photos(photos: PhotoPaths, labels: PathLike, out: PathLike) -> CollectResult:
    r"""Copy labelled photos to ``out/<category>/<label>/``, leaving the originals unchanged.

    A later run with corrected labels moves the earlier copies, and deletes the unmodified copies
    of photos that are now left out. A page of a multi-page file is saved as a PNG file.

    Parameters
    ----------
    photos : path or iterable of paths
        Photo files or directories.
    labels : path
        Table with the column `file`, and `category`, `label` or both.
    out : path
        Directory for the copies. It must not contain any of the originals.

    Returns
    -------
    CollectResult
        The path of each copy, and the names in `labels` that match no photo.

    Raises
    ------
    LeafscoutError
        If `labels` is invalid, `out` contains an original, or a modified copy would be replaced.

    Examples
    --------
    >>> from pathlib import Path
    >>> from PIL import Image
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> Image.fromarray(draw_leaf(10, width=320).rgb).save("leaf.jpg")
    >>> _ = Path("labels.csv").write_text("file,category,label\nleaf.jpg,tea,rust\n")
    >>> result = leafscout.collect_photos("leaf.jpg", "labels.csv", "labelled")
    >>> Path(result.photos["copy"][0]).parent.as_posix()
    'tea/rust'
    """
    photo_files = find_photos(photos)
    table = read_label_table(labels, photo_files)
    table_path = str(Path(labels).resolve())
    with lock_output_directory(out) as output_directory:
        for photo in [*table.class_paths, *table.withdrawn_photos]:
            if photo.path.resolve().is_relative_to(output_directory.resolve()):
                raise LeafscoutError(
                    f"The output directory {out} contains originals, such as {photo.name}. "
                    "Choose another directory."
                )
        tree = _LabeledTree(output_directory, table_path, is_authoritative=table.has_digests)
        rows = []
        try:
            for photo, class_path in table.class_paths.items():
                try:
                    copy = tree.place_photo(photo, output_directory.joinpath(*class_path))
                    row = {"status": "ok", "copy": copy.relative_to(output_directory).as_posix()}
                except PhotoError as error:
                    row = {"status": error.status, "reason": error.reason}
                rows.append({"file": photo.name, **row})
            tree.remove_photos(table.withdrawn_photos)
            tree.remove_omitted_photos(set(photo_files) - table.class_paths.keys())
        finally:
            tree.save_manifest()
    return CollectResult(build_typed_frame(rows, _COLUMN_DTYPES), table.unmatched)


class _LabeledTree:
    """The copies in an output directory, as one run with the table at `table_path` changes them.

    A table that `is_authoritative` covers its whole batch, and so overrides other tables.
    """

    def __init__(self, root: Path, table_path: str, *, is_authoritative: bool) -> None:
        self._root = root
        self._table_path = table_path
        self._is_authoritative = is_authoritative
        self._manifest: dict[str, _CopyRecord] = read_state(root, _MANIFEST_STATE) or {}
        # By file name. An entry is removed once this run has handled its photo.
        self._existing_paths = defaultdict(list)
        for pattern in ("[!.]*/*", "[!.]*/*/*"):
            for path in root.glob(pattern):
                self._existing_paths[path.name].append(path)

    def place_photo(self, photo: PhotoFile, directory: Path) -> Path:
        """Leave one copy of `photo` in `directory`, and return its path.

        A copy that the user moved to a label's directory stays there if the table gives no label.
        """
        name, copies, page_content = self._claim_copies(photo)
        target = directory / name
        if copies and target.exists() and target not in copies:
            raise OutputConflictError(
                f"{target} was modified, and this run would overwrite it: move or rename it."
            )
        for copy in copies:
            is_demoted = (
                directory.name == UNLABELED_DIRECTORY
                and copy.parent.parent == directory.parent
                and copy != target
            )
            if is_demoted and self._was_moved(copy):
                return copy
            directory.mkdir(parents=True, exist_ok=True)
            copy.replace(target)
        if not target.exists():
            with write_atomically(target) as temporary_path:
                if page_content:
                    temporary_path.write_bytes(page_content)
                else:
                    shutil.copyfile(photo.path, temporary_path)
        self._manifest[name] = _CopyRecord(
            directory=directory.relative_to(self._root).as_posix(),
            original=str(photo.path),
            table=self._table_path,
        )
        return target

    def remove_photos(self, photos: Iterable[PhotoFile]) -> None:
        """Delete the unmodified copies of `photos`, unless the user has moved them."""
        for photo in photos if self._existing_paths else ():
            with suppress(PhotoError):  # without a readable original, the copy is kept
                name, copies, _ = self._claim_copies(photo)
                for copy in copies:
                    if not self._was_moved(copy) and not copy.samefile(photo.path):
                        copy.unlink()
                        self._manifest.pop(name, None)

    def remove_omitted_photos(self, photos: Iterable[PhotoFile]) -> None:
        """Call `remove_photos` on those of `photos` that an earlier version of the table listed."""
        originals = {
            record["original"]
            for record in self._manifest.values()
            if self._is_authoritative or record["table"] == self._table_path
        }
        self.remove_photos(photo for photo in photos if str(photo.path) in originals)

    def save_manifest(self) -> None:
        """Store where each copy was put."""
        write_state(self._root, _MANIFEST_STATE, self._manifest)

    def _was_moved(self, copy: Path) -> bool:
        """Return whether the user may have put `copy` where it is. Release 0.2 kept no record."""
        if record := self._manifest.get(copy.name):
            return self._root / record["directory"] != copy.parent
        return not self._is_authoritative

    def _claim_copies(self, photo: PhotoFile) -> tuple[str, list[Path], bytes | None]:
        """Return the file name of `photo`'s copies, the unmodified ones, and a page's content."""
        digest = compute_photo_digest(photo)
        if not digest:
            raise PhotoError("unreadable", "The file cannot be opened. Allow reading it.")
        name = _get_copy_name(photo, digest)
        page_content = None if photo.page is None else encode_page(photo)

        def is_unmodified(path: Path) -> bool:
            if page_content:
                return path.read_bytes() == page_content
            return compute_file_digest(path) == digest

        return name, list(filter(is_unmodified, self._existing_paths.pop(name, []))), page_content


def _get_copy_name(photo: PhotoFile, digest: str) -> str:
    """Return the photo's name, with a prefix of `digest` so that equal names do not collide."""
    stem = photo.path.stem.lstrip(".")[:_MAX_STEM_LENGTH]
    digest_prefix = digest[:_DIGEST_PREFIX_LENGTH]
    if photo.page is not None:
        return f"{stem}-page{photo.page}-{digest_prefix}.png"
    suffix = photo.path.suffix if photo.path.suffix.lower() in PHOTO_SUFFIXES else ".jpg"
    return f"{stem}-{digest_prefix}{suffix}"
