"""The whole workflow in Chromium, on drawn photos, against a new `leafscout serve`."""

import os
import re
from pathlib import Path
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect

from tests.service.drawn_photos import save_crop_photos

SCREENSHOT_DIRECTORY = os.environ.get("LEAFSCOUT_SCREENSHOTS")
TRAINING_LABELS = {"coffee-leaves": ("healthy", "phoma"), "grape-leaves": ("esca", "healthy")}
PHOTOS_PER_CLASS = 7
ADVISORY_TEXT = "{farmer}, this is {problem}. Cut out the affected wood on {plot}, and burn it."


def check_layout(page, name):
    """Assert that the page fits a phone and a desktop. LEAFSCOUT_SCREENSHOTS saves both."""
    for size, width, height in [("narrow", 380, 760), ("wide", 1320, 860)]:
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        if SCREENSHOT_DIRECTORY:
            page.evaluate("for (const image of document.images) image.loading = 'eager'")
            page.wait_for_load_state("networkidle")
            page.screenshot(path=Path(SCREENSHOT_DIRECTORY, f"{name}-{size}.png"), full_page=True)


def click_link(page, name):
    page.get_by_role("link", name=name).first.click()
    page.wait_for_load_state()


def submit_form(page, button, screenshot_name=None, **fields):
    for field, value in fields.items():
        field_input = page.locator(f"main [name={field}]")
        if isinstance(value, Path | list):
            field_input.set_input_files(value)
        else:
            (
                field_input.select_option
                if field_input.evaluate("e => e.matches('select')")
                else field_input.fill
            )(value)
    if screenshot_name:
        check_layout(page, screenshot_name)
    with page.expect_navigation():
        page.get_by_role("button", name=button).first.click()


