"""A persistent cache of results, saved as they arrive so that an interrupted job can resume."""

import json
import logging
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Self

from leafscout.errors import LeafscoutError
from leafscout.io.storage_errors import is_corrupt_database, translate_storage_errors

FORMAT_VERSION = 1
LOCK_TIMEOUT_SECONDS = 5.0

_LOGGER = logging.getLogger("leafscout")
# A truncated journal, unlike a write-ahead log, also works on network drives.
_SCHEMA = f"""
PRAGMA journal_mode = TRUNCATE;
PRAGMA synchronous = OFF;
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE IF NOT EXISTS results (file BLOB PRIMARY KEY, key TEXT, record TEXT);
"""


class ResultCache[Record]:
    """An SQLite file with one JSON record per name, valid only for the key it was saved under.

    A corrupt database is replaced by an empty one. Any other fault raises `StorageError`.
    As a context manager, the cache closes on exit.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None
        self._execute("SELECT NULL FROM results LIMIT 1")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def get_or_compute[Item](
        self,
        items: Iterable[Item],
        *,
        identify: Callable[[Item], tuple[str, str]],
        compute: Callable[[list[Item]], Iterable[tuple[Item, Record]]],
        is_reusable: Callable[[Item, Record], bool] | None = None,
        is_cacheable: Callable[[Item, Record], bool] | None = None,
    ) -> Iterator[tuple[Item, Record]]:
        """Yield each item with its record: first the cached ones, then the computed ones.

        Parameters
        ----------
        items
            The units of work, such as photos.
        identify
            Returns an item's name and key. It is called again just before a record is saved, so
            both may depend on what `compute` read or wrote.
        compute
            Called once with the items that have no reusable record, even if there are none.
            Each record that it yields is saved at once.
        is_reusable
            Tests a cached record, for example that its files still exist. By default all pass.
        is_cacheable
            Tests a computed record. One that fails is yielded but not saved. By default all pass.
        """
        missing_items = []
        for item in items:
            record = self.get(*identify(item))
            if record is not None and (is_reusable is None or is_reusable(item, record)):
                yield item, record
            else:
                missing_items.append(item)
        for item, record in compute(missing_items):
            if is_cacheable is None or is_cacheable(item, record):
                self.put(*identify(item), record)
            yield item, record

    def get(self, name: str, key: str) -> Record | None:
        """Return the record of `name` if it was saved under `key`, else None."""
        query = "SELECT CAST(record AS BLOB) FROM results WHERE file = ? AND key = ?"
        content = self._execute(query, os.fsencode(name), key)
        try:
            return json.loads(content) if content else None
        except ValueError:  # SQLite does not detect corruption within a value
            return None

    def get_key(self, name: str) -> str:
        """Return the key of the record of `name`, or an empty string."""
        query = "SELECT CAST(key AS BLOB) FROM results WHERE file = ?"
        return (self._execute(query, os.fsencode(name)) or b"").decode(errors="replace")

    def put(self, name: str, key: str, record: Record) -> None:
        """Save the record of `name` under `key`, replacing any earlier one."""
        statement = "REPLACE INTO results VALUES (?, ?, ?)"
        self._execute(statement, os.fsencode(name), key, json.dumps(record))

    def delete(self, name: str) -> None:
        """Delete the record of `name`, if there is one."""
        self._execute("DELETE FROM results WHERE file = ?", os.fsencode(name))

    def close(self) -> None:
        """Close the database connection."""
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _execute(self, statement: str, *parameters: object) -> bytes | None:
        """Run `statement` and return the first column of its first row, or None."""
        with translate_storage_errors(self._path):
            try:
                row = self._connect().execute(statement, parameters).fetchone()
            except sqlite3.DatabaseError as error:
                self.close()
                if not is_corrupt_database(error):
                    raise
                _LOGGER.warning("%s is corrupt and is being rebuilt.", self._path)
                self._path.unlink(missing_ok=True)
                row = self._connect().execute(statement, parameters).fetchone()
        return row[0] if row else None

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = sqlite3.connect(
                self._path, timeout=LOCK_TIMEOUT_SECONDS, isolation_level=None
            )
            if self._connection.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                self.close()
                raise LeafscoutError(
                    f"{self._path} is from a newer leafscout: upgrade, or delete that file."
                )
            self._connection.executescript(_SCHEMA)
        return self._connection
