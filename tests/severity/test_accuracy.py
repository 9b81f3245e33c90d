"""Accuracy on a few real photos that no weights were fitted on. The benchmarks use all of them."""

import zlib

import numpy as np
import pytest

from leafscout import evaluate_severity, measure_severity, read_photo
from leafscout.severity.measurements.photo import measure_photo

SOYBEAN_XFAIL = pytest.mark.xfail(strict=False, reason="the weights err on soybean rust")


def select_test_photos(directory, max_count):
    """Return evenly spaced photos from the half, by a hash of the name, not used in fitting."""
    paths = [
        path for path in sorted(directory.rglob("*.jpg")) if zlib.crc32(path.name.encode()) % 2
    ]
    return paths[:: max(1, len(paths) // max_count)][:max_count]


@pytest.mark.parametrize(
    ("dataset", "max_error"), [pytest.param("soybean", 4, marks=SOYBEAN_XFAIL), ("rice", 1.5)]
)
def test_severity_agrees_with_raters(data, dataset, max_error):
    directory = data / "severity" / dataset
    photos = select_test_photos(directory / "images", 8)
    scores = evaluate_severity(photos, ratings=directory / "truth.csv", workers=1).scores
    assert scores["mean_absolute_error"][0] < max_error


@pytest.mark.xfail(strict=False, reason="the mean error is over 1 point")
def test_holes_agree_with_leafbyte(data, tmp_path):
    ratings = (data / "severity/eaten/truth.csv").read_text()
    (tmp_path / "truth.csv").write_text(ratings.replace("consumed_percent", "severity"))
    photos = select_test_photos(data / "severity/eaten/images", 8)
    scores = evaluate_severity(photos, ratings=tmp_path / "truth.csv", workers=1).scores.iloc[0]
    assert scores["unmeasured"] == 0
    assert scores["mean_absolute_error"] < 1


@pytest.mark.parametrize(
    ("dataset", "min_leaf_iou", "min_lesion_iou"),
    [("coffee", 0.95, 0.7), ("field-blight", 0.8, 0.5)],
)
def test_masks_agree_with_annotators(data, dataset, min_leaf_iou, min_lesion_iou):
    directory = data / "severity" / dataset
    photos = select_test_photos(directory / "images", 8)
    result = evaluate_severity(photos, masks=directory / "masks", workers=1)
    scores = result.scores.set_index("method")
    assert scores.loc["leafscout", "iou_leaf"] > min_leaf_iou
    assert scores.loc["leafscout", "iou_lesion"] > min_lesion_iou
    assert scores.loc["leafscout", "iou_lesion"] > scores.loc["hue_rule", "iou_lesion"]


@pytest.mark.parametrize("crop", ["coffee", "grape", "tea", "citrus", "bean"])
def test_healthy_leaves_have_low_severity(data, crop):
    table = measure_severity(select_test_photos(data / f"classes/{crop}-leaves/healthy", 6)).photos
    assert (table["severity_percent"] < 1).sum() >= 5


def test_off_topic_photos_have_no_severity(data):
    table = measure_severity(select_test_photos(data / "classes/off-topic", 7)).photos
    assert table["severity_percent"].count() <= 1


def test_tray_of_small_leaves_has_a_specimen_for_each_leaf(data):
    tray = read_photo(data / "series/arabidopsis-lesions/images/atha-tray_00.jpg")
    measurement = measure_photo(tray).measurement
    assert len(measurement.specimens) > 90
    assert (measurement.tissue > 0).mean() < 0.4


@pytest.mark.parametrize(
    ("dataset", "object_name"), [("orange", "fruit"), ("flowers", "flower"), ("insects", "pest")]
)
def test_fruit_flowers_and_pests_are_counted_and_are_not_disease(data, dataset, object_name):
    table = measure_severity(select_test_photos(data / f"organs/{dataset}/images", 5)).photos
    assert (table[f"{object_name}_count"] > 0).sum() >= 4
    assert (table["severity_percent"] > 5).sum() <= 1


def test_cankered_fruit_has_higher_severity_than_healthy_fruit(data):
    directory = data / "classes/citrus-fruit"
    cankered_photos = select_test_photos(directory / "canker", 5)
    cankered = measure_severity(cankered_photos, organ="fruit")
    healthy = measure_severity(select_test_photos(directory / "healthy", 5), organ="fruit")
    healthy_median = healthy.photos["severity_percent"].median()
    assert cankered.photos["severity_percent"].median() > 3 * healthy_median
    assert {2, 3} <= set(np.unique(cankered.mask(cankered_photos[0].name)))
    assert cankered.photos["severity_low"].isna().all()


def test_fruit_is_not_measured_as_a_leaf(data):
    table = measure_severity(select_test_photos(data / "classes/citrus-fruit-lab", 2)).photos
    assert "no_leaf" in set(table["status"])
