"""Severity in the phone app, in Chromium, offline and without a tagger."""

import io

import pytest
from PIL import Image
from playwright.sync_api import expect

from leafscout import read_photo
from leafscout.service.domain import tokens
from leafscout.severity.measurements.photo import measure_photo
from tests.service.app_driver import TIMEOUT_MS
from tests.service.cooperative import draw_leaf_jpeg
from tests.service.test_app_browser import make_upload
from tests.service.test_app_browser import phone as phone

pytestmark = pytest.mark.slow


def test_offline_phone_shows_the_overlay_and_the_server_figure(cooperative, phone, tmp_path):
    leaf_path = tmp_path / "leaf.jpg"
    leaf_path.write_bytes(draw_leaf_jpeg(20))
    expected_percent = measure_photo(read_photo(leaf_path)).severity_percent
    blank_jpeg = io.BytesIO()
    Image.new("RGB", (160, 120), (90, 140, 220)).save(blank_jpeg, "JPEG")
    phone.redeem_invitation(tokens.create_invitation(cooperative.farmer))
    phone.open_route("settings")
    phone.expect_text("It measures the affected area")
    phone.set_online(False)

    phone.open_route("new/problem")
    phone.add_photos(leaf_path)
    meter = phone.page.locator(".severity meter")
    meter.wait_for(timeout=3 * TIMEOUT_MS)  # this compiles the runtime and loads the graph
    assert float(meter.get_attribute("value")) == pytest.approx(expected_percent, abs=2)
    phone.expect_text("Only a suggestion", ".severity")
    overlay = phone.page.get_by_alt_text("The affected parts")
    overlay.scroll_into_view_if_needed()
    expect(overlay).to_have_js_property("naturalWidth", 400, timeout=TIMEOUT_MS)
    phone.check_screen("severity")

    phone.add_photos(make_upload(blank_jpeg.getvalue()))
    phone.expect_text("could not measure a leaf", ".severity figure:last-child")
    expect(meter).to_have_count(1)
    phone.check_screen("severity-missing")
    phone.page.get_by_label("Remove photo 1").tap()
    expect(meter).to_have_count(0, timeout=TIMEOUT_MS)
