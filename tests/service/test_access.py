"""Every route, called by every role."""

import gzip
from copy import deepcopy

import pytest
from django.apps import apps
from django.core.files.storage import default_storage
from django.db import transaction
from django.test import Client
from django.urls import get_resolver, reverse

from leafscout.service.api.routes import api
from leafscout.service.app import graphs
from leafscout.service.domain import advisories, tokens
from leafscout.service.models import (
    Advisory,
    Camera,
    Outbreak,
    Photo,
    Product,
    Role,
    Sorting,
    TaggerVersion,
    Tally,
    User,
)
from leafscout.service.runtime.storage import store_file
from tests.service.cooperative import create_browser_client, draw_leaf_jpeg, make_uploaded_file

FARMER_ROLES = {"farmer", "other farmer"}
ADMIN_ROLES = {"admin", "lead"}
EXPERT_ROLES = {"expert", "other expert", "lead"}
STAFF_ROLES = EXPERT_ROLES | ADMIN_ROLES
USER_ROLES = FARMER_ROLES | STAFF_ROLES
PHONE_ROLES = {"phone", "other phone"}
ALL_ROLES = USER_ROLES | PHONE_ROLES | {"anonymous", "camera", "inactive"}
ASSIGNED_STAFF = {"expert"} | ADMIN_ROLES
ASSIGNED_EXPERTS = ASSIGNED_STAFF & EXPERT_ROLES
OWNER_AND_STAFF = ASSIGNED_STAFF | {"farmer"}

# The roles that each route admits, when its URL names a record of the first farmer.
ALLOWED_ROLES = {
    **dict.fromkeys(
        ["health", "app", "sign-in", "join", "api:join", "api:openapi-json"], ALL_ROLES
    ),
    **dict.fromkeys(["home", "sign-out", "advisories"], USER_ROLES),
    **dict.fromkeys(
        ["plot", "record", "new-report", "correct-input", "report", "advisory"], OWNER_AND_STAFF
    ),
    **dict.fromkeys(
        ["password", "queue", "close", "analyse-again", "groups", "photos"], STAFF_ROLES
    ),
    **dict.fromkeys(["confirm", "taggers", "use-tagger", "people"], STAFF_ROLES),
    **dict.fromkeys(["cases", "map", "cases-csv", "cases-geojson"], STAFF_ROLES),
    **dict.fromkeys(["person", "invite", "new-plot", "edit-plot"], ASSIGNED_STAFF),
    **dict.fromkeys(["new-camera", "camera-token", "outbreak"], ASSIGNED_STAFF),
    **dict.fromkeys(["correct-severity", "diagnose-report"], ASSIGNED_STAFF),
    **dict.fromkeys(["delete-report", "delete-plot", "delete-camera"], ASSIGNED_STAFF),
    **dict.fromkeys(["delete-person", "notifications"], ADMIN_ROLES),
    "api:report_outbox": PHONE_ROLES,
    **dict.fromkeys(["advise-plot", "advise-report", "advisory-done"], ASSIGNED_EXPERTS),
    **dict.fromkeys(["broadcast", "lists", "new-item", "edit-item"], EXPERT_ROLES),
    **dict.fromkeys(["new-person", "edit-person", "invite-all", "import"], ADMIN_ROLES),
    **dict.fromkeys(["api:me", "api:plots", "api:reports", "api:tagger"], USER_ROLES | PHONE_ROLES),
    **dict.fromkeys(["api:list_advisories", "api:products"], USER_ROLES | PHONE_ROLES),
    **dict.fromkeys(
        ["api:plot_timeline", "api:inputs", "api:correct_input"], OWNER_AND_STAFF | {"phone"}
    ),
    **dict.fromkeys(["api:send_report", "api:report", "api:picture"], OWNER_AND_STAFF | {"phone"}),
    **dict.fromkeys(["api:list_graphs", "api:graph_part"], USER_ROLES | PHONE_ROLES),
    "api:farmers_overview": FARMER_ROLES | PHONE_ROLES,
    "api:read_advisory": OWNER_AND_STAFF | {"phone"},
    "api:reply": {"farmer", "phone", "expert", "lead"},
    "api:send_frame": {"camera"},
    "api:api-root": set(),
}
FILTERS = "?crop=coffee&problem=rust&category=coffee&view=confirmed"


