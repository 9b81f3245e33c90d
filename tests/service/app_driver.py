"""A Playwright driver for the phone app, and a proxy that injects network faults."""

import json
import os
import shutil
import threading
from contextlib import closing, suppress
from enum import Enum, auto
from http import HTTPStatus
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import expect

AXE_SCRIPT_PATH = Path(__file__).parents[2] / "app/node_modules/axe-core/axe.min.js"
SCREENSHOT_DIRECTORY = os.environ.get("LEAFSCOUT_SCREENSHOTS")
SCREENSHOT_DELAY_MS = 200
VIEWPORT = {"width": 360, "height": 640}
TIMEOUT_MS = 90_000
SHUTDOWN_POLL_SECONDS = 0.05
# Without these request headers, the response has a complete, uncompressed body to modify.
NEGOTIATION_HEADERS = {"accept-encoding", "if-none-match", "if-modified-since"}
WAIT_FOR_DRAFT_SCRIPT = """async (text) => {
  const getResult = (request) =>
    new Promise((resolve) => request.addEventListener("success", () => resolve(request.result)));
  const { name } = (await indexedDB.databases()).find(({ name }) => name !== "leafscout");
  const database = await getResult(indexedDB.open(name));
  const readDrafts = () => getResult(database.transaction("drafts").objectStore("drafts").getAll());
  const deadline = performance.now() + 30_000;
  while (!JSON.stringify(await readDrafts()).includes(text)) {
    if (performance.now() > deadline) throw new Error(`No draft contains ${text}.`);
  }
  database.close();
}"""


class Fault(Enum):
    """What the proxy does to one request."""

    TRUNCATE_REQUEST = auto()  # disconnect halfway through the upload
    DROP_RESPONSE = auto()  # the service handles the request, but the client gets no response
    HANG = auto()  # neither forward the request nor respond
    CAPTIVE_PORTAL = auto()  # respond with 200 and an HTML page
    CONTENT_TOO_LARGE = auto()  # respond with 413 and an HTML page
    CORRUPT_RESPONSE = auto()  # change one byte
    UPDATE_SCRIPT = auto()  # append a comment, like a new version of a script


HTML_STATUS_BY_FAULT = {
    Fault.CAPTIVE_PORTAL: HTTPStatus.OK,
    Fault.CONTENT_TOO_LARGE: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
}


