"""Matching of design rows to photos."""

import fnmatch
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from leafscout.io.tables.file_patterns import match_rows
from leafscout.io.tables.reading import TableRow


def match_cells(cells, files):
    return match_rows([TableRow(Path(), 1, {"file": cell}) for cell in cells], files)


def test_a_design_for_another_directory_matches_no_photo():
    files = ["may/p1/a.jpg", "may/p2/b.jpg"]
    assert match_cells(["june/p1", "june/p2/b.jpg"], files) == [[], []]
    assert match_cells(["D:/may/p1", "D:/may/p2/b"], files) == [files[:1], files[1:]]


def test_a_directory_has_priority_over_a_photo_of_the_same_name():
    files = ["1/2.jpg", "1/3.jpg", "2/1.jpg", "[x]/1.jpg", "[x]/a[1].jpg"]
    matches = match_cells(["1", "2", "3", "[x]", "a[1].jpg", ""], files)
    assert matches == [files[:2], files[2:3], files[1:2], files[3:], files[4:], []]


@given(st.text("ab1*?", max_size=7), st.sampled_from(["", "[ab]", "[!a]"]))
def test_the_trigram_index_agrees_with_fnmatch(prefix, character_class):
    files = [f"{index:08b}".replace("0", "a").replace("1", "b") + "1.jpg" for index in range(256)]
    pattern = f"*{prefix}{character_class}*"
    assert match_cells([pattern], files) == [fnmatch.filter(files, pattern)]
