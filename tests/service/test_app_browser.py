"""End-to-end tests of the phone app in Chromium, against `leafscout serve`."""

import io
import shutil
from datetime import UTC, datetime, timedelta

import pytest
import segno
from django.core.files.storage import default_storage
from PIL import ExifTags, Image, ImageFilter
from playwright.sync_api import expect, sync_playwright

from leafscout import train_tagger
from leafscout.service.app import graphs, shell
from leafscout.service.domain import advisories, taggers, tokens
from leafscout.service.models import Advisory, Farm, LocalName, Plot, Product, Report
from tests.service.app_driver import SCREENSHOT_DIRECTORY, TIMEOUT_MS, AppDriver, Fault, FaultProxy
from tests.service.cooperative import draw_leaf_jpeg, get_date_days_ago, run_pending_jobs
from tests.service.drawn_photos import save_crop_photos, save_off_topic_photo
from tests.service.live import wait_until
from tests.support.environment import skip_missing_requirement

pytestmark = pytest.mark.slow

TRAINING_CLASSES = [
    ("coffee-leaves", "healthy"),
    ("coffee-leaves", "phoma"),
    ("grape-leaves", "esca"),
    ("grape-leaves", "healthy"),
]
ADVISORY_TEXT = "Cut out the <b>affected</b> wood, and burn it away from the vines."
LANGUAGE_NAMES = {"hi": "हिन्दी", "sw": "Kiswahili", "es": "Español", "en": "English"}
IS_JOIN_WORKER_ACTIVE_SCRIPT = (
    "navigator.serviceWorker.getRegistration('/join/').then((entry) => Boolean(entry?.active))"
)
MAX_APP_BYTES = 300_000
MAX_MODEL_BYTES = 40_000_000
MAX_RETRAINED_TAGGER_BYTES = 1_000_000


@pytest.fixture
def phone(cooperative, service, tmp_path, monkeypatch):
    if not (shell.is_built() and shutil.which("chromium")):
        skip_missing_requirement(
            "the app needs `uv run scripts/dev.py build-app`, and chromium on PATH"
        )
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Playwright runs an event loop
    graphs.export_graphs()
    service.start("--workers", "0")
    with sync_playwright() as playwright, FaultProxy(service.port) as proxy:
        driver = AppDriver(playwright, tmp_path / "profile", proxy)
        driver.start_browser()
        yield driver
        driver.stop_browser()
    assert not driver.errors


def make_upload(content, file_name="leaf.jpg"):
    return {"name": file_name, "mimeType": "image/jpeg", "buffer": content}


def encode_upload(image, **save_options):
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", **save_options)
    return make_upload(buffer.getvalue())


def deploy_tagger(tagger_path, photos_per_class):
    """Train a tagger, activate it and export its graphs. Return its database row."""
    labels_by_path = {
        photo_path: f"{category}/{label}".replace("-", " ")
        for category, label in TRAINING_CLASSES
        for photo_path in save_crop_photos(tagger_path.parent, category, label, 0, photos_per_class)
    }
    train_tagger(list(labels_by_path), tagger_path, labels=list(labels_by_path.values()), workers=1)
    tagger_version = taggers.import_tagger(tagger_path)
    graphs.export_graphs()
    return tagger_version


def list_notes(farmer):
    return sorted(farmer.reports.values_list("note", flat=True))


