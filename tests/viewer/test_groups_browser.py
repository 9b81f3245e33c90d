"""Naming groups, labelling photos and training, in a browser."""

import shutil

import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from leafscout import cluster_photos, collect_photos, load_tagger
from tests.conftest import DATA_DIRECTORY
from tests.support.browser import wait_until_saved
from tests.support.crops import draw_crop_photo

PHOTO_COUNT = 6  # of each class
CLASS_DIRECTORIES = {
    ("coffee", "healthy"): "coffee-leaves/healthy",
    ("coffee", "phoma"): "coffee-leaves/phoma",
    ("bean", "rust"): "bean-leaves/bean_rust",
}


def save_photo(directory, crop, label, index):
    """Save a real photo of the class if there are any, and otherwise a drawn one."""
    paths = sorted((DATA_DIRECTORY / "classes" / CLASS_DIRECTORIES[crop, label]).glob("*"))
    image = (
        Image.open(paths[index]) if paths else Image.fromarray(draw_crop_photo(crop, label, index))
    )
    directory.mkdir(exist_ok=True)
    image.save(directory / f"{crop}-{label}-{index}.jpg")


@pytest.fixture(scope="module")
def prepared_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("groups")
    for crop, label in CLASS_DIRECTORIES:
        for index in range(PHOTO_COUNT):
            save_photo(directory / "photos", crop, label, index)
    cluster_photos(directory / "photos", directory / "results", groups=2, workers=1)
    return directory


@pytest.fixture
def results(prepared_directory, tmp_path):
    return shutil.copytree(prepared_directory, tmp_path / "copy") / "results"


def read_groups(results):
    return pd.read_csv(results / "groups.csv", keep_default_na=False).set_index("file")


def search_photos(page, query):
    page.select_option("#group-filter", "")
    page.fill("#search", query)
    page.keyboard.press("Enter")


def type_label(page, label):
    page.keyboard.press("l")
    page.keyboard.type(label)
    page.keyboard.press("Enter")


def test_labelling_training_and_mending_then_adding_photos(
    results, start_viewer, open_tab, tmp_path
):
    page = open_tab(start_viewer(results))
    other_page = open_tab(page.url)
    for tab, crop in ((page, "coffee"), (other_page, "bean")):
        group = read_groups(results)["group"].filter(like=crop)
        tab.get_by_label(f"Name of group {group.mode()[0]}").fill(crop)
        tab.keyboard.press("Enter")
    for label in ("healthy", "phoma", "rust"):
        search_photos(page, label)
        page.keyboard.press("Control+a")
        type_label(page, label)
        expect(page.locator(".label-row", has_text=label).locator(".count")).to_have_text("6")
    type_label(page, "../up")
    expect(page.locator("#message")).to_contain_text("not a valid directory name")

    search_photos(page, "bean-rust-0")
    page.keyboard.press("Enter")
    width = Image.open(results.parent / "photos/bean-rust-0.jpg").width
    expect(page.locator(".stage > canvas")).to_have_attribute("data-image-width", str(width))
    type_label(page, "coffee/healthy")
    page.click("#train")
    expect(page.locator("#score-rows")).to_contain_text("coffee / phoma")
    page.click("#show-suspects")
    expect(page.locator("#file")).to_have_text("bean-rust-0.jpg")
    page.keyboard.press("3")
    expect(page.locator("#caption .label")).to_have_text("rust")
    page.click("#train")
    expect(page.locator("#score-rows tr", has_text="bean / rust")).to_contain_text("6")
    page.keyboard.press("Escape")
    expected_classes = ["bean/rust", "coffee/healthy", "coffee/phoma"]
    assert load_tagger(results / "my.tagger")[0].classes_.tolist() == expected_classes

    photo_directory = results.parent / "photos"
    wait_until_saved(page)
    collect_photos(photo_directory, results / "groups.csv", tmp_path / "labelled")
    for name, key in (("coffee-phoma-1", "x"), ("coffee-phoma-2", "Delete")):
        search_photos(other_page, name)
        other_page.keyboard.press(key)
    expect(page.locator(".label-row", has_text="phoma").locator(".count")).to_have_text("4")
    wait_until_saved(other_page)
    collect_photos(photo_directory, results / "groups.csv", tmp_path / "labelled")
    assert len(list((tmp_path / "labelled/coffee/phoma").iterdir())) == 4
    assert not list(tmp_path.glob("labelled/*/*/coffee-phoma-1*"))

    save_photo(photo_directory, "bean", "rust", PHOTO_COUNT)
    cluster_photos(photo_directory, results, groups=2, method="kmeans", workers=1)
    table = read_groups(results)
    assert table.loc["bean-rust-6.jpg", "category"] == "bean"
    assert table.loc["coffee-healthy-0.jpg", "label"] == "healthy"
    assert table.loc["coffee-phoma-1.jpg", "excluded"] == "yes"


def test_released_groups_and_labels_are_taken_over(results, start_viewer, open_tab, tmp_path):
    for pattern in ("group-results*", "photo-locations*"):  # which release 0.2 did not write
        next((results / ".leafscout").glob(pattern)).unlink()
    expected_groups = read_groups(results)["group"]
    (tmp_path / "labels.csv").write_text(
        "file,category,label\nbean-rust-1.jpg,bean,rust\nbean-rust-2.jpg,bean,\n"
        "bean-rust-3.jpg,pea,mite\n"
    )
    page = open_tab(start_viewer(results))
    page.click("#choose-photos")
    page.fill("#chooser-path", str(results.parent / "photos"))
    page.click("#chooser-accept")
    expect(page.locator("#count")).to_have_text("18 photos")
    page.set_input_files("#import-file", tmp_path / "labels.csv")
    expect(page.locator(".label-row")).to_have_count(2)
    wait_until_saved(page)
    table = read_groups(results)
    assert table["group"].equals(expected_groups)
    assert table.loc["bean-rust-1.jpg", ["category", "label"]].tolist() == ["bean", "rust"]
    assert table.loc["bean-rust-3.jpg", ["category", "label"]].tolist() == ["pea", "mite"]
