import sqlite3
from contextlib import closing

import pytest

from leafscout import LeafscoutError
from leafscout.execution.result_cache import FORMAT_VERSION, ResultCache


@pytest.fixture
def cache(tmp_path):
    with ResultCache(tmp_path / "cache.sqlite") as cache:
        yield cache


def get_records(cache, names, run_number, key="key", **predicates):
    """Return the number of the run that computed each name's record."""
    results = cache.get_or_compute(
        names,
        identify=lambda name: (name, key),
        compute=lambda missing_names: [(name, run_number) for name in missing_names],
        **predicates,
    )
    return dict(results)


def test_only_new_names_and_changed_keys_are_computed(cache):
    assert get_records(cache, "ab", 0) == {"a": 0, "b": 0}
    assert get_records(cache, "abc", 1) == {"a": 0, "b": 0, "c": 1}
    assert get_records(cache, "a", 2, key="other") == {"a": 2}


def test_the_predicates_reject_cached_and_computed_records(cache):
    get_records(cache, "abc", 1, is_cacheable=lambda name, _: name != "b")
    records = get_records(cache, "abc", 2, is_reusable=lambda name, _: name != "c")
    assert records == {"a": 1, "b": 2, "c": 2}


def test_records_computed_before_an_interruption_are_reused(cache):
    def compute_first_record(names):
        yield names[0], 1
        raise KeyboardInterrupt

    results = cache.get_or_compute(
        "ab", identify=lambda name: (name, "key"), compute=compute_first_record
    )
    with pytest.raises(KeyboardInterrupt):
        list(results)
    assert get_records(cache, "ab", 2) == {"a": 1, "b": 2}


def test_a_record_is_saved_under_the_key_that_applies_after_computing(cache):
    keys = {"a": "before"}

    def compute_record(_):
        keys["a"] = "after"
        yield "a", 1

    list(
        cache.get_or_compute("a", identify=lambda name: (name, keys[name]), compute=compute_record)
    )
    assert cache.get_key("a") == "after"


def test_a_newer_format_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "cache.sqlite")) as connection:
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    with pytest.raises(LeafscoutError, match="newer leafscout"):
        ResultCache(tmp_path / "cache.sqlite")
