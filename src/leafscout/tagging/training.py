"""The public function that trains a tagger on labelled photos."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from PIL import Image

from leafscout.backbones.catalog import DEFAULT_BACKBONE
from leafscout.backbones.devices import Device
from leafscout.backbones.weights import find_backbone
from leafscout.clustering.image_similarity import POSSIBLE_REPEAT_THRESHOLD
from leafscout.clustering.similarity_graph import build_similarity_graph
from leafscout.embeddings.extraction import FeatureExtractor, append_flags
from leafscout.errors import LeafscoutError
from leafscout.execution.batch import ProgressCallback
from leafscout.execution.output_directory import OutputDirectory
from leafscout.execution.output_guard import guard_outputs
from leafscout.execution.worker_pool import WorkerPool
from leafscout.io.files import PathLike, claim_image_directory
from leafscout.io.photos.discovery import PhotoFile
from leafscout.io.photos.sources import PhotoArray, Photos, gather_photos
from leafscout.io.tables.writing import write_table
from leafscout.reporting.notebook import TabularResult
from leafscout.reporting.thumbnails import claim_thumbnail_directory, prune_thumbnails
from leafscout.tagging.cross_validation import fit_and_cross_validate
from leafscout.tagging.examples import TrainingExamples, get_report_directory, save_examples
from leafscout.tagging.label_directories import build_class_names, find_labeled_photos
from leafscout.tagging.options import Classifier
from leafscout.tagging.tagger import Tagger
from leafscout.tagging.tagger_file import save_tagger, validate_tagger_path
from leafscout.tagging.training_report import write_training_report

_PHOTO_COLUMNS = ["file", "status", "flags", "given", "answer", "confidence", "reason"]
_REPORT_FILES = ("scores.csv", "confusions.csv", "photos.csv", "report.html")
_UNLABELED_REASON = "The photo lies in no label's folder. Move it into one to train on it."
_INPUT_HINT = "Give one directory of label subdirectories, or photos with one label for each."


@dataclass(frozen=True, eq=False)
class TrainResult(TabularResult):
    """The result of `train_tagger`. The columns are described in ``docs/tagging.md``.

    Attributes
    ----------
    tagger : Tagger
        The fitted estimator.
    scores : pandas.DataFrame
        Cross-validated precision, recall and F1: one row per class, then a total row.
    confusions : pandas.DataFrame
        The photo count of each pair of given and predicted class.
    photos : pandas.DataFrame
        One row per photo, with its given class and its held-out prediction.

    Examples
    --------
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> images = [draw_leaf(30 * (seed % 2), width=320, seed=seed).rgb for seed in range(6)]
    >>> result = leafscout.train_tagger(images, labels=["healthy", "blight"] * 3)
    >>> result.to_frame()["label"].tolist()
    ['blight', 'healthy', '(all)']
    """

    tagger: Tagger
    scores: pd.DataFrame
    confusions: pd.DataFrame
    photos: pd.DataFrame
    _model_path: Path = field(repr=False)
    _output_directory: OutputDirectory = field(repr=False)

    @property
    def model(self) -> Path:
        """The tagger file: `out`, or without it a temporary file that exists until Python exits."""
        self._output_directory.retain_until_exit()
        return self._model_path

    def to_frame(self) -> pd.DataFrame:
        """Return a copy of `scores`."""
        return self.scores.copy()

    @property
    def suspects(self) -> pd.DataFrame:
        """Rows of `photos` whose label is probably wrong, by decreasing confidence."""
        suspects = self.photos[self.photos["flags"].str.contains("suspect_label")]
        return suspects.sort_values("confidence", ascending=False, kind="stable")


def train_tagger(
    photos: Photos,
    out: PathLike | None = None,
    *,
    labels: Sequence[str] | None = None,
    backbone: PathLike = DEFAULT_BACKBONE,
    classifier: Classifier = "ridge",
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    device: Device = "auto",
    progress: ProgressCallback | None = None,
) -> TrainResult:
    """Train a tagger on labelled photos, and score it by 10-fold cross-validation.

    Parameters
    ----------
    photos : path, or iterable of paths or arrays
        A directory of ``<label>/photo`` or ``<category>/<label>/photo``. With `labels`, files or
        uint8 RGB arrays of shape (height, width, 3).
    out : path, optional
        The tagger file to write. Its report goes to the directory ``<out>.report``.
    labels : sequence of str, optional
        ``"label"`` or ``"category/label"`` for each element of `photos`. The label of a multi-page
        file applies to all its pages.
    backbone : str or path
        Catalogue name, timm name or weights directory.
    classifier : {"ridge", "svm"}
        The linear classifier. ``"svm"`` is that of Bhatt et al. (2018).
    seed : int
        Random seed of the folds.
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
    TrainResult
        The tagger, its file and its scores.

    Raises
    ------
    LeafscoutError
        If the labels are ambiguous, there are too few photos, or `out` exists and is not a tagger.

    Examples
    --------
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> images = [draw_leaf(30 * (seed % 2), width=320, seed=seed).rgb for seed in range(6)]
    >>> result = leafscout.train_tagger(images, "leaf.tagger", labels=["healthy", "blight"] * 3)
    >>> result.tagger.classes_.tolist()
    ['blight', 'healthy']
    """
    photo_files, classes = _gather_training_photos(photos, labels)
    return train_on_photos(
        photo_files,
        classes,
        out,
        backbone=backbone,
        classifier=classifier,
        seed=seed,
        worker_pool=WorkerPool(workers, scheduler),
        device=device,
        progress=progress,
    )


def train_on_photos(
    photo_files: Sequence[PhotoFile],
    classes: list[str],
    out: PathLike | None,
    *,
    worker_pool: WorkerPool,
    backbone: PathLike = DEFAULT_BACKBONE,
    classifier: Classifier = "ridge",
    seed: int = 0,
    device: Device = "auto",
    progress: ProgressCallback | None = None,
) -> TrainResult:
    """Run `train_tagger` on gathered photos, whose `classes` are from `build_class_names`."""
    if out is None:
        output_directory = OutputDirectory(None)
        model_path = output_directory.path / "tagger"
    else:
        model_path = validate_tagger_path(Path(out).absolute())
        output_directory = OutputDirectory(get_report_directory(model_path))
    network = find_backbone(backbone)
    tagger = Tagger(classifier, gist=network.global_feature_count, random_state=seed)
    report_directory = claim_image_directory(get_report_directory(model_path))
    with guard_outputs(report_directory, "train", files=_REPORT_FILES):
        thumbnail_root = claim_thumbnail_directory(report_directory)
        extractor = FeatureExtractor(network, thumbnail_root, worker_pool, progress, device)
        features = extractor.extract(photo_files)
        features.check_not_empty()
        vectors = features.vectors[:, : network.global_feature_count]
        graph = build_similarity_graph(features.digests, vectors, report_directory, worker_pool)
        duplicate_sets = graph.label_components(POSSIBLE_REPEAT_THRESHOLD)
        validation = fit_and_cross_validate(tagger, features, classes, duplicate_sets)
        examples = validation.examples
        table = _build_photo_table(features.photos.assign(given=classes), examples)

        save_tagger(model_path, tagger.fitted_, network)
        example_photos = examples[["file", "digest", "given"]]
        save_examples(
            model_path, TrainingExamples(example_photos, vectors[examples["vector_index"]])
        )
        if output_directory.is_persistent:
            write_table(validation.scores, report_directory / "scores.csv")
            write_table(validation.confusions, report_directory / "confusions.csv")
            write_table(table, report_directory / "photos.csv")
            options = {"backbone": network.name, "classifier": classifier, "seed": seed}
            write_training_report(report_directory, validation, table, options)
            prune_thumbnails(report_directory, set(features.digests))
    return TrainResult(
        tagger, validation.scores, validation.confusions, table, model_path, output_directory
    )


def _gather_training_photos(
    photos: Photos, labels: Sequence[str] | None
) -> tuple[list[PhotoFile], list[str]]:
    """Return the photos and their class names, from `labels` or else from subdirectory names."""
    if isinstance(photos, str | os.PathLike):
        if labels is not None:
            raise LeafscoutError(f"labels cannot be used with the path {photos}. {_INPUT_HINT}")
        return find_labeled_photos(photos)
    if labels is None:
        raise LeafscoutError(f"labels is None, but photos is not a directory. {_INPUT_HINT}")

    if isinstance(photos, Image.Image):
        photos = [photos]
    sources = photos if isinstance(photos, Mapping) else list(photos)
    photo_files = gather_photos(sources)  # type: ignore[arg-type]
    file_count = len({photo.path for photo in photo_files})
    if not len(sources) == len(labels) == file_count:
        raise LeafscoutError(
            f"labels has {len(labels)} elements, and photos has {len(sources)}, which name "
            f"{file_count} distinct files or arrays. {_INPUT_HINT}"
        )
    classes = build_class_names([tuple(str(label).rsplit("/", 1)) for label in labels])
    if isinstance(photo_files[0], PhotoArray):
        return photo_files, classes
    paths = (os.path.abspath(str(source)) for source in sources)  # noqa: PTH100
    class_by_path = dict(zip(paths, classes, strict=True))
    return photo_files, [class_by_path.get(str(photo.path), "") for photo in photo_files]


def _build_photo_table(photos: pd.DataFrame, examples: pd.DataFrame) -> pd.DataFrame:
    """Return ``photos.csv``: `photos` joined with the held-out predictions in `examples`."""
    predictions = examples[["digest", "given", "answer", "confidence", "is_suspect"]]
    table = photos.merge(predictions, how="left", on=["digest", "given"]).fillna({"answer": ""})
    table["flags"] = append_flags(table["flags"], suspect_label=table["is_suspect"].eq(True))
    is_unlabeled = (table["status"] == "ok") & (table["given"] == "")
    table.loc[is_unlabeled, ["status", "reason"]] = ["unlabelled", _UNLABELED_REASON]
    return table[_PHOTO_COLUMNS]
