"""What the results say about each photo, for joining them to a design."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime


@dataclass(frozen=True, eq=False)
class PhotoCatalog:
    """The photos of a trial. Each mapping is keyed by file, and omits photos without the value.

    Attributes
    ----------
    files : sequence of str
        The names of all photos.
    qr_texts : mapping
        The column `qr_text`.
    leaf_qr_texts : mapping
        The label of each leaf number, for photos in which each leaf has its own.
    read_capture_times : callable
        Parses the column `captured_at`, which matters only to a design without dates.
    leaf_counts : mapping
        The number of rows in ``leaves.csv``.
    grid_shape : tuple of int or None
        The number of rows and columns, if the photos were measured with a grid.
    """

    files: Sequence[str]
    qr_texts: Mapping[str, str] = field(default_factory=dict)
    leaf_qr_texts: Mapping[str, Mapping[int, str]] = field(default_factory=dict)
    read_capture_times: Callable[[], Mapping[str, datetime]] = dict
    leaf_counts: Mapping[str, int] = field(default_factory=dict)
    grid_shape: tuple[int, int] | None = None
