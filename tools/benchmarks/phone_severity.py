"""Compare the phone's severity with the server's on test photos, and time it in Chromium.

Each photo is reduced and encoded as the app uploads it. All go through the exported graph in native
ONNX Runtime, and the first BROWSER_PHOTO_COUNT of a shuffled order also through the app, offline.

python -m tools.benchmarks.phone_severity [PHOTO_COUNT] [BROWSER_PHOTO_COUNT]
"""

import os
import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import psutil
from PIL import Image

from leafscout import read_photo
from leafscout.backbones.sessions import create_session
from leafscout.imaging.resizing import downscale_to_area
from leafscout.severity.graph.model import build_severity_graph
from leafscout.severity.measurements.photo import measure_photo
from tools.benchmarks.classifiers import BENCHMARKS, sample_photos
from tools.benchmarks.common import BYTES_PER_MB, print_table

UPLOAD_AREA = 1600 * 1200
UPLOAD_JPEG_QUALITY = 85
MAX_DIFFERENCE_POINTS = 2


def list_test_photos(photo_count):
    """Return `photo_count` random photos of the classifiers' benchmark, off-topic ones included."""
    paths = [path for name, part, _ in BENCHMARKS for path in sample_photos(name, part)]
    return random.Random(0).sample(paths, photo_count)


def prepare_upload(path, output_path):
    """Return `path` if the app would keep its size, or else a reduced copy at `output_path`."""
    rgb = read_photo(path).rgb
    reduced_rgb = downscale_to_area(rgb, UPLOAD_AREA)
    if reduced_rgb is rgb:
        return path
    Image.fromarray(reduced_rgb).save(output_path, quality=UPLOAD_JPEG_QUALITY)
    return output_path


def measure_on_server(path):
    """Return the service's severity of the photo at `path`, or NaN."""
    percent = measure_photo(read_photo(path), fruit_fallback=True).severity_percent
    return np.nan if percent is None else percent


def measure_with_graph(session, path):
    """Return the graph's severity of the photo at `path`, or NaN."""
    return float(session.run(["severity_percent"], {"photo": read_photo(path).rgb[None]})[0])


def print_agreement(phone_percents, server_percents):
    """Print how many photos both sides measured, and how well they agree."""
    has_phone = ~np.isnan(phone_percents)
    has_server = ~np.isnan(server_percents)
    differences = np.abs(np.subtract(phone_percents, server_percents))[has_phone & has_server]
    row = {
        "both measured": len(differences),
        f"within {MAX_DIFFERENCE_POINTS} points": (differences <= MAX_DIFFERENCE_POINTS).sum(),
        "median difference": float(np.median(differences)),
        "largest": float(differences.max()),
        "neither": (~has_phone & ~has_server).sum(),
        "only the phone": (has_phone & ~has_server).sum(),
        "only the server": (~has_phone & has_server).sum(),
    }
    print_table(list(row), [row.values()])


def get_renderer_cpu_seconds():
    """Return the CPU time of the pages and workers of the Chromium that this process started."""
    children = psutil.Process().children(recursive=True)
    renderers = [child for child in children if "--type=renderer" in " ".join(child.cmdline())]
    return sum(sum(renderer.cpu_times()[:2]) for renderer in renderers)


def measure_in_app(phone, path):
    """Add and remove a photo. Return its severity or NaN, and the wall and CPU seconds."""
    start_cpu_seconds = get_renderer_cpu_seconds()
    start_time = time.perf_counter()
    phone.page.locator("[capture]:enabled").set_input_files(path)
    phone.page.locator(".severity[aria-busy=false]").wait_for(state="attached")
    seconds = time.perf_counter() - start_time
    cpu_seconds = get_renderer_cpu_seconds() - start_cpu_seconds
    percents = phone.page.locator(".severity meter").evaluate_all("all => all.map(m => m.value)")
    phone.page.get_by_label("Remove photo 1").tap()
    phone.page.locator(".severity").wait_for(state="detached")
    return (percents or [np.nan])[0], seconds, cpu_seconds


def benchmark_app(paths, directory):
    """Print the app's download size and times, and its agreement with the server on `paths`."""
    from playwright.sync_api import sync_playwright

    from tools.benchmarks.service_common import create_farmers, create_service

    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"  # Playwright runs an event loop
    with create_service() as service:
        from leafscout.service.app.graphs import export_graphs
        from leafscout.service.domain import tokens
        from tests.service.app_driver import AppDriver, FaultProxy

        farmer = create_farmers(1)[0][0].farm.farmer
        export_graphs()
        service.start("--workers", "0")
        with sync_playwright() as playwright, FaultProxy(service.port) as proxy:
            phone = AppDriver(playwright, directory / "profile", proxy)
            phone.start_browser()
            phone.redeem_invitation(tokens.create_invitation(farmer))
            phone.open_route("settings")
            phone.expect_text("It measures the affected area")
            phone.set_online(False)
            phone.open_route("new/problem")
            results = [measure_in_app(phone, path) for path in [paths[0], *paths]]
            phone.stop_browser()
            megabytes = proxy.count_bytes("GET /api/graphs") / BYTES_PER_MB
    percents, seconds, cpu_seconds = zip(*results[1:], strict=True)  # the first is a warm-up
    print_table(
        ["MB without a tagger", "median s", "slowest", "median CPU s", "slowest"],
        [[megabytes, median(seconds), max(seconds), median(cpu_seconds), max(cpu_seconds)]],
    )
    print_agreement(percents, [measure_on_server(path) for path in paths])


def main(photo_count=100, browser_photo_count=10):
    """Run the benchmark and print its tables."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        paths = [
            prepare_upload(path, directory / f"{index}.jpg")
            for index, path in enumerate(list_test_photos(max(photo_count, browser_photo_count)))
        ]
        if photo_count:
            session = create_session(build_severity_graph())
            percents = [measure_with_graph(session, path) for path in paths[:photo_count]]
            print_agreement(percents, [measure_on_server(path) for path in paths[:photo_count]])
        if browser_photo_count:
            benchmark_app(paths[:browser_photo_count], directory)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
