"""Submission of reports: idempotency, durability and limits."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.test import Client
from django_tasks_db.models import DBTaskResult

from leafscout.service import limits
from leafscout.service.domain import intake
from leafscout.service.models import Photo, Report
from leafscout.service.runtime.storage import iterate_stored_names
from tests.service.cooperative import (
    create_browser_client,
    draw_leaf_jpeg,
    make_uploaded_file,
)


def test_a_retry_makes_one_report_and_a_reused_key_is_refused(cooperative):
    responses = [cooperative.post_report(draw_leaf_jpeg(), key="same") for _ in range(2)]
    assert [response.status_code for response in responses] == [201, 200]
    assert responses[0].json() == responses[1].json()
    assert cooperative.post_report(draw_leaf_jpeg(seed=1), key="same").status_code == 409
    assert Report.objects.count() == 1
    assert len(list(iterate_stored_names())) == 1
    cooperative.submit_report(
        draw_leaf_jpeg(),
        key="same",
        client=cooperative.other_phone_client,
        plot=cooperative.other_plot.pk,
    )


def test_retries_that_race_make_one_report(cooperative):
    photo = draw_leaf_jpeg()

    def post_report(_):
        try:
            return cooperative.post_report(
                photo, key="same", client=Client(**cooperative.phone_client.defaults)
            ).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(post_report, range(6))) == [200] * 5 + [201]
    assert Report.objects.count() == 1
    assert Photo.objects.count() == 1
    assert DBTaskResult.objects.count() == 1


def test_the_photo_is_flushed_before_the_report_exists_and_its_job_commits_with_it(
    cooperative, monkeypatch
):
    report_counts = []
    original_fsync = os.fsync
    monkeypatch.setattr(
        os, "fsync", lambda fd: (original_fsync(fd), report_counts.append(Report.objects.count()))
    )
    cooperative.submit_report(draw_leaf_jpeg())
    assert len(report_counts) >= 2
    assert set(report_counts) == {0}
    monkeypatch.setattr(intake, "enqueue_job", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        cooperative.post_report(draw_leaf_jpeg())
    assert Report.objects.count() == 1


def test_limits_of_size_and_rate_are_refused_with_their_reason(cooperative, monkeypatch):
    assert "at most 10 photos" in cooperative.post_report(*[b"x"] * 11).json()["detail"]
    assert (
        "over 30 MB" in cooperative.post_report(bytes(limits.MAX_PHOTO_BYTES + 1)).json()["detail"]
    )
    assert "is empty" in cooperative.post_report(b"").json()["detail"]
    assert "note:" in cooperative.post_report(note="x" * 4001).json()["detail"]
    assert (
        "needs its date" in cooperative.post_report(kind="input", product="soap").json()["detail"]
    )
    monkeypatch.setattr(limits, "UPLOADED_BYTES", limits.RateLimit("bytes", 3, 60))
    assert cooperative.post_report(b"four").status_code == 429
    monkeypatch.setattr(limits, "WRITES", limits.RateLimit("few", 1, 60))
    responses = [cooperative.post_report(note="n") for _ in range(2)]
    assert [response.status_code for response in responses] == [201, 429]
    assert "Retry-After" in responses[1]


def test_a_wrong_clock_loses_no_report(cooperative):
    past = cooperative.submit_report(note="n", taken="2026-03-01T08:00:00+03:00")
    assert past.taken.isoformat() == "2026-03-01T05:00:00+00:00"
    for time in ("1970-01-01T00:00:00", "9999-12-31T23:59:59-10:00"):
        report = cooperative.submit_report(note="n", taken=time)
        assert report.taken == report.received


def test_an_expert_files_for_a_farmer_once_and_text_stays_text(cooperative):
    for _ in range(2):
        form = {
            "key": "k",
            "note": "<b>Spots</b>",
            "stage": "flowering",
            "photos": make_uploaded_file(draw_leaf_jpeg()),
        }
        assert (
            cooperative.expert_client.post(
                f"/plots/{cooperative.plot.pk}/report/growth/", form
            ).status_code
            == 302
        )
    report = Report.objects.get()
    assert report.farmer == cooperative.farmer
    assert report.author == cooperative.expert
    assert report.plot.stage == "flowering"
    assert (
        "&lt;b&gt;Spots"
        in create_browser_client(cooperative.farmer).get(report.get_absolute_url()).text
    )
