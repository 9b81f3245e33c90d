"""`evaluate_severity`: scores against the user's masks or ratings, beside the hue rule's."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Final

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from leafscout.arrays import IntArray
from leafscout.errors import FAILURE_STATUSES, LeafscoutError
from leafscout.execution.batch import ProgressCallback
from leafscout.execution.output_directory import OutputDirectory
from leafscout.execution.output_guard import guard_outputs
from leafscout.execution.tasks import TaskRecord
from leafscout.execution.worker_pool import WorkerPool
from leafscout.imaging.resizing import resize_labels
from leafscout.io.files import PathLike
from leafscout.io.photos.indexed_images import read_indexed_image
from leafscout.io.photos.sources import Photos, gather_photos, load_photo
from leafscout.io.tables.writing import write_table
from leafscout.reporting.notebook import TabularResult
from leafscout.segmentation.options import Method, SegmentOptions, Superpixels
from leafscout.severity.annotations.loading import (
    MaskedPhoto,
    Masks,
    MaskSource,
    attach_masks,
    exclude_mask_files,
    find_masks,
    read_mask,
)
from leafscout.severity.annotations.mask_classes import MaskClasses
from leafscout.severity.annotations.ratings import read_ratings
from leafscout.severity.api import SeverityConfig, measure_batch
from leafscout.severity.counting_options import CountingOptions
from leafscout.severity.evaluation.comparison import (
    ScoredPhoto,
    compare_methods,
    summarize_comparison,
)
from leafscout.severity.evaluation.hue_rule import apply_hue_rule
from leafscout.severity.evaluation.report import plot_agreement, write_agreement_report
from leafscout.severity.evaluation.scores import (
    MASK_CLASS_COUNT,
    compute_confusion_matrix,
    compute_severity,
)
from leafscout.severity.measurements.photo import MEASURED_SHORT_SIDE
from leafscout.severity.measurements.restrictions import find_roi_window
from leafscout.severity.options import Classifier, Organ, Setting, SeverityOptions
from leafscout.severity.ordinal_scale import Classes, parse_classes
from leafscout.severity.tissue.classes import (
    MASK_BACKGROUND,
    MASK_EATEN,
    MASK_HEALTHY,
    MASK_UNLABELED,
)

_COMMAND: Final = "evaluate severity"
_OUTPUT_FILES = ("scores.csv", "comparison.csv", "evaluation.html")
_SCORE_DECIMALS = 4
_MIN_PHOTOS_PER_WORKER = 20


@dataclass(frozen=True, eq=False)
class SeverityEvaluation(TabularResult):
    """The result of `evaluate_severity`. The columns are described in ``docs/evaluate.md``.

    Attributes
    ----------
    scores : pandas.DataFrame
        A row for leafscout and one for the hue rule, as in ``scores.csv``.
    photos : pandas.DataFrame
        A row for each photo and method, as in ``comparison.csv``.
    unmatched : list of str
        The names of the masks and ratings that match no photo.

    Examples
    --------
    >>> import pandas as pd
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> ratings = pd.DataFrame({"file": ["0", "lost.jpg"], "severity_percent": [20, 5]})
    >>> ratings.to_csv("ratings.csv", index=False)
    >>> leafscout.evaluate_severity(draw_leaf(20, width=320).rgb, ratings="ratings.csv").unmatched
    ['lost.jpg']
    """

    scores: pd.DataFrame
    photos: pd.DataFrame
    unmatched: list[str]

    def to_frame(self) -> pd.DataFrame:
        """Return a copy of `scores`."""
        return self.scores.copy()

    def plot(self) -> Figure:
        """Plot measured against true severity, as a Matplotlib figure."""
        return plot_agreement(self.photos)


class _ScoreRecord(TaskRecord, total=False):
    """The result of `_score_photo`. It has a `status` only if the task failed."""

    hue_rule_percent: float
    confusion_matrices: dict[str, IntArray]  # by method; empty without a reference mask
    unlabeled_count: int


def evaluate_severity(
    photos: Photos,
    out: PathLike | None = None,
    *,
    masks: Masks | None = None,
    mask_classes: MaskClasses | None = None,
    ratings: PathLike | None = None,
    classes: Classes | None = None,
    symptoms: str | Iterable[str] | None = None,
    roi: str | Sequence[float | str] | None = None,
    trim_rim: str | None = None,
    organ: Organ = "leaf",
    profile: PathLike | None = None,
    classifier: Classifier = "network",
    setting: Setting = "auto",
    method: Method = "fast",
    superpixels: Superpixels | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: ProgressCallback | None = None,
) -> SeverityEvaluation:
    """Measure photos, and score the results against masks, ratings or both.

    Parameters
    ----------
    photos : str, Path, numpy.ndarray, PIL.Image.Image, or a sequence or mapping of them
        As in `measure_severity`, but no URLs.
    out : str or Path, optional
        The directory for the outputs of `measure_severity`, the scores and their report.
    masks : str, Path, numpy.ndarray, or a sequence or mapping of arrays, optional
        The reference masks, in any form that `measure_severity` accepts.
    mask_classes : mapping, optional
        The class of a category or mask value, such as ``{"bean": "healthy"}``.
    ratings : str or Path, optional
        A table with `file` and `severity_percent`. A rating takes precedence over the severity of
        a mask.
    classes : "horsfall-barratt" or sequence of float, optional
        An ordinal scale, or its upper limits in percent. Adds the agreement of classes, and lets
        `ratings` have `severity_class`, whose midpoint is then the true severity.
    symptoms, roi, trim_rim
        As in `measure_severity`. `trim_rim` can be scored only against `ratings`.
    organ, profile, classifier, setting, method, superpixels, seed, workers, progress
        As in `measure_severity`.

    Returns
    -------
    SeverityEvaluation
        The scores of leafscout and of a simple hue rule. Errors are in percentage points.

    Raises
    ------
    LeafscoutError
        If no photo has a mask or a rating, or for the reasons given in `measure_severity`.

    Examples
    --------
    >>> from pathlib import Path
    >>> from PIL import Image
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> leaf = draw_leaf(20, width=480)
    >>> Path("reference").mkdir()
    >>> Image.fromarray(leaf.tissue.clip(max=2)).save("reference/0.png")
    >>> scores = leafscout.evaluate_severity(leaf.rgb, masks="reference").to_frame()
    >>> scores["method"].tolist()
    ['leafscout', 'hue_rule']
    >>> bool(scores["iou_leaf"][0] > 0.95)
    True
    """
    counting = CountingOptions.parse(symptoms, roi=roi, trim_rim=trim_rim)
    if counting.trim_rim and masks is not None:
        raise LeafscoutError(
            "trim_rim cannot be scored against masks, which include the rim: give only ratings."
        )
    segment_options = SegmentOptions(method, superpixels, seed)
    options = SeverityOptions(organ, setting, segment_options, classifier, counting)
    ordinal_scale = None if classes is None else parse_classes(classes)
    config = SeverityConfig(options, profile)
    photo_files = exclude_mask_files(gather_photos(photos), masks)
    output_directory = OutputDirectory(out)
    names = [photo.name for photo in photo_files]
    mask_sources: Mapping[str, MaskSource] = {}
    rated_percents: Mapping[str, float] = {}
    unmatched: list[str] = []
    if masks is not None:
        mask_sources, unmatched = find_masks(masks, photo_files, mask_classes)
    if ratings is not None:
        rated_percents, unmatched_ratings = read_ratings(ratings, names, ordinal_scale)
        unmatched = [*unmatched, *unmatched_ratings]
    if not mask_sources and not rated_percents:
        raise LeafscoutError(
            "No photo has a mask or a rating. Give masks or ratings whose names match the "
            f"photos', such as {names[0] if names else 'leaf.jpg'}."
        )
    worker_pool = WorkerPool(workers)
    inputs = [masks, ratings, profile]
    guard = partial(
        guard_outputs, output_directory.path, _COMMAND, files=_OUTPUT_FILES, inputs=inputs
    )
    with guard():  # reports a conflict before the photos are measured
        pass
    table = measure_batch(
        photo_files,
        output_directory,
        config,
        worker_pool,
        progress,
        command=_COMMAND,
        classes=ordinal_scale,
        inputs=inputs,
    ).photos
    has_reference = table["file"].isin({*mask_sources, *rated_percents})
    table = table[has_reference & (table["status"] != "excluded")]
    with guard() as outputs:
        directory = outputs.path
        scored_photos = _score_photos(
            attach_masks(photo_files, mask_sources), table, directory, counting, worker_pool
        )
        comparison = compare_methods(scored_photos, rated_percents, ordinal_scale)
        scores = summarize_comparison(comparison)
        if output_directory.is_persistent:
            write_table(scores.round(_SCORE_DECIMALS), directory / "scores.csv")
            write_table(comparison.round(_SCORE_DECIMALS), directory / "comparison.csv")
            write_agreement_report(
                directory / "evaluation.html", scores, comparison, unmatched, config.description
            )
    return SeverityEvaluation(scores, comparison, unmatched)


def _score_photos(
    photos: Sequence[MaskedPhoto],
    table: pd.DataFrame,
    output_directory: Path,
    counting: CountingOptions,
    workers: WorkerPool,
) -> list[ScoredPhoto]:
    """Score the photos that have a row in the severity `table`, and return them in its order."""
    scored_photos = {
        file: ScoredPhoto(file, status, reason)
        for file, status, reason in table[["file", "status", "reason"]].to_numpy()
    }
    measured_percents = dict(zip(table["file"], table["measured_percent"], strict=True))
    readable_names = set(table.loc[~table["status"].isin(FAILURE_STATUSES), "file"])
    readable_photos = [photo for photo in photos if photo.name in readable_names]
    task = partial(_score_photo, output_directory=output_directory, counting=counting)
    for photo, record in workers.run(
        task, readable_photos, photos_per_worker=_MIN_PHOTOS_PER_WORKER
    ):
        name = photo.name
        if "status" in record:
            scored_photos[name] = ScoredPhoto(name, record["status"], record["reason"])
            continue
        scored_photos[name] = replace(
            scored_photos[name],
            severities={
                "leafscout": measured_percents[name],
                "hue_rule": record["hue_rule_percent"],
            },
            confusion_matrices=record["confusion_matrices"],
            unlabeled_count=record["unlabeled_count"],
        )
    return list(scored_photos.values())


def _score_photo(
    masked_photo: MaskedPhoto, *, output_directory: Path, counting: CountingOptions
) -> _ScoreRecord:
    """Apply the hue rule, and compare both methods' masks with the reference mask, if any."""
    photo = load_photo(masked_photo.photo, short_side=MEASURED_SHORT_SIDE)
    window = find_roi_window(counting.roi, photo)
    is_in_roi = np.zeros(photo.rgb.shape[:2], np.uint8)
    is_in_roi[window] = 1
    hue_rule_mask = np.zeros_like(is_in_roi)
    if is_in_roi.any():
        hue_rule_mask[window] = apply_hue_rule(np.ascontiguousarray(photo.rgb[window]))
    pixel_counts = np.bincount(hue_rule_mask.ravel(), minlength=MASK_CLASS_COUNT)
    record = _ScoreRecord(
        hue_rule_percent=compute_severity(pixel_counts), confusion_matrices={}, unlabeled_count=0
    )
    if masked_photo.mask:
        reference = read_mask(masked_photo.mask, photo.size)
        reference[resize_labels(is_in_roi, reference.shape[::-1]) == 0] = MASK_BACKGROUND
        if "eaten" not in counting.symptoms:
            reference[reference == MASK_EATEN] = MASK_HEALTHY
        leafscout_mask = read_indexed_image(output_directory / "masks" / f"{masked_photo.name}.png")
        for method, mask in (("leafscout", leafscout_mask), ("hue_rule", hue_rule_mask)):
            predicted = resize_labels(mask, reference.shape[::-1])
            record["confusion_matrices"][method] = compute_confusion_matrix(predicted, reference)
        record["unlabeled_count"] = int(np.count_nonzero(reference == MASK_UNLABELED))
    return record
