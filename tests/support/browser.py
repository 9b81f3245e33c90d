"""Chromium, and pointer actions on the viewer's stage."""

import re
import shutil
from contextlib import contextmanager

from tests.support.environment import skip_missing_requirement

TIMEOUT_SECONDS = 120
EXTERNAL_URL_PATTERN = re.compile(r"https?://(?!127\.0\.0\.1:)")

_SCREEN_POINTS_SCRIPT = """async (canvas, points) => {
    await new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
    const {left, top} = canvas.getBoundingClientRect();
    const matrix = new DOMMatrix(canvas.dataset.transform);
    return points
        .map(([x, y]) => matrix.transformPoint({x, y}))
        .map((p) => [left + p.x, top + p.y]);
}"""


@contextmanager
def launch_browser():
    from playwright.sync_api import expect, sync_playwright

    chromium_path = shutil.which("chromium") or skip_missing_requirement("no chromium on PATH")
    expect.set_options(timeout=1000 * TIMEOUT_SECONDS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path)
        yield browser
        browser.close()


@contextmanager
def open_checked_page(browser):
    """Yield a page that fails the test on a script error or an external request."""
    script_errors = []
    requested_urls = []
    page = browser.new_page()
    page.set_default_timeout(1000 * TIMEOUT_SECONDS)
    page.on("pageerror", script_errors.append)
    page.on("request", lambda request: requested_urls.append(request.url))
    yield page
    page.close()
    assert script_errors == []
    assert list(filter(EXTERNAL_URL_PATTERN.match, requested_urls)) == []


def convert_to_screen(page, points):
    """Return the position in the window of each (x, y) of the photo on the stage."""
    photo_points = [[float(x), float(y)] for x, y in points]
    return page.locator(".stage > canvas").evaluate(_SCREEN_POINTS_SCRIPT, photo_points)


def drag_on_photo(page, *points):
    """Drag through `points` of the photo on the stage. One point gives a click."""
    first_position, *other_positions = convert_to_screen(page, points)
    page.mouse.move(*first_position)
    page.mouse.down()
    for position in other_positions:
        page.mouse.move(*position, steps=2)
    page.mouse.up()


def wait_until_saved(page):
    """Wait until the page's edits are stored, and the tables are written."""
    page.locator("#save-state").get_by_text("Saved", exact=True).wait_for()
