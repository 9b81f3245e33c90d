"""Delivery of a message to each recipient of an Apprise address."""

import hashlib
from dataclasses import dataclass
from typing import Any

from leafscout.errors import LeafscoutError


@dataclass(frozen=True)
class Recipient:
    """One recipient of an address. Keys are digests, since an address may hold a password."""

    address_key: str
    key: str  # equals `address_key` if the address has one recipient
    client: Any

    @property
    def accepts_attachments(self) -> bool:
        """Whether the recipient's service can deliver files."""
        return bool(self.client[0].attachment_support)

    def send_message(
        self, title: str, body: str, *, timeout_seconds: float, attachments: list[Any] | None = None
    ) -> bool:
        """Send plain text and Apprise `attachments`; return whether the server accepted them."""
        result = self.client.notify(
            body, title, body_format="text", attach=attachments, timeout=timeout_seconds
        )
        return bool(result)


def create_recipients(address: str, number: int = 1) -> list[Recipient]:
    """Split `address` by recipient, since Apprise reports one outcome for all of them.

    Raises `LeafscoutError`, which names the address only by its `number`, if it is not valid.
    """
    client = _create_client(address, number)
    address_key = _compute_key(address)
    targets = _list_targets(client)
    if len(targets) <= 1:
        return [Recipient(address_key, address_key, client)]
    recipients = []
    for target in targets:
        client = _create_client(address, number)
        client[0].targets = [target]
        if _is_email(client):
            client[0].cc = set()
            client[0].bcc = set()
        recipients.append(Recipient(address_key, _compute_key(f"{address} {target!r}"), client))
    return recipients


def redact_address(address: str) -> str:
    """Return `address` for display, without its password and query; empty if it is invalid."""
    import apprise  # slow to import

    services: Any = apprise.Apprise(address)
    return ", ".join(service.url(privacy=True).partition("?")[0] for service in services)


def _create_client(address: str, number: int) -> Any:
    import apprise  # slow to import

    client = apprise.Apprise()
    if not client.add(address):
        raise LeafscoutError(
            f"Address {number} to notify is not a valid Apprise URL. Give one such as "
            "mailtos://user:password@example.org or jsons://example.org/hook."
        )
    return client


def _list_targets(client: Any) -> list[object]:
    """Return the recipients of the client's service, or none if they cannot be enumerated."""
    service = client[0]
    targets = getattr(service, "targets", None)
    if len(client) > 1 or not isinstance(targets, list) or len(targets) != len(service):
        return []
    if not _is_email(client):
        return targets
    copy_addresses = (service.cc | service.bcc) - {address for _, address in targets}
    return [*targets, *((False, address) for address in sorted(copy_addresses))]


def _is_email(client: Any) -> bool:
    return bool(client[0].protocol == "mailto")


def _compute_key(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
