"""Notifications of urgent reports, sent to a webhook that the tests run on loopback."""

import pytest
from django.utils import timezone

from leafscout.service.domain.notifications import notify_experts
from leafscout.service.jobs import notification_delivery
from leafscout.service.models import NotificationAddress, Outbreak, User
from tests.service.cooperative import create_browser_client, run_pending_jobs
from tests.support.webhook import serve_webhook


@pytest.fixture
def webhook():
    with serve_webhook() as server:
        yield server


def test_an_administrator_adds_an_address_and_its_password_is_never_shown(cooperative, webhook):
    client = create_browser_client(cooperative.admin)
    url = f"/people/{cooperative.expert.pk}/notifications/"
    assert client.post(url, {"url": "not an address"}).status_code == 422
    client.post(url, {"url": webhook.address})
    run_pending_jobs()
    assert [message["title"] for message in webhook.received] == ["leafscout: Test message"]
    page = client.get(url).text
    assert "Delivered" in page
    assert "secret" not in page


def test_urgent_reports_reach_their_own_expert_once_and_name_no_farmer(cooperative, webhook):
    cooperative.expert.addresses.create(url=webhook.address)
    report = cooperative.create_case(suggested_label="rust", confidence=0.9, severity=40)
    cooperative.create_case(suggested_label="rust", confidence=0.9, severity=5)
    cooperative.create_case(cooperative.other_plot, severity=40)
    closed_report = cooperative.create_case(severity=40)
    cooperative.expert_client.post("/queue/close/", {"report": closed_report.pk})
    run_pending_jobs()
    cooperative.confirm_labels(report.photos.all(), label="rust")
    outbreak = Outbreak.objects.create(crop="coffee", problem="rust")
    for _ in range(2):
        notify_experts([cooperative.farmer.pk], outbreak=outbreak)
        notification_delivery.run_job()
    assert [message["message"] for message in webhook.received] == [
        f"Urgent report: Rust?, coffee, 40%. http://127.0.0.1:8000/reports/{report.pk}/",
        f"Possible outbreak: rust, coffee. http://127.0.0.1:8000/outbreaks/{outbreak.pk}/",
    ]


def test_a_failed_delivery_is_shown_and_retried_later(cooperative, webhook):
    cooperative.expert.addresses.create(url=webhook.address)
    webhook.is_refused = lambda _: True
    cooperative.create_case(severity=40)
    for _ in range(2):
        notification_delivery.run_job()
    assert len(webhook.refused) == 1
    assert "not being delivered" in cooperative.expert_client.get("/queue/").text
    webhook.is_refused = lambda _: False
    NotificationAddress.objects.update(next_attempt=timezone.now())
    run_pending_jobs()
    assert len(webhook.received) == 1
    assert "not being delivered" not in cooperative.expert_client.get("/queue/").text


def test_a_lead_is_notified_for_a_farmer_whose_expert_is_shut_out(cooperative, webhook):
    for user in (cooperative.expert, User.objects.create(name="Lead", role="lead")):
        user.addresses.create(url=webhook.address)
    User.objects.filter(pk=cooperative.expert.pk).update(is_active=False)
    cooperative.create_case(severity=40)
    run_pending_jobs()
    assert len(webhook.received) == 1
