import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps

import leafscout.service.models.fields
from leafscout.tagging.options import is_healthy


def revise_stored_reports(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Drop the severity of reports confirmed healthy, and count a repeated photo as one case."""
    Photo = apps.get_model("service", "Photo")
    Report = apps.get_model("service", "Report")
    if schema_editor.connection.vendor == "postgresql":  # deferred checks would block CREATE INDEX
        schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")
    confirmed_reports = Report.objects.filter(confirmed=True)
    problems = set(confirmed_reports.values_list("problem", flat=True))
    confirmed_reports.filter(problem__in=list(filter(is_healthy, problems))).update(severity=None)

    copies = Photo.objects.filter(duplicate=True, twin__isnull=False)
    if not copies.exists():
        return
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    cases = DisjointSet()
    for report_ids in copies.values_list("report", "twin__report"):
        for report_id in report_ids:
            cases.add(report_id)
        cases.merge(*report_ids)
    for report_ids in cases.subsets():
        reports = Report.objects.filter(pk__in=report_ids)
        reports.exclude(pk=min(report_ids)).update(original=min(report_ids))
        counted_report = max(
            reports,
            key=lambda report: (
                report.confirmed and report.kind != "archive",
                report.week is not None,
                -report.pk,
            ),
        )
        reports.exclude(pk=counted_report.pk).update(week=None)


class Migration(migrations.Migration):
    dependencies = [
        ("service", "0002_remove_camera_followed"),
    ]

    operations = [
        migrations.CreateModel(
            name="Outbreak",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("crop", models.CharField(max_length=80)),
                ("problem", models.CharField(max_length=80)),
                ("raised", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Submission",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("location", models.TextField()),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.AddField(
            model_name="frame",
            name="has_provisional_time",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="photo",
            name="is_suggestion_rejected",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="report",
            name="change_key",
            field=models.CharField(blank=True, max_length=100),
        ),
        migrations.AddField(
            model_name="report",
            name="closed",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="report",
            name="event",
            field=models.CharField(blank=True, max_length=16),
        ),
        migrations.AddField(
            model_name="report",
            name="expert_category",
            field=models.CharField(blank=True, max_length=80),
        ),
        migrations.AddField(
            model_name="report",
            name="expert_problem",
            field=models.CharField(blank=True, max_length=80),
        ),
        migrations.AddField(
            model_name="report",
            name="expert_severity",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="report",
            name="is_severity_corrected",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="report",
            name="onset",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="report",
            name="original",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="repeats",
                to="service.report",
            ),
        ),
        migrations.AddField(
            model_name="taggerversion",
            name="scores",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="token",
            name="device",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name="token",
            name="nonce",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name="token",
            name="unsent_count",
            field=models.IntegerField(default=0),
        ),
        migrations.AlterField(
            model_name="token",
            name="use",
            field=models.CharField(
                choices=[
                    ("invitation", "Invitation"),
                    ("phone", "Phone"),
                    ("revoked phone", "Revoked Phone"),
                    ("camera", "Camera"),
                ],
                max_length=16,
            ),
        ),
        migrations.CreateModel(
            name="HeldPhoto",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("file", models.CharField(max_length=100)),
                ("name", models.CharField(max_length=255)),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "plot",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="service.plot",
                    ),
                ),
                (
                    "sender",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="LocalName",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "term",
                    leafscout.service.models.fields.TermField(
                        max_length=80, verbose_name="crop or diagnosis"
                    ),
                ),
                ("language", models.CharField(max_length=16, verbose_name="language")),
                ("name", models.CharField(max_length=80, verbose_name="local name")),
            ],
            options={
                "verbose_name": "local name",
                "ordering": ["term", "language"],
                "unique_together": {("language", "term")},
            },
        ),
        migrations.CreateModel(
            name="NotificationAddress",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("url", models.TextField()),
                ("failure_count", models.IntegerField(default=0)),
                ("next_attempt", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="addresses",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Notification",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                ("recipient_keys", models.JSONField(default=list)),
                ("sent", models.DateTimeField(null=True)),
                (
                    "report",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="service.report",
                    ),
                ),
                (
                    "address",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="notifications",
                        to="service.notificationaddress",
                    ),
                ),
                (
                    "outbreak",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="service.outbreak",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
                "unique_together": {("address", "outbreak"), ("address", "report")},
            },
        ),
        migrations.CreateModel(
            name="OutbreakPlot",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("is_pending", models.BooleanField(default=True)),
                ("is_advised", models.BooleanField(default=False)),
                (
                    "outbreak",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="members",
                        to="service.outbreak",
                    ),
                ),
                (
                    "plot",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="service.plot",
                    ),
                ),
                (
                    "report",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="service.report",
                    ),
                ),
            ],
            options={
                "unique_together": {("outbreak", "plot")},
            },
        ),
        migrations.RunPython(revise_stored_reports, migrations.RunPython.noop),
    ]
