"""Run the tutorials on drawn leaves and save their screenshots: python -m tools.docs.screenshots.

This needs the `service` extra, the `test` dependency group, and `chromium` on PATH.
"""

import io
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urljoin

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from tools.docs.sample_data import write_sample_data

IMAGE_DIRECTORY = Path(__file__).resolve().parents[2] / "docs" / "images"
LEAFSCOUT = (sys.executable, "-m", "leafscout")
COMMANDS = (
    "severity photos --out results --workers 1",
    "trial results --design design.csv --out trial",
    "monitor camera --out monitoring",
)
REPORT_DIRECTORIES = {"severity": "results", "trial": "trial", "monitor": "monitoring"}
VIEWPORT_WIDTH = 1200
VIEWPORT_HEIGHTS = {"severity": 800, "trial": 800, "monitor": 1250, "service": 800}
TIMEOUT_SECONDS = 300
WEBP_QUALITY = 80
# The service's own variables would point the example at a real database or bucket.
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith("LEAFSCOUT_")
}


def run_command(command: str, directory: Path) -> None:
    """Run the leafscout `command` in `directory`."""
    subprocess.run([*LEAFSCOUT, *command.split()], cwd=directory, env=ENVIRONMENT, check=True)


def save_screenshot(page: Page, name: str) -> None:
    """Save the viewport of `page` as ``<name>.webp``."""
    page.set_viewport_size({"width": VIEWPORT_WIDTH, "height": VIEWPORT_HEIGHTS[name]})
    page.wait_for_load_state("networkidle")
    image = Image.open(io.BytesIO(page.screenshot()))
    image.save(IMAGE_DIRECTORY / f"{name}.webp", quality=WEBP_QUALITY)


@contextmanager
def start_service(directory: Path) -> Iterator[str]:
    """Run a new service on a free loopback port, and yield the administrator's link."""
    command = [*LEAFSCOUT, "serve", "--port", "0"]
    with subprocess.Popen(
        command, cwd=directory, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            for line in process.stderr or ():
                if match := re.search(r"one-time link: (\S+)", line):
                    yield match[1]
                    return
                print(line, end="", file=sys.stderr)
            raise RuntimeError("leafscout serve exited before it printed a link.")
        finally:
            process.terminate()


def click_and_wait(page: Page, selector: str) -> None:
    """Click the first element that matches `selector`, and wait for the next page."""
    with page.expect_navigation():
        page.locator(selector).first.click()


def capture_service(page: Page, directory: Path) -> None:
    """Create the administrator, import the roster, file a report, and capture its page."""
    with start_service(directory) as link:
        page.goto(link)
        page.fill("[name=name]", "Expert 1")
        page.fill("[name=username]", "expert1")
        password = secrets.token_urlsafe()
        for field in page.locator("[type=password]").all():
            field.fill(password)
        click_and_wait(page, "button:text('Start')")
        run_command("service import-farmers members.csv", directory)
        click_and_wait(page, "nav a:has-text('People')")
        click_and_wait(page, "a:has-text('Farmer 1')")
        click_and_wait(page, "a:has-text('Pest or disease')")
        page.set_input_files("[name=photos]", directory / "photos/2026-06-08/101.jpg")
        page.fill("[name=note]", "Brown spots on the lower leaves since last week.")
        click_and_wait(page, "button:has-text('Send')")
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while page.request.get(urljoin(link, "/healthz")).json()["jobs"]:
            if time.monotonic() > deadline:
                raise TimeoutError(f"The report was not analysed in {TIMEOUT_SECONDS} s.")
            time.sleep(1)
        page.reload()
        page.click("[data-overlay]")
        save_screenshot(page, "service")


def main() -> None:
    """Write all screenshots into ``docs/images``."""
    with TemporaryDirectory() as temporary_path, sync_playwright() as playwright:
        directory = Path(temporary_path)
        write_sample_data(directory)
        for command in COMMANDS:
            run_command(command, directory)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        for name, report_directory in REPORT_DIRECTORIES.items():
            page.goto((directory / report_directory / "report.html").as_uri())
            save_screenshot(page, name)
        capture_service(page, directory)


if __name__ == "__main__":
    main()
