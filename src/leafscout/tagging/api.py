"""The public function that predicts the category, label and confidence of photos."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from leafscout.arrays import FloatArray
from leafscout.backbones.devices import Device
from leafscout.clustering.neighbors import find_nearest, normalize_rows
from leafscout.clustering.regions import MAX_FAMILIAR_STRANGENESS
from leafscout.embeddings.extraction import FeatureExtractor
from leafscout.execution.batch import ProgressCallback
from leafscout.execution.output_guard import guard_outputs
from leafscout.execution.worker_pool import WorkerPool
from leafscout.io.files import PathLike
from leafscout.io.photos.discovery import PhotoFile
from leafscout.io.photos.sources import Photos, gather_photos
from leafscout.io.tables.writing import build_typed_frame, write_table
from leafscout.reporting.notebook import TabularResult
from leafscout.reporting.thumbnails import (
    claim_thumbnail_directory,
    copy_thumbnails,
    prune_thumbnails,
)
from leafscout.tagging.examples import TrainingExamples, get_report_directory, load_examples
from leafscout.tagging.fitted_model import MIN_CONFIDENCE, TaggerModel
from leafscout.tagging.options import split_class_name
from leafscout.tagging.report import TagRow, write_tags_report
from leafscout.tagging.tagger_file import load_tagger_model

_COLUMN_DTYPES = {
    "file": "str",
    "status": "str",
    "flags": "str",
    "category": "str",
    "label": "str",
    "confidence": "float64",
    "second_choice": "str",
    "strangeness": "float64",
    "reason": "str",
}
_OUTPUT_FILES = ("tags.csv", "report.html")
_BATCH_SIZE = 256  # photos
_SIMILAR_EXAMPLE_COUNT = 4
_MIN_SECOND_CHOICE_PROBABILITY = 0.05
_UNFAMILIAR_REASON = (
    "The photo is unlike all that the tagger was trained on. "
    "If it should be known, train again with some photos like it."
)
_NO_LABELS_REASON = (
    "The tagger knows this category but none of its labels. Label some of its photos."
)


@dataclass(frozen=True)
class Tag:
    """A prediction, as in ``tags.csv``. If unfamiliar, it has no class or confidence."""

    status: Literal["ok", "unfamiliar"]
    strangeness: float
    category: str = ""
    label: str = ""
    confidence: float | None = None
    second_choice: str = ""
    flags: tuple[str, ...] = ()
    reason: str = ""


@dataclass(frozen=True, eq=False)
class TagResult(TabularResult):
    """The result of `tag_photos`.

    Attributes
    ----------
    photos : pandas.DataFrame
        One row per photo, with the columns of ``tags.csv`` (see ``docs/tagging.md``).

    Examples
    --------
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> images = [draw_leaf(30 * (seed % 2), width=320, seed=seed).rgb for seed in range(6)]
    >>> trained = leafscout.train_tagger(images, labels=["healthy", "blight"] * 3)
    >>> result = leafscout.tag_photos(images[0], trained.model)
    >>> result.to_frame()["status"].tolist()
    ['ok']
    """

    photos: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """Return a copy of `photos`."""
        return self.photos.copy()


def tag_photos(
    photos: Photos,
    model: PathLike,
    out: PathLike | None = None,
    *,
    backbone: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: Device = "auto",
    progress: ProgressCallback | None = None,
) -> TagResult:
    """Predict each photo's category, label and confidence, or report it as unfamiliar.

    Parameters
    ----------
    photos : path, array, or iterable of either
        Files, directories, remote URLs, or uint8 RGB arrays of shape (height, width, 3).
    model : path
        Tagger file written by `train_tagger`.
    out : path, optional
        Directory for ``tags.csv`` and ``report.html``.
    backbone : path, optional
        New location of the weights directory that the tagger was trained with, if it has moved.
    workers : int, optional
        Number of worker processes. By default, up to one per core.
    scheduler : str, optional
        Address of a Dask scheduler that extracts the features.
    device : str
        Device that runs the backbone; ``"auto"`` selects one.
    progress : callable, optional
        Called with the completed and the total photo count.

    Returns
    -------
    TagResult
        One row per photo. `confidence` is a calibrated probability, from 0 to 1.

    Raises
    ------
    LeafscoutError
        If `model` is not an intact tagger file, or its backbone cannot be loaded.

    Examples
    --------
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> images = [draw_leaf(30 * (seed % 2), width=320, seed=seed).rgb for seed in range(6)]
    >>> trained = leafscout.train_tagger(images, labels=["healthy", "blight"] * 3)
    >>> leafscout.tag_photos(images[:2], trained.model).photos["label"].tolist()
    ['healthy', 'blight']
    """
    photo_files = gather_photos(photos, allow_remote=True)
    tagger, network = load_tagger_model(model, backbone)
    extractor = FeatureExtractor(network, None, WorkerPool(workers, scheduler), progress, device)
    if out is None:
        rows = _compute_rows(photo_files, extractor, tagger, None)
        return TagResult(build_typed_frame(rows, _COLUMN_DTYPES))

    model_path = Path(model)
    examples = load_examples(model_path)
    with guard_outputs(out, "tag", files=_OUTPUT_FILES, inputs=[model]) as outputs:
        extractor = replace(extractor, output_directory=claim_thumbnail_directory(outputs.path))
        rows = _compute_rows(photo_files, extractor, tagger, examples)
        table = build_typed_frame(rows, _COLUMN_DTYPES)
        write_table(table, outputs.path / "tags.csv")
        example_indices = sorted({index for row in rows for index in row.get("similar", ())})
        example_rows = examples.photos.iloc[example_indices].to_dict("index") if examples else {}
        example_digests = {example["digest"] for example in example_rows.values()}
        copy_thumbnails(get_report_directory(model_path), outputs.path, example_digests)
        options = {"tagger": model_path.name, "backbone": network.name}
        write_tags_report(outputs.path, rows, example_rows, options)
        prune_thumbnails(outputs.path, example_digests | {row["digest"] for row in rows})
    return TagResult(table)


def predict_tags(tagger: TaggerModel, vectors: FloatArray) -> Iterator[Tag]:
    """Yield the tag of each row of `vectors`, of shape (photo_count, feature_count)."""
    vectors = vectors.astype(np.float64)  # so that rounding does not depend on the batch
    predictions = tagger.predict(vectors)
    is_only_label = tagger.is_only_label
    for class_index, probabilities, strangeness in zip(
        predictions.class_indices,
        predictions.probabilities,
        tagger.compute_strangeness(vectors),
        strict=True,
    ):
        rounded_strangeness = float(round(strangeness, 3))
        if strangeness > MAX_FAMILIAR_STRANGENESS:
            yield Tag("unfamiliar", rounded_strangeness, reason=_UNFAMILIAR_REASON)
            continue
        category, label = split_class_name(tagger.classes[class_index])
        flags = []
        if probabilities[class_index] < MIN_CONFIDENCE:
            flags.append("unsure")
        if label and is_only_label[class_index]:
            flags.append("only_label")
        alternatives = np.where(np.arange(len(probabilities)) == class_index, 0, probabilities)
        has_second_choice = alternatives.max() >= _MIN_SECOND_CHOICE_PROBABILITY
        yield Tag(
            status="ok",
            strangeness=rounded_strangeness,
            category=category,
            label=label,
            confidence=float(round(probabilities[class_index], 4)),
            second_choice=str(tagger.classes[alternatives.argmax()]) if has_second_choice else "",
            flags=tuple(flags),
            reason="" if label else _NO_LABELS_REASON,
        )


def _compute_rows(
    photos: Sequence[PhotoFile],
    extractor: FeatureExtractor,
    tagger: TaggerModel,
    examples: TrainingExamples | None,
) -> list[TagRow]:
    """Return one row per photo, predicting in batches so that memory use stays bounded."""
    rows: dict[int, TagRow] = {}
    example_vectors = normalize_rows(examples.vectors) if examples else None
    for batch in batched(extractor.iterate_features(photos), _BATCH_SIZE, strict=False):
        for index, record, _ in batch:
            rows[index] = TagRow(
                file=record["file"],
                digest=record["digest"],
                status=record["status"],
                flags=record.get("flags", ""),
                reason=record.get("reason", ""),
            )
        vector_by_index = {index: vector for index, _, vector in batch if vector is not None}
        if not vector_by_index:
            continue
        vectors = np.array(list(vector_by_index.values()))
        for index, tag in zip(vector_by_index, predict_tags(tagger, vectors), strict=True):
            _apply_tag(rows[index], tag)
        if example_vectors is not None:
            queries = normalize_rows(vectors[:, : example_vectors.shape[1]])
            _, neighbor_indices = find_nearest(queries, example_vectors, _SIMILAR_EXAMPLE_COUNT)
            for index, similar in zip(vector_by_index, neighbor_indices.tolist(), strict=True):
                rows[index]["similar"] = similar
    return [rows[index] for index in sorted(rows)]


def _apply_tag(row: TagRow, tag: Tag) -> None:
    """Copy `tag` into `row`, appending its flags to the photo's quality flags."""
    row["status"] = tag.status
    row["flags"] = ";".join(filter(None, (row["flags"], *tag.flags)))
    row["reason"] = tag.reason
    row["category"] = tag.category
    row["label"] = tag.label
    row["confidence"] = tag.confidence
    row["second_choice"] = tag.second_choice
    row["strangeness"] = tag.strangeness