class FaultProxy(ThreadingHTTPServer):
    """A loopback HTTP proxy for the service at `upstream_port`.

    `faults` maps a request prefix, such as "POST /api/join", to a queue with a `Fault` or None for
    each of the next matching requests. `transfers` lists (request, response bytes).
    """

    def __init__(self, upstream_port):
        super().__init__(("127.0.0.1", 0), _ProxyHandler)
        self.upstream_port = upstream_port
        self.is_online = True
        self.faults = {}
        self.is_closed = threading.Event()
        self.transfers = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(
            target=self.serve_forever, args=[SHUTDOWN_POLL_SECONDS], daemon=True
        ).start()

    def __exit__(self, *_):
        self.is_closed.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Ignore errors, because the browser may disconnect at any time."""

    def pop_fault(self, request):
        for prefix, queue in self.faults.items():
            if queue and request.startswith(prefix):
                return queue.pop(0)
        return None

    def count_bytes(self, *prefixes):
        """Sum the response sizes of the requests that start with any of `prefixes`."""
        return sum(size for request, size in self.transfers if request.startswith(prefixes))


class _ProxyHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        proxy = self.server
        if not proxy.is_online:
            return
        request = f"{self.command} {self.path}"
        fault = proxy.pop_fault(request)
        body_length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(body_length // 2 if fault is Fault.TRUNCATE_REQUEST else body_length)
        if fault is Fault.HANG:
            proxy.is_closed.wait()
            return
        if fault in HTML_STATUS_BY_FAULT:
            status = HTML_STATUS_BY_FAULT[fault]
            self.write_response(status, [("Content-Type", "text/html")], b"<h1>Hotspot</h1>")
            return

        headers = {
            name: value
            for name, value in self.headers.items()
            if fault is None or name.lower() not in NEGOTIATION_HEADERS
        }
        with closing(HTTPConnection("127.0.0.1", proxy.upstream_port)) as connection:
            connection.request(self.command, self.path, body or None, headers)
            if fault is Fault.TRUNCATE_REQUEST:
                return
            response = connection.getresponse()
            content = response.read()
        proxy.transfers.append((request, len(content) + len(str(response.headers))))

        if fault is Fault.CORRUPT_RESPONSE:
            content = b"?" + content[1:]
        if fault is Fault.UPDATE_SCRIPT:
            content += b"// updated"
        if fault is not Fault.DROP_RESPONSE:
            self.write_response(response.status, response.getheaders(), content)

    def do_POST(self):
        self.do_GET()

    def write_response(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers:  # pairs, because Set-Cookie repeats
            if name.lower() != "content-length":
                self.send_header(name, value)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class AppDriver:
    """Chromium emulating a small phone, with a profile that persists across restarts.

    `errors` collects uncaught exceptions, CSP violations and requests to other origins.
    """

    def __init__(self, playwright, profile_directory, proxy):
        self.playwright = playwright
        self.profile_directory = profile_directory
        self.proxy = proxy
        self.context = None
        self.page = None
        self.errors = []
        self.dialog_messages = []

    def start_browser(self):
        self.context = self.playwright.chromium.launch_persistent_context(
            self.profile_directory,
            executable_path=shutil.which("chromium"),
            viewport=VIEWPORT,
            locale="en-GB",
            is_mobile=True,
            has_touch=True,
            timezone_id="UTC",
            base_url=self.proxy.url,
            args=["--disable-gpu"],
        )
        self.context.set_default_timeout(TIMEOUT_MS)
        self.context.on("weberror", lambda web_error: self.errors.append(web_error.error))
        self.context.on("console", self._record_csp_violation)
        self.context.on("request", self._record_cross_origin_request)
        self.context.on("dialog", self._accept_dialog)
        self.page = self.context.pages[0]
        self.set_online(self.proxy.is_online)

    def _accept_dialog(self, dialog):
        self.dialog_messages.append(dialog.message)
        dialog.accept()

    def _record_csp_violation(self, message):
        if "Security Policy" in message.text:
            self.errors.append(message.text)

    def _record_cross_origin_request(self, request):
        if self.proxy.url not in request.url:
            self.errors.append(request.url)

    def stop_browser(self):
        with suppress(Exception):
            self.context.close()

    def set_online(self, is_online):
        self.proxy.is_online = is_online
        self.context.set_offline(not is_online)

    def open_route(self, route=""):
        self.page.goto(f"/app/#{route}")

    def expect_text(self, text, selector="main"):
        expect(self.page.locator(selector)).to_contain_text(text, timeout=TIMEOUT_MS)

    def expect_no_text(self, text):
        expect(self.page.locator("main")).not_to_contain_text(text, timeout=TIMEOUT_MS)

    def get_text(self):
        return self.page.locator("body").inner_text()

    def tap_text(self, text):
        self.page.get_by_text(text, exact=True).last.tap()

    def wait_for_home_screen(self):
        self.page.locator(".report-kind").first.wait_for()

    def redeem_invitation(self, code):
        """Join through the invitation's link, and wait until the app's files are cached."""
        self.page.goto(f"/join/{code}")
        self.page.locator(".action-bar button").tap()
        self.wait_for_home_screen()
        self.page.evaluate("navigator.serviceWorker.ready.then(() => {})")

    def wait_for_draft(self, text):
        """Wait until a stored draft's fields contain `text`."""
        self.page.evaluate(WAIT_FOR_DRAFT_SCRIPT, text)

    def add_photos(self, *files):
        thumbnails = self.page.locator(".photos img")
        camera_input = self.page.locator("[capture]:enabled")
        camera_input.wait_for()
        for expected_count, file in enumerate(files, thumbnails.count() + 1):
            camera_input.set_input_files(file)
            expect(thumbnails).to_have_count(expected_count, timeout=TIMEOUT_MS)

    def submit_form(self):
        self.page.locator("[type=submit]").tap()
        self.page.wait_for_url("**/#reports/saved")

    def submit_problem_report(self, note, *files):
        self.open_route("new/problem")
        self.add_photos(*files)
        self.page.fill("[name=note]", note)
        self.submit_form()

    def check_screen(self, screen_name):
        """Assert that the screen fits the viewport's width and, in English, passes axe-core."""
        language = self.page.locator("html").get_attribute("lang")
        content_width = self.page.evaluate("document.documentElement.scrollWidth")
        assert content_width <= VIEWPORT["width"], screen_name
        if SCREENSHOT_DIRECTORY:
            self._save_screenshot(Path(SCREENSHOT_DIRECTORY, f"app-{language}-{screen_name}.png"))
        if language == "en":
            violations = self._find_accessibility_violations()
            assert not violations, screen_name + json.dumps(violations, indent=1)

    def _save_screenshot(self, path):
        self.page.wait_for_timeout(SCREENSHOT_DELAY_MS)
        content_height = self.page.evaluate("document.documentElement.scrollHeight")
        self.page.set_viewport_size({**VIEWPORT, "height": content_height})
        self.page.screenshot(path=path)
        self.page.set_viewport_size(VIEWPORT)

    def _find_accessibility_violations(self):
        if not self.page.evaluate("'axe' in self"):
            self.page.evaluate(AXE_SCRIPT_PATH.read_text(encoding="utf-8"))
        return self.page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
