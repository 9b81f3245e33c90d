"""The public function that exports a tagger as ONNX files for a phone app."""

import hashlib
import json
import logging
from dataclasses import dataclass

import pandas as pd

from leafscout.errors import LeafscoutError
from leafscout.execution.output_guard import guard_outputs
from leafscout.io.files import PathLike, write_bytes, write_text
from leafscout.reporting.notebook import TabularResult
from leafscout.tagging import onnx_models
from leafscout.tagging.tagger_file import load_tagger_model

_logger = logging.getLogger(__name__)
_MANIFEST_HEADER = {"kind": "leafscout export", "version": 1}
_OUTPUT_FILES = ("manifest.json", "checks.onnx", "network.onnx", "tagger.onnx", "severity.onnx")


@dataclass(frozen=True, eq=False)
class ExportResult(TabularResult):
    """The result of `export_tagger`.

    Attributes
    ----------
    files : pandas.DataFrame
        One row per ONNX file, with the columns `file`, `bytes` and `sha256`.

    Examples
    --------
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> images = [draw_leaf(30 * (seed % 2), width=320, seed=seed).rgb for seed in range(6)]
    >>> trained = leafscout.train_tagger(images, labels=["healthy", "blight"] * 3)
    >>> leafscout.export_tagger(trained.model, "phone").to_frame().columns.tolist()
    ['file', 'bytes', 'sha256']
    """

    files: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """Return a copy of `files`."""
        return self.files.copy()


def export_tagger(
    model: PathLike, out: PathLike, *, backbone: PathLike | None = None
) -> ExportResult:
    """Write a tagger, its backbone, the photo quality checks and severity as ONNX files.

    ``severity.onnx`` is omitted, with a warning, if the default network cannot be downloaded.

    Parameters
    ----------
    model : path
        Tagger file written by `train_tagger`.
    out : path
        Directory for the ONNX files and ``manifest.json`` (see ``docs/export.md``).
    backbone : path, optional
        New location of the weights directory that the tagger was trained with, if it has moved.

    Returns
    -------
    ExportResult
        The name, size in bytes and SHA-256 digest of each ONNX file.

    Raises
    ------
    LeafscoutError
        If `model` is not an intact tagger file, or a file in `out` would be overwritten that
        leafscout did not write.

    Examples
    --------
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> images = [draw_leaf(30 * (seed % 2), width=320, seed=seed).rgb for seed in range(6)]
    >>> trained = leafscout.train_tagger(images, labels=["healthy", "blight"] * 3)
    >>> leafscout.export_tagger(trained.model, "phone").files["file"].tolist()
    ['checks.onnx', 'network.onnx', 'tagger.onnx', 'severity.onnx']
    """
    tagger, network = load_tagger_model(model, backbone)
    with guard_outputs(out, "export", files=_OUTPUT_FILES, inputs=[model]) as outputs:
        contents = {
            "checks.onnx": onnx_models.build_checks_model(),
            "network.onnx": onnx_models.build_network_model(network),
            "tagger.onnx": onnx_models.build_tagger_model(tagger),
        }
        try:
            contents["severity.onnx"] = onnx_models.build_severity_model()
        except LeafscoutError as error:
            _logger.warning("severity.onnx was not exported. %s", error)
        files = [
            {"file": name, "bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}
            for name, content in contents.items()
        ]
        manifest = _MANIFEST_HEADER | {
            "photo_side": onnx_models.PHOTO_SIDE,
            "files": files,
            "classes": onnx_models.list_classes(tagger),
        }
        manifest_text = json.dumps(manifest, indent=1, ensure_ascii=False)
        write_text(outputs.path / "manifest.json", manifest_text)
        for name, content in contents.items():
            write_bytes(outputs.path / name, content)
    return ExportResult(pd.DataFrame(files))