def test_offline_reports_arrive_once_and_the_advisory_is_readable_offline(
    cooperative, phone, tmp_path
):
    proxy = phone.proxy
    vineyard = Plot.objects.create(farm=cooperative.plot.farm, name="Old vines", crop="grape")
    Product.objects.create(name="wound paste", crop="grape", ingredient="x", interval_days=14)
    deploy_tagger(tmp_path / "first.tagger", 6)
    install_app(phone, tokens.create_invitation(cooperative.farmer))

    phone.set_online(False)
    phone.page.reload()
    esca_photos = save_crop_photos(tmp_path, "grape-leaves", "esca", 20, 22)
    off_topic_photo = save_off_topic_photo(tmp_path)
    submit_esca_report(phone, esca_photos)
    submit_flagged_growth_report(phone, esca_photos[0], off_topic_photo)
    submit_input_report(phone)
    phone.expect_text("Not sent yet: 3")
    phone.open_route("plots")
    phone.expect_text("Your last spray is not counted yet.")
    phone.stop_browser()

    proxy.faults["POST /api/reports"] = [
        Fault.TRUNCATE_REQUEST,
        Fault.DROP_RESPONSE,
        Fault.CAPTIVE_PORTAL,
        Fault.TRUNCATE_REQUEST,
        Fault.DROP_RESPONSE,
        Fault.TRUNCATE_REQUEST,
    ]
    proxy.is_online = True
    phone.start_browser()
    phone.open_route("reports/saved")
    phone.expect_text("Sent. The cooperative has it.")
    assert not proxy.faults["POST /api/reports"]
    assert sorted(Report.objects.values_list("kind", "guess")) == [
        ("growth", "grape leaves: healthy"),
        ("input", ""),
        ("problem", ""),
    ]
    run_pending_jobs()
    problem_report = Report.objects.get(kind="problem")
    assert problem_report.problem == "esca"
    assert not problem_report.confirmed
    assert problem_report.photos.count() == 2
    assert not Report.objects.get(kind="growth").photos.exclude(label="").exists()

    cooperative.confirm_labels(problem_report.photos.all(), "grape leaves", "esca")
    advisories.send_advisory(cooperative.expert, ADVISORY_TEXT, "k", [(vineyard, problem_report)])
    download_retrained_tagger(phone, deploy_tagger(tmp_path / "second.tagger", 5))
    phone.set_online(False)
    phone.stop_browser()
    phone.start_browser()
    read_advisory_and_reply(phone, problem_report)
    check_all_screens(phone, problem_report, esca_photos[0])
    phone.set_online(True)
    wait_until(lambda: Advisory.objects.get().read and Advisory.objects.get().replies.exists())
    assert Report.objects.count() == 3
    assert Advisory.objects.get().replies.get().text == "Thank you"


def install_app(phone, code):
    """Join and download the graphs despite network faults, and check the download sizes."""
    proxy = phone.proxy
    proxy.faults = {
        "POST /api/join": [Fault.DROP_RESPONSE] * 9,
        "GET /api/graphs/": [None, Fault.CORRUPT_RESPONSE, Fault.DROP_RESPONSE],
    }
    phone.page.goto(f"/join/{code}")
    phone.tap_text("Start")
    phone.expect_text("No connection")
    proxy.faults["POST /api/join"].clear()
    phone.redeem_invitation(code)  # already redeemed, but with this phone's idempotency key
    cdp_session = phone.context.new_cdp_session(phone.page)
    assert cdp_session.send("Page.getInstallabilityErrors")["installabilityErrors"] == []
    assert phone.page.evaluate("crossOriginIsolated")
    phone.open_route("settings")
    phone.expect_text("Ready, even with no signal.")

    app_bytes = proxy.count_bytes("GET /app/", "GET /join", "GET /static", "GET /api/overview")
    assert app_bytes - proxy.count_bytes("GET /app/runtime") < MAX_APP_BYTES
    assert proxy.count_bytes("GET /app/runtime", "GET /api/graphs") < MAX_MODEL_BYTES
    part_requests = [
        request for request, _ in proxy.transfers if "/runtime/" in request or "/graphs/" in request
    ]
    assert len(part_requests) - len(set(part_requests)) == 2  # only the two failed parts repeat


def submit_esca_report(phone, esca_photos):
    phone.open_route()
    phone.tap_text("Pest or disease")
    phone.add_photos(*esca_photos)
    phone.expect_text("Only a suggestion", ".suggestion")
    phone.expect_text("Esca", ".suggestion h2")
    phone.page.get_by_label("Old vines").tap()
    phone.submit_form()


