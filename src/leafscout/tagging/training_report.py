"""The HTML report of `train`: held-out scores, confusion matrices and suspect labels."""

from collections.abc import Hashable, Mapping
from pathlib import Path

import pandas as pd

from leafscout.reporting.pages import write_page
from leafscout.tagging.cross_validation import CrossValidationResult
from leafscout.tagging.metrics import compute_calibration_error
from leafscout.tagging.options import split_class_name

_MAX_MATRIX_SIZE = 40  # classes

type _ConfusionMatrix = Mapping[Hashable, Mapping[Hashable, int]]  # by given, then predicted name


def write_training_report(
    output_directory: Path,
    validation: CrossValidationResult,
    photos: pd.DataFrame,
    options: Mapping[str, object],
) -> None:
    """Write ``report.html``. `photos` has one row per input photo, as in ``photos.csv``."""
    examples = validation.examples
    tested_examples = examples[examples["answer"] != ""]
    calibration_error = None
    if len(tested_examples):
        is_correct = tested_examples["given"] == tested_examples["answer"]
        calibration_error = compute_calibration_error(
            tested_examples["confidence"].to_numpy(), is_correct.to_numpy()
        )
    suspects = examples[examples["is_suspect"]].sort_values("given_probability")
    write_page(
        output_directory / "report.html",
        "tagging/templates/training.html",
        example_count=len(examples),
        duplicate_count=int(examples["duplicate_set"].duplicated().sum()),
        scores=validation.scores.to_dict("records"),
        calibration_error=calibration_error,
        confusion_matrices=_build_confusion_matrices(tested_examples),
        suspects=suspects.to_dict("records"),
        unread=photos[photos["status"] != "ok"].to_dict("records"),
        options=options,
    )


def _build_confusion_matrices(examples: pd.DataFrame) -> dict[str, _ConfusionMatrix]:
    """Return, by title, the confusion matrix of the categories and of each category's labels."""
    columns = ["category", "label"]
    given = pd.DataFrame(map(split_class_name, examples["given"]), columns=columns)
    predicted = pd.DataFrame(map(split_class_name, examples["answer"]), columns=columns)
    names_by_title = {"Categories": (given["category"], predicted["category"])}
    for category, rows in given[given["category"] == predicted["category"]].groupby("category"):
        title = f"Labels of {category!s}" if category else "Labels"
        names_by_title[title] = (rows["label"], predicted["label"][rows.index])

    matrices: dict[str, _ConfusionMatrix] = {}
    for title, (given_names, predicted_names) in names_by_title.items():
        names = sorted({*given_names, *predicted_names})
        if 1 < len(names) <= _MAX_MATRIX_SIZE:
            counts = pd.crosstab(given_names.to_numpy(), predicted_names.to_numpy())
            counts = counts.reindex(index=names, columns=names, fill_value=0)
            matrices[title] = counts.to_dict("index")
    return matrices
