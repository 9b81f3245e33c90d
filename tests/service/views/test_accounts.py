"""Invitations, sign-in and account management."""

import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from leafscout.service import limits
from leafscout.service.domain import tokens
from leafscout.service.models import Role, Tally, Token, User
from tests.service.cooperative import create_browser_client, create_phone_client

ACCOUNT = {
    "name": "Lead",
    "username": "Lead",
    "password1": "tea and rust",
    "password2": "tea and rust",
}


def post_join(code, key="key"):
    return Client().post("/api/join", {"code": code, "key": key}, content_type="application/json")


def sign_in(password, address="127.0.0.1", username="lead"):
    return Client(REMOTE_ADDR=address).post(
        "/sign-in/", {"username": username, "password": password}
    )


def test_the_first_link_makes_one_administrator_and_voids_the_others(service):
    first = tokens.invite_administrator()
    second = tokens.invite_administrator()
    assert post_join(first).status_code == 403
    assert Client().post(f"/join/{first}", {**ACCOUNT, "password2": "other"}).status_code == 422
    assert Client().post(f"/join/{first}", ACCOUNT).status_code == 302
    assert User.objects.get().role == Role.ADMINISTRATOR
    assert [Client().get(f"/join/{code}").status_code for code in (first, second)] == [410, 410]
    assert tokens.invite_administrator() is None
    assert sign_in("tea and rust", username=" LEAD").status_code == 302


def test_only_a_post_consumes_an_invitation(cooperative):
    link = f"/join/{tokens.create_invitation(cooperative.farmer)}"
    client = Client()
    assert "First farmer" in Client().get(link).text
    assert "First plot" in client.post(link, follow=True).text
    assert Client().post(link).status_code == 410


def test_joining_is_idempotent_in_the_key(cooperative):
    code = tokens.create_invitation(cooperative.farmer)
    assert post_join(code).json() == post_join(code).json()
    assert post_join(code, "another").status_code == 410
    assert not Token.objects.filter(digest__in=[code, post_join(code).json()["token"]]).exists()


def test_an_invitation_expires(cooperative):
    code = tokens.create_invitation(cooperative.farmer)
    Token.objects.update(created=timezone.now() - timedelta(tokens.INVITATION_DAYS))
    assert post_join(code).status_code == 410


def test_a_new_invitation_revokes_old_credentials_and_keeps_the_records(cooperative):
    report = cooperative.submit_report(note="Spots")
    session = create_browser_client(cooperative.farmer)
    page = cooperative.expert_client.post(
        f"/people/{cooperative.farmer.pk}/invite/", follow=True
    ).text
    assert [
        client.get("/api/me").status_code for client in (cooperative.phone_client, session)
    ] == [401, 401]
    token = post_join(page.split("/join/")[1].split("<")[0]).json()["token"]
    response = Client().get("/api/reports", headers={"Authorization": f"Bearer {token}"})
    assert [item["id"] for item in response.json()["items"]] == [report.pk]


def test_a_batch_of_cards_survives_a_repeat_and_can_be_shown_again(cooperative):
    User.objects.create(name="Newcomer")
    client = create_browser_client(cooperative.admin)
    pages = [client.post("/people/invite/", follow=True) for _ in range(2)]
    pages.append(client.get("/people/invite/"))
    codes = [re.findall(r"/join/([\w-]+)", page.text) for page in pages]
    assert codes == [codes[0]] * 3
    assert post_join(codes[0][0]).json()["person"]["name"] == "Newcomer"
    assert "/join/" not in client.get("/people/invite/").text


def test_a_repeated_invitation_does_not_sign_out_the_farmer_who_used_it(cooperative):
    url = f"/people/{cooperative.farmer.pk}/invite/"
    page = cooperative.expert_client.post(url, {"submission": "k"}, follow=True)
    token = post_join(re.search(r"/join/([\w-]+)", page.text)[1]).json()["token"]
    cooperative.expert_client.post(url, {"submission": "k"})
    assert tokens.authenticate_phone(token) == cooperative.farmer


