"""Farmers and staff, and their invitations."""

from typing import Any

from django import forms
from django.conf import settings
from django.db import transaction
from django.db.models import Prefetch, QuerySet
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from leafscout.service.access import (
    ADVISE,
    get_users_with_permission,
    get_visible_record_or_404,
    get_visible_records,
)
from leafscout.service.app import shell
from leafscout.service.domain import tokens
from leafscout.service.domain.people import (
    filter_unattended_farmers,
    find_same_farmer,
    search_farmers,
)
from leafscout.service.exceptions import RequestError
from leafscout.service.models import Plot, Role, Token, User
from leafscout.service.views.shortcuts import (
    AuthenticatedRequest,
    build_page_context,
    get_form_data,
    get_page_slice,
    process_form,
    redirect_with_message,
)
from leafscout.service.views.submissions import check_revision, deduplicate_submissions

_INVITATION_BATCH_SIZE = 200
_PAGE_SIZE = 50
_STAFF_ROLES = [(role.value, role.label) for role in Role if role != Role.FARMER]
_ADMINISTRATOR_ROLES = [(role.value, role.label) for role in (Role.ADMINISTRATOR, Role.LEAD)]


class FarmerForm(forms.ModelForm):  # type: ignore[type-arg]
    """A farmer's details and assigned experts."""

    experts = forms.ModelMultipleChoiceField(
        get_users_with_permission(ADVISE),
        label=gettext_lazy("Experts"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )

    class Meta:
        model = User
        fields = ["name", "member", "phone", "village", "experts", "is_active"]

    def clean(self) -> None:
        """Reject a member number in use or, with no number, the details of another farmer."""
        super().clean()
        names = ("name", "member", "phone", "village")
        if self.errors or set(names).isdisjoint(self.changed_data):
            return
        farmer = User(pk=self.instance.pk, **{name: self.cleaned_data[name] for name in names})
        other_farmer = find_same_farmer(farmer)
        if other_farmer and not farmer.member:
            message = _("%s already has this phone and village. Give this farmer a member number.")
            self.add_error("member", message % other_farmer)
        elif other_farmer and "member" in self.changed_data:
            self.add_error("member", _("%s already has this member number.") % other_farmer)


class StaffForm(forms.ModelForm):  # type: ignore[type-arg]
    """An expert's or administrator's details and role."""

    role = forms.ChoiceField(label=gettext_lazy("Role"), choices=_STAFF_ROLES)

    class Meta:
        model = User
        fields = ["name", "role", "phone", "is_active"]


def list_people(request: AuthenticatedRequest) -> HttpResponse:
    """List the staff, and the farmers who match ``?q=``; ``?unattended`` ones lack an expert."""
    users = get_visible_records(request.user, User)
    page_slice = get_page_slice(request, _PAGE_SIZE)
    farmers = users.filter(role=Role.FARMER)
    if "unattended" in request.GET:
        farmers = filter_unattended_farmers(farmers)
    if query := request.GET.get("q", "").strip():
        farmers = farmers.filter(pk__in=search_farmers(farmers, query)[page_slice])
    else:
        farmers = farmers[page_slice]
    experts = Prefetch("experts", get_users_with_permission(ADVISE))
    context = {
        "staff": users.exclude(role=Role.FARMER),
        **build_page_context(farmers.prefetch_related(experts, "farms__plots"), page_slice),
    }
    return render(request, "people.html", context)


def show_person(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show a user's details and plots."""
    person = get_visible_record_or_404(request.user, User, pk)
    context = {
        "person": person,
        "plots": Plot.objects.filter(farm__farmer=person).select_related("farm"),
        "experts": get_users_with_permission(ADVISE).filter(farmers=person),
        "is_expert": person.has_perm(ADVISE),
        "has_invitation": tokens.get_valid_invitations().filter(user=person).exists(),
        "stranded_count": tokens.count_stranded_items(person),
    }
    return render(request, "person.html", context)


@deduplicate_submissions
def create_person(request: AuthenticatedRequest, kind: str) -> HttpResponse:
    """Show or save a new user. `kind` is "farmer" or "staff"."""
    if kind not in ("farmer", "staff"):
        raise Http404
    person = User(role=Role.FARMER if kind == "farmer" else Role.EXPERT)
    person.set_unusable_password()
    return _edit_user(
        request,
        person,
        _("Add a farmer") if person.is_farmer else _("Add an expert or administrator"),
    )


@deduplicate_submissions
def edit_person(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show or save a user's details."""
    person = get_visible_record_or_404(request.user, User, pk)
    return _edit_user(request, person, person.name)


def _edit_user(request: AuthenticatedRequest, person: User, title: str) -> HttpResponse:
    form: Any = (FarmerForm if person.is_farmer else StaffForm)(
        *get_form_data(request), instance=person
    )
    is_deletable = person.pk and person != request.user
    if person == request.user:  # so that an administrator always remains
        form.fields["is_active"].disabled = True
        form.fields["role"].choices = _ADMINISTRATOR_ROLES
    return process_form(
        request,
        form,
        lambda valid_form: redirect_with_message(request, _("Saved."), valid_form.save()),
        title=title,
        revision=check_revision(request, form),
        delete_url=reverse("delete-person", args=[person.pk]) if is_deletable else "",
    )


@deduplicate_submissions
def invite_person(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show a user's unused invitation or, on POST, replace it."""
    person = get_visible_record_or_404(request.user, User, pk)
    if request.method != "POST":
        return _render_invitations(request, tokens.get_valid_invitations().filter(user=person))
    if person == request.user or not person.is_active:
        raise RequestError(_("You cannot invite yourself, or someone who may not sign in."))
    tokens.create_invitation(person)
    return redirect(request.path)


@deduplicate_submissions
def invite_new_farmers(request: AuthenticatedRequest) -> HttpResponse:
    """Show the unused invitations of farmers who never joined.

    A POST invites those who hold none, so that no printed card is voided.
    """
    new_farmers = User.objects.filter(role=Role.FARMER, is_active=True, last_login=None)
    invitations = tokens.get_valid_invitations().filter(user__in=new_farmers)
    uninvited_farmers = new_farmers.exclude(pk__in=invitations.values("user"))
    if request.method != "POST":
        return _render_invitations(request, invitations, uninvited_farmers.count())
    with transaction.atomic():
        batch = list(uninvited_farmers.order_by("village", "name")[:_INVITATION_BATCH_SIZE])
        for farmer in reversed(batch):  # the page lists the newest first
            tokens.create_invitation(farmer)
    return redirect(request.path)


def _render_invitations(
    request: AuthenticatedRequest, invitations: QuerySet[Token], uninvited_count: int = 0
) -> HttpResponse:
    page_slice = get_page_slice(request, _INVITATION_BATCH_SIZE)
    page = build_page_context(
        invitations.select_related("user").order_by("-pk")[page_slice], page_slice
    )
    cards = [
        (invitation, build_public_url(request, "join", code))
        for invitation in page["rows"]
        if (code := tokens.recover_secret(invitation))
    ]
    context = {
        **page,
        "cards": cards,
        "uninvited_count": uninvited_count,
        "days": tokens.INVITATION_DAYS,
        "https": settings.HTTPS,
        "app": shell.is_built(),
    }
    return render(request, "invitations.html", context)


def build_public_url(request: AuthenticatedRequest, route_name: str, *url_arguments: str) -> str:
    """Return the absolute URL of a route, at the public address if one is configured."""
    return request.build_absolute_uri(settings.PUBLIC_URL + reverse(route_name, args=url_arguments))
