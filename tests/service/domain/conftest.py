"""Fixtures for the tests of the service's domain logic."""

import pytest

from leafscout.service.domain import advisories
from leafscout.service.models import Advisory, LocalName, Outbreak
from tests.service.cooperative import draw_leaf_jpeg, run_pending_jobs


@pytest.fixture
def populated_cooperative(cooperative):
    """Each farmer has sent the same photo, and the first has been answered."""
    report = cooperative.submit_report(draw_leaf_jpeg(), note="First note")
    cooperative.submit_report(
        draw_leaf_jpeg(),
        note="Second note",
        client=cooperative.other_phone_client,
        plot=cooperative.other_plot.pk,
    )
    run_pending_jobs()
    cooperative.submit_input("copper", 1)
    advisories.send_advisory(cooperative.expert, "First advice", "k", [(cooperative.plot, report)])
    advisories.add_reply(cooperative.farmer, Advisory.objects.get(), "First reply", "k")
    LocalName.objects.create(term="rust", language="sw", name="kutu")
    Outbreak.objects.create(crop="coffee", problem="rust").members.create(
        plot=cooperative.plot, report=report
    )
    cooperative.expert.addresses.create(url="not an address").notifications.create(
        report=report, sent=report.received
    )
    return cooperative
