"""Accuracy of clustering and duplicate detection on real photos."""

import shutil

import numpy as np
import pytest
from PIL import Image

from leafscout import cluster_photos, read_photo
from leafscout.clustering.image_similarity import (
    NEAR_DUPLICATE_THRESHOLD,
    POSSIBLE_REPEAT_THRESHOLD,
    compute_descriptor,
    compute_similarity,
)
from tests.clustering.test_image_similarity import ALTERATIONS
from tests.support.classes import LABELS, copy_real_photos, list_real_photos
from tests.support.crops import get_crops_by_group


def test_crops_near_duplicates_and_outliers_are_found(data, tmp_path):
    copy_real_photos(data, tmp_path, 0, 10)
    original_path = min(tmp_path.glob("coffee-leaves/rust/*"))
    with Image.open(original_path) as image:
        image.resize((400, 200)).save(tmp_path / "z-smaller.webp")
    shutil.copy(list_real_photos(data, "off-topic", "vehicles", 0, 1)[0], tmp_path / "outlier.jpg")

    table = cluster_photos(tmp_path, workers=1).photos

    crop_sets = set(map(frozenset, get_crops_by_group(table).values()))
    assert crop_sets == {frozenset([crop]) for crop in ("bean", "coffee", "grape")}
    assert table["group"].max() <= 5
    rows = table.set_index("file")
    assert rows["duplicate_of"][rows["duplicate_of"] != ""].to_dict() == {
        "z-smaller.webp": original_path.relative_to(tmp_path).as_posix()
    }
    assert rows.index[rows["flags"].str.contains("outlier")].tolist() == ["outlier.jpg"]


def test_only_a_new_crop_forms_a_new_group(data, tmp_path):
    photo_directory = copy_real_photos(data, tmp_path / "photos", 0, 10)
    output_directory = tmp_path / "out"
    first_table = cluster_photos(photo_directory, output_directory, groups=3, workers=1).photos
    copy_real_photos(data, photo_directory, 10, 16, {"bean-leaves": LABELS["bean-leaves"]})
    copy_real_photos(data, photo_directory, 0, 8, {"rice-leaves": ["brownspot"]})

    result = cluster_photos(photo_directory, output_directory, join=output_directory, workers=1)
    assert get_crops_by_group(result.photos) == {**get_crops_by_group(first_table), 4: {"rice"}}

    new_paths = list_real_photos(data, "rice-leaves", "brownspot", 8, 9)
    result = cluster_photos(new_paths, join=output_directory, workers=1)
    assert result.photos["group"].tolist() == [4]


@pytest.mark.parametrize("alteration", ALTERATIONS)
def test_altered_copy_matches_only_its_original(data, alteration):
    paths = list_real_photos(data, "coffee-leaves", "healthy", 0, 6)
    original, *others = (read_photo(path).rgb for path in paths)
    altered = compute_descriptor(np.ascontiguousarray(ALTERATIONS[alteration](original)))
    assert compute_similarity(compute_descriptor(original), altered) > NEAR_DUPLICATE_THRESHOLD
    for other in others:
        assert compute_similarity(compute_descriptor(other), altered) < POSSIBLE_REPEAT_THRESHOLD
