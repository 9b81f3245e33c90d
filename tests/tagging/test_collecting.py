"""`collect_photos`, the `collect` command, and the label tables that they read."""

import numpy as np
import pytest

from leafscout import LeafscoutError, collect_photos, read_photo
from tests.support.commands import run_command
from tests.support.crops import draw_crop_photo, write_multipage_tiff


def write_placeholder_photos(directory, *names):
    """Write files whose content is their name, so that copies can be traced."""
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(name)
    return directory


def locate_photos(directory):
    """Map the original name of each placeholder photo to its subdirectory of `directory`."""
    paths = list(directory.rglob("*.jpg"))
    locations = {path.read_text(): path.parent.relative_to(directory).as_posix() for path in paths}
    assert len(locations) == len(paths)
    return locations


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run_collect(tmp_path, output_directory):
    photo_directory = write_placeholder_photos(tmp_path / "photos", "a/1.jpg", "b/1.jpg", "2.jpg")

    def run_with_table(table_text):
        (tmp_path / "labels.csv").write_text(table_text)
        result = collect_photos(photo_directory, tmp_path / "labels.csv", output_directory)
        assert locate_photos(photo_directory) == {"a/1.jpg": "a", "b/1.jpg": "b", "2.jpg": "."}
        return result

    return run_with_table


def test_equal_names_do_not_collide_and_unknown_names_are_reported(run_collect, output_directory):
    result = run_collect(
        "file,category,label\na/1.jpg,tea,rust\nb\\1.jpg,tea,rust\n2,tea,\n3.jpg,tea,\n"
    )
    assert locate_photos(output_directory) == {
        "a/1.jpg": "tea/rust",
        "b/1.jpg": "tea/rust",
        "2.jpg": "tea/_unlabelled",
    }
    assert result.unmatched == ["3.jpg"]


@pytest.mark.parametrize(
    "table_text", ["file,category,label\n2.jpg,tea,NA\n", "My labels\n\nPhoto;LABEL\n2.jpg;tea\n"]
)
def test_one_class_column_gives_one_directory_level(run_collect, output_directory, table_text):
    run_collect(table_text)
    assert locate_photos(output_directory) == {"2.jpg": "tea"}


def test_corrected_and_removed_labels_move_the_copies(run_collect, output_directory):
    run_collect("file,category,label\na/1.jpg,tea,rust\n2.jpg,tea,rust\nb/1.jpg,tea,\n")
    run_collect("file,category,label\na/1.jpg,tea,mite\n2.jpg,tea,\nb/1.jpg,tea,rust\n")
    assert locate_photos(output_directory) == {
        "a/1.jpg": "tea/mite",
        "2.jpg": "tea/_unlabelled",
        "b/1.jpg": "tea/rust",
    }


@pytest.mark.parametrize("row", ["2.jpg,rust,yes", "2.jpg,,", ""])
def test_left_out_photo_loses_its_copy(run_collect, output_directory, row):
    run_collect("file,label\na/1.jpg,rust\n2.jpg,rust\n")
    run_collect(f"file,label,excluded\na/1.jpg,rust,\n{row}\n")
    assert locate_photos(output_directory) == {"a/1.jpg": "rust"}


@pytest.mark.parametrize("row", ["2.jpg,tea,", ""])
def test_copy_that_the_user_moved_to_a_label_stays(run_collect, output_directory, row):
    run_collect("file,category,label\na/1.jpg,tea,rust\n2.jpg,tea,\n")
    (copy_path,) = output_directory.glob("tea/_unlabelled/*")
    copy_path.rename(output_directory / "tea/rust" / copy_path.name)
    run_collect(f"file,category,label\na/1.jpg,tea,rust\n{row}\n")
    assert locate_photos(output_directory)["2.jpg"] == "tea/rust"


def test_another_table_adds_to_the_copies(run_collect, output_directory, tmp_path):
    run_collect("file,label\n2.jpg,rust\n")
    (tmp_path / "more.csv").write_text("file,label\na/1.jpg,mite\n")
    collect_photos(tmp_path / "photos", tmp_path / "more.csv", output_directory)
    assert locate_photos(output_directory) == {"2.jpg": "rust", "a/1.jpg": "mite"}