def submit_flagged_growth_report(phone, leaf_photo, off_topic_photo):
    page = phone.page
    phone.open_route("new/growth")
    with Image.open(leaf_photo) as image:
        photos_by_warning = {
            "Blurred": encode_upload(image.filter(ImageFilter.GaussianBlur(image.width / 40))),
            "Too dark": encode_upload(image.point(lambda level: level // 12)),
            "Not a known crop": off_topic_photo,
        }
    for warning, photo in photos_by_warning.items():
        phone.add_photos(photo)
        phone.expect_text(warning, ".photos li:last-child")
    page.get_by_label("Remove photo 3").tap()
    expect(page.locator(".photos img")).to_have_count(2)
    page.locator(".prediction > :not(.progress-label)").wait_for()
    page.get_by_role("button", name="It is something else").or_(page.get_by_text("I know")).tap()
    phone.check_screen("quality-flags")
    phone.tap_text("Grape leaves: healthy")
    phone.expect_text("You think: Grape leaves: healthy")
    phone.tap_text("Send anyway")
    phone.expect_text("Choose the plot.")
    page.get_by_label("Old vines").tap()
    page.get_by_label("Ripening").tap()
    phone.submit_form()


def submit_input_report(phone):
    phone.open_route("new/input")
    phone.page.get_by_label("Old vines").tap()
    phone.tap_text("Wound paste")
    phone.page.fill("[name=dose]", "1 kg")
    phone.submit_form()


def download_retrained_tagger(phone, tagger_version):
    phone.proxy.transfers.clear()
    phone.open_route("settings")
    phone.page.reload()
    phone.expect_text(f"Version {tagger_version.pk}.")
    downloaded_bytes = phone.proxy.count_bytes("GET /app/runtime", "GET /api/graphs")
    assert 0 < downloaded_bytes < MAX_RETRAINED_TAGGER_BYTES


def read_advisory_and_reply(phone, report):
    phone.open_route()
    phone.expect_text("New advice")
    phone.check_screen("home-new-advice")
    phone.tap_text("New advice")
    phone.expect_text(ADVISORY_TEXT, ".bubble")
    phone.tap_text("Thank you")
    phone.tap_text("Send")
    phone.expect_text("Waiting")
    phone.open_route(f"report/{report.pk}")
    phone.expect_text("Confirmed by an expert")
    overlay = phone.page.get_by_alt_text("The affected parts").first
    assert overlay.evaluate("image => image.decode().then(() => image.naturalWidth)") > 100
    phone.open_route(f"plots/{report.plot_id}")
    harvest_date = get_date_days_ago(-14)
    phone.expect_text(f"Earliest harvest: {harvest_date.day} {harvest_date:%B %Y}")
    expect(phone.page.locator("main li")).to_have_count(4)
    assert "New advice" not in phone.get_text()


def check_all_screens(phone, report, photo):
    """Check every screen in English, and two in each other language (all, for screenshots)."""
    input_entry = report.plot.inputs.get()
    phone.open_route("new/problem")
    phone.add_photos(photo)
    routes_by_screen = {
        "home": "",
        "problem": "new/problem",
        "growth": "new/growth",
        "input": "new/input",
        "reports": "reports",
        "report": f"report/{report.pk}",
        "advice": "advice",
        "conversation": f"advice/{Advisory.objects.get().pk}",
        "plots": "plots",
        "plot": f"plots/{report.plot_id}",
        "entry": f"report/{input_entry.report_id}",
        "correction": f"correct/{input_entry.pk}",
        "join": "join",
        "start": "join/code",
        "settings": "settings",
    }
    for language, language_name in LANGUAGE_NAMES.items():
        phone.open_route("settings")
        phone.page.get_by_label(language_name).tap()
        expect(phone.page.locator("html")).to_have_attribute("lang", language)
        unreviewed_notice = phone.page.locator("fieldset .notice")
        expect(unreviewed_notice).to_have_count(0 if language == "en" else 1)
        check_all = SCREENSHOT_DIRECTORY or language == "en"
        for screen_name in routes_by_screen if check_all else ("home", "plots"):
            phone.open_route(routes_by_screen[screen_name])
            if screen_name == "problem":
                phone.page.locator(".suggestion").wait_for()
            phone.check_screen(screen_name)


def test_outbox_survives_rejection_update_revoked_token_and_account_switch(cooperative, phone):
    page = phone.page
    proxy = phone.proxy
    farmer = cooperative.farmer
    phone.redeem_invitation(tokens.create_invitation(farmer))
    proxy.faults["POST /api/reports"] = [Fault.CONTENT_TOO_LARGE]
    phone.submit_problem_report("rejected", make_upload(draw_leaf_jpeg()))
    phone.expect_text("It is too large.")
    phone.submit_problem_report("accepted")
    wait_until(lambda: list_notes(farmer) == ["accepted"])
    phone.check_screen("rejected")
    phone.tap_text("Change")
    expect(page.locator("[name=note]")).to_have_value("rejected")

    code = tokens.create_invitation(farmer)  # revokes the phone's token
    phone.submit_form()
    phone.expect_text("Ask your cooperative for a new invitation.")
    phone.check_screen("signed-out")
    proxy.faults["GET /app/service-worker.js"] = [Fault.UPDATE_SCRIPT] * 99
    phone.open_route()
    with page.expect_event("load"):
        page.evaluate(
            "navigator.serviceWorker.ready.then((registration) => void registration.update())"
        )
    phone.expect_text("Not sent yet: 1")
    scan_invitation(phone, f"{proxy.url}/join/{code}")
    wait_until(lambda: list_notes(farmer) == ["accepted", "rejected"])

    proxy.faults["POST /api/reports"] = [Fault.CAPTIVE_PORTAL] * 999
    phone.submit_problem_report("the first farmer's")
    phone.redeem_invitation(tokens.create_invitation(cooperative.other_farmer))
    phone.open_route("reports")
    phone.expect_text("No reports yet.")
    proxy.faults.clear()
    phone.submit_problem_report("the second farmer's")
    wait_until(lambda: list_notes(cooperative.other_farmer) == ["the second farmer's"])
    wait_until(lambda: "the first farmer's" in list_notes(farmer))
    # Only the device's database and the second farmer's remain.
    wait_until(lambda: len(page.evaluate("indexedDB.databases()")) == 2)
    page.goto(f"/join/{code}")
    phone.tap_text("Start")
    phone.expect_text("This invitation has been used")


def scan_invitation(phone, invitation_url):
    """Join through a mock camera that shows the QR code of `invitation_url`."""
    png_buffer = io.BytesIO()
    segno.make(invitation_url).save(png_buffer, kind="png", scale=8)
    phone.page.evaluate(
        """async (pngBytes) => {
          const qrCode = await createImageBitmap(new Blob([Uint8Array.from(pngBytes)]));
          const canvas = Object.assign(document.createElement("canvas"), {width: 640, height: 480});
          const context = canvas.getContext("2d");
          context.fillStyle = "#aaa";
          context.fillRect(0, 0, 640, 480);
          setInterval(() => context.drawImage(qrCode, 99, 50), 100);
          navigator.mediaDevices.getUserMedia = async () => canvas.captureStream();
        }""",
        list(png_buffer.getvalue()),
    )
    phone.page.get_by_role("link", name="Ask your cooperative").tap()
    phone.tap_text("Scan your invitation")
    phone.tap_text("Start")
    phone.wait_for_home_screen()


def test_draft_survives_restart_and_full_storage_and_location_requires_consent(cooperative, phone):
    phone.redeem_invitation(tokens.create_invitation(cooperative.farmer))
    phone.open_route("new/problem")
    phone.page.set_input_files("[capture]", make_upload(b"not a photo", "notes.jpg"))
    phone.expect_text("This phone cannot read notes.jpg.")
    phone.add_photos(make_rotated_photo())
    phone.page.fill("[name=note]", "draft note")
    submit_with_full_storage(phone)
    phone.context.grant_permissions(["geolocation"])
    phone.context.set_geolocation({"latitude": -1.5, "longitude": 36.5})

    phone.page.close()
    phone.page = phone.context.new_page()
    second_tab = phone.context.new_page()
    for tab in (second_tab, phone.page):
        tab.goto("/app/")
        expect(tab.locator("[name=note]")).to_have_value("draft note", timeout=TIMEOUT_MS)
    phone.page.evaluate("""() => {
      const form = document.querySelector("form");
      form.requestSubmit();
      form.requestSubmit();
    }""")
    second_tab.locator(".report-kind").first.wait_for()
    second_tab.close()
    phone.expect_text("Sent. The cooperative has it.")

    phone.open_route("new/growth")
    phone.page.get_by_label("Tell the cooperative where I am").tap()
    phone.add_photos(make_rotated_photo())
    phone.page.get_by_label("1 March 2026").tap()
    phone.check_screen("photo-date")
    expect(phone.page.get_by_text("Finding your place")).to_have_count(0)
    phone.submit_form()
    phone.expect_text("Sent. The cooperative has it.")

    private_report, located_report = Report.objects.order_by("pk")
    assert private_report.note == "draft note"
    assert private_report.coordinates is None
    assert private_report.taken.date() == get_date_days_ago(0)
    assert str(located_report.taken) == "2026-03-01 09:30:00+00:00"
    assert located_report.coordinates == (-1.5, 36.5)
    check_uploaded_photo(private_report, expected_latitude=None)
    check_uploaded_photo(located_report, expected_latitude=(1, 15, 0))


def make_rotated_photo():
    """Return a JPEG with EXIF orientation 6, whose red corner is at the top right when upright."""
    image = Image.new("RGB", (2400, 1800), "green")
    image.paste("red", (0, 0, 600, 600))
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Make: "Phone"})
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: "2026:03:01 09:30:00"}
    exif[ExifTags.IFD.GPSInfo] = {
        ExifTags.GPS.GPSLatitudeRef: "S",
        ExifTags.GPS.GPSLatitude: (1.0, 15.0, 0.0),
        ExifTags.GPS.GPSLongitudeRef: "E",
        ExifTags.GPS.GPSLongitude: (36.0, 45.0, 0.0),
    }
    return encode_upload(image, exif=exif)


