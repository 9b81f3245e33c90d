"""Rules, advisories and replies."""

from datetime import timedelta

import pytest
from django.utils import timezone

from leafscout.service.domain import advisories
from leafscout.service.models import Advisory, Plot, Report, Rule, Template
from tests.service.cooperative import create_browser_client, read_form


def post_reply(client, advisory, text, key="k"):
    body = {"key": key, "text": text}
    return client.post(f"/api/advisories/{advisory}/replies", body, content_type="application/json")


@pytest.mark.parametrize(
    ("photo_fields", "title"),
    [
        ({"label": "rust", "severity": 20, "stage": "flowering"}, "bad rust in flower"),
        ({"label": "rust", "severity": 20}, "rust"),
        ({"label": "rust", "severity": 9.9, "stage": "flowering"}, "rust"),
        ({"label": "rust", "stage": "flowering"}, "rust"),
        ({"label": "miner", "severity": 60}, "anything severe"),
        ({"label": "healthy", "severity": 60}, None),
        ({"label": "miner"}, None),
    ],
)
def test_the_most_specific_satisfied_rule_selects_the_template(cooperative, photo_fields, title):
    rules = {
        "anything severe": {"least": 50},
        "rust": {"crop": "Coffee", "problem": "Rust"},
        "bad rust in flower": {
            "crop": "coffee",
            "problem": "rust",
            "stage": "flowering",
            "least": 10,
        },
        "tea": {"crop": "tea", "problem": "rust", "least": 0, "stage": "flowering"},
    }
    for name, conditions in rules.items():
        Rule.objects.create(template=Template.objects.create(title=name, text=name), **conditions)
    draft = advisories.select_template(
        cooperative.create_case(**photo_fields), advisories.list_rules()
    )
    assert (draft and draft.title) == title


def test_a_draft_reaches_the_farmer_only_when_an_expert_sends_it(cooperative):
    text = "{farmer}, spray {plot} for {problem} at {severity}."
    cooperative.expert_client.post("/lists/templates/new/", {"title": "Rust", "text": text})
    cooperative.expert_client.post(
        "/lists/rules/new/", {"problem": "rust", "template": Template.objects.get().pk}
    )
    report = cooperative.create_case(label="rust", severity=12.4)
    assert f"\n{text}</textarea>" in cooperative.expert_client.get(report.get_absolute_url()).text
    assert (
        "spray" not in create_browser_client(cooperative.farmer).get(report.get_absolute_url()).text
    )
    assert cooperative.phone_client.get("/api/advisories").json()["count"] == 0
    for _ in range(2):
        cooperative.expert_client.post(f"/reports/{report.pk}/advise/", {"key": "k", "text": text})
    [sent] = cooperative.phone_client.get("/api/advisories?unread=true").json()["items"]
    assert sent["text"] == "First farmer, spray First plot for rust at 12%."
    assert Report.objects.get().state == "answered"
    assert (
        cooperative.expert_client.post(
            f"/lists/templates/{Template.objects.get().pk}/", {"delete": ""}
        ).status_code
        == 409
    )


def test_a_placeholder_with_no_value_sends_nothing(cooperative):
    response = cooperative.expert_client.post(
        f"/plots/{cooperative.plot.pk}/advise/", {"key": "k", "text": "At {severity}"}
    )
    assert "{severity} has no value" in response.text
    assert not Advisory.objects.exists()


def test_an_advisory_to_all_goes_once_to_each_plot_with_the_confirmed_problem(cooperative):
    second, third = (
        Plot.objects.create(farm=cooperative.plot.farm, name=name, crop="coffee") for name in "BC"
    )
    cooperative.create_case(label="rust")
    confirmed_cases = [
        cooperative.create_case(label="rust"),
        cooperative.create_case(second, label="rust"),
    ]
    cooperative.create_case(third, label="rust", taken=timezone.now() - timedelta(weeks=6))
    cooperative.create_case(cooperative.other_plot, label="rust")
    cooperative.create_case(third, label="miner")
    suggested_case = cooperative.create_case(third, suggested_label="rust", confidence=0.9)
    assert set(advisories.list_recent_cases(cooperative.expert, "coffee", "rust")) == {
        *confirmed_cases,
        suggested_case,
    }
    url = "/advisories/new/?crop=coffee&problem=rust"
    assert cooperative.expert_client.get(url).text.count("data-counted checked") == 2
    cooperative.expert_client.post(
        url,
        {"key": "k", "text": "Check {plot}", "report": [report.pk for report in confirmed_cases]},
    )
    assert sorted(Advisory.objects.values_list("text", flat=True)) == [
        "Check B",
        "Check First plot",
    ]


def test_each_reply_is_signalled_to_the_other_side(cooperative):
    advisories.send_advisory(cooperative.expert, "Prune", "k", [(cooperative.plot, None)])
    advisory_id = Advisory.objects.get().pk
    assert (
        cooperative.expert_client.post(f"/api/advisories/{advisory_id}/read").json()["read"] is None
    )
    assert cooperative.phone_client.post(f"/api/advisories/{advisory_id}/read").json()["read"]
    assert (
        post_reply(cooperative.phone_client, advisory_id, "How much?").json()
        == post_reply(cooperative.phone_client, advisory_id, "How much?").json()
    )
    assert "The farmer replied" in cooperative.expert_client.get("/queue/").text
    post_reply(cooperative.expert_client, advisory_id, "A third.")
    assert "The farmer replied" not in cooperative.expert_client.get("/queue/").text
    [unread] = cooperative.phone_client.get("/api/advisories?unread=true").json()["items"]
    assert [item["text"] for item in unread["replies"]] == ["How much?", "A third."]
    post_reply(
        cooperative.phone_client,
        advisory_id,
        "Written with no signal, before the answer came",
        key="late",
    )
    assert Advisory.objects.get().read is None


def test_the_queue_shows_every_waiting_reply_in_the_farmers_words(cooperative):
    for index in range(7):
        advisories.send_advisory(
            cooperative.expert, "Prune", str(index), [(cooperative.plot, None)]
        )
    for advisory in Advisory.objects.all():
        advisories.add_reply(cooperative.farmer, advisory, "How much?", "k")
    page = cooperative.expert_client.get("/queue/").text
    assert page.count("How much?") == 7
    assert "Prune" not in page


def test_a_farmer_who_was_just_advised_is_not_preselected(cooperative):
    second_plot = Plot.objects.create(farm=cooperative.plot.farm, name="B", crop="coffee")
    cooperative.create_case(second_plot, label="rust")
    report = cooperative.create_case(label="rust")
    advisories.send_advisory(cooperative.expert, "Prune", "k", [(cooperative.plot, report)])
    url = "/advisories/new/?crop=coffee&problem=rust"
    assert "report" not in read_form(cooperative.expert_client, url)
    later_report = cooperative.create_case(label="rust")
    assert read_form(cooperative.expert_client, url)["report"] == [str(later_report.pk)]
