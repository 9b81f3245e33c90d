"""The result of `measure_severity`: its tables, masks, overlays and plot."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from PIL import Image

from leafscout.arrays import UInt8Array
from leafscout.errors import LeafscoutError, PhotoError
from leafscout.execution.output_directory import OutputDirectory
from leafscout.execution.output_guard import guard_outputs
from leafscout.io.files import PathLike
from leafscout.io.photos.decoding import read_photo
from leafscout.reporting.notebook import render_summary
from leafscout.severity.annotations.mask_files import MaskFile
from leafscout.severity.mask_inputs import OUTPUT_MASK_MAPPING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DISPLAYED_COLUMNS = [
    *("file", "status", "flags", "severity_percent", "severity_class"),
    *("organ_count", "lesion_count", "organ_mm2"),
]
_DISPLAYED_OVERLAY_COUNT = 6


@dataclass(frozen=True, eq=False)
class SeverityResult:
    """The result of `measure_severity`. The columns are described in ``docs/severity.md``.

    Attributes
    ----------
    photos : pandas.DataFrame
        A row for each photo, as in ``severity.csv``.
    leaves : pandas.DataFrame
        A row for each leaf or fruit, as in ``leaves.csv``.
    lesions : pandas.DataFrame
        A row for each lesion, as in ``lesions.csv``.
    unmatched_reviews, unmatched_masks : list of str
        The file names in the review, and the names of the masks, that match no photo.

    Examples
    --------
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> result = leafscout.measure_severity(draw_leaf(10, width=320).rgb)
    >>> result.leaves["leaf"].tolist()
    [1]
    >>> result.mask("0").shape
    (240, 320)
    >>> result.write_coco("masks.json")
    >>> result.draw_overlay("0").size
    (320, 240)
    >>> result.plot().savefig("severity.png")
    """

    photos: pd.DataFrame
    leaves: pd.DataFrame
    lesions: pd.DataFrame
    unmatched_reviews: list[str]
    unmatched_masks: list[str]
    _output_directory: OutputDirectory = field(repr=False)
    _files_with_masks: list[str] = field(repr=False)

    @property
    def output_directory(self) -> Path:
        """The absolute path of `out`, or without it a directory that exists until Python exits."""
        self._output_directory.retain_until_exit()
        return self._output_directory.path

    def to_frame(self) -> pd.DataFrame:
        """Return a copy of `photos`."""
        return self.photos.copy()

    def mask(self, file: str) -> UInt8Array:
        """Read the mask of one photo.

        Parameters
        ----------
        file : str
            A value in the `file` column of `photos`.

        Returns
        -------
        numpy.ndarray
            uint8, with the (height, width) of the upright photo: 0 background, 1 healthy leaf,
            2 lesion, 3 fruit, 4 flower, 5 eaten tissue, 6 pest.

        Raises
        ------
        LeafscoutError
            If `file` is unknown or could not be read.
        """
        try:
            return np.asarray(self._output_directory.read_indexed_image("masks", file), np.uint8)
        except PhotoError:  # an image editor saved the palette's colours
            path = self._output_directory.path / "masks" / f"{file}.png"
            return MaskFile(path, mapping=OUTPUT_MASK_MAPPING).read()

    def draw_overlay(self, file: str | None = None) -> Image.Image:
        """Return one photo with its symptoms coloured and its background dimmed.

        Parameters
        ----------
        file : str, optional
            A value in the `file` column of `photos`. By default, the first photo that was read.

        Returns
        -------
        PIL.Image.Image
            The overlay of the report: RGB, with a longer side of at most 1,024 pixels.

        Raises
        ------
        LeafscoutError
            If `file` is unknown or could not be read.
        """
        if file is None:
            file = next(iter(self._files_with_masks), None)
        if file not in self._files_with_masks:
            raise LeafscoutError(
                f"file={file!r} has no overlay. Give the `file` of a photo that was read."
            )
        path = self._output_directory.path / "overlays" / f"{file}.jpg"
        return Image.fromarray(read_photo(path).rgb)

    def plot(self) -> Figure:
        """Plot each photo's severity by symptom, or for a large batch a histogram of severity.

        Returns
        -------
        matplotlib.figure.Figure
            It displays in a notebook, and ``savefig`` writes it to a file.
        """
        from leafscout.severity.plots import plot_severity  # Matplotlib is slow to import

        return plot_severity(self.photos)

    def write_coco(self, path: PathLike) -> None:
        """Write all masks to one COCO JSON file, with an annotation for each row of `lesions`.

        Parameters
        ----------
        path : str or Path
            The file to write. Inside the output directory, a file that leafscout did not write
            is never replaced.
        """
        from leafscout.severity.annotations.coco import write_coco

        coco_path = Path(path).absolute()
        directory = self._output_directory.path
        guarded_files = [coco_path.name] if coco_path.parent == directory else []
        boxes = {
            file: rows[["x", "y", "width", "height"]].to_numpy(int).tolist()
            for file, rows in self.lesions.groupby("file")
        }
        photos = ((file, self.mask(file), boxes.get(file, [])) for file in self._files_with_masks)
        with guard_outputs(directory, "severity", files=guarded_files):
            write_coco(coco_path, photos)

    def _repr_html_(self) -> str:
        """Return the summary that a notebook displays."""
        overlays = {
            file: np.asarray(self.draw_overlay(file))
            for file in self._files_with_masks[:_DISPLAYED_OVERLAY_COUNT]
        }
        caption = (
            f"Severity. Photos: {len(self.photos)}, organs: {len(self.leaves)}, "
            f"lesions: {len(self.lesions)}"
        )
        return render_summary(caption, self.photos.filter(_DISPLAYED_COLUMNS), overlays)
