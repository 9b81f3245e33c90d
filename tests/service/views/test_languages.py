"""Translations, error codes and local names."""

import gettext

import pytest
from django.conf import settings
from django.test import Client

from leafscout.service.domain.advisories import fill_placeholders
from tests.service.cooperative import create_browser_client

SWAHILI = {"Accept-Language": "sw-KE"}


@pytest.mark.parametrize(
    ("language", "expected_words"),
    [("hi", ["लिंक", "मेरे खेत", "खाली"]), ("sw", ["Kiungo", "Mashamba yangu", "tupu"])],
)
def test_pages_and_refusals_are_translated(cooperative, language, expected_words):
    headers = {"Accept-Language": language}
    client = create_browser_client(cooperative.farmer)
    form = {"key": "k", "plot": cooperative.plot.pk, "kind": "problem"}
    texts = [
        Client().get("/join/spent", headers=headers).text,
        client.get("/", headers=headers).text,
        client.post("/api/reports", form, headers=headers).json()["detail"],
    ]
    for word, text in zip(expected_words, texts, strict=True):
        assert word in text


def test_every_refusal_has_a_code_and_a_translation(cooperative):
    def post_report(headers, **fields):
        form = {"key": "k", "plot": cooperative.plot.pk, "kind": "problem", **fields}
        return cooperative.phone_client.post("/api/reports", form, headers=headers)

    def list_refusals(headers):
        entry = dict.fromkeys(("product", "dose", "operator"), "text")
        invitation = {"code": "spent", "key": "k"}
        responses = [
            Client().get("/api/me", headers=headers),
            Client().post("/api/join", invitation, "application/json", headers=headers),
            Client().post("/api/join", "{", "application/json", headers=headers),
            post_report(headers, plot=cooperative.other_plot.pk),
            post_report(headers, latitude=100),
            post_report(headers, kind="input", date="1999-01-01", **entry),
        ]
        return [response.json() for response in responses]

    refusals = list_refusals(SWAHILI)
    assert [refusal["code"] for refusal in refusals] == [
        "not_authenticated",
        "invitation_spent",
        "malformed_request",
        "not_found",
        "invalid_field",
        "invalid_date",
    ]
    assert refusals[-1]["values"] == {"date": "1999-01-01"}
    for refusal, english_refusal in zip(refusals, list_refusals({}), strict=True):
        assert refusal["detail"] != english_refusal["detail"]


def test_farmers_see_the_local_names_that_an_expert_gave(cooperative):
    for term, name in [("Leaf_Rust", "kutu ya majani"), ("coffee", "kahawa")]:
        form = {"term": term, "language": "sw", "name": name}
        assert cooperative.expert_client.post("/lists/names/new/", form).status_code == 302
    assert cooperative.expert_client.post("/lists/names/new/", form).status_code == 422
    report = cooperative.create_case(label="leaf rust")
    client = create_browser_client(cooperative.farmer)
    page = client.get(report.get_absolute_url(), headers=SWAHILI).text
    assert "<h1>Kutu ya majani</h1>" in page
    assert "First plot (kahawa)" in page
    assert "<h1>Leaf rust</h1>" in client.get(report.get_absolute_url()).text
    overview = cooperative.phone_client.get("/api/overview").json()
    assert overview["names"]["sw"][overview["reports"][0]["problem"]] == "kutu ya majani"
    text = fill_placeholders("{problem:sw}, {crop:hi}", cooperative.plot, report)
    assert text == "kutu ya majani, coffee"


def test_every_language_translates_the_same_messages():
    def read_message_ids(path):
        with path.open("rb") as file:
            catalogue = gettext.GNUTranslations(file)._catalog
        return {key[0] if isinstance(key, tuple) else key for key in catalogue}

    paths = settings.LOCALE_PATHS[-1].glob("*/LC_MESSAGES/django.mo")
    spanish_ids, hindi_ids, swahili_ids = map(read_message_ids, sorted(paths))
    assert spanish_ids == hindi_ids == swahili_ids
