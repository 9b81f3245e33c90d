"""Benchmark the service's page latency over HTTP, with 10,000 and with 100,000 reports.

Both databases have 500 farmers, 5 experts and one year of dates, so each plot and week has ten
times as many reports in the larger. A fifth of the reports are in the queue.
"""

import argparse
import itertools
import multiprocessing
import random
import statistics
from datetime import timedelta

from tools.benchmarks.common import print_table, time_call
from tools.benchmarks.service_common import (
    DATABASE_NAME,
    create_browser_session,
    create_farmers,
    create_service,
)

REPORT_COUNTS = (10_000, 100_000)
FARMER_COUNT = 500
EXPERT_COUNT = 5
INSERT_BATCH_SIZE = 5000
REQUESTS_PER_PAGE = 25
PROBLEMS = ("rust", "blight", "leaf miner", "red spot", "healthy", "")


def generate_report(index, plot, rng):
    """Return an unsaved, analysed report for `plot`, with random contents."""
    from django.utils import timezone

    from leafscout.service.domain.triage import get_week_start
    from leafscout.service.models import Report

    taken = timezone.now() - timedelta(days=rng.uniform(0, 365))
    kind = rng.choices(["problem", "growth", "input"], [7, 2, 1])[0]
    problem = rng.choice(PROBLEMS) if kind == "problem" else ""
    state = rng.choices(["open", "answered", "closed"], [1, 1, 3])[0]
    return Report(
        farmer_id=plot.farm.farmer_id,
        plot=plot,
        key=str(index),
        kind=kind,
        crop=plot.crop,
        taken=taken,
        state=state,
        status="done",
        category=f"{plot.crop} leaves",
        problem=problem,
        confirmed=bool(problem) and state != "open",
        confidence=rng.random(),
        severity=rng.expovariate(0.1) % 100,
        priority=rng.randrange(100),
        week=get_week_start(taken.date()) if kind == "problem" and problem != "healthy" else None,
    )


def populate_database(report_count, plots, expert):
    """Insert `report_count` reports, with their photos, advisories and input records."""
    from leafscout.service.models import Advisory, InputRecord, Photo, Product, Report

    rng = random.Random(0)
    for crop in {plot.crop for plot in plots}:
        Product.objects.create(name="copper", crop=crop, ingredient="copper", interval_days=14)
    for indices in itertools.batched(range(report_count), INSERT_BATCH_SIZE, strict=False):
        reports = Report.objects.bulk_create(
            generate_report(index, rng.choice(plots), rng) for index in indices
        )
        Photo.objects.bulk_create(
            Photo(
                report=report,
                status="done",
                digest=report.key,
                signature=bytes(768),
                category=report.category,
                label=report.problem if report.confirmed else "",
                pictures=["thumbnail"],
                severity=report.severity,
            )
            for report in reports
        )
        Advisory.objects.bulk_create(
            Advisory(
                plot=report.plot,
                report=report,
                author=expert,
                key=report.key,
                text="Prune.",
                sent=report.taken,
            )
            for report in reports
            if report.state == "answered"
        )
        InputRecord.objects.bulk_create(
            InputRecord(
                plot=report.plot,
                report=report,
                crop=report.crop,
                date=report.taken.date(),
                product="copper",
            )
            for report in reports
            if report.kind == "input"
        )


def run_service(report_count, pipe):
    """Serve a populated database, send (session, URL) by (page, role), and wait for a message."""
    with create_service() as service:
        from django.db import connection

        from leafscout.service.models import User

        plots, experts = create_farmers(FARMER_COUNT, EXPERT_COUNT)
        populate_database(report_count, plots, experts[0])
        if connection.vendor == "postgresql":  # as autovacuum does within a minute
            connection.cursor().execute("VACUUM ANALYZE")
        administrator = User.objects.create(name="Administrator", role="lead")
        path_by_page = {
            "queue": "/queue/",
            "plot": plots[0].get_absolute_url(),
            "cases": "/cases/",
            "report": plots[0].reports.filter(kind="problem").first().get_absolute_url(),
            "diagnose": "/photos/",
            "advisories": "/advisories/",
        }
        service.start("--workers", "0")
        session_by_role = {
            "expert": create_browser_session(experts[0]),
            "administrator": create_browser_session(administrator),
        }
        pipe.send(
            {
                (page, role): (session, service.url + path)
                for page, path in path_by_page.items()
                for role, session in session_by_role.items()
            }
        )
        pipe.recv()


def fetch_page(session, url):
    """Request `url`; raise `RuntimeError` unless the status is 200."""
    status_code = session.get(url, allow_redirects=False).status_code
    if status_code != 200:
        raise RuntimeError(f"Expected status 200 from {url}, got {status_code}.")


def main():
    """Start one service process per report count, and time their pages alternately."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wait", action="store_true", help="wait for Enter before timing")
    arguments = parser.parse_args()
    pipes = []
    for report_count in REPORT_COUNTS:
        parent_pipe, child_pipe = multiprocessing.Pipe()
        multiprocessing.Process(
            target=run_service, args=(report_count, child_pipe), daemon=True
        ).start()
        child_pipe.close()
        pipes.append(parent_pipe)
    request_tables = [pipe.recv() for pipe in pipes]
    if arguments.wait:
        input("The databases are populated. Press Enter to begin.\n")
    rows = []
    for page_and_role in request_tables[0]:
        timings = [
            [1000 * time_call(fetch_page, *table[page_and_role]) for table in request_tables]
            for _ in range(REQUESTS_PER_PAGE)
        ]
        small_ms, large_ms = map(statistics.median, zip(*timings, strict=True))
        rows.append(
            [*page_and_role, round(small_ms), round(large_ms), f"{large_ms / small_ms:.2f}"]
        )
    columns = [f"{report_count:,}: median ms" for report_count in REPORT_COUNTS]
    print_table([DATABASE_NAME, "role", *columns, "ratio"], rows)
    for pipe in pipes:
        pipe.send("stop")
    for process in multiprocessing.active_children():
        process.join()


if __name__ == "__main__":
    main()