def check_uploaded_photo(report, expected_latitude):
    """Assert that `make_rotated_photo` arrived upright, resized and with minimal metadata."""
    with Image.open(default_storage.open(report.photos.get().file)) as image:
        exif = image.getexif()
        assert image.size == (1200, 1600)
        red_level, _, _ = image.getpixel((1100, 100))
    assert red_level > 200
    assert exif.get_ifd(ExifTags.IFD.GPSInfo).get(ExifTags.GPS.GPSLatitude) == expected_latitude
    assert exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] == "2026:03:01 09:30:00"
    assert ExifTags.Base.Orientation not in exif
    assert ExifTags.Base.Make not in exif


def submit_with_full_storage(phone):
    """Expect an error from submitting the draft with no quota, then restore the quota."""
    phone.page.locator(".danger").wait_for()
    phone.stop_browser()  # Chromium caches the quota until it restarts
    phone.start_browser()
    cdp_session = phone.context.new_cdp_session(phone.page)
    origin = phone.proxy.url
    cdp_session.send("Storage.overrideQuotaForOrigin", {"origin": origin, "quotaSize": 1})
    phone.open_route("new/problem")
    phone.tap_text("Send")
    phone.expect_text("Not saved: the phone is full.")
    phone.check_screen("storage-full")
    cdp_session.send("Storage.overrideQuotaForOrigin", {"origin": origin})


