"""Scoring against ordinal ratings, and with the options that select what is counted."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pytest import approx

from leafscout import LeafscoutError, evaluate_severity
from leafscout.severity.evaluation.scores import compute_class_agreement
from leafscout.severity.tissue.classes import MASK_VALUES, Tissue
from tests.support.commands import run_command
from tests.support.label_maps import draw_discs, render_tissue

pytestmark = pytest.mark.usefixtures("exact_classifier")


def test_class_ratings_are_scored_as_classes_and_as_midpoints(tmp_path):
    for name, affected_rows in {"a": 0, "b": 2, "c": 10, "d": 80}.items():
        tissue = np.ones((100, 100), np.uint8)
        tissue[:affected_rows] = Tissue.NECROTIC
        Image.fromarray(render_tissue(np.pad(tissue, 20))).save(tmp_path / f"{name}.png")
    (tmp_path / "ratings.csv").write_text("file,Score\na.png,0\nb.png,1\nc.png,3\nd.png,2\n")
    options = ["--ratings", tmp_path / "ratings.csv", "--classes", "0,5,25,50,100"]
    out = tmp_path / "out"
    result = run_command("evaluate", "severity", tmp_path, "--out", out, *options, "--workers", "1")
    assert result.exit_code == 0
    comparison = pd.read_csv(out / "comparison.csv").query("method == 'leafscout'")
    assert comparison["true_class"].tolist() == [0, 1, 3, 2]
    assert comparison["severity_class"].tolist() == [0, 1, 2, 4]
    assert comparison["true_percent"].tolist() == [0, 2.5, 37.5, 15]
    scores = pd.read_csv(out / "scores.csv").iloc[0]
    assert scores["class_accuracy"] == 0.5
    assert scores["within_one_class"] == 0.75
    assert "Weighted kappa" in (out / "evaluation.html").read_text("utf-8")


def test_weighted_kappa_is_observed_over_chance_disagreement():
    predicted, reference = np.random.default_rng(0).choice([0, 1, 2, 5], (2, 30))
    chance_disagreement = np.square(np.subtract.outer(predicted, reference)).mean()
    expected = 1 - np.square(predicted - reference).mean() / chance_disagreement
    assert compute_class_agreement(predicted, reference).weighted_kappa == approx(expected)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("file,class\n0,0", "line 2.*from 1 to 12"),
        ("file,class\n0,2.5", "whole number"),
        ("file,remark\n0,2", "needs a column"),
    ],
)
def test_invalid_class_ratings_are_refused(tmp_path, table, message):
    path = tmp_path / "ratings.csv"
    path.write_text(table)
    with pytest.raises(LeafscoutError, match=message):
        evaluate_severity(render_tissue(draw_discs()), ratings=path, classes="horsfall-barratt")


def test_mask_array_is_restricted_as_the_measurement_is():
    result = evaluate_severity(
        render_tissue(draw_discs()),
        masks=MASK_VALUES[draw_discs()],
        roi="0,0,50%,100%",
        symptoms="necrotic,chlorotic,mildew",
    )
    assert result.scores.loc[0, "pixel_accuracy"] == 1
    assert result.scores.loc[0, "bias"] == approx(0, abs=1e-3)
    assert "hue_rule" in result._repr_html_()
    assert len(result.plot().axes[0].collections) == 2
