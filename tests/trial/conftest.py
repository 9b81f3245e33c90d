import pytest

from tests.trial.builders import DATES, SEVERITIES


@pytest.fixture
def results_directory(tmp_path):
    """Return a directory whose severity.csv has two photos of each plot on each date."""
    rows = [
        f"{date}/{plot}/{leaf}.jpg,ok,{percent},{percent},1,"
        for plot, percents in SEVERITIES.items()
        for date, percent in zip(DATES, percents, strict=True)
        for leaf in "ab"
    ]
    header = "file,status,severity_percent,measured_percent,organ_count,flags"
    (tmp_path / "severity.csv").write_text("\n".join([header, *rows]))
    return tmp_path
