"""Discovery and naming of the photos in input files and directories."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath, PurePosixPath
from typing import IO

from leafscout.errors import LeafscoutError, PhotoError
from leafscout.io.files import OUTPUT_MARKER, PathLike
from leafscout.io.photos.decoding import RAW_SUFFIXES, read_pages

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".bmp", ".gif"}
    | {".webp", ".avif", ".heic", ".heif", ".hif"}
)
UNSUPPORTED_SUFFIXES = RAW_SUFFIXES | (
    {".czi", ".lif", ".lsm", ".nd2", ".oib", ".oir", ".vsi", ".zvi", ".svs", ".ndpi", ".dcm"}
    | {".pdf", ".psd", ".xcf", ".jp2", ".j2k", ".jxl", ".exr", ".tga", ".ppm", ".pgm"}
)
_PAGED_SUFFIXES = frozenset({".tif", ".tiff", ".gif"})
_MAX_LISTED_FILES = 20
# Metadata, thumbnail and trash directories of archivers, file servers and operating systems.
_SYSTEM_DIRECTORIES = frozenset(
    {
        "__MACOSX",
        "@eaDir",
        "$RECYCLE.BIN",
        "#recycle",
        "$Recycle.Bin",
        "System Volume Information",
        "lost+found",
    }
)

PhotoPaths = PathLike | Iterable[PathLike]


@dataclass(frozen=True, order=True)
class PhotoFile:
    """A photo on disk. `name` is its `file` in tables: relative to the inputs, with ``/``.

    In a file with several pages, `page` counts from 1 and `name` ends in it: ``scan.tif#2``.
    """

    name: str
    path: Path
    page: int | None = field(default=None, kw_only=True)


def find_photos(inputs: PhotoPaths, *, required: bool = True) -> list[PhotoFile]:
    """List the photos in files and directories, searched recursively, by name and then by page.

    Hidden files, sidecars and leafscout's own images are excluded. A file that is named directly
    is always included. If photos are `required`, finding none is an error, and images in
    unsupported formats are logged.
    """
    input_paths = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    files = find_files(input_paths, PHOTO_SUFFIXES | UNSUPPORTED_SUFFIXES)
    explicit_paths = set(map(os.path.abspath, input_paths))
    photos = []
    skipped_names = []
    for file in files:
        if file.path.suffix.lower() in PHOTO_SUFFIXES or str(file.path) in explicit_paths:
            photos += split_pages(file)
        else:
            skipped_names.append(file.name)
    if required:
        log_unsupported_files(skipped_names)
        if not photos:
            raise create_no_photos_error(input_paths)
    return photos


def find_files(inputs: Sequence[PathLike], suffixes: frozenset[str]) -> list[PhotoFile]:
    """List the files in `inputs`, and those with one of `suffixes` in its directories, by name."""
    if any(map(is_url, inputs)):
        raise LeafscoutError(
            "Only severity, segment, cluster, train and tag read addresses such as s3://, and not "
            "together with local paths. Copy the photos to this machine."
        )
    # Unlike Path.resolve, abspath keeps the names of symbolic links.
    paths = [Path(os.path.abspath(path)) for path in inputs]  # noqa: PTH100
    for path in paths:
        if not path.exists():
            raise LeafscoutError(f"{path} does not exist. Give a photo or a directory of photos.")
    file_paths: set[Path] = set()
    for path in paths:
        file_paths.update(_walk_directory(path, suffixes) if path.is_dir() else [path])
    prefixes = get_name_prefixes([path if path.is_dir() else path.parent for path in paths])
    files = []
    for file_path in file_paths:
        root, prefix = prefixes[file_path.anchor.casefold()]
        files.append(PhotoFile(prefix + file_path.relative_to(root).as_posix(), file_path))
    return sorted(files)


def get_name_prefixes(directories: Sequence[PurePath]) -> dict[str, tuple[PurePath, str]]:
    """Map each case-folded anchor to its directories' common parent and a prefix for file names.

    Windows drives have no common parent, so with several the prefix is the drive, such as ``D/``.
    """
    anchors = {directory.anchor.casefold() for directory in directories}
    prefixes = {}
    for anchor in anchors:
        members = [directory for directory in directories if directory.anchor.casefold() == anchor]
        root = type(members[0])(members[0].parser.commonpath(members))
        drive_name = re.sub(r"[\\/:?]+", "/", root.drive.upper()).strip("/")
        prefixes[anchor] = (root, f"{drive_name}/" if len(anchors) > 1 else "")
    return prefixes


def split_pages[File: PhotoFile](
    file: File, open_file: Callable[[], AbstractContextManager[IO[bytes]]] | None = None
) -> list[File]:
    """Return a photo for each page of a TIFF or GIF that has several, and otherwise `file` itself.

    `open_file` opens a file that is not at `file.path`, such as one in an object store.
    """
    if PurePosixPath(file.name).suffix.lower() not in _PAGED_SUFFIXES:
        return [file]
    try:
        if open_file is None:
            page_count = len(read_pages(file.path))
        else:
            with open_file() as stream:
                page_count = len(read_pages(stream))
    except PhotoError, OSError:  # reported in the photo's row when it is decoded
        return [file]
    if page_count == 1:
        return [file]
    return [
        replace(file, name=f"{file.name}#{page}", page=page) for page in range(1, page_count + 1)
    ]


def log_unsupported_files(names: Iterable[str]) -> None:
    """Log a warning that lists those of `names` that are images in an unsupported format."""
    suffixes = {name: PurePosixPath(name).suffix.lower() for name in names}
    skipped_names = [name for name, suffix in suffixes.items() if suffix in UNSUPPORTED_SUFFIXES]
    if skipped_names:
        counts = Counter(suffixes[name] for name in skipped_names)
        logging.getLogger("leafscout").warning(
            "Skipped files in unsupported formats (%s): %s%s. Export them as TIFF or JPEG.",
            ", ".join(f"{count} {suffix}" for suffix, count in counts.items()),
            ", ".join(skipped_names[:_MAX_LISTED_FILES]),
            " and others" if len(skipped_names) > _MAX_LISTED_FILES else "",
        )


def is_url(value: object) -> bool:
    """Return whether `value` is a string with a URL scheme, such as ``s3://bucket/trial``."""
    return isinstance(value, str) and re.match(r"[a-z][a-z0-9+]+://", value) is not None


