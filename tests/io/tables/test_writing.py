"""CSV output."""

import codecs
import csv

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafscout.io.tables.reading import read_table
from leafscout.io.tables.writing import write_table, write_table_chunks


@given(st.text('=+-@,;"ab é\n', min_size=1).filter(lambda text: text == text.strip()))
def test_text_round_trips_and_is_never_a_formula(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    write_table(pd.DataFrame({"file": [text], "note": [text]}), path)
    with path.open(newline="", encoding="utf-8-sig") as file:
        assert not any(cell[0] in "=+-@" for row in csv.reader(file) for cell in row)
    (row,) = read_table(path, {"file": (), "note": ()})
    assert row.get_text("file").removeprefix("./") == text
    assert row.get_text("note") == text


@pytest.mark.parametrize(("last_name", "has_bom"), [("b.jpg", False), ("café.jpg", True)])
def test_output_has_a_bom_only_with_non_ascii_text(tmp_path, last_name, has_bom):
    chunks = [pd.DataFrame({"file": [name]}) for name in ("a.jpg", last_name)]
    write_table_chunks(chunks, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_bytes().startswith(codecs.BOM_UTF8) == has_bom
    assert pd.read_csv(tmp_path / "t.csv")["file"].tolist() == ["a.jpg", last_name]
