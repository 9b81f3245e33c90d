"""Notifications, sent to servers that the tests run on this machine."""

import email
import email.policy
import socket
import subprocess
import sys

import pandas as pd
import pytest
from aiosmtpd.controller import Controller

from leafscout import LeafscoutError, monitor_series
from leafscout.monitoring import recording
from leafscout.monitoring.tracking import series_tracker
from tests.support.camera import (
    draw_frame,
    save_frames,
    start_watch,
    wait_until,
)
from tests.support.webhook import serve_webhook


@pytest.fixture
def webhook():
    with serve_webhook() as server:
        yield server


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        return reserved.getsockname()[1]


@pytest.mark.slow
def test_frames_are_processed_while_a_notification_is_in_flight(tmp_path, webhook):
    directory = save_frames(tmp_path / "in", [draw_frame(), *[draw_frame(5)] * 3])
    webhook.can_respond.clear()
    with start_watch(directory, tmp_path / "out", notify=f"{webhook.address}?rto=300") as rows:
        try:
            wait_until(lambda: webhook.received)
            save_frames(directory, [draw_frame(5)], ["f4.png"])
            wait_until(lambda: len(rows) == 5)
        finally:
            webhook.can_respond.set()
    assert len(webhook.received) == 1


@pytest.mark.slow
def test_a_refused_attachment_does_not_lose_the_text(tmp_path, webhook):
    webhook.is_refused = lambda message: bool(message["attachments"])
    frames = [draw_frame(), *[draw_frame(5)] * 3]
    assert monitor_series(frames, tmp_path / "50% #1?", notify=webhook.address).unnotified == 0
    assert len(webhook.refused[0]["attachments"]) == 2
    (message,) = webhook.received
    assert "yellowing" in message["message"]


@pytest.mark.slow
def test_a_refused_recipient_does_not_repeat_the_alert_for_the_others(tmp_path):
    deliveries = []
    refused_addresses = {"b@example.org", "d@example.org"}

    class Mailbox:
        async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
            if address in refused_addresses:
                return "550 No such user"
            envelope.rcpt_tos.append(address)
            return "250 OK"

        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            deliveries.extend(envelope.rcpt_tos)
            return "250 OK"

    port = find_free_port()
    query = "from=camera@example.org&to=a@example.org,b@example.org&cc=c@example.org,d@example.org"
    directory = save_frames(tmp_path / "in", [draw_frame(), *[draw_frame(5)] * 3])
    address = f"mailto://127.0.0.1:{port}?{query}"
    server = Controller(Mailbox(), hostname="127.0.0.1", port=port)
    server.start()
    try:
        assert monitor_series(directory, tmp_path / "out", notify=address).unnotified == 1
        assert sorted(deliveries) == ["a@example.org", "c@example.org"]
        refused_addresses.clear()
        assert monitor_series(directory, tmp_path / "out", notify=address).unnotified == 0
    finally:
        server.stop()
    assert sorted(deliveries) == [f"{name}@example.org" for name in "abcd"]


@pytest.mark.slow
def test_a_killed_watcher_neither_loses_nor_repeats_an_event(tmp_path, webhook):
    directory = save_frames(tmp_path / "in", [draw_frame(), *[draw_frame(3)] * 3])
    output_directory = tmp_path / "out"
    webhook.is_refused = lambda _: True
    command = [
        "monitor",
        directory,
        "--out",
        output_directory,
        "--watch",
        "--notify",
        webhook.address,
    ]
    with subprocess.Popen([sys.executable, "-m", "leafscout", *command]) as watcher:
        try:
            wait_until(lambda: len(webhook.refused) > 1)
        finally:
            watcher.kill()
    webhook.is_refused = lambda _: False
    with start_watch(directory, output_directory, notify=webhook.address):
        wait_until(lambda: webhook.received)
    for path in directory.iterdir():
        path.unlink()
    save_frames(directory, [draw_frame(12)] * 3, ["f4.png", "f5.png", "f6.png"])
    with start_watch(directory, output_directory, notify=webhook.address):
        wait_until(lambda: len(webhook.received) > 1)
    first_lines, second_lines = (
        message["message"].splitlines()[:2] for message in webhook.received
    )
    assert first_lines[0].startswith("in, leaf 1: yellowing")
    assert "(f3.png), change 1." in first_lines[0]
    assert "(f6.png), change 1." in second_lines[0]
    assert not second_lines[1]
    assert len(webhook.received[0]["attachments"]) == 2
    assert len(pd.read_csv(output_directory / "series.csv")) == 7
    assert len(pd.read_csv(output_directory / "events.csv")) == 2
    assert not any(
        b"secret" in path.read_bytes() for path in output_directory.rglob("*") if path.is_file()
    )


@pytest.mark.slow
def test_undelivered_mail_is_sent_by_the_next_run(tmp_path):
    mails = []
    messages = []

    class Mailbox:
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    directory = save_frames(tmp_path / "<i>bed", [draw_frame(), *[draw_frame(5)] * 3])
    port = find_free_port()
    address = f"mailto://127.0.0.1:{port}?from=camera@example.org&to=expert@example.org"

    def run_monitor():
        return monitor_series(
            directory, tmp_path / "out", notify=[address], on_trouble=messages.append
        )

    assert run_monitor().unnotified == 1
    assert len(messages) == 1
    server = Controller(Mailbox(), hostname="127.0.0.1", port=port)
    server.start()
    try:
        assert run_monitor().unnotified == 0
        assert run_monitor().unnotified == 0
    finally:
        server.stop()
    (mail,) = mails
    assert mail["Subject"] == "leafscout: yellowing"
    parts = {part.get_content_type(): part for part in mail.walk()}
    assert "<i>bed, leaf 1: yellowing" in parts["text/plain"].get_content()
    assert "text/html" not in parts or "<i>" not in parts["text/html"].get_content()
    assert len(list(mail.iter_attachments())) == 2


def test_an_invalid_address_is_refused_before_any_work_and_is_not_echoed(tmp_path):
    with pytest.raises(LeafscoutError, match="Address 1") as error:
        monitor_series([draw_frame()], tmp_path / "out", notify="nonsense://user:secret@nowhere")
    assert "secret" not in str(error.value)
    assert not (tmp_path / "out").exists()


def test_a_change_is_not_sent_again_when_a_new_algorithm_renames_it(
    tmp_path, webhook, measurer, monkeypatch
):
    directory = save_frames(tmp_path / "in", [draw_frame(), *[draw_frame(3)] * 3])
    monitor_series(directory, tmp_path / "out", notify=webhook.address)
    monkeypatch.setattr(recording, "ALGORITHM_VERSION", recording.ALGORITHM_VERSION + 1)
    monkeypatch.setattr(series_tracker, "_PERSISTENCE_FRAMES", 2)
    save_frames(directory, [draw_frame(12)] * 2, ["f4.png", "f5.png"])
    result = monitor_series(directory, tmp_path / "out", notify=webhook.address)
    assert list(result.events["file"]) == ["f2.png", "f5.png"]
    first_message, second_message = (message["message"] for message in webhook.received)
    assert "(f3.png), change 1. Yellowing appeared on leaf 1" in first_message
    assert "(f5.png), change 1." in second_message
    assert "(f2.png)" not in second_message
