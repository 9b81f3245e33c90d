"""Signing in, joining by invitation, and the health check."""

from django.contrib.auth import login, logout, update_session_auth_hash
from django.contrib.auth.forms import BaseUserCreationForm, PasswordChangeForm
from django.contrib.auth.views import LoginView
from django.db import DatabaseError, transaction
from django.forms import BooleanField
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from leafscout.service import limits, tasks
from leafscout.service.app import shell
from leafscout.service.domain import quotas, tokens
from leafscout.service.exceptions import RequestError
from leafscout.service.models import Role, User
from leafscout.service.models.fields import normalize_term
from leafscout.service.runtime.faults import is_disk_full
from leafscout.service.views.middleware import MAX_COOKIE_SECONDS, set_account_cookie
from leafscout.service.views.shortcuts import (
    AuthenticatedRequest,
    get_form_data,
    process_form,
    redirect_with_message,
)


class AccountForm(BaseUserCreationForm):  # type: ignore[type-arg]
    """The name, username and password that an invited expert or administrator chooses."""

    class Meta:
        model = User
        fields = ["name", "username"]


class FirstAccountForm(AccountForm):
    """The account of the first administrator, who may also be an expert."""

    advises = BooleanField(label=_("I will also advise farmers"), required=False, initial=True)


def check_health(request: HttpRequest) -> HttpResponse:
    """Return the job backlog, or 503 if the disk is full or the database does not respond."""
    if is_disk_full():
        return JsonResponse({"status": "disk full"}, status=503)
    try:
        backlog = tasks.get_backlog()
    except DatabaseError:
        return JsonResponse({"status": "no database"}, status=503)
    return JsonResponse(
        {
            "status": "ok",
            "jobs": backlog.job_count,
            "oldest_job_seconds": round(backlog.oldest_job_seconds),
        }
    )


def show_missing_app(request: HttpRequest) -> HttpResponse:
    """Explain that the app is not built. If it is, WhiteNoise answers before this view."""
    return render(request, "app_missing.html", {"remedy": shell.NOT_BUILT_MESSAGE}, status=503)


def sign_in(request: HttpRequest) -> HttpResponseBase:
    """Run Django's login view. Attempts are counted first, so that concurrent ones count too."""
    username = normalize_term(request.POST.get("username", ""))
    address = request.META["REMOTE_ADDR"]
    username_quotas = {
        limits.SIGN_INS_BY_NAME_AND_ADDRESS: (username, address),
        limits.SIGN_INS_BY_NAME: username,
    }
    if request.method not in ("GET", "HEAD"):
        for rate_limit, client_key in {
            limits.ATTEMPTS_BY_ADDRESS: address,
            **username_quotas,
        }.items():
            quotas.consume_quota(rate_limit, client_key)
    view = LoginView.as_view(
        template_name="sign_in.html", http_method_names=["get", "head", "post"]
    )
    response = view(request)
    if response.status_code == 302:
        for rate_limit, client_key in username_quotas.items():
            quotas.reset_quota(rate_limit, client_key)
    return response


@require_POST
def sign_out(request: AuthenticatedRequest) -> HttpResponse:
    """End the session. A farmer is also signed out of the app on this browser."""
    response = redirect("home")
    if request.user.is_farmer:
        set_account_cookie(response, None)
    logout(request)
    return response


def accept_invitation(request: HttpRequest, code: str) -> HttpResponse:
    """Show or redeem an invitation. Only a POST redeems it, as chat apps fetch link previews."""
    if request.method == "POST":
        quotas.consume_quota(limits.ATTEMPTS_BY_ADDRESS, request.META["REMOTE_ADDR"])
    # A farmer's page redirects to the app, if the browser can run it.
    app_context = {"code": code, "app": shell.is_built() and "pages" not in request.GET}
    try:
        invitation = tokens.get_invitation(code)
    except RequestError as error:  # farmers reopen their used link to return to the app
        return render(
            request, "join_expired.html", {"reason": error, **app_context}, status=error.status
        )
    user = invitation.user

    @transaction.atomic
    def admit_user(user: User) -> HttpResponse:
        tokens.consume_invitation(invitation)
        user.save()
        login(request, user)
        request.session.set_expiry(MAX_COOKIE_SECONDS if user.is_farmer else None)
        response = redirect("home")
        if user.is_farmer:
            set_account_cookie(response, user)
        return response

    def create_account(form: AccountForm) -> HttpResponse:
        if user is None:
            form.instance.role = Role.LEAD if form.cleaned_data["advises"] else Role.ADMINISTRATOR
        return admit_user(form.save(commit=False))

    if user and user.is_farmer:
        if request.method == "POST":
            return admit_user(user)
        return render(request, "join.html", {"invited": user, **app_context})
    initial = {} if user and user.last_login else {"username": ""}
    form = (AccountForm if user else FirstAccountForm)(
        *get_form_data(request), instance=user, initial=initial
    )
    return process_form(request, form, create_account, "join.html", invited=user)


def change_password(request: AuthenticatedRequest) -> HttpResponse:
    """Show or process the password form, keeping the current session valid."""

    def save(form: PasswordChangeForm) -> HttpResponse:
        update_session_auth_hash(request, form.save())
        return redirect_with_message(request, str(_("Your password is changed.")), "home")

    if request.method == "POST":
        quotas.consume_quota(limits.SIGN_INS_BY_NAME, request.user.username)
    return process_form(
        request,
        PasswordChangeForm(request.user, *get_form_data(request)),
        save,
        title=_("Change password"),
    )
