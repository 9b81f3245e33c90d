"""Adding, editing, finding and deleting people, plots, cameras and reports."""

from datetime import timedelta

import pytest
from bs4 import BeautifulSoup
from django.utils import timezone

from leafscout.service import limits
from leafscout.service.domain import held_photos
from leafscout.service.models import (
    Camera,
    Farm,
    HeldPhoto,
    InputRecord,
    Photo,
    Plot,
    Report,
    Rule,
    Template,
    Token,
    User,
)
from leafscout.service.runtime.storage import iterate_stored_names
from tests.service.cooperative import (
    create_browser_client,
    get_date_days_ago,
    get_form_values,
    make_uploaded_file,
    post_frame,
    read_form,
)


@pytest.fixture
def lead_client(cooperative):
    return create_browser_client(User.objects.create(name="Lead", role="lead"))


def read_refused_form(response):
    assert response.status_code == 422
    return get_form_values(BeautifulSoup(response.text, "html.parser").select_one("main form"))


def test_a_form_sent_twice_adds_one_record(cooperative, lead_client):
    template = Template.objects.create(title="Prune", text="Prune")
    for model, url, values in [
        (User, "/people/new/farmer/", {"name": "New"}),
        (User, "/people/new/staff/", {"name": "New", "role": "expert"}),
        (Plot, f"/people/{cooperative.farmer.pk}/plots/new/", {"name": "New", "crop": "tea"}),
        (Camera, f"/plots/{cooperative.plot.pk}/cameras/new/", {"name": "New"}),
        (Rule, "/lists/rules/new/", {"template": template.pk}),
    ]:
        count = model.objects.count()
        form = {**read_form(lead_client, url), **values}
        assert lead_client.post(url, form).url == lead_client.post(url, form).url
        assert model.objects.count() == count + 1


def test_a_cameras_token_survives_a_reload_and_is_hidden_after_an_hour(cooperative):
    camera_client = cooperative.create_camera_client()
    url = f"/cameras/{Camera.objects.get().pk}/token/"
    assert camera_client.defaults["HTTP_AUTHORIZATION"] in cooperative.expert_client.get(url).text
    Token.objects.update(created=timezone.now() - timedelta(hours=1))
    assert "Bearer" not in cooperative.expert_client.get(url).text
    assert post_frame(camera_client, b"frame", 1).status_code == 201


def test_numbers_and_names_in_use_are_refused(cooperative, lead_client):
    User.objects.filter(pk=cooperative.farmer.pk).update(member="007")
    plot_url = f"/people/{cooperative.farmer.pk}/plots/new/"
    for url, form, expected_status in [
        ("/people/new/farmer/", {"name": "New", "member": "7"}, 422),
        (f"/people/{cooperative.other_farmer.pk}/edit/", {"name": "Other", "member": "7"}, 422),
        ("/people/new/farmer/", {"name": "first FARMER"}, 422),
        ("/people/new/farmer/", {"name": "First farmer", "member": "8"}, 302),
        (plot_url, {"name": "first plot", "crop": "coffee"}, 422),
        (plot_url, {"name": "First plot", "crop": "coffee", "farm_name": "Hill"}, 302),
    ]:
        assert lead_client.post(url, form).status_code == expected_status, form


def test_a_stale_edit_is_refused_once_and_names_the_newer_value(cooperative, lead_client):
    url = f"/plots/{cooperative.plot.pk}/edit/"
    stale_form = read_form(lead_client, url)
    cooperative.expert_client.post(url, {**stale_form, "hectares": 2})
    response = lead_client.post(url, {**stale_form, "name": "Renamed"})
    assert "Hectares: 2.0" in response.text
    assert Plot.objects.get(pk=cooperative.plot.pk).hectares == 2
    assert lead_client.post(url, read_refused_form(response)).status_code == 302


