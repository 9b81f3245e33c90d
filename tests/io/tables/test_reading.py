"""Selection of the header, columns and sheets of a table."""

import openpyxl
import pytest

from leafscout import LeafscoutError
from leafscout.io.tables.reading import read_table


def test_unused_columns_are_logged_unless_empty_or_ignored(tmp_path, caplog):
    (tmp_path / "t.csv").write_text("file,My score,empty,digest,\na.jpg,3,,ab,x\n")
    read_table(tmp_path / "t.csv", {"file": ()}, ignored_columns=["digest"])
    assert caplog.messages == [f"{tmp_path / 't.csv'}: unused columns: my_score, unnamed_5."]


def test_a_rejected_column_raises_at_its_first_value(tmp_path):
    (tmp_path / "t.csv").write_text("file,Leaf\na.jpg,\nb.jpg,2\n")
    with pytest.raises(LeafscoutError, match=r"line 3: column 'leaf'.*Delete it"):
        read_table(tmp_path / "t.csv", {"file": ()}, rejected_columns={"leaf": "Delete it."})


def test_the_header_is_the_row_with_most_known_columns(tmp_path):
    (tmp_path / "t.csv").write_text("Name:,Tea cooperative\nname,village\nA,North\n")
    (row,) = read_table(tmp_path / "t.csv", {"name": ()}, {"village": ()})
    assert row.cells == {"name": "A", "village": "North"}


def test_additional_sheets_are_read_or_logged(tmp_path, caplog):
    workbook = openpyxl.Workbook()
    for title in ("North", "South"):
        worksheet = workbook.create_sheet(title)
        worksheet.append(["name"])
        worksheet.append([f"{title} farmer"])
    workbook.save(tmp_path / "t.xlsx")
    rows = read_table(tmp_path / "t.xlsx", {"name": ()}, all_sheets=True)
    assert [row.location for row in rows] == ["sheet 'North', line 2", "sheet 'South', line 2"]
    assert not caplog.messages
    assert len(read_table(tmp_path / "t.xlsx", {"name": ()})) == 1
    assert "sheet 'South' was not read" in caplog.text
