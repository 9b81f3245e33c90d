"""Event notifications through Apprise, retried for each recipient until they are delivered."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leafscout.io.notifications import Recipient, create_recipients
from leafscout.monitoring.history import History
from leafscout.monitoring.records import EventRecord

_MAX_LISTED_EVENTS = 20
_MAX_EVENTS_WITH_IMAGES = 3
_MAX_ATTEMPTS = 3  # in a run without `watch`
_INITIAL_BACKOFF_SECONDS = 1.0
_MAX_BACKOFF_SECONDS = 600.0
_DELIVERY_TIMEOUT_SECONDS = 60.0
_SHUTDOWN_TIMEOUT_SECONDS = 5.0


class _Delivery(threading.Thread):
    """One attempt to send `events`, on a daemon thread so that a slow server blocks nothing."""

    def __init__(
        self, recipient: Recipient, events: list[EventRecord], output_directory: Path
    ) -> None:
        super().__init__(daemon=True)
        self.events = events
        self.succeeded = False
        self._recipient = recipient
        self._output_directory = output_directory

    def run(self) -> None:
        """Send the message with its images; if that fails, send the text alone."""
        attachments = []
        if self._recipient.accepts_attachments:
            attachments = _read_attachments(self.events, self._output_directory)
        self.succeeded = (bool(attachments) and self._send(attachments)) or self._send(None)

    def _send(self, attachments: list[Any] | None) -> bool:
        kinds = dict.fromkeys(event["kind"] for event in self.events)
        return self._recipient.send_message(
            f"leafscout: {', '.join(kinds)}",
            _format_body(self.events),
            timeout_seconds=_DELIVERY_TIMEOUT_SECONDS,
            attachments=attachments,
        )


@dataclass
class _Channel:
    """The state of the deliveries to one recipient."""

    address_number: int
    recipient: Recipient
    delivery: _Delivery | None = None
    backoff_seconds: float = 0.0
    next_attempt_time: float = 0.0

    def get_unsent_events(self, history: History) -> list[EventRecord]:
        return history.get_unsent_events(self.recipient.key, self.recipient.address_key)


class Notifier:
    """Sends each recipient one message with all the events that it has not received.

    Only the calling thread uses the history, and calls `on_failure` with a message.
    """

    def __init__(self, addresses: Sequence[str], on_failure: Callable[[str], object]) -> None:
        self._on_failure = on_failure
        self._channels = [
            _Channel(number, recipient)
            for number, address in enumerate(dict.fromkeys(addresses), 1)
            for recipient in create_recipients(address, number)
        ]

    def start_deliveries(self, history: History, output_directory: Path) -> None:
        """Record the finished deliveries and start those that are due, without blocking."""
        self.collect_deliveries(history, timeout_seconds=0)
        for channel in self._channels:
            is_due = not channel.delivery and time.monotonic() >= channel.next_attempt_time
            if is_due and (events := channel.get_unsent_events(history)):
                channel.delivery = _Delivery(channel.recipient, events, output_directory)
                channel.delivery.start()

    def collect_deliveries(
        self, history: History, *, timeout_seconds: float = _SHUTDOWN_TIMEOUT_SECONDS
    ) -> None:
        """Record the outcome of each delivery that finishes within `timeout_seconds`."""
        deadline = time.monotonic() + timeout_seconds
        for channel in self._channels:
            if (delivery := channel.delivery) is None:
                continue
            delivery.join(max(deadline - time.monotonic(), 0))
            if delivery.is_alive():
                continue
            channel.delivery = None
            if delivery.succeeded:
                history.mark_sent(channel.recipient.key, delivery.events)
                channel.backoff_seconds = 0.0
            else:
                self._schedule_retry(channel)

    def deliver_all(self, history: History, output_directory: Path) -> int:
        """Send all unsent events, with retries. Return the count of addresses that failed."""
        for attempt_index in range(_MAX_ATTEMPTS):
            time.sleep(attempt_index * _INITIAL_BACKOFF_SECONDS)
            for channel in self._channels:
                channel.next_attempt_time = 0.0
            self.start_deliveries(history, output_directory)
            self.collect_deliveries(history, timeout_seconds=2 * _DELIVERY_TIMEOUT_SECONDS)
            failed_keys = {
                channel.recipient.address_key
                for channel in self._channels
                if channel.get_unsent_events(history)
            }
            if not failed_keys:
                break
        return len(failed_keys)

    def _schedule_retry(self, channel: _Channel) -> None:
        if not channel.backoff_seconds:
            subject = (
                "Address"
                if channel.recipient.key == channel.recipient.address_key
                else "A recipient of address"
            )
            self._on_failure(
                f"{subject} {channel.address_number} could not be notified. Check it and the "
                "connection. Its events are kept, and will be tried again."
            )
        backoff_seconds = max(2 * channel.backoff_seconds, _INITIAL_BACKOFF_SECONDS)
        channel.backoff_seconds = min(backoff_seconds, _MAX_BACKOFF_SECONDS)
        channel.next_attempt_time = time.monotonic() + channel.backoff_seconds


def _read_attachments(events: Sequence[EventRecord], output_directory: Path) -> list[Any]:
    """Return the readable images of the last events, in memory so that no path becomes a URL."""
    from apprise.attachment.memory import AttachMemory

    attachments = []
    for event in events[-_MAX_EVENTS_WITH_IMAGES:]:
        for path in (output_directory / event["before"], output_directory / event["after"]):
            with suppress(OSError):
                attachments.append(AttachMemory(path.read_bytes(), path.name, "image/jpeg"))
    return attachments


def _format_body(events: Sequence[EventRecord]) -> str:
    listed_events = events[-_MAX_LISTED_EVENTS:]
    lines = [format_event(event) for event in listed_events]
    if omitted_count := len(events) - len(listed_events):
        lines.append(f"And {omitted_count} earlier events, in the report.")
    meanings = dict.fromkeys(event["meaning"] for event in listed_events)
    return "\n".join([*lines, "", *meanings])


def format_event(event: EventRecord) -> str:
    """Return one printable line for a row of ``events.csv``."""
    time_or_file = event["time"].replace("T", " ") if event["time"] else event["file"]
    location = event["series"] + (f", leaf {event['leaf']}" if event["leaf"] else "")
    line = (
        f"{location}: {event['kind']} over {event['area_percent']:.1f}% ({time_or_file}), "
        f"change {event['change']}. {event['summary']}"
    )
    return "".join(character if character.isprintable() else "?" for character in line)
