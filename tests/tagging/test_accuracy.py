"""Accuracy of training, tagging and evaluation on real photos."""

import numpy as np
import pandas as pd
import pytest

from leafscout import read_photo, tag_photos, train_tagger
from tests.support.classes import copy_real_photos, list_real_photos
from tests.support.commands import run_command


@pytest.fixture(scope="module")
def real_directory(data, tmp_path_factory):
    return copy_real_photos(data, tmp_path_factory.mktemp("real"), 0, 10)


@pytest.fixture(scope="module")
def real_result(real_directory):
    return train_tagger(real_directory, workers=1)


def test_ten_photos_per_label_suffice(data, real_result, tmp_path):
    copy_real_photos(data, tmp_path, 10, 16)
    table = tag_photos(tmp_path, real_result.model, workers=1).photos
    tagged_rows = table[table["status"] == "ok"]
    path_parts = tagged_rows["file"].str.split("/", expand=True)
    assert len(tagged_rows) >= 40
    assert (tagged_rows["category"] == path_parts[0]).all()
    assert (tagged_rows["label"] == path_parts[1]).mean() >= 0.9
    assert tagged_rows["confidence"].between(0.3, 1).all()
    assert real_result.to_frame()["recall"].iloc[-1] >= 0.9
    assert real_result.model.stat().st_size < 250_000


def test_off_topic_photos_other_crops_and_blank_images_are_unfamiliar(data, real_result):
    paths = sorted((data / "classes/off-topic").glob("*/*"))[::15]
    paths += list_real_photos(data, "rice-leaves", "brownspot", 0, 8)
    images = [*(read_photo(path).rgb for path in paths), np.zeros((99, 99, 3), np.uint8)]
    table = tag_photos(images, real_result.model, workers=1).to_frame()
    assert set(table["status"]) == {"unfamiliar"}


@pytest.mark.network
def test_every_backbone_method_and_classifier_scores_well(real_directory, tmp_path):
    options = ["--workers", 1, "--backbone", "dinov2-s", "--backbone", "mobilenet-v3"]
    result = run_command("evaluate", "labels", real_directory, "--out", tmp_path, *options)
    assert result.exit_code == 0
    clustering = pd.read_csv(tmp_path / "clustering.csv")
    assert len(clustering) == 2 * 7 * 2
    assert (clustering.query("number == 'given'")["nmi"] > 0.9).all()
    assert clustering["silhouette"].between(0.2, 1).all()
    totals = pd.read_csv(tmp_path / "classification.csv").query("label == '(all)'")
    assert totals["classifier"].tolist() == ["ridge", "svm"] * 2
    assert (totals["recall"] > 0.75).all()