def press_key(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


@pytest.fixture
def browser_pages(page):
    """Yield the expert's and farmer's pages. Neither may violate the CSP or call another host."""
    errors = []
    pages = [page, page.context.browser.new_page()]
    for browser_page in pages:
        browser_page.on("pageerror", errors.append)
        browser_page.on(
            "console",
            lambda message: "Security Policy" in message.text and errors.append(message.text),
        )
        browser_page.on(
            "request", lambda request: "//127.0.0.1:" in request.url or errors.append(request.url)
        )
        browser_page.on("dialog", lambda dialog: dialog.accept())
    yield pages
    assert not errors


@pytest.mark.slow
def test_from_an_empty_service_to_an_advisory_read_by_its_farmer(
    second_service, browser_pages, tmp_path
):
    service = second_service.start()
    (expert_page, farmer_page) = browser_pages
    true_names = {
        path: (crop.replace("-", " "), label)
        for crop, labels in TRAINING_LABELS.items()
        for label in labels
        for path in save_crop_photos(tmp_path, crop, label, 0, PHOTOS_PER_CLASS)
    }
    farmer_page.goto(set_up_cooperative(expert_page, service) + "?pages")
    submit_form(farmer_page, "Start", "join-farmer")
    upload_photos(farmer_page, service, true_names)
    service.wait_until_idle()
    true_names = {path.name: names for path, names in true_names.items()}
    name_groups(expert_page, true_names)
    for crop in ("Coffee leaves", "Grape leaves"):
        diagnose_photos(expert_page, crop, true_names)
    service.wait_until_idle()

    submit_report(
        farmer_page,
        save_crop_photos(tmp_path, "grape-leaves", "esca", 20, 21),
        "The old vines are drying.",
    )
    service.wait_until_idle()
    farmer_page.reload()
    expect(farmer_page.locator("h1")).to_have_text("Esca")
    expect(farmer_page.locator("main")).to_contain_text("only a computer")
    check_layout(farmer_page, "report-farmer")
    send_advisory(expert_page, farmer_page.url)
    reply_and_record_input(
        farmer_page, save_crop_photos(tmp_path, "grape-leaves", "healthy", 20, 21)
    )
    service.wait_until_idle()
    check_remaining_pages(expert_page, farmer_page)


def set_up_cooperative(expert_page, service):
    """Create the administrator, a farmer with two plots, and the lists; return the invitation."""
    expert_page.goto(service.get_first_invitation())
    password = dict.fromkeys(("password1", "password2"), "vines and beans")
    submit_form(
        expert_page, "Start", "join-first", name="Field officer", username="officer", **password
    )
    check_layout(expert_page, "queue-empty")
    click_link(expert_page, "Add a farmer")
    expert_page.get_by_label("Field officer").check()
    submit_form(expert_page, "Save", "new-farmer", name="Member 12", village="Hillside")
    farmer = expert_page.url
    for name, crop in [("Lower terrace", "Coffee"), ("Old vines", "Grape")]:
        click_link(expert_page, "Add a plot")
        submit_form(expert_page, "Save", "new-plot", name=name, crop=crop, hectares="0.4")
        expert_page.goto(farmer)
    check_layout(expert_page, "person")
    click_link(expert_page, "Lists")
    click_link(expert_page, "Add a template")
    submit_form(expert_page, "Save", "new-template", title="Esca: prune", text=ADVISORY_TEXT)
    click_link(expert_page, "Add a rule")
    submit_form(
        expert_page, "Save", "new-rule", crop="grape", problem="esca", template="Esca: prune"
    )
    click_link(expert_page, "Add a product")
    submit_form(
        expert_page,
        "Save",
        name="Wound paste",
        crop="grape",
        ingredient="Trichoderma",
        interval_days="14",
    )
    check_layout(expert_page, "lists")
    expert_page.goto(farmer)
    submit_form(expert_page, "New invitation")
    check_layout(expert_page, "invitation")
    return expert_page.locator("code").inner_text()


def upload_photos(farmer_page, service, paths):
    """Upload each photo as a report through the API, with the browser's session."""
    plots = farmer_page.request.get(f"{service.url}/api/plots").json()["items"]
    [token] = (item["value"] for item in farmer_page.context.cookies() if "csrf" in item["name"])
    for path in paths:
        plot = next(item["id"] for item in plots if item["crop"] in path.parts[-3])
        photo = {"name": path.name, "mimeType": "image/jpeg", "buffer": path.read_bytes()}
        form = {"key": path.stem, "plot": plot, "kind": "problem", "photos": photo}
        response = farmer_page.request.post(
            f"{service.url}/api/reports",
            multipart=form,
            headers={"X-CSRFToken": token, "Origin": service.url},
        )
        assert response.status == 201


def submit_report(farmer_page, photos, note="", kind="Pest or disease", **fields):
    click_link(farmer_page, "My plots")
    plot = farmer_page.locator("section", has_text="coffee" if "coffee" in str(photos) else "grape")
    plot.get_by_role("link", name=kind).click()
    if note:
        add_location(farmer_page)
    submit_form(
        farmer_page,
        "Send",
        f"new-{kind.split()[0].lower()}",
        photos=photos,
        note=note,
        **fields,
    )
    expect(farmer_page.get_by_role("status")).to_have_text("The report is safely stored.")


def add_location(farmer_page):
    """Check that the form waits for the location, and unchecks the box if it is denied."""
    field_input = farmer_page.get_by_label("Add the place")
    send = farmer_page.get_by_role("button", name="Send")
    farmer_page.context.grant_permissions([])
    field_input.click()
    expect(field_input).not_to_be_checked()
    farmer_page.context.grant_permissions(["geolocation"])
    farmer_page.context.set_geolocation({"latitude": -1.5, "longitude": 36.75})
    assert field_input.evaluate(
        "(box, send) => (box.click(), send.disabled)", send.element_handle()
    )


def name_groups(expert_page, true_names):
    """Each group gets the category of its most typical photo."""
    click_link(expert_page, "Queue")
    click_link(expert_page, "Groups are ready")
    groups = expert_page.url
    names = []
    for link in expert_page.get_by_role("link", name="See all").evaluate_all(
        "all => all.map(a => a.href)"
    ):
        expert_page.goto(link)
        names.append(true_names[expert_page.locator(".tile img").first.get_attribute("alt")][0])
    expert_page.goto(groups)
    for field_input, name in zip(expert_page.locator("[name=category]").all(), names, strict=True):
        field_input.fill(name)
    submit_form(expert_page, "Save names", "groups")
    expect(expert_page.get_by_role("status")).to_have_text(f"Saved for {len(true_names)} photos.")


def diagnose_photos(expert_page, crop, true_names):
    """Call all of a crop healthy by keyboard, then correct those that are not."""
    click_link(expert_page, "Diagnose")
    click_link(expert_page, crop)
    for section in expert_page.locator("section").all():
        section.locator("input").first.focus()
        expert_page.keyboard.press("a")
    expert_page.fill("input[name=label]", "healthy")
    press_key(expert_page, "Enter")
    click_link(expert_page, "Confirmed")
    assert "confirmed" not in expert_page.get_by_role("link", name="To do").get_attribute("href")
    expert_page.locator(".tile input").first.focus()
    expected_names = [
        true_names[image.get_attribute("alt")] for image in expert_page.locator(".tile img").all()
    ]
    assert [category for category, _ in expected_names] == [crop.lower()] * 2 * PHOTOS_PER_CLASS
    for _, label in expected_names:
        if label != "healthy":
            expert_page.keyboard.press("Space")
        expert_page.keyboard.press("ArrowRight")
    expert_page.keyboard.press("d")
    expert_page.keyboard.type(next(label for _, label in expected_names if label != "healthy"))
    check_layout(expert_page, "diagnose")
    press_key(expert_page, "Enter")
    expect(expert_page.get_by_role("status")).to_have_text(f"Saved for {PHOTOS_PER_CLASS} photos.")


def send_advisory(expert_page, report_url):
    click_link(expert_page, "Diagnose")
    check_layout(expert_page, "suggestions")
    click_link(expert_page, "Queue")
    check_layout(expert_page, "queue")
    expert_page.goto(report_url)
    expect(expert_page.locator("[name=text]")).to_have_value(ADVISORY_TEXT)
    expect(expert_page.locator(".tile b").first).to_have_text("Esca")
    expert_page.keyboard.press("o")
    expect(expert_page.locator(".overlay")).to_be_visible()
    check_layout(expert_page, "report")
    press_key(expert_page, "c")
    expect(expert_page.locator(".head .chip.good").first).to_have_text("Confirmed")
    click_link(expert_page, "Write to all")
    check_layout(expert_page, "advise-all")
    expert_page.goto(report_url)
    submit_form(expert_page, "Send to this farmer")


def reply_and_record_input(farmer_page, photos):
    click_link(farmer_page, "My plots")
    check_layout(farmer_page, "home")
    click_link(farmer_page, "Field officer")
    expect(farmer_page.locator(".bubble")).to_contain_text(
        "Member 12, this is esca. Cut out the affected wood on Old vines"
    )
    submit_form(farmer_page, "Send", text="Done. Should I seal the cuts?")
    check_layout(farmer_page, "advisory")
    submit_report(farmer_page, photos, kind="Input applied", product="Wound past", dose="1 kg")
    click_link(farmer_page, "Correct")
    submit_form(farmer_page, "Save", "correct", product="Wound paste", reason="A slip in the name")
    submit_report(farmer_page, photos, kind="Growth", stage="ripening")


def check_remaining_pages(expert_page, farmer_page):
    click_link(farmer_page, "Old vines")
    expect(farmer_page.locator("main")).to_contain_text("Earliest harvest")
    expert_page.goto(farmer_page.url)
    check_layout(expert_page, "plot")
    click_link(expert_page, "record")
    check_layout(expert_page, "record")
    expert_page.goto(farmer_page.url)
    click_link(expert_page, "Add a camera")
    submit_form(expert_page, "Save", name="North post")
    check_layout(expert_page, "camera")
    expected_texts = {
        "Advisories": "The farmer replied",
        "Cases": "Esca",
        "People": "Member 12",
        "Tagger": "grape leaves: esca",
        "Import": "Old photos",
    }
    for name, text in expected_texts.items():
        click_link(expert_page, re.compile(f"^{name}$"))
        expect(expert_page.locator("main")).to_contain_text(text)
        check_layout(expert_page, name.lower())
    cases = expert_page.request.get(urljoin(expert_page.url, "/cases.geojson")).json()["features"]
    assert [feature["geometry"]["coordinates"] for feature in cases if feature["geometry"]] == [
        [36.75, -1.5]
    ]
    submit_form(expert_page, "Sign out")
    submit_form(expert_page, "Sign in", "sign-in", username="Officer", password="vines and beans")
    expect(expert_page.locator("h1")).to_contain_text("Queue")