def test_photo_with_another_digest_is_unmatched(run_collect, output_directory):
    result = run_collect(f"file,label,digest\n2.jpg,rust,{'0' * 32}\na/1.jpg,rust,\n")
    assert locate_photos(output_directory) == {"a/1.jpg": "rust"}
    assert result.unmatched == ["2.jpg"]


@pytest.mark.parametrize(
    ("rows", "expected_message"),
    [
        ("2.jpg,..,rust", "line 2: '..' is not a valid directory name"),
        ("2.jpg,tea,a/b", "not a valid directory name"),
        ("2.jpg,tea,rust\n2.jpg,tea,mite", "line 3: 2.jpg has another label"),
        ("2.jpg,tea,rust\na/1.jpg,,rust", "line 3: this photo has no category"),
        ("1.jpg,tea,rust", "matches a/1.jpg and b/1.jpg"),
        ("2.jpg,,", "labels no photo"),
        ("9.jpg,tea,rust", "such as '9.jpg'"),
    ],
)
def test_invalid_table_copies_nothing(run_collect, output_directory, rows, expected_message):
    with pytest.raises(LeafscoutError, match=expected_message):
        run_collect(f"file,category,label\n{rows}\n")
    assert not output_directory.exists()


def test_output_directory_must_not_contain_originals(tmp_path):
    write_placeholder_photos(tmp_path, "rust/1.jpg")
    labels_path = tmp_path / "labels.csv"
    labels_path.write_text("file,label\n1.jpg,mite\n")
    result = run_command("collect", tmp_path, "--labels", labels_path, "--out", tmp_path)
    assert result.exit_code == 2
    assert locate_photos(tmp_path) == {"rust/1.jpg": "rust"}


def test_corrected_label_does_not_replace_a_modified_copy(run_collect, output_directory):
    run_collect("file,label\n2.jpg,rust\n")
    (copy_path,) = output_directory.rglob("*.jpg")
    modified_name = f"mite/{copy_path.name}"
    write_placeholder_photos(output_directory, modified_name)
    with pytest.raises(LeafscoutError, match="was modified"):
        run_collect("file,label\n2.jpg,mite\n")
    assert (output_directory / modified_name).read_text() == modified_name


@pytest.fixture
def pages():
    return [draw_crop_photo("coffee", label, 0) for label in ("healthy", "rust", "phoma")]


@pytest.fixture
def collect_pages(pages, tmp_path, output_directory):
    scan_path = write_multipage_tiff(tmp_path / "scan.tif", pages)

    def run_with_rows(rows):
        (tmp_path / "labels.csv").write_text(f"file,label\n{rows}\n")
        return collect_photos(scan_path, tmp_path / "labels.csv", output_directory)

    return run_with_rows


def test_labeled_tiff_pages_are_copied_losslessly(collect_pages, pages, output_directory):
    result = collect_pages("scan.tif#1,healthy\nscan.tif#2,rust\nscan.tif#4,rust")
    assert result.photos["file"].tolist() == ["scan.tif#1", "scan.tif#2"]
    assert result.unmatched == ["scan.tif#4"]
    for label, page in (("healthy", pages[0]), ("rust", pages[1])):
        (copy_path,) = (output_directory / label).iterdir()
        np.testing.assert_array_equal(read_photo(copy_path).rgb, page)


def test_corrected_label_moves_a_tiff_page(collect_pages, pages, output_directory):
    collect_pages("scan.tif#2,rust")
    collect_pages("scan.tif#2,mite")
    (copy_path,) = output_directory.rglob("*.png")
    assert copy_path.parent.name == "mite"
    np.testing.assert_array_equal(read_photo(copy_path).rgb, pages[1])


@pytest.mark.parametrize("name", ["scan.tif", "SCAN.TIF"])
def test_tiff_name_without_a_page_labels_every_page(collect_pages, output_directory, name):
    result = collect_pages(f"{name},rust")
    assert result.photos["file"].tolist() == ["scan.tif#1", "scan.tif#2", "scan.tif#3"]
    assert len(list(output_directory.glob("rust/*.png"))) == 3


def test_tiff_page_must_not_contradict_its_file(collect_pages, output_directory):
    with pytest.raises(LeafscoutError, match=r"scan\.tif#2 has another label"):
        collect_pages("scan.tif,rust\nscan.tif#2,mite")
    assert not output_directory.exists()


def test_tiff_stem_is_ambiguous(collect_pages):
    with pytest.raises(LeafscoutError, match="Give its full name"):
        collect_pages("scan,rust")
