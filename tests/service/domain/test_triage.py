"""A report's diagnosis and queue priority."""

import re

from leafscout.service.domain import triage


def test_the_queue_puts_the_urgent_and_the_uncertain_first(cooperative):
    def create_suggested_case(label, confidence, severity, **fields):
        return cooperative.create_case(
            suggested_label=label, confidence=confidence, severity=severity, **fields
        )

    mild = create_suggested_case("rust", 0.95, 2)
    severe = create_suggested_case("rust", 0.95, 30)
    unsure = create_suggested_case("rust", 0.4, 2)
    both = create_suggested_case("rust", 0.4, 30)
    later = create_suggested_case("rust", 0.95, 2)
    create_suggested_case("healthy", 0.95, 0, kind="growth")
    growth_report = create_suggested_case("rust", 0.95, 2, kind="growth")
    assert list(triage.get_review_queue(cooperative.expert)) == [
        both,
        severe,
        unsure,
        mild,
        later,
        growth_report,
    ]


def test_a_report_that_an_expert_put_in_the_queue_stays_there(cooperative):
    report = cooperative.create_case(kind="growth", suggested_label="healthy", confidence=0.9)
    cooperative.expert_client.post("/queue/close/", {"report": report.pk, "reopen": ""})
    with triage.revise_reports([report.pk]):
        report.photos.update(confidence=0.8)
    assert report.state == "filed"
    assert list(triage.get_review_queue(cooperative.expert)) == [report]


def test_one_sick_leaf_outranks_healthy_ones_and_an_expert_outranks_the_tagger(cooperative):
    report = cooperative.create_case(suggested_label="healthy", confidence=0.99)
    with triage.revise_reports([report.pk]):
        sick = report.photos.create(status="done", suggested_label="rust", confidence=0.6)
    report.refresh_from_db()
    assert report.problem == "rust"
    assert report.confirmed is False
    assert report.confidence == 0.6
    page = cooperative.expert_client.get(report.get_absolute_url()).text
    assert re.findall(r'value="(\d+)/[^"]*" checked', page) == [str(sick.pk)]
    cooperative.confirm_labels([sick], "Coffee_Leaves", " Leaf  MINER")
    report.refresh_from_db()
    assert report.category == "coffee leaves"
    assert report.problem == "leaf miner"
    assert report.confirmed is True
