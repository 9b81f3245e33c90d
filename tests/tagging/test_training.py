"""`train_tagger` and the `train` command, on drawn photos."""

import gc
import shutil

import numpy as np
import pytest
from PIL import Image

from leafscout import LeafscoutError, load_tagger, read_photo, tag_photos, train_tagger
from leafscout.demo.synthetic_leaves import draw_leaf
from tests.support.commands import run_command
from tests.support.crops import (
    CROP_LABELS,
    draw_crop_photo,
    write_crop_photos,
    write_multipage_tiff,
)


@pytest.mark.slow
def test_scores_cover_every_class(train_result):
    scores = train_result.to_frame()
    assert scores["tested"].tolist() == [6] * 7 + [42]
    assert scores["recall"].tolist() == [1] * 8
    assert train_result.suspects.empty


@pytest.mark.slow
def test_only_a_tagger_is_overwritten_and_training_is_deterministic(coffee_directory, tmp_path):
    notes_path = tmp_path / "notes.txt"
    notes_path.write_text("mine")
    for output_path in (notes_path, coffee_directory):
        assert "not a tagger" in run_command("train", coffee_directory, "--out", output_path).stderr
    assert notes_path.read_text() == "mine"
    model_path = coffee_directory / "my.tagger"
    expected_content = train_tagger(coffee_directory, model_path, workers=1).model.read_bytes()
    train_tagger(coffee_directory, model_path, workers=1)
    assert model_path.read_bytes() == expected_content


@pytest.mark.slow
def test_wrong_and_conflicting_labels_are_suspects(tmp_path):
    directory = write_crop_photos(tmp_path, range(10), {"coffee": CROP_LABELS["coffee"]}) / "coffee"
    shutil.move(min((directory / "rust").iterdir()), directory / "healthy/moved.jpg")
    shutil.copy(max((directory / "phoma").iterdir()), directory / "rust/twice.jpg")
    suspects = train_tagger(directory, workers=1).suspects
    assert suspects.set_index("file")["answer"].to_dict() == {
        "healthy/moved.jpg": "rust",
        "rust/twice.jpg": "phoma",
    }


@pytest.mark.slow
def test_near_duplicates_share_a_fold(coffee_directory, tmp_path):
    image = Image.fromarray(draw_crop_photo("coffee", "miner", 0))
    (coffee_directory / "miner").mkdir()
    for width in (320, 280, 240):
        image.resize((width, width * 3 // 4)).save(coffee_directory / f"miner/{width}.jpg")
    result = train_tagger(coffee_directory, tmp_path / "my.tagger", workers=1)
    scores = result.scores.set_index("label")
    assert scores["tested"].to_dict() == {
        "healthy": 6,
        "miner": 0,
        "phoma": 6,
        "rust": 6,
        "(all)": 18,
    }
    assert np.isnan(scores["recall"]["miner"])


@pytest.mark.slow
def test_command_continues_past_broken_and_unlabeled_files(coffee_directory, tmp_path):
    shutil.copy(min((coffee_directory / "rust").iterdir()), coffee_directory / "cover.jpg")
    (coffee_directory / "rust/broken.jpg").write_text("no")
    model_path = tmp_path / "my.tagger"
    result = run_command(
        "train", coffee_directory, "--out", model_path, "--classifier", "svm", "--workers", 1
    )
    assert result.exit_code == 1
    assert "1 photos are in no label directory" in result.stderr
    assert "precision" in result.stdout
    assert load_tagger(model_path)[0].classes_.tolist() == CROP_LABELS["coffee"]


def test_temporary_model_outlives_its_result():
    images = [draw_leaf(30 * (seed % 2), width=320, seed=seed).rgb for seed in range(4)]
    labels = ["healthy", "blight"] * 2
    model_path = train_tagger(images, labels=labels, workers=1).model
    gc.collect()
    assert tag_photos(images, model_path, workers=1).photos["label"].tolist() == labels


def test_two_photos_per_label_suffice_and_one_does_not(crop_directory):
    paths = [
        crop_directory / f"coffee/{label}/coffee-{label}-0{index}.jpg"
        for label in ("rust", "healthy")
        for index in range(2)
    ]
    images = [read_photo(path).rgb for path in paths]
    labels = ["r", "r", "h", "h"]
    result = train_tagger(images, labels=labels, workers=1)
    assert tag_photos(images, result.model, workers=1).photos["label"].tolist() == labels
    table = train_tagger(paths, labels=labels, workers=1).photos
    assert table["given"].tolist() == ["h", "h", "r", "r"]
    with pytest.raises(LeafscoutError, match="only one distinct photo"):
        train_tagger(images[::2], labels=labels[::2], workers=1)
    with pytest.raises(LeafscoutError, match="at least two labels"):
        train_tagger(images, labels=["r"] * 4, workers=1)


def test_labels_must_correspond_to_photos(crop_directory):
    images = [draw_crop_photo("bean", "rust", index) for index in range(2)]
    with pytest.raises(LeafscoutError, match="labels has 1 elements, and photos has 2"):
        train_tagger(images, labels=["rust"])
    with pytest.raises(LeafscoutError, match="labels is None"):
        train_tagger(images)
    with pytest.raises(LeafscoutError, match="labels cannot be used with the path"):
        train_tagger(crop_directory, labels=["rust"])


@pytest.mark.slow
@pytest.mark.parametrize("label_source", ["directories", "argument"])
def test_each_tiff_page_is_a_training_photo(tmp_path, label_source):
    labels = ["rust", "healthy"]
    scan_paths = [
        write_multipage_tiff(
            tmp_path / label / "scan.tif",
            [draw_crop_photo("coffee", label, index) for index in range(3)],
        )
        for label in labels
    ]
    if label_source == "directories":
        result = train_tagger(tmp_path, tmp_path / "my.tagger", workers=1)
    else:
        result = train_tagger(scan_paths, labels=labels, workers=1)
    table = result.photos.set_index("file")
    expected = {f"{label}/scan.tif#{page}": label for label in labels for page in (1, 2, 3)}
    assert table["given"].to_dict() == expected
    assert table["answer"].to_dict() == expected
    assert result.scores["tested"].tolist() == [3, 3, 6]
