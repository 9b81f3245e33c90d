"""The `demo` command: severity measurement on synthetic leaves of known severity."""

import logging
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from leafscout.demo.gallery import write_gallery
from leafscout.demo.synthetic_leaves import LeafStyle, draw_leaf
from leafscout.execution.batch import ProgressCallback
from leafscout.execution.output_directory import OutputDirectory
from leafscout.execution.output_guard import guard_outputs
from leafscout.execution.worker_pool import WorkerPool
from leafscout.io.files import PathLike
from leafscout.io.photos.discovery import find_photos
from leafscout.io.tables.writing import write_table
from leafscout.reporting.image_encoding import write_jpeg
from leafscout.reporting.notebook import TabularResult
from leafscout.severity.api import SeverityConfig, measure_batch
from leafscout.severity.options import SeverityOptions
from leafscout.severity.reruns import check_command

_LOG = logging.getLogger("leafscout")


class _DemoLeaf(NamedTuple):
    file_name: str
    lesion_percent: float
    style: LeafStyle
    hole_count: int = 0


_DEMO_LEAVES = (
    _DemoLeaf("healthy.jpg", 0, LeafStyle(has_glare=True)),
    _DemoLeaf("spots.jpg", 6, LeafStyle(chlorosis_fraction=0, spot_scale=0.01, has_ruler=True)),
    _DemoLeaf("chewed.jpg", 3, LeafStyle(leaf_color=(58, 112, 60)), hole_count=4),
    _DemoLeaf("blight.jpg", 25, LeafStyle(spot_scale=0.035, backdrop_color=(70, 100, 175))),
    _DemoLeaf(
        "yellowing.jpg",
        55,
        LeafStyle(chlorosis_fraction=0.85, spot_scale=0.05, backdrop_color=(22, 22, 24)),
    ),
    _DemoLeaf("dead.jpg", 100, LeafStyle(chlorosis_fraction=0)),
)


@dataclass(frozen=True, eq=False)
class DemoResult(TabularResult):
    """The true and measured severity of the leaves that `run_demo` drew.

    Attributes
    ----------
    leaves : pandas.DataFrame
        A row for each leaf, with the columns `file`, `true_percent` and `severity_percent`.
        Percentages are of the leaf's area, from 0 to 100.

    Examples
    --------
    >>> import leafscout
    >>> list(leafscout.run_demo().leaves.columns)
    ['file', 'true_percent', 'severity_percent']
    """

    leaves: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """Return the table that ``demo.csv`` contains.

        Returns
        -------
        pandas.DataFrame
            A copy of `leaves`.
        """
        return self.leaves.copy()


def run_demo(out: PathLike = "demo", *, progress: ProgressCallback | None = None) -> DemoResult:
    """Draw six leaves of known severity, and measure them.

    If the pretrained weights cannot be downloaded, the leaves are measured with `setting` "plain".

    Parameters
    ----------
    out : str or path-like, default "demo"
        The output directory. It receives the photos in ``photos/``, the outputs of
        `measure_severity`, ``demo.csv``, and a contact sheet, ``picture/demo.jpg``.
    progress : callable, optional
        Called with the number of finished photos and the total.

    Returns
    -------
    DemoResult
        The true and the measured severity of each leaf.

    Raises
    ------
    LeafscoutError
        If `out` cannot be written, or contains the results of another command.

    Examples
    --------
    >>> import leafscout
    >>> table = leafscout.run_demo("demo").to_frame()
    >>> list(table["file"])
    ['healthy.jpg', 'spots.jpg', 'chewed.jpg', 'blight.jpg', 'yellowing.jpg', 'dead.jpg']
    >>> bool((table["severity_percent"] - table["true_percent"]).abs().max() < 5)
    True
    """
    guard_demo_outputs = partial(
        guard_outputs, out, "demo", files=["demo.csv"], directories=["photos", "picture"]
    )
    check_command(Path(out), "demo")
    with guard_demo_outputs() as outputs:
        true_percents = _write_demo_photos(outputs.path / "photos")
    photos = find_photos([outputs.path / "photos" / name for name in true_percents])
    measure_photos = partial(
        measure_batch,
        photos,
        OutputDirectory(out),
        workers=WorkerPool(),
        progress=progress,
        command="demo",
    )
    result = measure_photos(SeverityConfig(SeverityOptions()))
    if (result.photos["status"] == "no_network").any():
        _LOG.warning(
            "The pretrained weights could not be downloaded, so the demo uses `--setting plain`, "
            "which is less accurate."
        )
        result = measure_photos(SeverityConfig(SeverityOptions(setting="plain")))
    measured_percents = result.photos.set_index("file").loc[list(true_percents), "severity_percent"]
    table = pd.DataFrame({"true_percent": true_percents, "severity_percent": measured_percents})
    table = table.rename_axis("file").reset_index().round(2)
    with guard_demo_outputs() as outputs:
        write_table(table, outputs.path / "demo.csv")
        write_gallery(outputs.path / "picture" / "demo.jpg", outputs.path, table)
    return DemoResult(table)


def _write_demo_photos(directory: Path) -> dict[str, float]:
    """Write the photos into `directory`, and return their true severity by file name."""
    true_percents = {}
    for seed, spec in enumerate(_DEMO_LEAVES):
        leaf = draw_leaf(
            spec.lesion_percent, hole_count=spec.hole_count, style=spec.style, seed=seed
        )
        write_jpeg(directory / spec.file_name, leaf.rgb)
        true_percents[spec.file_name] = leaf.severity_percent
    return true_percents
