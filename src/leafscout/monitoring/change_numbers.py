"""The number that all the events of one change share."""

from collections.abc import Iterable

from leafscout.monitoring.records import EventRecord
from leafscout.monitoring.tracking.events import get_change_family


def find_change_number(event: EventRecord, earlier_events: Iterable[EventRecord]) -> int:
    """Return the number of the change that `event` continues, or else the next unused one."""
    max_number = 0
    for earlier_event in earlier_events:
        if _is_same_change(event, earlier_event):
            return earlier_event["change"]
        max_number = max(max_number, earlier_event["change"])
    return max_number + 1


def _is_same_change(event: EventRecord, earlier_event: EventRecord) -> bool:
    if "change_key" in earlier_event:
        return event.get("change_key") == earlier_event["change_key"]
    return (  # an event of version 1
        event["leaf"] == earlier_event["leaf"]
        and event["first_file"] == earlier_event["first_file"]
        and event["first_time"] == earlier_event["first_time"]
        and get_change_family(event["kind"]) == get_change_family(earlier_event["kind"])
    )
