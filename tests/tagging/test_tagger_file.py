"""Content, compatibility and validation of tagger files."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from leafscout import LeafscoutError, extract_features, load_tagger, tag_photos
from leafscout.io.bundles import write_bundle
from tests.support.classes import draw_stored_tagger_leaf
from tests.support.environment import STORED_TAGGERS_DIRECTORY


@pytest.mark.slow
def test_tagger_file_is_small_anonymous_and_self_contained(crop_directory, train_result, tmp_path):
    model_path = Path(shutil.copy(train_result.model, tmp_path))
    photo_paths = sorted(crop_directory.rglob("*.jpg"))[::9]
    assert model_path.stat().st_size < 250_000
    assert not any(path.stem.encode() in model_path.read_bytes() for path in photo_paths)
    features = extract_features(photo_paths, workers=1).to_numpy()
    tagger, _ = load_tagger(model_path)
    np.testing.assert_array_equal(
        tagger.predict_proba(features), train_result.tagger.predict_proba(features)
    )
    table = tag_photos(photo_paths, model_path, tmp_path / "out", workers=1).photos
    assert set(table["status"]) == {"ok"}


def test_format_1_tagger_gives_its_original_predictions():
    images = [draw_stored_tagger_leaf(3, spotted=False), draw_stored_tagger_leaf(4, spotted=True)]
    table = tag_photos(images, STORED_TAGGERS_DIRECTORY / "first.tagger", workers=1).photos
    assert table["label"].tolist() == ["plain", "spotted"]
    assert table["confidence"].tolist() == pytest.approx([0.95, 0.96], abs=0.03)


@pytest.mark.slow
def test_damaged_foreign_and_newer_files_are_rejected(train_result, tmp_path):
    content = train_result.model.read_bytes()
    (tmp_path / "truncated").write_bytes(content[:-100])
    (tmp_path / "renamed").write_bytes(content.replace(b"region1.", b"regionx."))
    write_bundle(tmp_path / "newer", "tagger", 99, {}, {})
    for path, expected_message in [
        (tmp_path / "truncated", "damaged"),
        (tmp_path / "renamed", "damaged"),
        (tmp_path / "newer", "Upgrade"),
        (tmp_path / "missing", "no tagger"),
        (STORED_TAGGERS_DIRECTORY / "groups.safetensors", "not a tagger"),
    ]:
        with pytest.raises(LeafscoutError, match=expected_message):
            load_tagger(path)
