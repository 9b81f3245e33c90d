"""The map of cases, and the links from counts to reports."""

import itertools
import math
from datetime import timedelta
from urllib.parse import urljoin

import numpy as np
import pytest
from bs4 import BeautifulSoup
from django.utils import timezone

from leafscout.service.models import Plot
from leafscout.service.views import map_layout
from leafscout.service.views.map_layout import MapPoint, compute_map_layout


def open_page(client, url):
    return BeautifulSoup(client.get(url).text, "html.parser")


def test_every_count_opens_that_many_reports(cooperative):
    def create_plot(**location):
        return Plot.objects.create(farm=cooperative.plot.farm, name="B", crop="coffee", **location)

    near_plot = create_plot(latitude=-1.2346, longitude=36.789)
    far_plot = create_plot(latitude=-1.3, longitude=36.9)
    cooperative.create_case(label="rust")
    cooperative.create_case(near_plot, label="rust", taken=timezone.now() - timedelta(weeks=1))
    cooperative.create_case(near_plot)
    cooperative.create_case(create_plot(), label="rust")
    far_report = cooperative.create_case(far_plot, label="miner")
    cooperative.create_case(cooperative.other_plot, label="rust")
    client = cooperative.expert_client
    map_page = open_page(client, "/cases/map/")
    markers = {
        marker.select_one("text").text: marker["href"] for marker in map_page.select(".marker")
    }
    assert markers.keys() == {"3", "1"}
    assert markers["1"] == far_report.get_absolute_url()
    table_links = open_page(client, "/cases/").select(".heatmap td a:not(.small)")
    assert len(table_links) == 10
    links = [(link.text, link["href"]) for link in table_links]
    links += [("3", markers["3"]), ("1", "?unlocated=1"), ("5", "?week=never"), ("0", "?at=0")]
    for count, url in links:
        assert len(open_page(client, urljoin("/cases/map/", url)).select(".item")) == int(count), (
            url
        )


@pytest.mark.parametrize("longitude", [36.8, 179.95])
def test_markers_hold_each_case_once_and_do_not_overlap(longitude):
    offsets = np.random.default_rng(0).uniform(0, 0.1, (300, 2))
    points = [
        MapPoint(60 + north, (longitude + east + 180) % 360 - 180, "rust")
        for north, east in offsets
    ]
    layout = compute_map_layout(points, points, points, ["rust"])
    assert sorted(index for marker in layout.markers for index in marker.case_indices) == [
        *range(300)
    ]
    for first, second in itertools.combinations(layout.markers, 2):
        assert math.dist((first.x, first.y), (second.x, second.y)) > first.radius + second.radius
    width, height = np.ptp(layout.plots, axis=0)
    assert height < map_layout.HEIGHT
    assert width / height == pytest.approx(math.cos(math.radians(60)), abs=0.02)
    assert layout.scale_text == "2 km"
    assert layout.scale_length / height == pytest.approx(2 / 11.1, abs=0.01)
