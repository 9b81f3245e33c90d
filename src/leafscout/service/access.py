"""Role permissions and record visibility. Every page and API operation queries through here.

Stored sessions name `RoleBackend` by its module path, so moving it would sign every user out.
"""

from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import AnonymousUser
from django.db.models import Exists, Model, OuterRef, Q, QuerySet
from django.shortcuts import get_object_or_404

from leafscout.service.models import (
    Advisory,
    Assignment,
    Camera,
    InputRecord,
    OutbreakPlot,
    Photo,
    Plot,
    Report,
    Role,
    User,
)

REVIEW = "service.review"
ADVISE = "service.advise"
ADMINISTER = "service.administer"
PERMISSIONS: dict[str, set[str]] = {
    Role.FARMER: set(),
    Role.EXPERT: {REVIEW, ADVISE},
    Role.ADMINISTRATOR: {REVIEW, ADMINISTER},
    Role.LEAD: {REVIEW, ADVISE, ADMINISTER},
}
_FARMER_LOOKUPS: dict[type[Model], str] = {
    User: "pk",
    Plot: "farm__farmer",
    Report: "farmer",
    Photo: "report__farmer",
    Advisory: "plot__farm__farmer",
    InputRecord: "plot__farm__farmer",
    Camera: "plot__farm__farmer",
    OutbreakPlot: "plot__farm__farmer",
}


class RoleBackend(ModelBackend):
    """Django's authentication backend, with permissions derived from the user's role."""

    def get_all_permissions(
        self, user_obj: User | AnonymousUser, obj: Model | None = None
    ) -> set[str]:
        """Return the permissions of the user's role, or none for an inactive user."""
        if isinstance(user_obj, AnonymousUser) or not user_obj.is_active:
            return set()
        return PERMISSIONS[user_obj.role]


def get_users_with_permission(permission: str) -> QuerySet[User]:
    """Return the active users who have `permission`."""
    roles = [role for role, granted in PERMISSIONS.items() if permission in granted]
    return User.objects.filter(role__in=roles, is_active=True)


def get_visible_records[Row: Model](user: User, model: type[Row]) -> QuerySet[Row]:
    """Return the records of `model` that `user` may access.

    A farmer sees their own. An expert sees those of assigned farmers, and imported photos that have
    no farmer. An administrator sees all.
    """
    records = model._default_manager.all()
    farmer_lookup = _FARMER_LOOKUPS[model]
    if user.has_perm(ADMINISTER):
        return records
    if not user.has_perm(REVIEW):
        return records.filter(**{farmer_lookup: user.pk})
    # Unlike a join, an EXISTS subquery lets the database use the index that orders the page.
    is_assigned = Q(Exists(Assignment.objects.filter(expert=user, farmer=OuterRef(farmer_lookup))))
    return records.filter(
        is_assigned | Q(**{farmer_lookup: None}) if model in (Report, Photo) else is_assigned
    )


def get_visible_record_or_404[Row: Model](user: User, model: type[Row], pk: int) -> Row:
    """Return the record `pk`; raise `Http404` if it is missing or `user` may not access it."""
    return get_object_or_404(get_visible_records(user, model), pk=pk)
