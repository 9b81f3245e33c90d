"""Comparison of backbones, clustering methods and classifiers, as in Bhatt et al. (2018)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypedDict, get_args

import numpy as np
import pandas as pd
from sklearn.metrics import normalized_mutual_info_score

from leafscout.arrays import FloatArray, IntArray
from leafscout.backbones.catalog import CATALOG
from leafscout.backbones.devices import Device
from leafscout.backbones.weights import Backbone, find_backbone
from leafscout.clustering.grouper import Grouper
from leafscout.clustering.image_similarity import POSSIBLE_REPEAT_THRESHOLD
from leafscout.clustering.options import Method, validate_clustering_options
from leafscout.clustering.outliers import compute_silhouettes
from leafscout.clustering.similarity_graph import build_similarity_graph
from leafscout.embeddings.extraction import FeatureExtractor, PhotoFeatures
from leafscout.errors import LeafscoutError
from leafscout.execution.batch import ProgressCallback
from leafscout.execution.output_directory import OutputDirectory
from leafscout.execution.output_guard import guard_outputs
from leafscout.execution.worker_pool import WorkerPool
from leafscout.io.files import PathLike
from leafscout.io.photos.discovery import PhotoFile, find_photos
from leafscout.io.tables.writing import build_typed_frame, write_table
from leafscout.reporting.notebook import TabularResult
from leafscout.reporting.thumbnails import claim_thumbnail_directory
from leafscout.tagging.cross_validation import fit_and_cross_validate
from leafscout.tagging.evaluation_report import write_label_report
from leafscout.tagging.fitted_model import ClassArray
from leafscout.tagging.label_directories import build_class_names, find_labeled_photos
from leafscout.tagging.label_table import read_labels
from leafscout.tagging.options import Classifier, split_class_name
from leafscout.tagging.tagger import Tagger

_OUTPUT_FILES = ("clustering.csv", "classification.csv", "evaluation.html")
_CLUSTERING_DTYPES = {
    "backbone": "str",
    "method": "str",
    "number": "str",
    "groups": "Int64",
    "silhouette": "float64",
    "nmi": "float64",
    "reason": "str",
}


class _ClusteringRow(TypedDict, total=False):
    backbone: str
    method: str
    number: str
    groups: int
    silhouette: float
    nmi: float
    reason: str


@dataclass(frozen=True, eq=False)
class LabelEvaluation(TabularResult):
    """The result of `evaluate_labels`. The columns are described in ``docs/evaluate-labels.md``.

    Attributes
    ----------
    clustering : pandas.DataFrame
        One row per backbone, method, and source of the group count (given or found).
    classification : pandas.DataFrame
        One row per backbone, classifier and class, and a total row for each classifier.
    photos : pandas.DataFrame
        The status of each photo.
    skipped : dict of str to str
        The error message of each backbone that could not be loaded.
    unmatched : list of str
        File names in the label table that match no photo.

    Examples
    --------
    >>> from pathlib import Path
    >>> from PIL import Image
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> for seed, label in enumerate(["healthy", "blight"] * 3):
    ...     Path("leaves", label).mkdir(parents=True, exist_ok=True)
    ...     leaf = draw_leaf(30 * (seed % 2), width=320, seed=seed)
    ...     Image.fromarray(leaf.rgb).save(f"leaves/{label}/{seed}.png")
    >>> result = leafscout.evaluate_labels("leaves", backbones=["dinov2-s"], methods=["birch"])
    >>> result.classification["classifier"].unique().tolist()
    ['ridge', 'svm']
    """

    clustering: pd.DataFrame
    classification: pd.DataFrame
    photos: pd.DataFrame
    skipped: dict[str, str]
    unmatched: list[str]

    def to_frame(self) -> pd.DataFrame:
        """Return a copy of `clustering`."""
        return self.clustering.copy()


def evaluate_labels(
    folder: PathLike,
    out: PathLike | None = None,
    *,
    labels: PathLike | None = None,
    backbones: Sequence[PathLike] | None = None,
    methods: Sequence[str] | None = None,
    seed: int = 0,
    workers: int | None = None,
    device: Device = "auto",
    progress: ProgressCallback | None = None,
) -> LabelEvaluation:
    """Score backbones, clustering methods and classifiers on labelled photos.

    Parameters
    ----------
    folder : path
        Directory of ``<label>/photo`` or ``<category>/<label>/photo``. With `labels`, any
        directory of photos.
    out : path, optional
        Directory for ``clustering.csv``, ``classification.csv`` and ``evaluation.html``.
    labels : path, optional
        Table with the column `file`, and `category`, `label` or both.
    backbones : sequence of str or path, optional
        Catalogue names, timm names or weights directories. By default, every catalogue backbone
        that can be loaded.
    methods : sequence of str, optional
        Clustering methods, as for `cluster_photos`. By default, all seven.
    seed : int
        Random seed.
    workers : int, optional
        Number of worker processes. By default, up to one per core.
    device : str
        Device that runs the backbones; ``"auto"`` selects one.
    progress : callable, optional
        Called with the completed and the total photo count, for each backbone.

    Returns
    -------
    LabelEvaluation
        Clustering scores, and classification scores from 10-fold cross-validation.

    Raises
    ------
    LeafscoutError
        If an option or the labels are invalid, or there are too few photos.

    Examples
    --------
    >>> from pathlib import Path
    >>> from PIL import Image
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> for seed, label in enumerate(["healthy", "blight"] * 3):
    ...     Path("leaves", label).mkdir(parents=True, exist_ok=True)
    ...     leaf = draw_leaf(30 * (seed % 2), width=320, seed=seed)
    ...     Image.fromarray(leaf.rgb).save(f"leaves/{label}/{seed}.png")
    >>> result = leafscout.evaluate_labels("leaves", backbones=["dinov2-s"], methods=["birch"])
    >>> result.clustering["number"].tolist()
    ['given', 'found']
    """
    photos, classes, unmatched = _gather_labeled_photos(folder, labels)
    for method in methods or ():
        validate_clustering_options(method, None, 1)
    methods = methods or get_args(Method)
    networks, skipped = _load_backbones(backbones)
    worker_pool = WorkerPool(workers)
    output_directory = OutputDirectory(out)
    temporary_directory = OutputDirectory(None)
    thumbnail_root = claim_thumbnail_directory(temporary_directory.path)
    class_scores: list[pd.DataFrame] = []
    clustering_rows: list[_ClusteringRow] = []
    duplicate_sets = None
    with guard_outputs(
        output_directory.path, "evaluate labels", files=_OUTPUT_FILES, inputs=[labels]
    ) as outputs:
        for network in networks:
            extractor = FeatureExtractor(network, thumbnail_root, worker_pool, progress, device)
            features = extractor.extract(photos)
            features.check_not_empty()
            vectors = features.vectors[:, : network.global_feature_count]
            if duplicate_sets is None:  # computed once, so that all backbones share the folds
                graph = build_similarity_graph(
                    features.digests, vectors, thumbnail_root, worker_pool
                )
                duplicate_sets = graph.label_components(POSSIBLE_REPEAT_THRESHOLD)
            class_scores += _score_classifiers(network, features, classes, duplicate_sets, seed)
            vector_indices, true_groups = _select_true_groups(features, classes)
            clustering_rows += _score_clustering_methods(
                network, vectors[vector_indices], true_groups, methods, seed
            )
        for name, reason in skipped.items():
            clustering_rows.append({"backbone": name, "reason": reason})

        clustering = build_typed_frame(clustering_rows, _CLUSTERING_DTYPES).round(4)
        classification = pd.concat(class_scores).set_index(["backbone", "classifier"]).reset_index()
        photo_table = features.photos.drop(columns="digest")
        if output_directory.is_persistent:
            write_table(clustering, outputs.path / "clustering.csv")
            write_table(classification, outputs.path / "classification.csv")
            report_path = outputs.path / "evaluation.html"
            write_label_report(report_path, clustering, classification, photo_table, seed)
    return LabelEvaluation(clustering, classification, photo_table, skipped, unmatched)


def _gather_labeled_photos(
    directory: PathLike, labels: PathLike | None
) -> tuple[list[PhotoFile], list[str], list[str]]:
    """Return the photos, their class names, and the unmatched file names in `labels`."""
    if labels is None:
        return *find_labeled_photos(directory), []
    class_paths, unmatched = read_labels(labels, find_photos(directory))
    photos = sorted(class_paths)
    return photos, build_class_names([class_paths[photo] for photo in photos]), unmatched


def _load_backbones(names: Sequence[PathLike] | None) -> tuple[list[Backbone], dict[str, str]]:
    """Return the backbones in `names`, or else those of the catalogue and the load errors."""
    if names:
        return list(dict.fromkeys(map(find_backbone, names))), {}
    backbones = []
    errors = {}
    for name in CATALOG:
        try:
            backbones.append(find_backbone(name))
        except LeafscoutError as error:
            errors[name] = str(error)
    if not backbones:
        raise LeafscoutError(next(iter(errors.values())))
    return backbones, errors


def _score_classifiers(
    backbone: Backbone,
    features: PhotoFeatures,
    classes: Sequence[str],
    duplicate_sets: IntArray,
    seed: int,
) -> Iterator[pd.DataFrame]:
    for classifier in get_args(Classifier):
        tagger = Tagger(classifier, gist=backbone.global_feature_count, random_state=seed)
        scores = fit_and_cross_validate(tagger, features, classes, duplicate_sets).scores
        yield scores.assign(backbone=backbone.name, classifier=classifier)


def _select_true_groups(
    features: PhotoFeatures, classes: Sequence[str]
) -> tuple[IntArray, ClassArray]:
    """Return the distinct photos' vector indices and categories; labels if only one exists."""
    pairs = zip(features.vector_indices, classes, strict=True)
    examples = sorted({(index, name) for index, name in pairs if index >= 0 and name})
    vector_indices = np.array([index for index, _ in examples])
    categories, labels = np.array([split_class_name(name) for _, name in examples]).T
    true_groups = categories if len(set(categories)) > 1 else labels
    has_group = true_groups != ""
    return vector_indices[has_group], true_groups[has_group]


def _score_clustering_methods(
    backbone: Backbone,
    vectors: FloatArray,
    true_groups: ClassArray,
    methods: Sequence[str],
    seed: int,
) -> Iterator[_ClusteringRow]:
    """Yield each method's scores with the true group count given, and with the count estimated."""
    for method in dict.fromkeys(methods):
        for count_source, group_count in (("given", len(set(true_groups))), ("found", None)):
            row = _ClusteringRow(backbone=backbone.name, method=method, number=count_source)
            try:
                grouper = Grouper(group_count, method=method, random_state=seed).fit(vectors)
            except LeafscoutError as error:
                row["reason"] = str(error)
            else:
                row["groups"] = int(grouper.labels_.max()) + 1
                row["silhouette"] = float(
                    compute_silhouettes(grouper.points_, grouper.labels_).mean()
                )
                row["nmi"] = normalized_mutual_info_score(
                    true_groups, grouper.labels_, average_method="geometric"
                )
                row["reason"] = "" if row["groups"] > 1 else "One group has no silhouette."
            yield row