def test_service_worker_sends_the_outbox_while_the_app_is_closed(cooperative, phone):
    input_entry = cooperative.submit_input("soap", 1)
    phone.redeem_invitation(tokens.create_invitation(cooperative.farmer))
    phone.open_route(f"report/{input_entry.report_id}")
    phone.tap_text("Correct this record")
    phone.proxy.is_online = False
    phone.page.fill("[name=dose]", "3 kg/ha")
    phone.tap_text("Send")
    phone.expect_text("Check this box: Why do you correct it?")
    phone.page.fill("[name=reason]", "A typing error")
    phone.submit_form()
    phone.submit_problem_report("background sync", make_upload(draw_leaf_jpeg()))

    registrations = []
    cdp_session = phone.context.new_cdp_session(phone.page)
    cdp_session.on(
        "ServiceWorker.workerRegistrationUpdated",
        lambda event: registrations.extend(event["registrations"]),
    )
    cdp_session.send("ServiceWorker.enable")
    phone.page.goto("about:blank")
    phone.proxy.is_online = True
    registration = next(entry for entry in registrations if entry["scopeURL"].endswith("/app/"))
    sync_event = {
        "origin": phone.proxy.url,
        "registrationId": registration["registrationId"],
        "tag": "outbox",
        "lastChance": False,
    }
    cdp_session.send("ServiceWorker.dispatchSyncEvent", sync_event)
    wait_until(lambda: "background sync" in list_notes(cooperative.farmer))
    wait_until(lambda: cooperative.plot.inputs.count() == 2)
    assert [entry.dose for entry in cooperative.plot.inputs.all()] == ["2 kg/ha", "3 kg/ha"]


