"""The `trial` command and its report."""

import pandas as pd
import pytest

from tests.support.commands import run_command
from tests.trial.builders import (
    EXPECTED_AUDPC,
    build_factorial_design,
    replace_in_file,
    write_design,
)

A4_PRINTABLE_WIDTH_PIXELS = 688  # 182 mm at 96 pixels per inch


def run_trial(results_directory, *options):
    return run_command(
        "trial", results_directory, "--design", results_directory / "design.csv", *options
    )


def test_names_are_escaped_in_the_report_and_tables(results_directory, page):
    name = "=$a_$<img src=x onerror=alert(1)>铜"
    replace_in_file(write_design(results_directory), "Copper", name, -1)
    for _ in range(2):
        assert run_trial(results_directory, "--out", results_directory / "out").exit_code == 0
    table = pd.read_csv(results_directory / "out/treatments.csv")
    assert table["treatment"].tolist() == ["Untreated", f"'{name}"]
    assert table["audpc"].tolist() == EXPECTED_AUDPC
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((results_directory / "out/report.html").as_uri())
    assert name in page.locator(".ranking tr").nth(1).inner_text()
    assert "nan" not in page.inner_text("main").lower().split()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for link in page.locator("main a").all():
        assert (results_directory / "out" / link.get_attribute("href")).exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--check", "water"], "Choose from Untreated, Copper"),
        (["--threshold", "nan"], "threshold must be at least 0 and less than 100"),
        ([], "plots.csv was not written by leafscout"),
    ],
)
def test_invalid_input_writes_nothing(results_directory, options, message):
    write_design(results_directory)
    (results_directory / "plots.csv").write_text("user data")
    result = run_trial(
        results_directory,
        "--out",
        results_directory / "out" if options else results_directory,
        *options,
    )
    assert result.exit_code == 2
    assert message in result.stderr
    assert (results_directory / "plots.csv").read_text() == "user data"
    assert not (results_directory / "out").exists()


def test_a_split_plot_report_states_its_design_and_fits_the_width_of_a4(tmp_path, page):
    table = build_factorial_design(
        block=range(12), variety=["Rosa", "Vera"], dose=[0, 1], day=[0, 7]
    )
    table = table.assign(plot=table["plot"] // 2, lesion_count=table["plot"] ** 2 % 97)
    table.to_csv(tmp_path / "design.csv", index=False)
    table.to_csv(tmp_path / "severity.csv", index=False)
    options = ["--factors", "variety,dose", "--main-plot", "variety", "--trait", "lesion_count"]
    assert run_trial(tmp_path, "--out", tmp_path / "out", *options).exit_code == 0
    page.set_viewport_size({"width": A4_PRINTABLE_WIDTH_PIXELS, "height": 1000})
    page.emulate_media(media="print")
    page.goto((tmp_path / "out/report.html").as_uri())
    assert "with variety on main plots and dose on subplots" in page.inner_text("main")
    assert page.evaluate("document.documentElement.scrollWidth") == A4_PRINTABLE_WIDTH_PIXELS
