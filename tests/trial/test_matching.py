"""Designs that find their photos by QR label or plot identifier, and Field Book's tables."""

import pandas as pd
import pytest

from leafscout import LeafscoutError, analyse_trial

FIELD_FILE = pd.DataFrame(
    {
        "plot_id": ["T_1", "T_2", "T_1_b", "T_20"],
        "row": [1, 1, 2, 2],
        "column": [1, 2, 1, 2],
        "plot": [101, 102, 201, 202],
        "replicate": [1, 1, 2, 2],
        "germplasm_name": ["Alba", "Brio", "Brio", "Alba"],
    }
)
SEVERITIES = {"2024-06-03": [10, 2, 4, 12], "2024-06-13": [30, 6, 10, 40]}
EXPECTED_AUDPC = {"Alba": 230, "Brio": 55}
PHOTO_URI = "content://com.android.externalstorage.documents/tree/primary%3AfieldBook/a.jpg"


def build_observations():
    tables = [FIELD_FILE.assign(date=date, severity=values) for date, values in SEVERITIES.items()]
    return pd.concat(tables, ignore_index=True)


def build_results(name_template):
    table = build_observations()
    names = [name_template.format(**row) for row in table.to_dict("records")]
    return pd.DataFrame({"file": names, "severity": table["severity"]})


def build_database_export():
    table = build_observations()
    ratings = table[FIELD_FILE.columns].assign(
        trait="Rust %",
        value=table["severity"],
        timestamp=table["date"] + " 11:52:45.379-05:00",
        person=" ",
        location=[f"39.1{index}; -96.5" for index in table.index],
        number=1 + table.index // len(FIELD_FILE),
    )
    return pd.concat([ratings, ratings.assign(trait="leaf", value=PHOTO_URI)])


def get_means(trial, column="audpc"):
    return trial.treatments.set_index("treatment")[column].to_dict()


@pytest.mark.parametrize(
    "name_template",
    [
        "picture/{plot_id}_leaf_1_{date}-10-01-11.jpg",
        "leaf/leaf_{plot_id}_{date}-10-01-11.jpg",
        "{date}/{plot}/IMG_1.jpg",
    ],
)
@pytest.mark.parametrize(
    "design",
    [FIELD_FILE, FIELD_FILE.assign(photo=PHOTO_URI, height=[3, 4, 5, 6]), build_database_export()],
    ids=["field_file", "table_export", "database_export"],
)
def test_field_book_tables_are_designs(design, name_template):
    trial = analyse_trial(build_results(name_template), design)
    assert get_means(trial) == pytest.approx(EXPECTED_AUDPC)
    assert trial.design_name == "randomised block design"


def test_field_book_exports_are_results():
    export = build_database_export()
    assert get_means(analyse_trial(export, export, trait="Rust %")) == pytest.approx(EXPECTED_AUDPC)
    table_export = FIELD_FILE.assign(rust=[10, 2, 4, 12], photo=PHOTO_URI)
    trial = analyse_trial(table_export, FIELD_FILE, trait="rust")
    assert get_means(trial, "rust") == pytest.approx({"Alba": 11, "Brio": 3})
    with pytest.raises(LeafscoutError, match="one of: Rust %, leaf"):
        analyse_trial(export, FIELD_FILE)


def test_a_fields_own_location_column_is_not_the_exports_coordinates():
    export = build_database_export()
    export.insert(1, "location", "North", allow_duplicates=True)
    trial = analyse_trial(build_results("{date}/{plot_id}.jpg"), export)
    assert set(trial.plots["location"]) == {"North"}


def test_two_identifier_columns_that_disagree_are_refused():
    design = FIELD_FILE.assign(plot_id=[202, 201, 102, 101])
    with pytest.raises(LeafscoutError, match="'plot_id' or 'plot'"):
        analyse_trial(build_results("{date}/{plot}.jpg"), design)


def test_qr_text_finds_photos_and_reports_the_others():
    labels = ["t_1", "T_2;https://example.org", "T_1_b", "T_20", "T_1;T_2", "T_9", ""]
    results = pd.DataFrame(
        {"file": list("abcdefg"), "qr_text": labels, "severity": [10, 2, 4, 12, 90, 90, 90]}
    )
    trial = analyse_trial(results, FIELD_FILE.rename(columns={"plot_id": "QR text"}))
    assert get_means(trial, "severity_percent") == pytest.approx({"Alba": 11, "Brio": 3})
    reasons = trial.photos.set_index("file")["reason"]
    assert "several" in reasons["e"]
    assert "T_9" in reasons["f"]
    assert "no readable QR label" in reasons["g"]


def test_a_row_with_a_directory_and_a_label_needs_both():
    table = build_observations()
    results = pd.DataFrame(
        {
            "file": [f"visit{index // 4}/{index}.jpg" for index in table.index],
            "qr_text": table["plot_id"],
            "severity": table.pop("severity"),
        }
    )
    design = table.rename(columns={"plot_id": "qr_text"})
    with pytest.raises(LeafscoutError, match="each date's directory"):
        analyse_trial(results, design)
    trial = analyse_trial(results, design.assign(file=[f"visit{i // 4}" for i in table.index]))
    assert get_means(trial) == pytest.approx(EXPECTED_AUDPC)
