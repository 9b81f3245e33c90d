"""Entry into the phone app, and its translations."""

import subprocess
from pathlib import Path

import pytest
from django.test import Client

from leafscout.service.app import shell
from leafscout.service.domain import tokens
from leafscout.service.models import User
from tests.service.cooperative import create_browser_client
from tests.support.environment import skip_missing_requirement

APP_DIRECTORY = Path(__file__).parents[3] / "app"


@pytest.mark.slow
def test_no_language_misses_a_text_or_a_placeholder():
    if not (APP_DIRECTORY / "node_modules").is_dir():
        skip_missing_requirement("the app needs `uv run scripts/dev.py build-app`")
    result = subprocess.run(
        ["node", "messages.js", "--check"], cwd=APP_DIRECTORY, capture_output=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert {path.stem for path in APP_DIRECTORY.glob("locale/*.po")} >= {"es", "hi", "sw"}


@pytest.mark.parametrize("built", [True, False])
def test_only_a_farmers_invitation_leads_into_the_app_and_only_if_it_is_built(
    cooperative, monkeypatch, built
):
    monkeypatch.setattr(shell, "is_built", lambda: built)
    farmer, expert = (
        f"/join/{tokens.create_invitation(user)}"
        for user in (cooperative.farmer, cooperative.expert)
    )
    links = (farmer, f"{farmer}?pages", expert)
    assert ["/app/enter.js" in Client().get(link).text for link in links] == [built, False, False]


def test_cards_warn_that_the_app_needs_https(cooperative):
    page = create_browser_client(cooperative.admin).post(
        f"/people/{cooperative.farmer.pk}/invite/", follow=True
    )
    assert "no HTTPS address" in page.text


def test_the_account_key_does_not_depend_on_the_id(cooperative):
    same_id_user = User(pk=cooperative.farmer.pk, name=cooperative.farmer.name)
    assert tokens.get_account_key(same_id_user) != tokens.get_account_key(cooperative.farmer)