def test_hung_upload_blocks_nothing_and_unsent_items_can_be_changed(cooperative, phone):
    page = phone.page
    farmer = cooperative.farmer
    photo = make_upload(draw_leaf_jpeg())
    phone.redeem_invitation(tokens.create_invitation(farmer))
    faults = phone.proxy.faults["POST /api/reports"] = [Fault.HANG]
    phone.submit_problem_report("hung", photo)
    wait_until(lambda: not faults)
    phone.submit_problem_report("second", photo)
    wait_until(lambda: list_notes(farmer) == ["second"])
    phone.expect_text("Not sent yet: 1")
    phone.check_screen("waiting")
    phone.tap_text("Change")
    expect(page.locator(".photos img")).to_have_count(1, timeout=TIMEOUT_MS)
    page.fill("[name=note]", "changed")
    phone.submit_form()
    phone.expect_text("Sent. The cooperative has it.")

    for fault, status_text in {Fault.CONTENT_TOO_LARGE: "too large", Fault.HANG: "Waiting"}.items():
        faults.append(fault)
        phone.submit_problem_report("deleted")
        wait_until(lambda: not faults)
        phone.expect_text(status_text)
        phone.tap_text("Delete")
        phone.expect_no_text("Not sent yet")
        assert "The cooperative has it." not in phone.get_text()
    assert list_notes(farmer) == ["changed", "second"]


def test_forms_keep_typed_text_and_drop_stale_values(cooperative, phone):
    page = phone.page
    entry = cooperative.submit_input("soap", 1)
    advisories.send_advisory(cooperative.expert, ADVISORY_TEXT, "k", [(cooperative.plot, None)])
    phone.redeem_invitation(tokens.create_invitation(cooperative.farmer))
    labels_by_route = {
        f"correct/{entry.pk}": "Why do you correct it?",
        f"advice/{Advisory.objects.get().pk}": "Your reply",
    }
    for route, label in labels_by_route.items():
        phone.open_route(route)
        page.get_by_label(label).fill(f"typed at {route}")
        phone.wait_for_draft(route)
        page.get_by_label("Back").tap()
        expect(page.locator("textarea")).to_have_count(0, timeout=TIMEOUT_MS)
        page.reload()
        phone.open_route(route)
        expect(page.locator("textarea")).to_have_value(f"typed at {route}", timeout=TIMEOUT_MS)
    phone.set_online(False)
    phone.tap_text("Send")
    phone.tap_text("Change")
    expect(page.locator("textarea")).to_have_value(f"typed at {route}", timeout=TIMEOUT_MS)
    phone.set_online(True)

    phone.open_route("new/problem")
    phone.add_photos(make_upload(draw_leaf_jpeg()))
    phone.tap_text("I know what it is")
    page.fill("[name=guess]", "rust")
    phone.tap_text("Done")
    phone.expect_text("You think: Rust")
    page.get_by_label("Remove photo 1").tap()
    expect(page.locator(".photos img")).to_have_count(0, timeout=TIMEOUT_MS)
    phone.submit_problem_report("no photo")
    phone.expect_text("Sent. The cooperative has it.")
    assert Report.objects.get(note="no photo").guess == ""

    phone.open_route("new/input")
    page.fill("[name=date]", get_date_days_ago(1).isoformat())
    page.fill("[name=product]", "copper")
    page.fill("[name=dose]", "1 kg")
    phone.wait_for_draft("1 kg")
    page.clock.set_fixed_time(datetime.now(UTC) + timedelta(days=21))
    page.reload()
    phone.tap_text("Send")
    phone.expect_text("Check this box: Day applied")
    expect(page.locator("[name=date]")).to_have_value("")
    expect(page.locator("[name=product]")).to_have_value("copper")


