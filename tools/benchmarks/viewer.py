"""Latency of the viewer in Chromium, on the results of 5,000 photos.

Ten real photos are measured, and their records and images are replicated under other names. The
photos are used at their own size, and then enlarged to 12 megapixels.

    python -m tools.benchmarks.viewer DATA_DIRECTORY
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from leafscout import measure_severity
from leafscout.execution.photo_locations import save_photo_locations
from leafscout.io.photos.discovery import PhotoFile
from leafscout.severity.run_settings import load_run, save_run
from tools.benchmarks.common import print_table

PHOTO_COUNT = 5000
# The number of distinct photos, and their size in pixels or None for their own.
INPUTS = {"0.5 MP": (10, None), "12 MP": (2, (4896, 2448))}
LOAD_COUNT = 5
ACTION_COUNT = 10
VIEWING_PAUSE_MS = 1000  # for which the user looks at a photo, or aims the next stroke
VIEWPORT = {"width": 1366, "height": 768}

# These resolve to the milliseconds from an action until the frame that shows its result.
_WAIT_FUNCTION = """const waitUntil = async (condition, start) => {
    do { await new Promise(requestAnimationFrame); } while (!condition());
    return performance.now() - start;
};"""
_FIRST_SCREEN_SCRIPT = f"""{_WAIT_FUNCTION}
window.duration = waitUntil(() => {{
    const thumbnails = [...document.querySelectorAll(".tile .thumbnail")];
    return thumbnails.length && thumbnails.every((thumbnail) => thumbnail.firstChild);
}}, 0);"""
_ACTION_SCRIPT = f"""([type, selector]) => {{
    {_WAIT_FUNCTION}
    const readText = () => document.querySelector(selector).textContent;
    const text = readText();
    window.duration = new Promise((resolve) => addEventListener(type, (event) => {{
        resolve(waitUntil(() => readText() !== text, event.timeStamp));
    }}, {{once: true, capture: true}}));
}}"""


def prepare_results(source_paths, size, directory):
    """Measure `source_paths` at `size`, and replicate their results to `PHOTO_COUNT` photos."""
    photo_directory = directory / "photos"
    results = directory / "results"
    photo_directory.mkdir(parents=True)
    for path in source_paths:
        image = Image.open(path)
        image.resize(size or image.size).save(photo_directory / path.name, quality=92)
    measure_severity(photo_directory, results, workers=1)
    settings, source_records = load_run(results)
    records = list(source_records)
    photos = [PhotoFile(record["file"], photo_directory / record["file"]) for record in records]
    for index in range(len(records), PHOTO_COUNT):
        source = source_records[index % len(source_records)]
        name = f"copy-{index}.jpg"
        paths = [path.replace(source["file"], name) for path in source["pictures"]]
        for source_path, path in zip(source["pictures"], paths, strict=True):
            (results / path).hardlink_to(results / source_path)
        # Another digest keeps a correction from applying to every copy, and the flags keep the
        # measured photos, whose originals match their digests, first in the gallery.
        records.append(source | {"file": name, "digest": f"{index:032x}", "pictures": paths})
        records[-1]["flags"] = ""
    for record in source_records:
        record["flags"] = "blurred"
    save_run(results, settings, records)
    save_photo_locations(results, photos)
    return results


def time_action(page, event_type, selector, action):
    """Return the milliseconds from `action`'s event until the text of `selector` has changed."""
    page.wait_for_timeout(VIEWING_PAUSE_MS)
    page.evaluate(_ACTION_SCRIPT, [event_type, selector])
    action()
    return page.evaluate("window.duration")


def paint_stroke(page, index):
    """Drag the brush over 60 screen pixels near the middle of the stage."""
    box = page.locator(".stage").bounding_box()
    x = box["x"] + box["width"] / 2
    y = box["y"] + box["height"] / 2 + 8 * (index - ACTION_COUNT / 2)
    page.mouse.move(x - 30, y)
    page.mouse.down()
    page.mouse.move(x + 30, y, steps=5)
    page.mouse.up()


def measure_latencies(browser, results):
    """Return the durations of each action in milliseconds, by its title."""
    command = [sys.executable, "-m", "leafscout", "view", results]
    start_time = time.perf_counter()
    environment = {**os.environ, "BROWSER": "true"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            url = re.search(r"http://\S+", server.stderr.readline())[0]
            durations = {"starting the command": [1000 * (time.perf_counter() - start_time)]}
            durations["the first screen, with all its photos"] = loads = []
            for _ in range(LOAD_COUNT):
                page = browser.new_page(viewport=VIEWPORT)  # with an empty cache
                page.add_init_script(_FIRST_SCREEN_SCRIPT)
                page.goto(url)
                loads.append(page.evaluate("window.duration"))
                if len(loads) < LOAD_COUNT:
                    page.close()
            page.locator(".tile").first.click()
            page.wait_for_selector("#inspector[aria-busy=false]")
            durations["the next photo"] = [
                time_action(page, "keydown", "#position", lambda: page.keyboard.press("ArrowRight"))
                for _ in range(ACTION_COUNT)
            ]
            page.keyboard.press("Escape")
            page.locator(".tile").first.click()
            page.wait_for_selector("#inspector[aria-busy=false]")
            page.keyboard.press("1")
            durations["a stroke's result"] = [
                time_action(page, "pointerup", "#edit-count", lambda i=index: paint_stroke(page, i))
                for index in range(ACTION_COUNT)
            ]
            start_time = time.perf_counter()
            page.locator("#save-state").get_by_text("Saved", exact=True).wait_for(timeout=0)
            durations["the tables, after the last stroke"] = [
                1000 * (time.perf_counter() - start_time)
            ]
            page.click("#quit")
            page.wait_for_selector("#farewell")
            page.close()
            server.wait()
        finally:
            server.kill()
    return durations


def main():
    """Print the median and the longest duration of each action."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory with severity/coffee/images")
    parser.add_argument("--size", choices=INPUTS, action="append", help="by default, all")
    arguments = parser.parse_args()
    source_paths = sorted((arguments.data / "severity/coffee/images").glob("*.jpg"))
    rows = []
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for title in arguments.size or INPUTS:
            source_count, size = INPUTS[title]
            results = prepare_results(source_paths[:source_count], size, Path(directory, title))
            rows += [
                [title, action, round(statistics.median(durations)), round(max(durations))]
                for action, durations in measure_latencies(browser, results).items()
            ]
    print_table(["photos", "action", "median, ms", "longest, ms"], rows)


if __name__ == "__main__":
    main()
