"""Parsing of numbers in cells."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafscout import LeafscoutError
from leafscout.io.tables.cells import parse_number
from leafscout.io.tables.reading import TableRow


@given(
    st.decimals(-(10**7), 10**7, places=4),
    st.integers(0, 4),
    st.sampled_from([("", "."), ("", ","), (",", "."), (" ", ","), ("'", ".")]),
)
def test_an_accepted_number_equals_the_number_written(number, decimal_count, separators):
    thousands, decimal = separators
    number = round(number, decimal_count)
    text = f"{number:,f}".translate({ord(","): thousands, ord("."): decimal})
    try:
        parsed = parse_number(text)
    except ValueError:
        assert (thousands and abs(number) >= 1000) or (decimal == "," and decimal_count == 3)
    else:
        assert parsed == float(number)


@given(st.decimals(0, 100, places=3), st.sampled_from(".,"), st.sampled_from(["", "%", "\u00a0%"]))
def test_percentages_round_trip(number, decimal, suffix):
    row = TableRow(Path(), 1, {"severity": f"{number:f}{suffix}".replace(".", decimal)})
    assert row.parse_percent("severity") == float(number)


@pytest.mark.parametrize("text", ["1,000", "10²", "1½", "1_000", "1e999", "inf", "1.2.3", "5-10"])
def test_ambiguous_numbers_are_rejected(text):
    with pytest.raises(LeafscoutError, match="line 1: dose is"):
        TableRow(Path(), 1, {"dose": text}).parse_number("dose")
