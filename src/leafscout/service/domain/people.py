"""Identification of farmers, the search for them, and their experts."""

import re
import unicodedata

from django.db.models import Exists, OuterRef, QuerySet

from leafscout.service.access import ADVISE, get_users_with_permission
from leafscout.service.models import Assignment, Role, User
from leafscout.service.models.fields import normalize_term


def get_details_key(farmer: User) -> tuple[str, str, str]:
    """Return the normalised name, phone and village, which identify a farmer with no number."""
    return (
        normalize_term(farmer.name),
        re.sub(r"\D", "", farmer.phone).lstrip("0"),
        normalize_term(farmer.village),
    )


def get_member_key(farmer: User) -> str:
    """Return the normalised member number, without leading zeros."""
    return re.sub(r"^0+(?=\d+$)", "", normalize_term(farmer.member).removesuffix(".0"))


def find_same_farmer(farmer: User) -> User | None:
    """Return another farmer with the member number of `farmer` or, without one, the details."""
    get_key = get_member_key if get_member_key(farmer) else get_details_key
    key = get_key(farmer)
    other_farmers = User.objects.filter(role=Role.FARMER).exclude(pk=farmer.pk)
    return next((other for other in other_farmers if get_key(other) == key), None)


def search_farmers(farmers: QuerySet[User], query: str) -> list[int]:
    """Return the IDs of the `farmers` whose name, village, number or phone contains `query`.

    Letter case and accents are ignored here, as neither database ignores both.
    """
    folded_query = _fold_text(query)
    rows = farmers.values_list("pk", "name", "village", "member", "phone")
    return [pk for pk, *texts in rows if folded_query in _fold_text("\n".join(texts))]


def filter_unattended_farmers(users: QuerySet[User]) -> QuerySet[User]:
    """Return the active farmers among `users` who have no expert that can sign in and advise."""
    assignments = Assignment.objects.filter(
        farmer=OuterRef("pk"), expert__in=get_users_with_permission(ADVISE)
    )
    return users.filter(~Exists(assignments), role=Role.FARMER, is_active=True)


def _fold_text(text: str) -> str:
    decomposed_text = unicodedata.normalize("NFKD", text.casefold())
    return "".join(
        character for character in decomposed_text if not unicodedata.combining(character)
    )
