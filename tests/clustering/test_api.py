"""`cluster_photos` and the `cluster` command, on drawn photos."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from leafscout import LeafscoutError, cluster_photos
from tests.support.commands import run_command
from tests.support.crops import (
    CROP_LABELS,
    draw_crop_photo,
    get_crops_by_group,
    write_crop_photos,
    write_multipage_tiff,
)


@pytest.fixture(scope="module")
def crop_directory(tmp_path_factory):
    return write_crop_photos(tmp_path_factory.mktemp("crops"), range(6))


@pytest.mark.slow
def test_crops_are_separated_and_duplicates_outliers_and_broken_files_flagged(
    crop_directory, tmp_path
):
    photo_directory = shutil.copytree(crop_directory, tmp_path / "photos")
    original_name = "coffee/rust/coffee-rust-00.jpg"
    shutil.copy(photo_directory / original_name, photo_directory / "z-copy.JPG")
    with Image.open(photo_directory / original_name) as image:
        image.resize((280, 210)).save(photo_directory / "z-smaller.webp")
    Image.radial_gradient("L").save(photo_directory / "outlier.jpg")
    (photo_directory / "broken.jpg").write_text("not a photo")
    output_directory = photo_directory / "out"

    result = run_command("cluster", photo_directory, "--out", output_directory, "--workers", 1)

    assert result.exit_code == 1
    assert "broken.jpg" in result.stderr
    table = pd.read_csv(
        output_directory / "groups.csv", keep_default_na=False, na_values={"group": ""}
    )
    crop_sets = get_crops_by_group(table).values()
    assert all(len(crops) <= 1 for crops in crop_sets)
    assert set().union(*crop_sets) == set(CROP_LABELS)
    rows = table.set_index("file")
    assert rows["duplicate_of"][rows["duplicate_of"] != ""].to_dict() == {
        "z-copy.JPG": original_name,
        "z-smaller.webp": original_name,
    }
    assert rows["flags"]["z-copy.JPG"] == "duplicate"
    assert rows["flags"]["z-smaller.webp"] == "near_duplicate"
    assert rows.index[rows["flags"].str.contains("outlier")].tolist() == ["outlier.jpg"]
    assert rows["status"]["broken.jpg"] == "unreadable"
    assert np.isnan(rows["group"]["broken.jpg"])
    # The thumbnails in the output directory are not inputs of a later run.
    assert len(cluster_photos(photo_directory, workers=1).to_frame()) == len(table)


@pytest.mark.slow
def test_groups_do_not_depend_on_file_names_or_order(crop_directory, tmp_path):
    for index, path in enumerate(sorted(crop_directory.rglob("*.jpg"))):
        shutil.copy(path, tmp_path / f"{99 - index}.jpg")
    groups = cluster_photos(crop_directory, groups=6, workers=1).photos["group"]
    reversed_groups = cluster_photos(tmp_path, groups=6, workers=1).photos["group"]
    assert groups.nunique() == 6
    assert groups.tolist() == reversed_groups.tolist()[::-1]


@pytest.mark.slow
def test_joining_keeps_group_numbers_and_adds_a_group_for_a_new_crop(crop_directory, tmp_path):
    photo_directory = shutil.copytree(crop_directory, tmp_path / "photos")
    output_directory = tmp_path / "out"
    first_table = cluster_photos(photo_directory, output_directory, groups=3, workers=1).photos
    write_crop_photos(photo_directory, range(6, 10), {"bean": CROP_LABELS["bean"]})
    write_crop_photos(photo_directory, range(8), {"rice": ["rust"]})

    result = cluster_photos(photo_directory, output_directory, join=output_directory, workers=1)
    assert get_crops_by_group(result.photos) == {**get_crops_by_group(first_table), 4: {"rice"}}

    result = cluster_photos(draw_crop_photo("rice", "rust", 8), join=output_directory, workers=1)
    assert result.photos["group"].tolist() == [4]


@pytest.mark.slow
def test_rerun_recomputes_only_if_a_photo_option_or_output_changed(crop_directory, tmp_path):
    photo_directory = shutil.copytree(crop_directory / "coffee", tmp_path / "photos")
    (photo_directory / "broken.jpg").touch()
    output_directory = tmp_path / "out"
    table_path = output_directory / "groups.csv"
    report_path = output_directory / "report.html"

    def is_report_rewritten(**options):
        previous_inode = report_path.stat().st_ino
        table = cluster_photos(photo_directory, output_directory, workers=1, **options).photos
        assert table["file"].tolist() == pd.read_csv(table_path)["file"].tolist()
        return report_path.stat().st_ino != previous_inode

    first_table = cluster_photos(photo_directory, output_directory, workers=1).photos
    assert not is_report_rewritten()
    cached_table = cluster_photos(photo_directory, output_directory, workers=1).photos
    pd.testing.assert_frame_equal(cached_table, first_table)
    table_path.write_text("file\n")
    with pytest.raises(LeafscoutError, match="was modified"):
        is_report_rewritten()
    table_path.unlink()
    assert is_report_rewritten()
    min(photo_directory.glob("rust/*")).rename(photo_directory / "renamed.jpg")
    assert is_report_rewritten()
    assert is_report_rewritten(groups=3)
    assert not is_report_rewritten(groups=3)


@pytest.mark.parametrize("photo_count", [1, 2, 5])
def test_few_arrays_form_one_group_with_no_silhouette(tmp_path, photo_count):
    images = [draw_crop_photo("bean", "healthy", index) for index in range(photo_count)]
    table = cluster_photos(images, tmp_path, workers=1).to_frame()
    assert table["group"].tolist() == [1] * photo_count
    assert table["silhouette"].isna().all()
    assert (tmp_path / "report.html").exists()


@pytest.mark.slow
def test_tiff_pages_are_clustered_and_joined_separately(tmp_path):
    pages = [
        draw_crop_photo(crop, "healthy", index) for index in range(5) for crop in ("bean", "coffee")
    ]
    scan_path = write_multipage_tiff(tmp_path / "scan.tif", [*pages, pages[1]])
    output_directory = tmp_path / "out"

    table = cluster_photos(scan_path, output_directory, groups=2, workers=1).photos

    assert table["file"].tolist() == [f"scan.tif#{page}" for page in range(1, 12)]
    bean_group, coffee_group = table["group"][:2]
    assert bean_group != coffee_group
    assert table["group"].tolist() == [bean_group, coffee_group] * 5 + [coffee_group]
    assert table["duplicate_of"].tolist() == [""] * 10 + ["scan.tif#2"]
    assert len(list(output_directory.glob("thumbnails/*.jpg"))) == 11

    later_path = write_multipage_tiff(tmp_path / "later.tif", [pages[3], pages[2]])
    joined_table = cluster_photos(later_path, join=output_directory, workers=1).photos
    assert joined_table["group"].tolist() == [coffee_group, bean_group]


def test_invalid_options_are_explained(crop_directory, tmp_path):
    with pytest.raises(LeafscoutError, match=r"groups must be from 1 to 42 .* got 43"):
        cluster_photos(crop_directory, groups=43)
    with pytest.raises(LeafscoutError, match="kmeans, minibatch"):
        cluster_photos(crop_directory, method="spectral")
    with pytest.raises(LeafscoutError, match="earlier `leafscout cluster`"):
        cluster_photos(crop_directory, join=tmp_path)
    with pytest.raises(LeafscoutError, match="groups=2 cannot be combined with join"):
        cluster_photos(crop_directory, join=tmp_path, groups=2)


def test_command_fails_if_no_photo_is_readable(tmp_path):
    (tmp_path / "empty.jpg").touch()
    assert run_command("cluster", tmp_path, "--out", tmp_path / "out").exit_code == 2


def test_foreign_thumbnails_directory_is_not_overwritten(crop_directory, tmp_path):
    (tmp_path / "thumbnails").mkdir()
    (tmp_path / "thumbnails/mine.jpg").touch()
    with pytest.raises(LeafscoutError, match="another output directory"):
        cluster_photos(crop_directory, tmp_path)
    assert (tmp_path / "thumbnails/mine.jpg").exists()
