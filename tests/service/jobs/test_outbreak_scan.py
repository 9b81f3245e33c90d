"""Outbreaks among neighbouring plots, and the advisory to those nearby."""

import numpy as np
import pytest
from django_tasks_db.models import DBTaskResult

from leafscout.service.jobs import outbreak_scan
from leafscout.service.models import Advisory, Farm, Outbreak, Plot, Rule, Template, User
from tests.service.cooperative import create_browser_client, read_form
from tools.benchmarks import outbreaks as simulation

VILLAGE_SIZE = 8


def create_villages(expert, *, is_located=True):
    """Return the plots of ten villages, which are 11 km apart."""
    villages = []
    for village_index in range(10):
        villages.append([])
        for index in range(VILLAGE_SIZE):
            farmer = User.objects.create(name=f"Member {index}", village=f"Village {village_index}")
            farmer.experts.add(expert)
            location = {"latitude": village_index / 10, "longitude": index / 1000}
            villages[-1].append(
                Plot.objects.create(
                    farm=Farm.objects.create(farmer=farmer),
                    name="Beans",
                    crop="bean",
                    **(location if is_located else {}),
                )
            )
    return villages


def report_rust(cooperative, plots):
    reports = [
        cooperative.create_case(plot, suggested_label="rust", confidence=0.9) for plot in plots
    ]
    outbreak_scan.run_job()
    return reports


@pytest.mark.parametrize("is_located", [True, False])
def test_neighbours_raise_one_outbreak_with_an_advisory_to_the_rest(cooperative, is_located):
    Rule.objects.create(problem="rust", template=Template.objects.create(title="T", text="Prune."))
    village = create_villages(cooperative.expert, is_located=is_located)[0]
    report_rust(cooperative, village[:2])
    assert DBTaskResult.objects.filter(queue_name="scan").exists()
    assert not Outbreak.objects.exists()
    report_rust(cooperative, village[2:5])
    report_rust(cooperative, village[5:6])
    url = Outbreak.objects.get().get_absolute_url()
    client = cooperative.expert_client
    assert url in client.get("/queue/").text
    assert url not in create_browser_client(cooperative.other_expert).get("/queue/").text
    assert not Advisory.objects.exists()
    form = read_form(client, url, "form.stack")
    for _ in range(2):
        assert client.post(url, form).status_code == 302
    assert sorted(advisory.plot_id for advisory in Advisory.objects.all()) == [
        plot.pk for plot in village[6:]
    ]
    text = Advisory.objects.get(plot=village[6]).text
    assert text.startswith("Member 6, rust has been reported on bean")
    assert text.endswith("Prune.")
    outbreak_scan.run_job()
    assert url not in client.get("/queue/").text


def test_scattered_cases_and_one_farmers_repeats_raise_nothing(cooperative):
    villages = create_villages(cooperative.expert)
    report_rust(cooperative, [village[0] for village in villages] + [villages[0][0]] * 5)
    assert not Outbreak.objects.exists()


def test_an_outbreak_can_be_dismissed_and_is_withdrawn_with_its_cases(cooperative):
    reports = report_rust(cooperative, create_villages(cooperative.expert)[0][:5])
    url = Outbreak.objects.get().get_absolute_url()
    assert url not in cooperative.expert_client.post(url, {"dismiss": ""}, follow=True).text
    assert url in cooperative.expert_client.get("/cases/map/").text
    cooperative.confirm_labels([report.photos.get() for report in reports[:3]], label="healthy")
    outbreak_scan.run_job()
    assert not Outbreak.objects.exists()


@pytest.mark.parametrize("seed", range(2000, 2003))
def test_a_simulated_season_meets_the_targets(seed):
    rng = np.random.default_rng(seed)
    season = simulation.simulate_season(rng, 250)
    assert simulation.count_false_alarms(season) <= 1
    assert simulation.count_reports_until_raised(season, rng, simulation.NEW_PROBLEM) <= 5