@pytest.fixture
def route_setup(cooperative, monkeypatch):
    """Give the first farmer one record of each model; return clients, URLs and an invitation."""
    monkeypatch.setattr(graphs, "load_manifest", lambda: None)
    monkeypatch.setattr(graphs, "read_compressed_part", lambda _: gzip.compress(b"part"))
    entry = cooperative.submit_input("First product", 1)
    report = cooperative.create_similar_photos(0, 0, 1, category="coffee", label="rust")[0].report
    photo = Photo.objects.create(
        report=report, file="photos/x", pictures=["preview"], status="failed", signature=b""
    )
    monkeypatch.setattr(default_storage, "delete", lambda _: None)  # a rollback restores no file
    store_file(photo.file, b"original")
    store_file(photo.get_image_name("preview"), draw_leaf_jpeg())
    Sorting.objects.create(pk=1, nameless=[[photo.pk]])
    advisories.send_advisory(
        cooperative.expert, "First advice", "key", [(cooperative.plot, report)]
    )
    Advisory.objects.update(awaiting=True)
    type(report).objects.update(state="open")
    camera = Camera.objects.create(plot=cooperative.plot, name="First camera")
    outbreak = Outbreak.objects.create(crop="coffee", problem="rust")
    outbreak.members.create(plot=cooperative.plot, report=report)
    lead, inactive_user = (
        User.objects.create(name=name, role=Role.LEAD) for name in ("Lead", "Gone")
    )
    clients = {
        "anonymous": Client(),
        "phone": cooperative.phone_client,
        "other phone": cooperative.other_phone_client,
        "farmer": create_browser_client(cooperative.farmer),
        "other farmer": create_browser_client(cooperative.other_farmer),
        "expert": cooperative.expert_client,
        "other expert": create_browser_client(cooperative.other_expert),
        "admin": create_browser_client(cooperative.admin),
        "lead": create_browser_client(lead),
        "camera": Client(headers={"Authorization": f"Bearer {tokens.issue_camera_token(camera)}"}),
        "inactive": create_browser_client(inactive_user),
    }
    User.objects.filter(pk=inactive_user.pk).update(is_active=False)
    records = {
        "plots": cooperative.plot,
        "reports": report,
        "inputs": entry,
        "photos": photo,
        "cameras": camera,
        "outbreaks": outbreak,
        "people": cooperative.farmer,
        "advisories": Advisory.objects.get(),
        "taggers": TaggerVersion.objects.create(active=True, content=b""),
        "lists": Product.objects.create(name="soap", crop="tea", interval_days=0),
    }
    code = tokens.create_invitation(User.objects.create(name="New"))
    urls = dict(iterate_route_urls(records, code))
    urls["notifications"] = reverse("notifications", args=[cooperative.expert.pk])
    return clients, urls, code


def iterate_route_urls(records, code):
    resolver = get_resolver()
    routes = [("", pattern) for pattern in resolver.url_patterns if hasattr(pattern, "name")]
    for namespace, route in [*routes, *(("api:", pattern) for pattern in api.urls[0])]:
        prefix = str(route.pattern).split("/")[0]
        values = {
            "code": code,
            "digest": "0" * 64,
            "which": "preview",
            "name": "products",
            "pk": getattr(records.get(prefix), "pk", 0),
        }
        values["kind"] = "farmer" if prefix == "people" else "problem"
        url_arguments = {name: values[name] for name in route.pattern.converters}
        yield namespace + route.name, reverse(namespace + route.name, kwargs=url_arguments)


