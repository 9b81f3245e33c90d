"""One browser for all tests of the viewer, and viewers that run on a thread."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from leafscout import view_results
from tests.support.browser import TIMEOUT_SECONDS, launch_browser, open_checked_page


@pytest.fixture(scope="package")
def browser():
    with launch_browser() as browser:
        yield browser


@pytest.fixture
def open_tab(browser):
    """Return a function that opens a tab on a viewer's URL, and waits for its view."""
    with ExitStack() as stack:

        def open_url(url):
            page = stack.enter_context(open_checked_page(browser))
            page.goto(url)
            page.wait_for_selector("body[data-kind]")
            return page

        yield open_url


@pytest.fixture
def start_viewer():
    """Return a function that serves a results directory, or the start page, and returns the URL."""
    stop = threading.Event()
    futures = []
    with ThreadPoolExecutor() as executor:

        def serve_directory(directory=None):
            urls = queue.Queue()
            future = executor.submit(
                view_results, directory, workers=1, on_page=urls.put, stop=stop
            )
            future.add_done_callback(lambda _: urls.put(None))
            futures.append(future)
            return urls.get(timeout=TIMEOUT_SECONDS) or future.result()

        yield serve_directory
        stop.set()
    for future in futures:
        future.result()
