"""Looking at, correcting and teaching from the results of `severity`, in a browser."""

import os
import queue
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from playwright.sync_api import expect

from leafscout import measure_severity, teach_profile
from leafscout.demo.synthetic_leaves import draw_leaf
from leafscout.imaging.masks import compute_distance_transform
from leafscout.io.files import compute_file_digest
from leafscout.severity.tissue.classes import Tissue
from tests.conftest import DATA_DIRECTORY
from tests.support.browser import (
    TIMEOUT_SECONDS,
    convert_to_screen,
    drag_on_photo,
    wait_until_saved,
)
from tests.support.teaching import HALO_STYLE

MARKUP_NAME = "=halo <img src=x onerror=throw(1)> #1.png"
NARROW_SIZE = (256, 2983)
HALO_LEAVES = {
    name: draw_leaf(35, style=HALO_STYLE, width=480, seed=seed)
    for seed, name in enumerate(["halo.png", MARKUP_NAME])
}
PAIR_LEAVES = [draw_leaf(percent, width=320) for percent in (5, 30)]


def open_real_photo(pattern):
    """Return the first real photo that matches `pattern`, or a drawn one if there is none."""
    path = min(DATA_DIRECTORY.glob(pattern), default=None)
    return Image.open(path) if path else Image.fromarray(draw_leaf(10, width=1024).rgb)


@pytest.fixture(scope="module")
def prepared_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("severity")
    photo_directory = directory / "photos"
    photo_directory.mkdir()
    for name, leaf in HALO_LEAVES.items():
        Image.fromarray(leaf.rgb).save(photo_directory / name)
    pair = np.hstack([leaf.rgb for leaf in PAIR_LEAVES])
    Image.fromarray(pair).save(photo_directory / "pair.png")
    open_real_photo("classes/coffee-leaves/phoma/*").save(photo_directory / "coffee.jpg")
    open_real_photo("severity/rice/images/*").resize(NARROW_SIZE).save(photo_directory / "rice.jpg")
    (photo_directory / "text.jpg").write_text("not a photo")
    measure_severity(photo_directory, directory / "results", workers=1)
    return directory


@pytest.fixture
def results(prepared_directory, tmp_path):
    """Return a copy of the prepared results, beside a copy of their photos."""
    return shutil.copytree(prepared_directory, tmp_path / "copy") / "results"


@pytest.fixture
def page(results, start_viewer, open_tab):
    return open_tab(start_viewer(results))


def read_rows(results, name, table="severity"):
    return pd.read_csv(results / f"{table}.csv").query("file == @name")


def open_photo(page, name):
    page.locator(".tile", has_text=name).click()
    page.wait_for_selector("#inspector[aria-busy=false]")


def list_tile_names(page):
    return page.locator(".tile .name").all_inner_texts()


def read_severity(page):
    expect(page.locator("#save-state")).not_to_have_text("Saving…")
    return float(page.inner_text("#severity").removesuffix("%"))


def find_innermost_point(leaf, tissue):
    distances = compute_distance_transform(leaf.tissue == tissue)
    return np.unravel_index(distances.argmax(), distances.shape)[::-1]


def read_stage_pixel(page, point):
    [position] = convert_to_screen(page, [point])
    script = """(canvas, [x, y]) => {
        const {left, top} = canvas.getBoundingClientRect();
        return [...canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data];
    }"""
    return np.array(page.locator(".stage > canvas").evaluate(script, position)[:3])


def test_looking_at_the_gallery_and_at_one_photo(page, results):
    assert list_tile_names(page)[0] == "text.jpg"
    page.select_option("#filter", label="Status: unreadable (1)")
    assert list_tile_names(page) == ["text.jpg"]
    page.select_option("#filter", index=0)
    page.fill("#search", "HALO onerror")
    assert list_tile_names(page) == [MARKUP_NAME]

    open_photo(page, "onerror")
    leaf = HALO_LEAVES[MARKUP_NAME]
    x, y = find_innermost_point(leaf, Tissue.NECROTIC)
    assert abs(read_stage_pixel(page, (x, y)) - leaf.rgb[y, x]).max() > 50
    page.keyboard.press("o")
    assert abs(read_stage_pixel(page, (x, y)) - leaf.rgb[y, x]).max() < 25
    drag_on_photo(page, (x, y))
    expect(page.locator("#lesions .picked")).to_have_count(1)

    page.keyboard.press("Escape")
    page.fill("#search", "")
    open_photo(page, "coffee.jpg")
    lesions = read_rows(results, "coffee.jpg", "lesions")
    largest = lesions.loc[lesions["pixels"].idxmax()]
    page.locator("#lesions tr").first.click()
    center = (largest["x"] + largest["width"] / 2, largest["y"] + largest["height"] / 2)
    box = page.locator(".stage").bounding_box()
    expected_position = [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]
    assert convert_to_screen(page, [center])[0] == pytest.approx(expected_position, abs=2)

    page.go_back()
    open_photo(page, "rice.jpg")
    (start_x, _), (end_x, _) = convert_to_screen(page, [(0, 0), (0, NARROW_SIZE[1])])
    assert end_x - start_x > 1.8 * box["width"]  # turned, and folded into rows
    page.keyboard.press("a")
    expect(page.locator(".zoom-level")).to_have_text("100%")
    expect(page.locator(".stage > canvas")).to_have_attribute("data-image-width", "256")
    page.locator("#parts").get_by_text("chlorotic", exact=True).hover()
    expect(page.locator("#tooltip")).to_contain_text("Yellowed")


