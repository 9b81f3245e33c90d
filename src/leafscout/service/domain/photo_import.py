"""Import of a cooperative's old photos. Each becomes a report, which a worker analyses."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from leafscout.errors import LeafscoutError, PhotoError
from leafscout.io.files import compute_file_digest
from leafscout.io.photos.discovery import PhotoFile, find_photos
from leafscout.service.domain.intake import submit_report
from leafscout.service.domain.labeling import LabelAssignment, confirm_labels
from leafscout.service.models import Kind, Plot, Report
from leafscout.service.runtime.storage import create_temporary_path
from leafscout.tagging.label_directories import find_labeled_photos


class PhotoImportResult(NamedTuple):
    """The number of new photos, and an error message for each rejected one."""

    added_count: int
    errors: list[str]


def import_paths(
    paths: Sequence[Path],
    plot_id: int | None,
    *,
    is_labeled: bool,
    progress: Callable[[int, int], None],
) -> PhotoImportResult:
    """Import the photos in `paths`. With `is_labeled`, directories name classes, as for `train`."""
    plot = None if plot_id is None else Plot.objects.filter(pk=plot_id).first()
    if plot_id is not None and plot is None:
        raise LeafscoutError(
            f"There is no plot {plot_id}. Give the number shown on the plot's page."
        )
    if not is_labeled:
        return import_photos(dict.fromkeys(find_photos(paths), ""), plot, progress)
    pairs = (pair for path in paths for pair in zip(*find_labeled_photos(path), strict=True))
    return import_photos(dict(pairs), plot, progress)


def import_photos(
    class_names: dict[PhotoFile, str],
    plot: Plot | None,
    progress: Callable[[int, int], None] | None = None,
) -> PhotoImportResult:
    """Import the keys of `class_names`. Each value is ``category/label``, or empty if unknown."""
    added_count = 0
    errors = []
    for done_count, (photo, class_name) in enumerate(class_names.items(), 1):
        try:
            if _import_photo(photo, class_name, plot):
                added_count += 1
        except (LeafscoutError, PermissionError, FileNotFoundError) as error:
            errors.append(str(error))
        if progress:
            progress(done_count, len(class_names))
    return PhotoImportResult(added_count, errors)


@contextmanager
def _open_as_file(photo: PhotoFile) -> Iterator[PhotoFile]:
    """Yield `photo`, or a temporary PNG of it if it is one page of a file (never an upload)."""
    if photo.page is None:
        yield photo
        return
    from leafscout.io.photos.sources import encode_page

    with create_temporary_path("page.png") as path:
        try:
            path.write_bytes(encode_page(photo))
        except PhotoError as error:
            raise LeafscoutError(f"{photo.name}: {error}") from error
        yield PhotoFile(photo.name, path)


def _import_photo(photo: PhotoFile, class_name: str, plot: Plot | None) -> bool:
    with _open_as_file(photo) as file:
        key = f"archive/{plot.pk if plot else ''}/{compute_file_digest(file.path)}"
        report, is_new = submit_report(Report(kind=Kind.ARCHIVE, plot=plot, key=key), [file])
    if class_name.strip("/"):  # a label that an expert has given since is kept
        category, _, label = class_name.rpartition("/")
        confirm_labels(
            None,
            {
                stored_photo.pk: LabelAssignment(category, label)
                for stored_photo in report.photos.filter(confirmed_by=None)
            },
        )
    return is_new
