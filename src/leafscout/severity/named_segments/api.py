"""The `segment` command: each photo's segments, with their tissue names and properties."""

from dataclasses import dataclass, field
from functools import partial

import pandas as pd

from leafscout.arrays import IntArray
from leafscout.backbones.devices import Device
from leafscout.execution.batch import ProgressCallback, run_batch
from leafscout.execution.output_directory import OutputDirectory
from leafscout.execution.output_guard import guard_outputs
from leafscout.execution.worker_pool import WorkerPool
from leafscout.io.files import PathLike
from leafscout.io.photos.sources import Photos, gather_photos
from leafscout.io.tables.writing import build_typed_frame, write_table
from leafscout.reporting.notebook import TabularResult
from leafscout.segmentation.options import Method, SegmentOptions, Superpixels
from leafscout.severity.named_segments.segment_task import (
    ALGORITHM_VERSION,
    IMAGE_SUFFIXES,
    segment_photo,
)
from leafscout.severity.options import Setting, SeverityOptions

_TABLE_FILE = "segments.csv"
_DECIMAL_COUNT = 3
_COLUMN_DTYPES = {
    "file": "str",
    "segment": "Int64",
    **dict.fromkeys(("status", "flags", "name"), "str"),
    "pixels": "Int64",
    **dict.fromkeys(("area_percent", "red", "green", "blue", "hue", "saturation"), "float64"),
    **dict.fromkeys(("lab_l", "lab_a", "lab_b", "texture", "border_percent"), "float64"),
    "pieces": "Int64",
    **dict.fromkeys(("elongation", "solidity"), "float64"),
    "reason": "str",
}


@dataclass(frozen=True, eq=False)
class SegmentResult(TabularResult):
    """The segments of a batch of photos, as `segment_photos` returns them.

    Attributes
    ----------
    segments : pandas.DataFrame
        A row for each segment, and one for each photo that could not be read. The columns are
        defined in ``docs/segments.md``.

    Examples
    --------
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> result = leafscout.segment_photos(draw_leaf(20, width=320).rgb)
    >>> result.labels("0").shape
    (240, 320)
    >>> int(result.to_frame()["pixels"].sum()) == 240 * 320
    True
    """

    segments: pd.DataFrame
    _output_directory: OutputDirectory = field(repr=False)

    def to_frame(self) -> pd.DataFrame:
        """Return the table that ``segments.csv`` contains.

        Returns
        -------
        pandas.DataFrame
            A copy of `segments`.
        """
        return self.segments.copy()

    def labels(self, file: str) -> IntArray:
        """Return the label image of one photo.

        Parameters
        ----------
        file : str
            The photo's value in the `file` column.

        Returns
        -------
        ndarray of shape (height, width)
            The `segment` number of each pixel of the upright photo, as uint8.

        Raises
        ------
        LeafscoutError
            If no photo with that name was read.
        """
        return self._output_directory.read_indexed_image("labels", file)


def segment_photos(
    photos: Photos,
    out: PathLike | None = None,
    *,
    setting: Setting = "auto",
    method: Method = "fast",
    superpixels: Superpixels | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    device: Device = "auto",
    progress: ProgressCallback | None = None,
) -> SegmentResult:
    """Divide each photo into segments, and name each segment by its tissue class.

    A segment is one kind of surface, and may have many connected components.

    Parameters
    ----------
    photos : path, URL, ndarray, or an iterable of one of these
        Photo files, directories that are searched recursively, object-store URLs, or uint8 RGB
        arrays with shape (height, width, 3). Arrays are named ``"0"``, ``"1"`` and so on.
    out : str or path-like, optional
        The directory for ``segments.csv``, ``labels/`` and ``mean-colour/``. A rerun resumes from
        the results in it. By default no files are kept.
    setting : {"auto", "plain", "field"}, default "auto"
        As in `measure_severity`. It affects the names only.
    method : {"fast", "reference", "kmeans"}, default "fast"
        The segmentation algorithm. ``"reference"`` needs the ``torch`` extra.
    superpixels : {"slic", "felzenszwalb", "ncut"}, optional
        The superpixel algorithm. The default is SLIC for ``"fast"`` and Normalized Cut for
        ``"reference"``; ``"kmeans"`` takes none.
    seed : int, default 0
        The random seed, from 0 to ``2**32 - 1``.
    workers : int, optional
        The number of worker processes. By default it depends on the machine and the batch.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then process the photos.
    device : {"auto", "cpu", "cuda", "mps"}, default "auto"
        The device for the method ``"reference"``.
    progress : callable, optional
        Called with the number of finished photos and the total.

    Returns
    -------
    SegmentResult
        The table of segments, and access to the label images. An unreadable photo has a row with
        its `status` and `reason`.

    Raises
    ------
    LeafscoutError
        If an option is invalid, no photo is found, or `out` cannot be written.

    Examples
    --------
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> table = leafscout.segment_photos(draw_leaf(30, width=320).rgb).to_frame()
    >>> sorted(set(table["name"]))
    ['background', 'chlorotic', 'healthy', 'necrotic']
    """
    segment_options = SegmentOptions(method, superpixels, seed, device)
    options = SeverityOptions("leaf", setting, segment_options)
    photo_files = gather_photos(photos, allow_remote=True)
    output_directory = OutputDirectory(out)
    with guard_outputs(
        output_directory.path, "segment", files=[_TABLE_FILE], directories=list(IMAGE_SUFFIXES)
    ) as outputs:
        records = run_batch(
            partial(segment_photo, options=options),
            photo_files,
            outputs=outputs,
            job="segments",
            algorithm_version=ALGORITHM_VERSION,
            options=options.to_dict(),
            image_suffixes=IMAGE_SUFFIXES,
            workers=WorkerPool(workers, scheduler),
            photos_per_worker=segment_options.photos_per_worker,
            uses_gpu=segment_options.uses_gpu,
            progress=progress,
        )
        rows: list[dict[str, object]] = []
        for record in records:
            if "segments" in record:
                rows += [{**record, **segment} for segment in record["segments"]]
            else:
                rows.append({**record})
        table = build_typed_frame(rows, _COLUMN_DTYPES).round(_DECIMAL_COUNT)
        if output_directory.is_persistent:
            write_table(table, outputs.path / _TABLE_FILE)
    return SegmentResult(table, output_directory)
