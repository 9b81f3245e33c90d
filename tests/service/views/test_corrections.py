"""An expert's decisions on a report, and what the farmer then sees."""

import pytest

from leafscout.service.models import Photo, Report
from tests.service.cooperative import create_browser_client, read_form

SEVERITY_FORM = "form[action$='/severity/']"


def post_report_form(client, report, selector, url, **values):
    form = read_form(client, report.get_absolute_url(), selector)
    return client.post(url, {**form, **values}, follow=True)


def post_labels(client, report, **values):
    return post_report_form(client, report, "#labels-form", "/photos/confirm/", **values)


def post_severity(client, report, **values):
    url = f"/reports/{report.pk}/severity/"
    return post_report_form(client, report, SEVERITY_FORM, url, **values)


def fetch_report(cooperative, report):
    return cooperative.phone_client.get(f"/api/reports/{report.pk}").json()


@pytest.fixture
def report(cooperative):
    return cooperative.create_case(
        suggested_category="coffee",
        suggested_label="rust",
        confidence=0.9,
        severity=40,
        pictures=["overlay"],
    )


def test_a_severity_can_be_corrected_cleared_and_restored(cooperative, report):
    for values, expected_percent in [
        ({"severity": "12.5"}, 12.5),
        ({"severity": "101"}, 12.5),
        ({"clear": ""}, None),
        ({"severity": "0"}, 0),
    ]:
        post_severity(cooperative.expert_client, report, **values)
        post_labels(cooperative.expert_client, report)
        result = fetch_report(cooperative, report)
        assert result["severity_percent"] == expected_percent
        assert result["photos"][0]["severity_percent"] is None
    post_severity(cooperative.expert_client, report, restore="")
    assert fetch_report(cooperative, report)["severity_percent"] == 40


@pytest.mark.parametrize("values", [{"label": "Healthy"}, {"action": "off-topic"}])
def test_healthy_and_off_topic_reports_have_no_figure(cooperative, report, values):
    post_labels(cooperative.expert_client, report, **values)
    result = fetch_report(cooperative, report)
    assert result["severity_percent"] is None
    assert result["photos"][0]["severity_percent"] is None
    assert result["photos"][0]["pictures"] == {}
    farmer_client = create_browser_client(cooperative.farmer)
    for record in (report, cooperative.plot):
        assert "40.0%" not in farmer_client.get(record.get_absolute_url()).text
    url = f"/reports/{report.pk}/severity/"
    assert (
        "has no severity" in cooperative.expert_client.post(url, {"severity": 5}, follow=True).text
    )
    post_labels(cooperative.expert_client, report, label="rust")
    assert fetch_report(cooperative, report)["severity_percent"] == 40


@pytest.mark.parametrize("is_confirmed", [False, True])
def test_clearing_a_diagnosis_also_rejects_the_suggestion(cooperative, report, is_confirmed):
    if is_confirmed:
        post_labels(cooperative.expert_client, report)
    assert "Saved for 1" in post_labels(cooperative.expert_client, report, label="").text
    result = fetch_report(cooperative, report)
    assert result["problem"] == ""
    assert result["category"] == "coffee"
    assert not result["confirmed"]
    assert "Nothing was changed" in post_labels(cooperative.expert_client, report).text


def test_a_report_with_no_photo_can_be_diagnosed(cooperative):
    report = cooperative.submit_report(note="Orange powder under the leaves")
    url = f"/reports/{report.pk}/diagnose/"
    post_report_form(cooperative.expert_client, report, "#labels-form", url, label="Leaf_Rust")
    assert fetch_report(cooperative, report)["confirmed"]
    assert "leaf rust" in cooperative.expert_client.get("/cases.csv").text
    post_report_form(cooperative.expert_client, report, "#labels-form", url, label="")
    assert fetch_report(cooperative, report)["problem"] == ""


def test_a_stale_page_overwrites_no_decision(cooperative):
    [photo] = cooperative.create_similar_photos(0, 0, 1, suggested_label="rust", confidence=0.9)
    client = create_browser_client(cooperative.admin)
    report_url = photo.report.get_absolute_url()
    stale_photo = client.get("/photos/").text.split('name="photo" value="')[1].split('"')[0]
    stale_severity_form = read_form(client, report_url, SEVERITY_FORM)
    post_labels(cooperative.expert_client, photo.report, label="miner")
    post_severity(cooperative.expert_client, photo.report, severity=5)
    responses = [
        client.post("/photos/confirm/", {"photo": stale_photo, "action": "confirm"}, follow=True),
        client.post("/groups/", {"photos": photo.pk, "category": "tea", "label": ""}, follow=True),
    ]
    assert all("First expert: miner" in response.text for response in responses)
    form = {**stale_severity_form, "severity": 50}
    assert "someone changed" in client.post(f"{report_url}severity/", form, follow=True).text
    assert Photo.objects.get().label == "miner"
    assert Report.objects.get().severity == 5


def test_the_farmer_is_told_of_a_report_closed_without_advice(cooperative, report):
    farmer_client = create_browser_client(cooperative.farmer)
    cooperative.expert_client.post("/queue/close/", {"report": report.pk})
    assert fetch_report(cooperative, report)["closed"]
    for url in ("/", report.get_absolute_url()):
        assert "closed it without advice" in farmer_client.get(url).text
    cooperative.expert_client.post(f"/reports/{report.pk}/advise/", {"key": "k", "text": "Prune"})
    assert fetch_report(cooperative, report)["closed"] is None