def test_painting_segments_and_undo_reach_the_tables_and_survive_a_rerun(page, results):
    leaf = HALO_LEAVES["halo.png"]
    point = find_innermost_point(leaf, Tissue.HEALTHY)
    open_photo(page, "halo.png")
    measured = read_severity(page)
    page.keyboard.press("1")
    drag_on_photo(page, point, np.add(point, (20, 0)))
    painted = read_severity(page)
    assert painted > measured
    page.keyboard.press("Control+z")
    assert read_severity(page) == measured
    page.keyboard.press("Control+y")
    assert read_severity(page) == painted
    drag_on_photo(page, (477, 3))
    expect(page.locator("#message")).to_contain_text("It lies on no leaf")

    page.keyboard.press("s")
    page.keyboard.press("5")
    expect(page.locator("#hint")).to_contain_text("Click a segment")
    drag_on_photo(page, find_innermost_point(leaf, Tissue.CHLOROTIC))
    corrected = read_severity(page)
    assert corrected < painted - 1
    wait_until_saved(page)
    row = read_rows(results, "halo.png").iloc[0]
    assert row["severity_percent"] == pytest.approx(corrected, abs=0.051)
    assert row["measured_percent"] == pytest.approx(measured, abs=0.051)
    assert row["severity_source"] == "user"

    (results / "masks/halo.png.png").unlink()  # so that the photo is measured again
    result = measure_severity(results.parent / "photos", results, workers=1)
    assert read_rows(results, "halo.png").iloc[0].equals(row)
    assert result.mask("halo.png")[point[::-1]] == 2


def test_leaves_are_joined_split_excluded_and_rated(page, results):
    rows = page.locator("#leaves tr")
    open_photo(page, "pair.png")
    page.keyboard.press("j")
    drag_on_photo(page, (160, 120), (480, 120))
    expect(rows).to_have_count(1)
    page.click("#undo")
    expect(rows).to_have_count(2)
    page.keyboard.press("c")
    drag_on_photo(page, (160, 2), (160, 238))
    expect(rows).to_have_count(3)
    page.get_by_label("Exclude leaf 1").check()
    page.get_by_label("Figure of leaf 3").fill("7,5")
    page.keyboard.press("Enter")
    wait_until_saved(page)
    leaves = read_rows(results, "pair.png", "leaves")
    assert leaves["status"].tolist() == ["excluded", "ok", "ok"]
    assert leaves["severity_percent"].iloc[2] == 7.5
    included = leaves.iloc[1:]
    expected = np.average(included["severity_percent"], weights=included["organ_pixels"])
    assert read_severity(page) == pytest.approx(expected, abs=0.051)


def test_two_tabs_keep_and_show_each_others_changes(page, open_tab, results):
    other_page = open_tab(page.url)
    for tab in (page, other_page):
        open_photo(tab, "halo.png")
    page.fill("#figure", "750")
    page.press("#figure", "Enter")
    expect(page.locator("#figure:invalid")).to_have_count(1)
    page.fill("#figure", "7,5")
    other_page.fill("#note", '=1+1, "torn"')
    for tab, x in ((page, 200), (other_page, 280)):
        tab.keyboard.press("Enter")
        tab.keyboard.press("b")
        drag_on_photo(tab, (x, 180))
    for tab in (page, other_page):
        expect(tab.locator("#edit-count")).to_have_text("2 corrections")
        expect(tab.locator("#figure")).to_have_value("7.5")
        expect(tab.locator("#note")).to_have_value('=1+1, "torn"')
    wait_until_saved(other_page)
    row = read_rows(results, "halo.png").iloc[0]
    assert row["severity_percent"] == 7.5
    assert row["note"] == '\'=1+1, "torn"'