def is_ignored_name(name: str) -> bool:
    """Return whether `name` is that of a hidden entry or a system directory."""
    return name.startswith(".") or name in _SYSTEM_DIRECTORIES


def create_no_photos_error(inputs: Iterable[PathLike]) -> LeafscoutError:
    """Return the error for `inputs` that contain no photo."""
    return LeafscoutError(
        f"No photos in {', '.join(map(str, inputs)) or 'an empty list'}. "
        "Give JPEG, PNG, TIFF, HEIC, AVIF, WebP, BMP or GIF files."
    )


def _walk_directory(
    directory: Path, suffixes: frozenset[str], ancestors: frozenset[Path] = frozenset()
) -> Iterator[Path]:
    """Yield the files with one of `suffixes` below `directory`, following symbolic links."""
    resolved_directory = directory.resolve()
    if resolved_directory in ancestors:  # a symbolic-link cycle
        return
    try:
        entries = [entry for entry in directory.iterdir() if not is_ignored_name(entry.name)]
    except OSError as error:
        raise LeafscoutError(
            f"Cannot list {directory}: {error.strerror}. "
            "Grant read permission, or give the other directories separately."
        ) from None
    for entry in entries:
        if entry.is_dir():
            if not os.path.lexists(entry / OUTPUT_MARKER):
                yield from _walk_directory(entry, suffixes, ancestors | {resolved_directory})
        elif entry.suffix.lower() in suffixes and not entry.is_fifo():
            yield entry
