"""Decoding of CSV files and workbooks."""

from datetime import datetime

import openpyxl
import pytest

from leafscout import LeafscoutError
from leafscout.io.tables.reading import read_table


def test_workbook_cells_are_read_as_displayed(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes on the trial"])
    sheet = workbook.create_sheet()
    for row in [
        ["Site A"],
        [],
        ["File", "Severity", "When"],
        ["a.jpg", 0.125, datetime(2024, 6, 3)],
    ]:
        sheet.append(row)
    sheet["F4"] = "a remark"
    sheet["B4"].number_format = "0.0%"
    workbook.save(tmp_path / "t.XLSX")
    (row,) = read_table(tmp_path / "t.XLSX", {"file": (), "severity": ()})
    assert row.line == 4
    assert row.get_text("file") == "a.jpg"
    assert row.parse_percent("severity") == 12.5
    assert row.get_unused_cells() == {"when": "2024-06-03"}


def test_a_corrupt_workbook_is_rejected(tmp_path):
    (tmp_path / "t.xlsx").write_text("file\na.jpg")
    with pytest.raises(LeafscoutError, match="not a whole workbook"):
        read_table(tmp_path / "t.xlsx", {"file": ()})


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
def test_accents_are_decoded_from_every_excel_csv_format(tmp_path, encoding):
    (tmp_path / "t.csv").write_text("file;label\nœillet.jpg;Müller café\n", encoding=encoding)
    (row,) = read_table(tmp_path / "t.csv", {"file": (), "label": ()})
    assert row.cells == {"file": "œillet.jpg", "label": "Müller café"}


@pytest.mark.parametrize(
    ("number_format", "expected"),
    [("0%", 30), (r"0.00\ %", 30), ('0" "%', 30), ('0.0"%"', 0.3), (r"0.0\%", 0.3), ("0.0", 0.3)],
)
def test_only_a_percent_format_scales_a_cell(tmp_path, number_format, expected):
    workbook = openpyxl.Workbook()
    workbook.active.append(["file", "severity"])
    workbook.active.append(["two", 0.3])
    workbook.active["B2"].number_format = number_format
    workbook.save(tmp_path / "t.xlsx")
    (row,) = read_table(tmp_path / "t.xlsx", {"file": (), "severity": ()})
    assert row.parse_percent("severity") == expected
