"""`evaluate_labels` and the `evaluate labels` command, on drawn photos."""

import numpy as np
import pandas as pd
import pytest

from leafscout import evaluate_labels
from tests.support.commands import run_command

pytestmark = pytest.mark.slow


def test_command_scores_every_method_and_classifier(crop_directory, tmp_path):
    options = ["--out", tmp_path, "--workers", 1, "--backbone", "dinov2-s"]
    assert run_command("evaluate", "labels", crop_directory, *options).exit_code == 0
    clustering = pd.read_csv(tmp_path / "clustering.csv")
    assert clustering["method"].nunique() == 7
    assert clustering["number"].tolist() == ["given", "found"] * 7
    assert clustering["nmi"].between(0.5, 1).all()
    assert clustering["silhouette"].between(0.2, 1).all()
    totals = pd.read_csv(tmp_path / "classification.csv").query("label == '(all)'")
    assert totals["classifier"].tolist() == ["ridge", "svm"]
    assert totals["recall"].tolist() == [1, 1]


def test_label_table_is_read_and_a_missing_backbone_is_blank(crop_directory, tmp_path, monkeypatch):
    monkeypatch.setattr("leafscout.tagging.evaluation.CATALOG", ["absent", "dinov2-s"])
    paths = sorted(crop_directory.glob("*/healthy/*"))
    lines = [f"{path.name};{path.parents[1].name}" for path in paths]
    labels_path = tmp_path / "labels.csv"
    labels_path.write_text("\n".join(["File;Category", *lines, "missing.jpg;tea"]))
    result = evaluate_labels(
        crop_directory, tmp_path, labels=labels_path, methods=["birch"], workers=1
    )
    assert result.to_frame()["nmi"].tolist() == pytest.approx([1, 1, np.nan], nan_ok=True)
    assert list(result.skipped) == ["absent"]
    assert result.unmatched == ["missing.jpg"]
    assert len(result.photos) == 18
