"""Upload from retrying clients while a temporary service and its workers are killed and restarted.

The exit status is 1 if any report is lost, duplicated or left unanalysed.
"""

import argparse
import io
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import requests
from PIL import Image

from tools.benchmarks.common import print_table
from tools.benchmarks.service_common import (
    DATABASE_NAME,
    PhoneClient,
    create_farmers,
    create_service,
)
from tools.datasets import catalog

DATASETS = ("citrus-leaves", "coffee-leaves", "tea-leaves")
CLIENT_COUNT = 20
MAX_SIDE_PX = 128  # small photos keep the analysis short
LOST_RESPONSE_PROBABILITY = 0.1
RETRY_DELAY_SECONDS = 0.5
UPLOAD_KILL_INTERVAL_SECONDS = (3, 12)  # minimum and maximum
ANALYSIS_KILL_INTERVAL_SECONDS = (35, 70)
ANALYSIS_TIMEOUT_SECONDS = 600
SERVER_KILLS_PER_WORKER_KILL = 3


def generate_photos(photo_count):
    """Return `photo_count` distinct small JPEG files, as bytes by report key."""
    paths = [
        path for name in DATASETS for path in catalog.list_photos(f"classes/{name}", split="all")
    ]
    photo_by_key = {}
    for index in range(photo_count):
        buffer = io.BytesIO()
        with Image.open(paths[index % len(paths)]) as image:
            image.thumbnail((MAX_SIDE_PX, MAX_SIDE_PX))
            image.convert("RGB").save(buffer, "JPEG", comment=str(index))
        photo_by_key[f"upload-{index}"] = buffer.getvalue()
    return photo_by_key


def upload_with_retries(phone, uploads):
    """Send each (key, photo) until acknowledged; return report IDs by key, and outcome counts."""
    report_id_by_key = {}
    outcome_counts = Counter()
    rng = random.Random(phone.plot_id)
    for key, photo_bytes in uploads:
        while True:
            try:
                response = phone.upload_report(key, photo_bytes)
            except requests.HTTPError:
                raise
            except requests.RequestException:
                outcome_counts["connection error"] += 1
                time.sleep(RETRY_DELAY_SECONDS)
                continue
            outcome_counts[response.status_code] += 1
            report_id = response.json()["id"]
            if report_id_by_key.setdefault(key, report_id) != report_id:
                raise RuntimeError(f"Retrying key {key!r} created a second report, {report_id}.")
            if rng.random() > LOST_RESPONSE_PROBABILITY:
                break
    return report_id_by_key, outcome_counts


def kill_repeatedly(service, is_busy, interval_range_seconds):
    """Kill the whole service, or only its workers, while `is_busy()`; return the kill counts."""
    kill_counts = Counter()
    rng = random.Random(0)
    while True:
        time.sleep(rng.uniform(*interval_range_seconds))
        if not is_busy():
            return kill_counts
        includes_server = (
            kill_counts["server"] <= kill_counts["workers"] * SERVER_KILLS_PER_WORKER_KILL
        )
        service.kill(server=includes_server)
        kill_counts["server" if includes_server else "workers"] += 1
        if includes_server:
            service.start("--workers", "2")


def verify_uploads(report_id_by_key, photo_by_key):
    """Return the counts of acknowledged, lost, duplicated and analysed reports."""
    from django.core.files.storage import default_storage

    from leafscout.service.models import Photo, Report

    key_counts = Counter(Report.objects.values_list("key", flat=True))
    stored_photos = {
        (photo.report.key, photo.report_id): photo
        for photo in Photo.objects.select_related("report")
    }
    intact_count = 0
    for key, report_id in report_id_by_key.items():
        if photo := stored_photos.get((key, report_id)):
            with default_storage.open(photo.file) as file:
                if file.read() == photo_by_key[key]:
                    intact_count += 1
    return {
        "acknowledged": len(report_id_by_key),
        "lost": len(report_id_by_key) - intact_count,
        "duplicated": key_counts.total()
        - len(key_counts)
        + Photo.objects.count()
        - len(stored_photos),
        "analysed": Report.objects.filter(status="done").count(),
    }


def main():
    """Print the outcome of the uploads, and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("uploads", nargs="?", type=int, default=2000, help="the number of reports")
    photo_by_key = generate_photos(parser.parse_args().uploads)
    with create_service() as service, ThreadPoolExecutor(CLIENT_COUNT) as executor:
        from leafscout.service.models import Report

        phones = [PhoneClient(service, plot) for plot in create_farmers(CLIENT_COUNT)[0]]
        service.start("--workers", "2")
        uploads = list(photo_by_key.items())
        futures = [
            executor.submit(upload_with_retries, phone, uploads[index::CLIENT_COUNT])
            for index, phone in enumerate(phones)
        ]
        kill_counts = kill_repeatedly(
            service,
            lambda: not all(future.done() for future in futures),
            UPLOAD_KILL_INTERVAL_SECONDS,
        )
        kill_counts += kill_repeatedly(
            service, Report.objects.filter(status="waiting").exists, ANALYSIS_KILL_INTERVAL_SECONDS
        )
        service.wait_until_idle(ANALYSIS_TIMEOUT_SECONDS)
        report_id_by_key = {}
        outcome_counts = Counter()
        for future in futures:
            client_report_ids, client_outcome_counts = future.result()
            report_id_by_key |= client_report_ids
            outcome_counts += client_outcome_counts
        row = {
            "database": DATABASE_NAME,
            "server and workers killed": kill_counts["server"],
            "only workers killed": kill_counts["workers"],
            "connection errors": outcome_counts["connection error"],
            "retries recognised": outcome_counts[200],
            **verify_uploads(report_id_by_key, photo_by_key),
        }
        print_table(list(row), [row.values()])
        print(service.log_path.read_text().count("Traceback"), "tracebacks in the log")
    has_failed = row["lost"] or row["duplicated"] or row["analysed"] != len(photo_by_key)
    return 1 if has_failed else 0


if __name__ == "__main__":
    sys.exit(main())
