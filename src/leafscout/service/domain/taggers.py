"""Tagger versions: the active one, import and rollback."""

from pathlib import Path

from django.db import transaction
from django.db.models import QuerySet

from leafscout.service.domain.labeling import register_diagnoses
from leafscout.service.models import Sorting, TaggerVersion
from leafscout.service.models.fields import normalize_term
from leafscout.service.tasks import Job, request_job
from leafscout.tagging.options import split_class_name


def get_versions() -> QuerySet[TaggerVersion]:
    """Return all versions, newest first, with their large columns deferred."""
    return TaggerVersion.objects.defer("content", "answers")


def get_active_version() -> TaggerVersion | None:
    """Return the version that tags new photos, if there is one."""
    return get_versions().filter(active=True).first()


def lock_active_version() -> None:
    """Block other changes of the active version until the current transaction ends."""
    Sorting.objects.select_for_update().only("pk").get_or_create(pk=1)


@transaction.atomic
def activate_version(version: TaggerVersion, *, pinned: bool = False) -> None:
    """Make `version` active and retag unconfirmed photos. Retraining keeps a `pinned` one."""
    lock_active_version()
    TaggerVersion.objects.filter(active=True).update(active=False, pinned=False)
    TaggerVersion.objects.filter(pk=version.pk).update(active=True, used=True, pinned=pinned)
    request_job(Job.RETAG, delay_seconds=0)


def import_tagger(path: Path) -> TaggerVersion:
    """Store and activate the file at `path`, which `leafscout train` wrote."""
    from leafscout.tagging.tagger_file import load_tagger_model

    classes = [normalize_class_name(name) for name in load_tagger_model(path)[0].classes]
    with transaction.atomic():
        version = TaggerVersion.objects.create(
            imported=True, classes=classes, content=path.read_bytes()
        )
        register_diagnoses(set(map(split_class_name, classes)))
        activate_version(version)
    return version


def normalize_class_name(name: str) -> str:
    """Return a tagger's class `name` as ``category/label``, with both parts normalised."""
    category, _, label = name.rpartition("/")
    return f"{normalize_term(category)}/{normalize_term(label)}"
