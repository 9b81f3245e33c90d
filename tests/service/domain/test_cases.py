"""Weekly case counts and their exports."""

import csv
import io
from datetime import timedelta

import pytest
from django.utils import timezone

from leafscout.service.domain import cases, deletion
from leafscout.service.models import User
from tests.service.cooperative import draw_leaf_jpeg, run_pending_jobs


def test_cases_are_counted_by_week_and_exported_safely(cooperative):
    User.objects.filter(pk=cooperative.farmer.pk).update(name="=1+1")
    cooperative.create_case(label="rust", severity=0, taken=timezone.now() - timedelta(weeks=1))
    cooperative.create_case(suggested_label="rust", confidence=0.8)
    cooperative.create_case()
    for photo_fields in ({"label": "coffee healthy"}, {"off_topic": True}, {"kind": "growth"}):
        cooperative.create_case(**photo_fields)
    summaries = cases.summarize_problems(cooperative.expert, cases.list_week_starts(2))
    assert [
        (summary.problem, summary.weekly_counts, summary.confirmed_count) for summary in summaries
    ] == [
        ("rust", [1, 1], 1),
        ("", [0, 1], 0),
    ]
    rows = list(csv.DictReader(io.StringIO(cooperative.expert_client.get("/cases.csv").text)))
    assert [(row["farmer"], row["severity_percent"]) for row in rows[:2]] == [
        ("'=1+1", "0.0"),
        ("'=1+1", ""),
    ]
    point = cooperative.expert_client.get("/cases.geojson").json()["features"][0]["geometry"]
    assert point == {"type": "Point", "coordinates": [36.789, -1.2345]}


@pytest.mark.slow
def test_a_photo_sent_twice_is_one_case(cooperative):
    def list_cases():
        return list(cases.get_cases(cooperative.admin, cases.list_week_starts(2)))

    first, second, third = (cooperative.submit_report(draw_leaf_jpeg()) for _ in range(3))
    run_pending_jobs()
    assert list_cases() == [first]
    deletion.delete_report(first)
    assert list_cases() == [second]
    cooperative.confirm_labels(third.photos.all(), label="rust")
    assert list_cases() == [third]
    cooperative.confirm_labels(third.photos.all(), label="healthy")
    assert list_cases() == []