def list_requests(name, cooperative, code):
    """Return each (method, options) that calls the route `name` with a valid body."""
    text = {"key": "k", "text": "Hello"}
    correction = {"date": "2026-01-01", "product": "p", "dose": "d", "operator": "o", "reason": "r"}
    json_bodies = {
        "api:join": {"code": code, "key": "k"},
        "api:reply": text,
        "api:correct_input": correction,
        "api:read_advisory": {},
        "api:report_outbox": {"device": "d", "count": 0},
    }
    if name in json_bodies:
        return [("post", {"data": json_bodies[name], "content_type": "application/json"})]
    if name == "api:send_report":
        return [
            (
                "post",
                {"data": {"key": "k", "plot": cooperative.plot.pk, "kind": "growth", "note": "n"}},
            )
        ]
    if name == "api:send_frame":
        return [("post", {"data": {"photo": make_uploaded_file(b"frame")}})]
    post_only_routes = {"advisory-done", "correct-severity", "diagnose-report"}
    methods = (
        ["get"]
        if name.startswith("api:")
        else ["post"]
        if name in post_only_routes
        else ["get", "post"]
    )
    return [(method, {}) for method in methods]


def dump_records():
    models = (model for model in apps.get_app_config("service").get_models() if model is not Tally)
    return {model: list(model._default_manager.order_by("pk").values()) for model in models}


def is_denied(response):
    to_sign_in = response.status_code == 302 and response.url.startswith("/sign-in/?next=")
    return to_sign_in or response.status_code in (401, 403, 404)


@pytest.mark.slow
def test_every_route_admits_exactly_the_roles_that_it_should(cooperative, route_setup):
    clients, routes, code = route_setup
    assert routes.keys() == ALLOWED_ROLES.keys()
    mismatches = []
    for name, url in routes.items():
        for role, client in clients.items():
            for method, options in list_requests(name, cooperative, code):
                cookies = deepcopy(client.cookies)
                with transaction.atomic():
                    response = getattr(client, method)(url, **options)
                    transaction.set_rollback(True)
                client.cookies = cookies
                if is_denied(response) == (role in ALLOWED_ROLES[name]):
                    mismatches.append((name, method, role, response.status_code))
    assert mismatches == []


@pytest.mark.slow
def test_no_page_shows_anything_of_another_experts_farmer(cooperative, route_setup):
    clients, routes, _ = route_setup
    markers = (
        "First farmer",
        "First plot",
        "First advice",
        "irst product",
        routes["api:picture"][:-11],
        routes["report"],
    )
    visible_markers = {}
    for role in ("other farmer", "other phone", "other expert", "expert"):
        pages = (
            clients[role].get(url + query) for url in routes.values() for query in ("", FILTERS)
        )
        text = "".join(page.content.decode() for page in pages if not page.streaming)
        visible_markers[role] = [marker for marker in markers if marker in text]
    assert visible_markers.pop("expert") == list(markers)
    assert not any(visible_markers.values()), visible_markers


def test_posted_ids_of_another_experts_records_change_nothing(cooperative, route_setup):
    other_expert = route_setup[0]["other expert"]
    before = dump_records()
    photos = [str(pk) for pk in Photo.objects.values_list("pk", flat=True)]
    reports = list(Photo.objects.values_list("report", flat=True))
    other_expert.post("/photos/confirm/", {"photo": photos, "label": "mine"})
    other_expert.post("/groups/", {"photos": " ".join(photos), "category": "mine", "label": ""})
    other_expert.post("/queue/close/", {"report": reports})
    other_expert.post("/queue/analyse-again/", {"report": reports})
    other_expert.post("/advisories/new/", {"report": reports, "key": "k", "text": "Mine"})
    assert dump_records() == before


def test_similar_cases_come_only_from_the_experts_own_farmers(cooperative):
    own_photo = cooperative.create_similar_photos(0, 0, 2, label="rust")[1]
    other_photo = cooperative.create_similar_photos(0, 0, 1, cooperative.other_plot, label="rust")[
        0
    ]
    page = cooperative.expert_client.get(
        cooperative.create_similar_photos(0, 0, 1)[0].report.get_absolute_url()
    ).text
    assert own_photo.report.get_absolute_url() in page.split("Similar past cases")[1]
    assert other_photo.report.get_absolute_url() not in page


def test_a_session_needs_its_csrf_token(cooperative):
    client = Client(enforce_csrf_checks=True)
    client.force_login(cooperative.expert)
    assert client.post("/queue/close/").status_code == 403
    assert cooperative.post_report(client=client, note="n").status_code == 403
    client.logout()
    assert cooperative.post_report(client=client, note="n").status_code == 401
