"""The input log, harvest dates and evidence flags."""

import pytest
from django.db import IntegrityError, transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from leafscout.service.domain import certification
from leafscout.service.domain.certification import HarvestDate
from leafscout.service.models import InputRecord, Plot, Product
from tests.service.cooperative import (
    create_browser_client,
    draw_leaf_jpeg,
    get_date_days_ago,
    read_form,
    run_pending_jobs,
)


def create_product(name, days, crop="coffee"):
    return Product.objects.create(name=name, crop=crop, ingredient="stuff", interval_days=days)


def post_correction(cooperative, entry, **changes):
    fields = {name: str(getattr(entry, name)) for name in ("date", "product", "dose", "operator")}
    body = {**fields, "reason": "A slip", **changes}
    return cooperative.phone_client.post(
        f"/api/inputs/{entry.pk}/correction", body, content_type="application/json"
    )


def test_there_is_no_date_while_a_product_is_unknown_for_this_crop(cooperative):
    create_product("copper", 14)
    create_product("soap", 30, "tea")
    assert compute_harvest_date(cooperative) == HarvestDate(None, [])
    assert cooperative.submit_input(" COPPER", 4).ingredient == "stuff"
    assert compute_harvest_date(cooperative) == HarvestDate(get_date_days_ago(-10), [])
    cooperative.submit_input("Soap", 2)
    assert cooperative.phone_client.get("/api/plots").json()["items"][0]["harvest"] == {
        "earliest": None,
        "unknown": ["Soap"],
        "basis": None,
    }
    assert "soap (coffee)" in cooperative.expert_client.get("/lists/").text
    create_product("soap", 21)
    assert compute_harvest_date(cooperative) == HarvestDate(get_date_days_ago(-19), [])


def test_the_longer_interval_holds_when_the_list_changes(cooperative):
    create_product("copper", 14)
    cooperative.submit_input("copper", 0)
    for days, expected_days in [(20, 20), (3, 14)]:
        Product.objects.update(interval_days=days)
        assert compute_harvest_date(cooperative).earliest == get_date_days_ago(-expected_days)


def test_a_new_season_forgets_unknown_products_but_not_running_intervals(cooperative):
    create_product("copper", 60)
    cooperative.submit_input("mystery", 200)
    cooperative.submit_input("copper", 20)
    Plot.objects.update(season_start=get_date_days_ago(10))
    assert compute_harvest_date(cooperative) == HarvestDate(get_date_days_ago(-40), [])


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, 300), st.integers(0, 90)), min_size=1, max_size=4))
def test_the_harvest_date_is_the_first_that_every_interval_allows(cooperative, sprays):
    with transaction.atomic():
        for index, (age_days, interval) in enumerate(sprays):
            cooperative.submit_input(create_product(f"product {index}", interval).name, age_days)
        assert compute_harvest_date(cooperative).earliest == get_date_days_ago(
            min(age_days - interval for age_days, interval in sprays)
        )
        transaction.set_rollback(True)


def test_corrections_are_appended_and_the_auditor_sees_both(cooperative):
    create_product("copper", 14)
    entry = cooperative.submit_input("coper", 4)
    responses = [post_correction(cooperative, entry, product="copper") for _ in range(2)]
    assert responses[0].json() == responses[1].json()
    assert post_correction(cooperative, entry, product="soap").status_code == 409
    assert compute_harvest_date(cooperative) == HarvestDate(get_date_days_ago(-10), [])
    post_correction(cooperative, InputRecord.objects.last(), withdrawn=True)
    assert compute_harvest_date(cooperative) == HarvestDate(None, [])
    assert [record.product for record in InputRecord.objects.all()] == ["coper", "copper", "copper"]
    page = (
        create_browser_client(cooperative.farmer).get(f"/plots/{cooperative.plot.pk}/record/").text
    )
    assert page.count('class="struck"') == 3
    assert page.count("A slip") == 2
    entry.dose = "less"
    with pytest.raises(IntegrityError):
        entry.save()


