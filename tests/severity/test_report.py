"""The severity report in a browser."""

import pytest

from leafscout.severity.report import write_severity_report
from tests.support.reviewing import SPECIAL_CHARACTER_NAME, create_batch


@pytest.fixture
def batch(tmp_path):
    return create_batch(tmp_path)


def get_listed_names(page):
    return page.locator(".photo h3").all_text_contents()


def download_review(page):
    with page.expect_download() as download:
        page.click("#save")
    return download.value.path()


def test_the_page_shows_uncertain_photos_first_and_sorts(page, batch):
    page.goto(batch.report_url)
    assert get_listed_names(page)[0] == "z.jpg"
    page.select_option("#order", "descending")
    assert get_listed_names(page) == ["a.jpg", SPECIAL_CHARACTER_NAME, "z.jpg"]
    page.wait_for_function("[...document.images].every(image => image.naturalWidth)")
    assert "method: fast" in page.inner_text("footer")
    page.fill("#search", "no_plant")
    assert get_listed_names(page) == ["z.jpg"]


def test_verdicts_that_release_0_2_left_in_the_browser_can_be_saved_and_applied(page, batch):
    page.goto(batch.report_url)
    assert not page.is_visible("#browser-edits")
    page.evaluate(
        """() => {
            const replaces = {excluded: false, severity_percent: null, note: ""};
            const verdict = {excluded: false, severity_percent: 12.5, note: '=1+1, "torn"'};
            const {digest, file} = photos.find((photo) => photo.file.includes("onerror"));
            const edits = [[`${digest} ${file}`, {verdict, replaces}]];
            localStorage.setItem(`leafscout review ${location.pathname}`, JSON.stringify(edits));
        }"""
    )
    page.reload()
    row = batch.rerun(review=download_review(page)).loc[SPECIAL_CHARACTER_NAME]
    assert row["severity_percent"] == 12.5
    assert row["note"] == '=1+1, "torn"'
    page.reload()
    assert not page.is_visible("#browser-edits")
    assert "12.5% (yours)" in page.locator(".photo", has_text="onerror").inner_text()


def test_five_thousand_photos_are_laid_out_a_page_at_a_time(page, tmp_path):
    template = {"status": "ok", "digest": "", "lesion_count": 1}
    records = [
        {**template, "file": f"{index}.jpg", "severity_percent": index / 50}
        for index in range(5000)
    ]
    write_severity_report(tmp_path / "report.html", records, {}, {})
    page.goto((tmp_path / "report.html").as_uri())
    page.click("#next")
    assert get_listed_names(page) == [f"{index}.jpg" for index in range(40, 80)]
    assert page.inner_text("#measured") == "5000"
    assert page.inner_text("#median") == "50.0%"
