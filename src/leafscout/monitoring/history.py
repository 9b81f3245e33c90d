"""The SQLite history of monitoring. Frames, events and state are saved in one transaction."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from leafscout.errors import LeafscoutError, StorageError
from leafscout.io.storage_errors import describe_storage_error
from leafscout.monitoring.change_numbers import find_change_number
from leafscout.monitoring.records import EventRecord, FrameOverlay, FrameRecord, SeriesMetadata
from leafscout.monitoring.tracking.events import summarize_event

FORMAT_VERSION = 2
_SCHEMA = """
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS series (series TEXT PRIMARY KEY, notes TEXT, state BLOB);
CREATE TABLE IF NOT EXISTS frames (id INTEGER PRIMARY KEY, series TEXT, file TEXT, record TEXT);
CREATE INDEX IF NOT EXISTS frames_in_order ON frames (series, id);
CREATE INDEX IF NOT EXISTS frames_by_file ON frames (file, id);
CREATE TABLE IF NOT EXISTS events (id INTEGER PRIMARY KEY, series TEXT, name TEXT, record TEXT);
CREATE TABLE IF NOT EXISTS sent (target TEXT, name TEXT, PRIMARY KEY (target, name));
CREATE TABLE IF NOT EXISTS notified (target TEXT, series TEXT, frame_count INTEGER);
CREATE TABLE IF NOT EXISTS overlays (
    series TEXT, frame INTEGER, tissue BLOB, centers TEXT, PRIMARY KEY (series, frame)
);
"""

# "top" is the name of the root directory's series.
type SettingName = Literal["source", "top", "video", "video_extent"]


class History:
    """The stored results of an output directory. Changes are committed by `save_series`.

    Text is stored as JSON, which can hold file names that are not valid Unicode.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def get_setting(self, name: SettingName) -> Any:
        """Return the JSON value of the setting `name`, or None."""
        return next(self._execute("SELECT value FROM settings WHERE name = ?", name), None)

    def set_setting(self, name: SettingName, value: object) -> None:
        """Set the setting `name` to the JSON `value`."""
        self._execute("REPLACE INTO settings VALUES (?, ?)", name, value)

    def list_series(self) -> list[str]:
        """Return the names of the stored series."""
        return list(self._execute("SELECT series FROM series"))

    def get_metadata(self, series: str) -> SeriesMetadata | None:
        """Return the metadata of `series`, or None if it is not stored."""
        return next(self._execute("SELECT notes FROM series WHERE series = ?", series), None)

    def is_timed(self, series: str, *, default: bool) -> bool:
        """Return whether `series` is ordered by time, or `default` if it is not stored."""
        metadata = self.get_metadata(series)
        return metadata["timed"] if metadata else default

    def get_state(self, series: str) -> bytes | None:
        """Return the serialised tracker state of `series`, or None if it is not stored."""
        return next(self._execute("SELECT state FROM series WHERE series = ?", series), None)

    def save_series(self, series: str, metadata: SeriesMetadata, state: bytes) -> None:
        """Store the `metadata` and `state` of `series`, and commit all changes."""
        self._execute("REPLACE INTO series VALUES (?, ?, ?)", series, metadata, state)
        self._connection.commit()

    def rollback(self) -> None:
        """Discard the uncommitted changes."""
        self._connection.rollback()

    def delete_series(self, series: str) -> None:
        """Delete `series`, except for the record of which of its events were sent."""
        for table in ("series", "frames", "events", "overlays"):
            self._execute(f"DELETE FROM {table} WHERE series = ?", series)

    def add_frame(self, record: FrameRecord) -> None:
        """Append a frame to its series."""
        statement = "INSERT INTO frames VALUES (NULL, ?, ?, ?)"
        self._execute(statement, record["series"], record["file"], record)

    def update_frame(self, record: FrameRecord) -> None:
        """Replace the frame that has the `series` and the `frame` index of `record`."""
        row_id = "SELECT id FROM frames WHERE series = ? ORDER BY id LIMIT 1 OFFSET ?"
        statement = f"UPDATE frames SET file = ?, record = ? WHERE id = ({row_id})"
        self._execute(statement, record["file"], record, record["series"], record["frame"])

    def delete_last_frames(self, series: str, frame_count: int) -> None:
        """Delete the last `frame_count` frames of `series`, which must have no figures."""
        row_ids = "SELECT id FROM frames WHERE series = ? ORDER BY id DESC LIMIT ?"
        self._execute(f"DELETE FROM frames WHERE id IN ({row_ids})", series, frame_count)

    def count_frames(self, series: str) -> int:
        """Return the number of frames of `series`."""
        return int(next(self._execute("SELECT count(*) FROM frames WHERE series = ?", series)))

    def get_frames(self, series: str) -> Iterator[FrameRecord]:
        """Yield the frames of `series` in order."""
        return self._execute("SELECT record FROM frames WHERE series = ? ORDER BY id", series)

    def get_file_frames(self, file: str) -> Iterator[FrameRecord]:
        """Yield the frames that were read from `file`, newest first."""
        return self._execute("SELECT record FROM frames WHERE file = ? ORDER BY id DESC", file)

    def get_last_frame(self, file: str) -> FrameRecord | None:
        """Return the last frame that was read from `file`."""
        return next(self.get_file_frames(file), None)

    def get_recent_frames(self, series: str, max_count: int) -> list[FrameRecord]:
        """Return the last `max_count` frames of `series`, newest first."""
        query = "SELECT record FROM frames WHERE series = ? ORDER BY id DESC LIMIT ?"
        return list(self._execute(query, series, max_count))

    def set_overlay(self, series: str, frame_index: int, overlay: FrameOverlay) -> None:
        """Store the `overlay` of a frame."""
        png = cv2.imencode(".png", overlay.tissue)[1].tobytes()
        statement = "REPLACE INTO overlays VALUES (?, ?, ?, ?)"
        self._execute(statement, series, frame_index, png, overlay.leaf_centers)

    def get_overlay(self, series: str, frame_index: int) -> FrameOverlay | None:
        """Return the overlay of a frame; None if it was not measured, or is from version 1."""
        row = "FROM overlays WHERE series = ? AND frame = ?"
        png = next(self._execute(f"SELECT tissue {row}", series, frame_index), None)
        if png is None:
            return None
        centers = next(self._execute(f"SELECT centers {row}", series, frame_index))
        tissue = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE)
        return FrameOverlay(
            np.asarray(tissue, np.uint8), {int(leaf): (x, y) for leaf, (x, y) in centers.items()}
        )

    def add_event(self, record: EventRecord) -> None:
        """Append an event to its series."""
        statement = "INSERT INTO events VALUES (NULL, ?, ?, ?)"
        self._execute(statement, record["series"], record["name"], record)

    def get_events(self, series: str) -> Iterator[EventRecord]:
        """Yield the events of `series` in order."""
        return self._execute("SELECT record FROM events WHERE series = ? ORDER BY id", series)

    def get_unsent_events(self, recipient_key: str, address_key: str) -> list[EventRecord]:
        """Return the events that were sent neither to the recipient nor to its whole address."""
        sent_names = "SELECT name FROM sent WHERE target IN (?, ?)"
        notified_count = (
            "SELECT coalesce(max(frame_count), 0) FROM notified"
            " WHERE target IN (?, ?) AND series = events.series"
        )
        query = (
            f"SELECT record FROM events WHERE name NOT IN ({sent_names})"
            f" AND json_extract(record, '$.frame') >= ({notified_count}) ORDER BY id"
        )
        return list(self._execute(query, recipient_key, address_key, recipient_key, address_key))

    def mark_frames_notified(self, series: str) -> None:
        """Send no event of the stored frames of `series` to a recipient that is up to date.

        Another method raises its events in other frames, and they would be sent as new ones.
        """
        frame_count = self.count_frames(series)
        for key in list(self._execute("SELECT DISTINCT target FROM sent")):
            if all(event["series"] != series for event in self.get_unsent_events(key, key)):
                self._execute("INSERT INTO notified VALUES (?, ?, ?)", key, series, frame_count)

    def mark_sent(self, recipient_key: str, events: list[EventRecord]) -> None:
        """Record that the recipient has received `events`, and commit."""
        for event in events:
            self._execute("REPLACE INTO sent VALUES (?, ?)", recipient_key, event["name"])
        self._connection.commit()

    def upgrade_format(self) -> None:
        """Give the events of version 1 their change numbers and summaries, and commit."""
        for series in self.list_series():
            row_ids = list(
                self._execute("SELECT id FROM events WHERE series = ? ORDER BY id", series)
            )
            events = list(self.get_events(series))
            for index, (row_id, event) in enumerate(zip(row_ids, events, strict=True)):
                event["change"] = find_change_number(event, events[:index])
                event["summary"] = summarize_event(
                    event["kind"],
                    leaf=event["leaf"],
                    first_file=event["first_file"],
                    first_time=event["first_time"],
                    area_percent=event["area_percent"],
                    rate=event["rate"],
                )
                self._execute("UPDATE events SET record = ? WHERE id = ?", event, row_id)
        self._execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        self._connection.commit()

    def _execute(self, statement: str, *values: object) -> Iterator[Any]:
        """Execute `statement` with `values`, and return the decoded first column of its rows."""
        parameters = [
            value if isinstance(value, bytes | int) else json.dumps(value) for value in values
        ]
        rows = self._connection.execute(statement, parameters)
        return (json.loads(row[0]) if isinstance(row[0], str) else row[0] for row in rows)


@contextmanager
def open_history(path: Path) -> Iterator[History]:
    """Open or create the history at `path`. SQLite errors in the block become `StorageError`."""
    try:
        with closing(sqlite3.connect(path)) as connection:
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise LeafscoutError(
                    f"{path} is from a newer leafscout. Upgrade, or use another output directory."
                )
            connection.executescript(_SCHEMA)
            history = History(connection)
            if version < FORMAT_VERSION:
                history.upgrade_format()
            yield history
    except sqlite3.Error as error:
        raise StorageError(describe_storage_error(error, path)) from error
