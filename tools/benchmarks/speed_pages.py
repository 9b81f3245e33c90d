"""Latency of reports in a browser and of uploads to the service."""

import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tools.benchmarks.common import measure_median_seconds, print_table, time_call
from tools.benchmarks.service_common import PhoneClient, create_farmers, create_service
from tools.benchmarks.speed_jobs import time_job

REPORT_JOBS = ("severity", "monitor", "cluster", "train", "tag")
REPORT_INPUTS = ((5000, "small"), (20, "48 MP"))
UPLOAD_INPUTS = ((100, "small"), (20, "12 MP"))
PAGE_LOAD_COUNT = 5
POLL_INTERVAL_SECONDS = 0.1


def format_row(title, seconds, baseline_title, baseline_seconds):
    """Return a table row with both durations in milliseconds."""
    return [title, round(1000 * seconds), baseline_title, round(1000 * baseline_seconds)]


def time_report_loading(workspace, job):
    """Return the seconds that Chromium takes to load the report of each of `REPORT_INPUTS`."""
    from playwright.sync_api import sync_playwright

    durations = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for photo_count, size in REPORT_INPUTS:
            time_job(workspace, job, photo_count, size)
            photo_directory = workspace.prepare_photos(
                photo_count, size, is_series=job == "monitor"
            )
            job_directory = workspace.get_output_path(job, photo_directory).parent
            report_url = next(job_directory.glob("*/report.html")).as_uri()
            durations.append(measure_median_seconds(page.goto, [report_url] * PAGE_LOAD_COUNT))
    return durations


def time_uploads(photo_directory):
    """Return the median seconds to acknowledge a report, and the mean seconds to analyse one."""
    warm_up_path, *paths = sorted(photo_directory.rglob("*.jpg"))
    with create_service() as service:
        plot = create_farmers(1)[0][0]
        phone = PhoneClient(service, plot)

        def upload_photo(path):
            phone.upload_report(path.stem, path.read_bytes())

        service.start()
        upload_photo(warm_up_path)
        service.wait_until_idle()
        start_time = time.perf_counter()
        upload_seconds = statistics.median(time_call(upload_photo, path) for path in paths)
        while plot.reports.filter(status="waiting").exists():
            time.sleep(POLL_INTERVAL_SECONDS)
        return upload_seconds, (time.perf_counter() - start_time) / len(paths)


def call_in_subprocess(function, *arguments):
    """Return the result of `function` from a new process, as a process opens only one service."""
    with ProcessPoolExecutor(1) as executor:
        return executor.submit(function, *arguments).result()


def benchmark_pages(workspace):
    """Print the latencies of reports and uploads."""
    rows = []
    large_count, small_count = (workspace.scale_count(count) for count, _ in REPORT_INPUTS)
    for job in REPORT_JOBS:
        measure = partial(time_report_loading, workspace, job)
        large_seconds, small_seconds = workspace.get_or_measure(f"page {job}", measure)
        title = f"`{job}` report, {large_count:,} photos"
        rows.append(format_row(title, large_seconds, f"{small_count} photos", small_seconds))
    for photo_count, size in UPLOAD_INPUTS:
        measure = partial(
            call_in_subprocess, time_uploads, workspace.prepare_photos(photo_count, size)
        )
        upload_seconds, analysis_seconds = workspace.get_or_measure(f"upload {size}", measure)
        title = f"service: analysing a {size} photo"
        rows.append(format_row(title, analysis_seconds, "its upload", upload_seconds))
    print_table(["page or request", "ms", "compared with", "ms"], rows)


def benchmark_service_pages(workspace):
    """Print the output of `tools.benchmarks.service_pages`."""
    command = [sys.executable, "-m", "tools.benchmarks.service_pages"]
    print(
        workspace.get_or_measure(
            "service pages", partial(subprocess.check_output, command, text=True)
        )
    )
