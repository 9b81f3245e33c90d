"""`evaluate_severity` with masks and ratings."""

import pandas as pd
import pytest
from PIL import Image

from leafscout import LeafscoutError, evaluate_severity, measure_severity
from tests.support.drawing import save_leaf


@pytest.fixture
def dataset(tmp_path):
    """Return a directory with three leaves in ``images`` and their masks in ``masks``."""
    (tmp_path / "masks/plot").mkdir(parents=True)
    for percent, mask_name in [(5, "5.png"), (20, "20.jpg.png"), (50, "50.PNG")]:
        leaf = save_leaf(tmp_path / f"images/plot/{percent}.jpg", percent, width=480)
        Image.fromarray(leaf.tissue.clip(max=2)).save(tmp_path / "masks/plot" / mask_name)
    return tmp_path


def test_masks_give_every_score_for_both_methods(dataset, page):
    evaluate_severity(dataset / "images", dataset / "out", masks=dataset / "masks")
    scores = pd.read_csv(dataset / "out/scores.csv", index_col="method")
    assert list(scores.index) == ["leafscout", "hue_rule"]
    assert (scores.loc["leafscout", ["ccc", "iou_leaf", "pixel_accuracy"]] > 0.97).all()
    assert (scores["iou_lesion"] > 0.6).all()
    assert scores["iou_eaten"].isna().all()
    page.goto((dataset / "out/evaluation.html").as_uri())
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 5


@pytest.mark.slow
def test_output_masks_are_valid_reference_masks(dataset):
    measure_severity(dataset / "images", dataset / "first")
    masks = dataset / "first/masks"
    assert evaluate_severity(dataset / "images", masks=masks).scores["iou_lesion"][0] == 1
    with pytest.raises(LeafscoutError, match="overwrite"):
        evaluate_severity(dataset / "images", dataset / "first", masks=masks)


@pytest.mark.slow
def test_lesion_only_masks_give_no_severity_scores(dataset):
    for path in (dataset / "masks/plot").iterdir():
        Image.open(path).point(lambda value: 2 if value == 2 else 0).save(path)
    scores = evaluate_severity(dataset / "images", masks=dataset / "masks").scores
    assert scores["iou_lesion"][0] > 0.7
    assert scores[["ccc", "iou_leaf", "pixel_accuracy"]].isna().all(axis=None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (Image.new("RGB", (480, 360), "red"), "colours"),
        (Image.new("L", (480, 360), 128), "value 128"),
        (Image.new("L", (480, 360), 255), "255 and no leaf"),
        (Image.new("L", (360, 480), 1), "upright"),
    ],
)
def test_invalid_mask_affects_only_its_photo(dataset, mask, message):
    mask.save(dataset / "masks/plot/5.png")
    result = evaluate_severity(dataset / "images", masks=dataset / "masks")
    assert message in result.photos.set_index("file").loc["plot/5.jpg", "reason"].iloc[0]
    assert result.scores["unmeasured"][0] == 1
    assert result.scores["ccc"][0] > 0.97


def test_unmeasured_photo_is_counted_and_not_scored_as_zero(dataset):
    Image.new("RGB", (99, 99), "navy").save(dataset / "images/empty.jpg")
    (dataset / "ratings.csv").write_text("file,severity\n5,5\n20,20\nempty,90\nmissing,1")
    result = evaluate_severity(dataset / "images", ratings=dataset / "ratings.csv")
    scores = result.scores.iloc[0]
    assert scores["photos"] == 3
    assert scores["unmeasured"] == 1
    assert scores["mean_absolute_error"] < 1.5
    assert result.unmatched == ["missing"]