def test_mistaken_records_are_deleted_with_their_files(cooperative, lead_client):
    def delete_record(url):
        assert "cannot be undone" in lead_client.get(f"{url}delete/").text
        return lead_client.post(f"{url}delete/").status_code

    report = cooperative.submit_report(b"photo")
    post_frame(cooperative.create_camera_client(), b"frame", 1)
    assert delete_record(report.get_absolute_url()) == 302
    assert delete_record(f"/cameras/{Camera.objects.get().pk}/") == 302
    assert list(iterate_stored_names()) == []
    entry = cooperative.submit_input("copper", 1)
    cooperative.submit_report(note="By the expert", client=cooperative.expert_client)
    for protected_record in (entry.report, cooperative.plot, cooperative.expert):
        assert delete_record(protected_record.get_absolute_url()) == 422
    for record in (cooperative.other_plot, cooperative.other_expert, cooperative.farmer):
        assert delete_record(record.get_absolute_url()) == 302
        assert not type(record).objects.filter(pk=record.pk).exists()


def test_a_refused_report_keeps_its_photos(cooperative):
    client = create_browser_client(cooperative.farmer)
    url = f"/plots/{cooperative.plot.pk}/report/problem/"
    photo_count = limits.MAX_REPORT_PHOTOS + 1
    photos = [make_uploaded_file(b"%d" % index, f"{index}.jpg") for index in range(photo_count)]
    form = read_refused_form(client.post(url, {"key": "k", "note": "Spots", "photos": photos}))
    form = read_refused_form(client.post(url, form))
    assert cooperative.expert_client.post(url, form).status_code == 422
    del form["held"][0]
    assert client.post(url, form).url == client.post(url, form).url
    assert Report.objects.get().note == "Spots"
    assert [photo.name for photo in Photo.objects.all()] == [photo.name for photo in photos[1:]]
    HeldPhoto.objects.update(created=timezone.now() - timedelta(days=1))
    held_photos.delete_expired_photos()
    assert set(iterate_stored_names()) == {photo.file for photo in Photo.objects.all()}


def test_an_input_form_from_an_earlier_day_asks_about_its_date(cooperative):
    client = create_browser_client(cooperative.farmer)
    url = f"/plots/{cooperative.plot.pk}/report/input/"
    old_dates = dict.fromkeys(("date", "opened"), get_date_days_ago(21))
    form = {**read_form(client, url), "product": "copper", "dose": "1 kg"}
    assert form["opened"] == form["date"]
    response = client.post(url, {**form, **old_dates})
    assert "Check the date" in response.text
    assert client.post(url, read_refused_form(response)).status_code == 302
    assert InputRecord.objects.get().date == get_date_days_ago(21)


@pytest.mark.parametrize("query", ["ÁLVAREZ", "álvarez", "alvarez", "nunez", "गीता"])
def test_search_ignores_case_and_accents(cooperative, query):
    User.objects.filter(pk=cooperative.farmer.pk).update(name="Álvarez Núñez गीता")
    assert "Álvarez Núñez" in cooperative.expert_client.get("/people/", {"q": query}).text
    assert "Álvarez Núñez" not in cooperative.expert_client.get("/people/", {"q": "other"}).text


def test_a_shut_out_expert_leaves_their_farmers_unattended(cooperative, lead_client):
    User.objects.filter(pk=cooperative.expert.pk).update(is_active=False)
    assert "First expert" not in lead_client.get(cooperative.farmer.get_absolute_url()).text
    assert "can sign in: <b>1</b>" in lead_client.get("/queue/").text
    page = lead_client.get("/people/?unattended").text
    assert page.count("No expert") == 1
    assert "Second farmer" not in page


def test_plots_of_one_name_are_told_apart_by_their_farms(cooperative):
    farm = Farm.objects.create(farmer=cooperative.farmer, name="Hill")
    plot = Plot.objects.create(farm=farm, name="First plot", crop="coffee")
    report = cooperative.create_case(plot, label="rust")
    farmer_client = create_browser_client(cooperative.farmer)
    for url in ("/", f"/plots/{plot.pk}/report/input/", report.get_absolute_url()):
        assert "First plot, Hill" in farmer_client.get(url).text
    for url in ("/queue/", "/people/", "/advisories/new/?crop=coffee&problem=rust", "/cases/map/"):
        assert "First plot, Hill" in cooperative.expert_client.get(url).text