def test_a_killed_server_loses_nothing_that_was_saved(results, start_viewer, open_tab):
    command = [sys.executable, "-m", "leafscout", "view", results]
    environment = {**os.environ, "BROWSER": "true"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            page = open_tab(re.search(r"http://\S+", server.stderr.readline())[0])
            open_photo(page, "pair.png")
            page.get_by_label("Exclude leaf 2").check()
            expected = read_severity(page)
        finally:
            server.kill()
    page.keyboard.press("x")
    expect(page.locator("#message")).to_contain_text("That change was not saved")
    expect(page.locator("#problem")).to_contain_text("leafscout has stopped")
    expect(page.locator("#exclude")).not_to_be_checked()

    wait_until_saved(open_tab(start_viewer(results)))
    row = read_rows(results, "pair.png").iloc[0]
    assert row["severity_percent"] == pytest.approx(expected, abs=0.051)
    assert row["organ_count"] == 1


def test_earlier_verdicts_are_taken_over_and_a_blocked_table_is_written_later(
    results, start_viewer, open_tab, tmp_path
):
    (results / "review.csv").write_text("file,excluded,rater\ncoffee,yes,Z\n")
    (tmp_path / "saved.csv").write_text("file,severity_percent\nrice.jpg,12.5\n")
    with (results / "leaves.csv").open("a") as file:
        file.write("my own row\n")
    page = open_tab(start_viewer(results))
    page.set_input_files("#import-file", tmp_path / "saved.csv")
    expect(page.locator(".tile", has_text="rice.jpg")).to_contain_text("12.5%")
    expect(page.locator("#problem")).to_contain_text("leaves.csv was modified")
    open_photo(page, "coffee.jpg")
    expect(page.locator("#severity")).to_have_text("excluded")
    page.keyboard.press("x")
    (results / "leaves.csv").rename(tmp_path / "mine.csv")
    wait_until_saved(page)
    assert read_rows(results, "coffee.jpg")["status"].tolist() == ["ok"]
    assert read_rows(results, "rice.jpg")["severity_percent"].tolist() == [12.5]
    assert "Z" in (results / "review.csv").read_text()


def test_teaching_previews_the_effect_and_then_measures_again(results, start_viewer, open_tab):
    for name in ("coffee.jpg", "rice.jpg", "pair.png"):
        (results.parent / "photos" / name).unlink()
    measure_severity(results.parent / "photos", results, scale=10, workers=1)
    page = open_tab(start_viewer(results))
    page.click("#gallery-teach")
    expect(page.locator("#message")).to_contain_text("too little to teach from")
    open_photo(page, "halo.png")
    page.keyboard.press("s")
    page.keyboard.press("5")
    expect(page.locator("#hint")).to_contain_text("Click a segment")
    drag_on_photo(page, find_innermost_point(HALO_LEAVES["halo.png"], Tissue.CHLOROTIC))
    page.click("#inspector-teach")
    card = page.locator(".change")
    expect(card).to_contain_text(MARKUP_NAME)
    expect(card.locator("img")).to_have_count(2)
    before, after = (float(text[:-1]) for text in card.locator("figcaption b").all_inner_texts())
    assert after < before - 5
    name = f"./{MARKUP_NAME}"
    assert read_rows(results, name)["severity_percent"].item() == pytest.approx(before, abs=0.051)

    page.click("#apply")
    expect(page.locator(".tile", has_text="onerror")).to_contain_text(f"{after}%")
    row = read_rows(results, name).iloc[0]
    assert row["severity_percent"] == pytest.approx(after, abs=0.051)
    assert row["pixels_per_mm"] == 10
    assert (results / "corrections/profile.json").exists()


def save_released_marks(marks_directory, photo_path, marks):
    """Store `marks` and a copy of the photo as the teaching page of release 0.2 did."""
    name = f"{compute_file_digest(photo_path)}.png"
    metadata = PngInfo()
    metadata.add_itxt("Title", photo_path.name)
    for subdirectory, image in [
        ("photos", Image.open(photo_path)),
        ("masks", Image.fromarray(marks)),
    ]:
        (marks_directory / subdirectory).mkdir(parents=True)
        image.save(marks_directory / subdirectory / name, pnginfo=metadata)
    (marks_directory / ".leafscout-output").touch()


def test_teach_continues_from_released_marks_and_from_its_own(
    prepared_directory, open_tab, tmp_path
):
    photo_path = shutil.copy(prepared_directory / "photos" / MARKUP_NAME, tmp_path / "new.png")
    marks = np.where(HALO_LEAVES["halo.png"].tissue == Tissue.CHLOROTIC, 1, 255).astype(np.uint8)
    profile_path = tmp_path / "rust.json"
    save_released_marks(tmp_path / "rust.json.marks", prepared_directory / "photos/halo.png", marks)

    def run_session(photos, action):
        urls = queue.Queue()
        executor = ThreadPoolExecutor()
        future = executor.submit(teach_profile, photos, profile_path, workers=1, on_page=urls.put)
        page = open_tab(urls.get(timeout=TIMEOUT_SECONDS))
        try:
            action(page)
        finally:
            if page.is_visible("#quit"):
                page.click("#quit")
                page.wait_for_selector("#farewell")
        return future

    def mark_and_quit(page):
        open_photo(page, "new.png")
        page.keyboard.press("1")
        drag_on_photo(page, find_innermost_point(HALO_LEAVES[MARKUP_NAME], Tissue.NECROTIC))

    def save_profile(page):
        page.click("#gallery-teach")
        page.get_by_text("Save profile and finish").click()
        expect(page.locator("#farewell")).to_contain_text("rust.json")

    assert "marks are kept" in str(run_session(photo_path, mark_and_quit).exception())
    photo_path.unlink()
    result = run_session(np.zeros((20, 20, 3), np.uint8), save_profile).result()
    assert sorted(result.photos["file"]) == ["halo.png", "new.png"]
    table = measure_severity(HALO_LEAVES[MARKUP_NAME].rgb, profile=profile_path).photos
    assert table["severity_percent"][0] < 25