def test_plots_names_and_rejections_are_displayed_in_the_selected_language(cooperative, phone):
    hill_farm = Farm.objects.create(farmer=cooperative.farmer, name="Hill")
    hill_plot = Plot.objects.create(farm=hill_farm, name=cooperative.plot.name, crop="coffee")
    LocalName.objects.create(term="coffee", language="sw", name="kahawa")
    phone.redeem_invitation(tokens.create_invitation(cooperative.farmer))
    phone.set_online(False)
    phone.open_route("new/problem")
    phone.page.get_by_label("First plot · Hill").tap()
    phone.submit_problem_report("on a deleted plot")
    hill_plot.delete()
    phone.set_online(True)
    phone.expect_text("The cooperative no longer has this plot")
    phone.open_route("settings")
    phone.page.get_by_label("Kiswahili").tap()
    phone.open_route("reports")
    phone.expect_text("Ushirika hauna tena shamba")
    phone.open_route("plots")
    phone.expect_text("Kahawa")
    phone.page.goto("/join/unknown?pages")
    expect(phone.page.locator("html")).to_have_attribute("lang", "sw")


def test_app_and_pages_sign_each_other_out_and_stranded_items_are_reported(cooperative, phone):
    page = phone.page
    farmer = cooperative.farmer
    phone.redeem_invitation(tokens.create_invitation(farmer))
    page.goto(f"/join/{tokens.create_invitation(cooperative.other_farmer)}?pages")
    phone.tap_text("Start")
    phone.expect_text("Second plot")
    phone.open_route("plots")
    phone.expect_text("Scan your invitation")

    code = tokens.create_invitation(farmer)
    phone.redeem_invitation(code)
    wait_until(lambda: page.evaluate(IS_JOIN_WORKER_ACTIVE_SCRIPT))
    page.goto("/")
    assert "Second plot" not in phone.get_text()
    phone.set_online(False)
    page.goto(f"/join/{code}")
    phone.wait_for_home_screen()
    phone.submit_problem_report("stranded")
    phone.open_route("settings")
    phone.tap_text("Sign out")
    phone.expect_text("Not sent yet, by an earlier user of this phone: 1.")
    assert "Not sent yet: 1." in phone.dialog_messages[-1]

    code = tokens.create_invitation(farmer)  # revokes the phone's token
    phone.set_online(True)
    phone.expect_text("that person needs a new invitation on this phone")
    wait_until(lambda: tokens.count_stranded_items(farmer) == 1)
    phone.redeem_invitation(code)
    wait_until(lambda: list_notes(farmer) == ["stranded"])
    wait_until(lambda: tokens.count_stranded_items(farmer) == 0)

    tokens.create_invitation(farmer)
    phone.open_route("plots")
    page.reload()
    phone.expect_text("Ask your cooperative for a new invitation.")
    assert "No connection" not in phone.get_text()


def test_ios_invitation_is_redeemed_in_the_home_screen_app(cooperative, phone):
    code = tokens.create_invitation(cooperative.farmer)
    phone.page.add_init_script("navigator.standalone = false")
    phone.page.goto(f"/join/{code}")
    phone.expect_text("Tap Add to Home Screen.")
    phone.check_screen("ios-install")
    assert phone.page.get_by_text("Start", exact=True).count() == 0

    # A new Home Screen app has the browser's cookies, and none of its other storage.
    cookies = phone.context.cookies()
    phone.stop_browser()
    phone.profile_directory = phone.profile_directory.with_name("home-screen")
    phone.start_browser()
    phone.context.add_cookies(cookies)
    phone.page.add_init_script("navigator.standalone = true")
    phone.page.goto("/app/")
    phone.tap_text("Start")
    phone.wait_for_home_screen()
    assert "leafscout_invitation" not in phone.page.evaluate("document.cookie")