def test_the_app_and_the_pages_sign_each_other_out(cooperative):
    client = Client()
    client.post(f"/join/{tokens.create_invitation(cooperative.farmer)}")
    assert client.cookies["leafscout_account"].value == tokens.get_account_key(cooperative.farmer)
    assert client.get("/").status_code == 200
    client.cookies["leafscout_account"] = tokens.get_account_key(cooperative.other_farmer)
    assert client.get("/api/me").status_code == 401
    del client.cookies["leafscout_account"]
    assert client.get("/").status_code == 302

    client.post(f"/join/{tokens.create_invitation(cooperative.farmer)}")
    client.post("/sign-out/")
    assert client.cookies["leafscout_account"].value == "none"
    client.force_login(cooperative.expert)
    assert client.get("/queue/").status_code == 200


def test_a_revoked_phone_can_only_report_its_unsent_items(cooperative):
    def post_outbox(client, device):
        body = {"device": device, "count": 3}
        assert client.post("/api/outbox", body, content_type="application/json").status_code == 204

    new_phone = create_phone_client(cooperative.farmer)
    assert cooperative.post_report(note="Spots").json()["code"] == "token_revoked"
    post_outbox(cooperative.phone_client, "old")
    post_outbox(new_phone, "new")
    assert new_phone.get("/api/overview").json()["stranded_count"] == 3
    assert "First farmer used before: 3" in cooperative.expert_client.get("/queue/").text
    post_outbox(create_phone_client(cooperative.farmer), "old")
    assert tokens.count_stranded_items(cooperative.farmer) == 0


def test_guessing_a_password_is_stopped_without_locking_out_its_owner(service):
    Client().post(f"/join/{tokens.invite_administrator()}", ACCOUNT)
    statuses = [
        sign_in("wrong").status_code for _ in range(limits.SIGN_INS_BY_NAME_AND_ADDRESS.max_count)
    ]
    rejected_response = sign_in("tea and rust", username="LEAD")
    assert set(statuses) == {200}
    assert rejected_response.status_code == 429
    assert 0 < int(rejected_response["Retry-After"]) <= 901
    assert sign_in("tea and rust", "127.0.0.2").status_code == 302
    Tally.objects.update(ends=timezone.now())
    assert sign_in("tea and rust").status_code == 302


def test_an_administrator_cannot_leave_the_service_without_one(cooperative):
    client = create_browser_client(cooperative.admin)
    url = f"/people/{cooperative.admin.pk}/edit/"
    assert client.post(url, {"name": "Admin", "role": "expert"}).status_code == 422
    assert client.post(url, {"name": "Admin", "role": "lead"}).status_code == 302
    assert User.objects.get(pk=cooperative.admin.pk).is_active


@pytest.mark.slow
def test_the_invite_command_resets_a_password(service):
    Client().post(f"/join/{tokens.invite_administrator()}", ACCOUNT)
    code = service.run_command("invite", "lead").stdout.strip().rpartition("/")[2]
    new_account = {**ACCOUNT, "password1": "a new phrase", "password2": "a new phrase"}
    assert Client().post(f"/join/{code}", new_account).status_code == 302
    assert [sign_in(password).status_code for password in ("tea and rust", "a new phrase")] == [
        200,
        302,
    ]


def test_pages_and_errors_use_the_browsers_language(cooperative):
    spanish_headers = {"Accept-Language": "es-CO"}
    assert (
        "Mis parcelas"
        in create_browser_client(cooperative.farmer).get("/", headers=spanish_headers).text
    )
    assert (
        "está vacío"
        in cooperative.post_report(
            client=Client(headers=spanish_headers, **cooperative.phone_client.defaults)
        ).json()["detail"]
    )
    assert (
        "My plots"
        in create_browser_client(cooperative.farmer)
        .get("/", headers={"Accept-Language": "fi"})
        .text
    )
