"""The order of a plot's timeline."""

from datetime import timedelta

from django.utils import timezone

from leafscout.service.domain import advisories
from leafscout.service.models import Advisory


def test_the_timeline_orders_reports_advisories_and_inputs_by_time(cooperative):
    first = cooperative.create_case(label="rust", severity=20, taken=timezone.now() - timedelta(9))
    cooperative.create_case(kind="growth", severity=4)
    cooperative.submit_input("copper", 5)
    advisories.send_advisory(cooperative.expert, "Spray", "k", [(cooperative.plot, first)])
    Advisory.objects.update(sent=timezone.now() - timedelta(8))
    after, spray, advice, before = cooperative.phone_client.get(
        f"/api/plots/{cooperative.plot.pk}/timeline"
    ).json()
    assert [item["report"]["severity_percent"] for item in (before, after)] == [20, 4]
    assert advice["advisory"]["text"] == "Spray"
    assert spray["input"]["product"] == "copper"
