"""Typed text in Chromium: shortcuts, drafts and double clicks."""

import pytest
from django.conf import settings
from playwright.sync_api import expect

from leafscout.service.models import User
from tests.service.cooperative import create_browser_client


@pytest.fixture
def report_and_cookie(cooperative, service):
    """Return a report and a lead's session. Django cannot query once Playwright has started."""
    report = cooperative.create_case(suggested_label="bean rust", confidence=0.9, severity=30)
    session = create_browser_client(User.objects.create(name="Lead", role="lead")).session
    service.environment["LEAFSCOUT_SECRET_KEY"] = settings.SECRET_KEY
    service.start("--workers", "0")
    cookie = {"name": settings.SESSION_COOKIE_NAME, "value": session.session_key}
    return report, {**cookie, "url": service.url}


@pytest.mark.slow
def test_typed_text_is_neither_joined_nor_lost_nor_saved_twice(report_and_cookie, service, page):
    report, cookie = report_and_cookie
    page.context.add_cookies([cookie])
    page.goto(service.url + report.get_absolute_url())

    advice = page.get_by_label("Advice")
    advice.fill("Remove the leaves.")
    page.keyboard.press("Escape")
    page.keyboard.press("d")
    page.keyboard.type("angular leaf spot")
    page.once("dialog", lambda dialog: dialog.dismiss())
    page.get_by_role("button", name="Send to this farmer").click()  # with an unsaved diagnosis
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("h1")).to_have_text("Angular leaf spot")
    expect(advice).to_have_value("Remove the leaves.")
    page.get_by_role("button", name="Send to this farmer").click()
    expect(page.get_by_role("status")).to_have_text("Sent to First farmer.")
    page.goto(service.url + report.get_absolute_url())
    expect(advice).to_have_value("")

    page.locator(".card.flush .stretched-link").click()
    page.get_by_label("Your reply").fill("And burn them.")
    page.go_back()
    page.locator(".card.flush .stretched-link").click()
    expect(page.get_by_label("Your reply")).to_have_value("And burn them.")

    page.goto(f"{service.url}/people/new/staff/")
    page.get_by_label("Name").fill("Newcomer")
    urls = page.locator("main form").evaluate("""form => Promise.all([0, 1].map(async () =>
        (await fetch("", {method: "POST", body: new FormData(form)})).url))""")
    assert urls[0] == urls[1] != page.url
