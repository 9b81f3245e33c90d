"""Test data and clients: two farmers, an expert for each, and an administrator."""

import io
import re
import secrets
import shutil
from collections import defaultdict
from datetime import timedelta

import numpy as np
from bs4 import BeautifulSoup
from django.apps import apps
from django.conf import settings
from django.contrib.sessions.models import Session
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management.color import no_style
from django.db import connection
from django.test import Client
from django.utils import timezone, translation
from django_tasks_db.models import DBTaskResult
from PIL import Image

from leafscout.demo.synthetic_leaves import draw_leaf
from leafscout.service.domain import tokens
from leafscout.service.domain.triage import revise_reports
from leafscout.service.jobs.features import get_backbone, load_tagger_version
from leafscout.service.models import Farm, Features, Photo, Plot, Report, Role, Status, User
from leafscout.service.runtime.worker import LeasingWorker


def reset_service():
    models = [*apps.get_app_config("service").get_models(), DBTaskResult, Session]
    tables = [model._meta.db_table for model in models]
    connection.ops.execute_sql_flush(
        connection.ops.sql_flush(no_style(), tables, allow_cascade=True)
    )
    shutil.rmtree(settings.DATA_DIRECTORY / "files", ignore_errors=True)
    load_tagger_version.cache_clear()
    translation.deactivate()


def run_pending_jobs():
    """Run all queued jobs and the jobs that they enqueue, and assert that none failed."""
    while DBTaskResult.objects.filter(status="READY").update(run_after=timezone.now()):
        LeasingWorker(until_idle=True).run()
    assert [job.traceback for job in DBTaskResult.objects.failed()] == []


def draw_leaf_jpeg(percent=10, *, seed=0, exif=None):
    """Return the JPEG of a drawn leaf with `percent` of its area diseased."""
    buffer = io.BytesIO()
    image = Image.fromarray(draw_leaf(percent, seed=seed).rgb).reduce(2)
    image.save(buffer, "JPEG", quality=92, exif=exif or Image.Exif())
    return buffer.getvalue()


def make_uploaded_file(content, name="leaf.jpg"):
    return SimpleUploadedFile(name, content)


def create_browser_client(user):
    client = Client()
    client.force_login(user)
    return client


def create_phone_client(farmer):
    token = tokens.redeem_invitation(tokens.create_invitation(farmer), "key")[1]
    farmer.refresh_from_db()
    return Client(headers={"Authorization": f"Bearer {token}"})


def get_date_days_ago(days):
    return timezone.localdate() - timedelta(days)


class Cooperative:
    def __init__(self, directory):
        self.directory = directory
        self.rng = np.random.default_rng(0)
        self.admin = User.objects.create(name="Admin", role=Role.ADMINISTRATOR)
        self.farmer, self.expert, self.plot = self._create_farmer("First")
        self.other_farmer, self.other_expert, self.other_plot = self._create_farmer("Second")
        self.phone_client = create_phone_client(self.farmer)
        self.other_phone_client = create_phone_client(self.other_farmer)
        self.expert_client = create_browser_client(self.expert)

    def _create_farmer(self, name):
        farmer = User.objects.create(name=f"{name} farmer")
        expert = User.objects.create(name=f"{name} expert", role=Role.EXPERT)
        farmer.experts.add(expert)
        farm = Farm.objects.create(farmer=farmer)
        plot = Plot.objects.create(
            farm=farm, name=f"{name} plot", crop="coffee", latitude=-1.2345, longitude=36.789
        )
        return farmer, expert, plot

    def post_report(self, *photos, client=None, **fields):
        form = {"key": secrets.token_hex(8), "plot": self.plot.pk, "kind": "problem", **fields}
        form["photos"] = [make_uploaded_file(photo) for photo in photos]
        return (client or self.phone_client).post("/api/reports", form)

    def submit_report(self, *photos, **fields):
        response = self.post_report(*photos, **fields)
        assert response.status_code == 201, response.content
        return Report.objects.get(pk=response.json()["id"])

    def submit_input(self, product, age_days, *photos, **fields):
        entry = {
            "date": get_date_days_ago(age_days),
            "product": product,
            "dose": "2 kg/ha",
            "operator": "Self",
        }
        return self.submit_report(*photos, kind="input", **entry, **fields).inputs.get()

    def create_case(self, plot=None, *, kind="problem", stage="", taken=None, **photo_fields):
        """Return a report with one analysed photo, which has `photo_fields`."""
        plot = plot or self.plot
        report = Report.objects.create(
            farmer=plot.farm.farmer,
            plot=plot,
            crop=plot.crop,
            kind=kind,
            stage=stage,
            key=secrets.token_hex(8),
            taken=taken or timezone.now(),
        )
        with revise_reports([report.pk]):
            Photo.objects.create(report=report, **{"status": Status.DONE, **photo_fields})
        report.refresh_from_db()
        return report

    def create_similar_photos(self, crop_index, label_index, count, plot=None, **photo_fields):
        """Return `count` photos with synthetic features, clustered by crop and then by label."""
        center = np.random.default_rng(crop_index).normal(size=6144)
        center[1536:] += np.random.default_rng(100 + label_index).normal(size=4608)
        photos = []
        for _ in range(count):
            vector = (center + self.rng.normal(0, 0.3, 6144)).astype("<f2")
            signature = (vector[:384] / 20).tobytes()
            photo = self.create_case(plot, signature=signature, **photo_fields).photos.get()
            Features.objects.create(
                photo=photo, network=get_backbone().fingerprint, vector=vector.tobytes()
            )
            photos.append(photo)
        return photos

    def confirm_labels(self, photos, category="", label="", **fields):
        form = {"photo": [photo.pk for photo in photos], "category": category, "label": label}
        assert self.expert_client.post("/photos/confirm/", {**form, **fields}).status_code == 302

    def create_camera_client(self):
        page = self.expert_client.post(
            f"/plots/{self.plot.pk}/cameras/new/", {"name": "North post"}, follow=True
        )
        return Client(headers={"Authorization": re.search(r"Bearer [\w-]+", page.text)[0]})


def post_frame(camera_client, content, day):
    form = {"photo": make_uploaded_file(content), "taken": f"2026-05-{day:02}T09:00"}
    return camera_client.post("/api/frames", form)


def read_form(client, url, selector="main form"):
    """Return the values that a browser would post from the first form matching `selector`."""
    form = BeautifulSoup(client.get(url).text, "html.parser").select_one(selector)
    return get_form_values(form)


def get_form_values(form):
    fields = form.select("input[name], textarea[name]")
    fields += form.find_parent("body").select(f"input[form='{form.get('id')}']")
    values = defaultdict(list)
    for field in fields:
        if field.name == "textarea":
            values[field["name"]].append(field.text.removeprefix("\n"))
        elif field.get("type") != "checkbox":
            values[field["name"]].append(field.get("value", ""))
        elif field.has_attr("checked"):
            values[field["name"]].append(field.get("value", "on"))
    return dict(values)