@pytest.mark.parametrize(
    ("changes", "expected_ingredient"),
    [
        ({"product": "mystery"}, ""),
        ({"product": "mystery", "ingredient": "neem"}, "neem"),
        ({"product": "mystery", "same_ingredient": "on"}, "stuff"),
        ({"dose": "less"}, "stuff"),
    ],
)
def test_another_product_does_not_inherit_the_ingredient(cooperative, changes, expected_ingredient):
    create_product("copper", 14)
    page_entry = cooperative.submit_input("copper", 4)
    api_entry = cooperative.submit_input("copper", 4)
    url = f"/inputs/{page_entry.pk}/correct/"
    form = read_form(cooperative.expert_client, url)
    cooperative.expert_client.post(url, {**form, "reason": "A slip", **changes})
    post_correction(cooperative, api_entry, **{"ingredient": "stuff", **changes})
    corrections = InputRecord.objects.exclude(corrects=None)
    assert [entry.ingredient for entry in corrections] == [expected_ingredient] * 2


def test_a_future_season_start_is_refused_and_a_stored_one_hides_nothing(cooperative):
    create_product("copper", 14)
    cooperative.submit_input("copper", 4)
    url = f"/plots/{cooperative.plot.pk}/edit/"
    form = {**read_form(cooperative.expert_client, url), "season_start": get_date_days_ago(-30)}
    assert "has not come yet" in cooperative.expert_client.post(url, form).text
    Plot.objects.update(season_start=get_date_days_ago(-30))
    assert compute_harvest_date(cooperative).earliest == get_date_days_ago(-10)
    record = cooperative.expert_client.get(f"/plots/{cooperative.plot.pk}/record/").text
    assert "<b>Copper</b>" in record


def test_a_shortened_interval_is_explained_and_a_correction_applies_it(cooperative):
    product = create_product("copper", 140)
    entry = cooperative.submit_input("copper", 0)
    url = f"/lists/products/{product.pk}/"
    form = {**read_form(cooperative.expert_client, url), "interval_days": 14}
    assert "1 entry still has" in cooperative.expert_client.post(url, form, follow=True).text
    page = cooperative.expert_client.get(cooperative.plot.get_absolute_url()).text
    assert "Days to wait: 140" in page
    assert "now gives 14." in page
    basis = cooperative.phone_client.get("/api/plots").json()["items"][0]["harvest"]["basis"]
    assert basis["input_id"] == entry.pk
    assert basis["listed_interval_days"] == 14
    post_correction(cooperative, entry)
    assert compute_harvest_date(cooperative).earliest == get_date_days_ago(-14)


def test_an_input_cannot_be_dated_in_the_future(cooperative):
    fields = {
        "kind": "input",
        "product": "p",
        "dose": "d",
        "operator": "o",
        "date": get_date_days_ago(-3),
    }
    assert "Give the day" in cooperative.post_report(**fields).json()["detail"]
    assert not cooperative.farmer.reports.exists()


@pytest.mark.slow
def test_evidence_is_marked_if_reused_or_from_another_time_or_place(cooperative):
    def draw_photo(seed, days, south_degrees):
        exif = Image.Exif()
        exif[0x8769] = {0x9003: f"{get_date_days_ago(days):%Y:%m:%d} 09:00:00"}
        exif[0x8825] = {1: "S", 2: (south_degrees, 0.0, 0.0), 3: "E", 4: (36.789, 0.0, 0.0)}
        return draw_leaf_jpeg(seed=seed, exif=exif)

    entries = [
        cooperative.submit_input("p", 5, draw_photo(1, 5, 1.235)),
        cooperative.submit_input("p", 5, draw_photo(1, 5, 1.235)),
        cooperative.submit_input("p", 5, draw_photo(2, 9, 1.235)),
        cooperative.submit_input("p", 5, draw_photo(3, 5, 1.3)),
        cooperative.submit_input("p", 5, draw_leaf_jpeg(seed=4)),
        cooperative.submit_input("p", 5, latitude=0, longitude=36),
    ]
    run_pending_jobs()
    assert [
        certification.list_evidence_flags(InputRecord.objects.get(pk=entry.pk)) for entry in entries
    ] == [
        [],
        ["photo used before"],
        [f"photo taken on {get_date_days_ago(9)}"],
        ["photo taken elsewhere"],
        ["photo has no time"],
        ["no photo", "sent from elsewhere"],
    ]


def compute_harvest_date(cooperative):
    return certification.compute_harvest_date(Plot.objects.get(pk=cooperative.plot.pk))
