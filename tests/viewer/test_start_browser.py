"""Starting a job from the page, and following a series, in a browser."""

import shutil

import numpy as np
from playwright.sync_api import expect

from tests.support.camera import draw_frame, save_frames
from tests.support.drawing import save_leaf

# The yellow percentage of the left and of the right leaf in each frame.
TRAY_PERCENTS = [(0, 0), (0, 8), (0, 8), (25, 8), (25, 8), (25, 8)]


def test_a_user_with_no_terminal_measures_photos_and_quits(start_viewer, open_tab, tmp_path):
    save_leaf(tmp_path / "my photos/a.jpg", 20)
    page = open_tab(start_viewer())
    page.fill("#photos", str(tmp_path / "missing"))
    page.click("#run")
    expect(page.locator("#message")).to_contain_text("does not exist")
    page.click("#choose-photos")
    page.get_by_role("button", name="my photos").click()
    expect(page.locator("#chooser-summary")).to_contain_text("1 photo")
    page.click("#chooser-accept")
    expect(page.locator("#output")).to_have_value(str(tmp_path / "my photos-severity"))
    page.click("#run")
    expect(page.locator(".tile")).to_contain_text("a.jpg")
    assert (tmp_path / "my photos-severity/severity.csv").exists()

    shutil.move(tmp_path / "my photos", tmp_path / "moved")
    page.click("#locate")
    page.get_by_role("button", name="Up").click()
    page.get_by_role("button", name="moved").click()
    expect(page.locator("#chooser-summary")).to_contain_text("1 photo")
    with page.expect_navigation():
        page.click("#chooser-accept")
    page.locator(".tile").click()
    expect(page.locator("#photos-missing")).to_be_hidden()
    page.click("#quit")
    expect(page.locator("#farewell")).to_be_visible()


def test_following_a_tray(start_viewer, open_tab, tmp_path):
    frames = [np.hstack([draw_frame(left), draw_frame(right)]) for left, right in TRAY_PERCENTS]
    save_frames(tmp_path / "tray", frames)
    page = open_tab(start_viewer())
    page.fill("#photos", str(tmp_path / "tray"))
    page.get_by_text("What changed, and when?").click()
    page.click("#run")
    leaf_cells = page.locator("#leaves td:first-child")
    expect(leaf_cells).to_have_text(["2", "1"])
    page.select_option("#leaf-order", "worst")
    expect(leaf_cells).to_have_text(["1", "2"])
    expect(page.locator("#events button")).to_have_count(0)
    expect(page.locator("#file")).to_have_text("f5.png")
    last_severity = float(page.inner_text("#severity").removesuffix("%"))

    page.locator("#leaves tr").last.click()
    expect(page.locator("#events button")).to_contain_text("yellowing")
    expect(page.locator("#file")).to_have_text("f3.png")
    page.locator("#chart").click(position={"x": 60, "y": 80})
    expect(page.locator("#file")).to_have_text("f0.png")
    assert float(page.inner_text("#severity").removesuffix("%")) < last_severity - 5
    expect(page.locator(".stage > canvas")).to_have_attribute("data-image-width", "640")
    (tmp_path / "tray/f1.png").unlink()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#caption")).to_have_text("This frame's photo is gone or has changed.")
