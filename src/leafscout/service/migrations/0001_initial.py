import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import leafscout.service.models.fields
import leafscout.service.models.people


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
    ]

    operations = [
        migrations.CreateModel(
            name="Photo",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "latitude",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(-90),
                            django.core.validators.MaxValueValidator(90),
                        ],
                        verbose_name="latitude",
                    ),
                ),
                (
                    "longitude",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(-180),
                            django.core.validators.MaxValueValidator(180),
                        ],
                        verbose_name="longitude",
                    ),
                ),
                ("file", models.CharField(max_length=100)),
                ("name", models.CharField(max_length=255)),
                ("digest", models.CharField(db_index=True, max_length=32)),
                ("taken", models.DateTimeField(null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("waiting", "Being analysed"),
                            ("done", "Analysed"),
                            ("failed", "Could not be analysed"),
                        ],
                        default="waiting",
                        max_length=16,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("flags", models.JSONField(default=list)),
                ("pictures", models.JSONField(default=list)),
                ("severity", models.FloatField(null=True)),
                ("signature", models.BinaryField(null=True)),
                ("duplicate", models.BooleanField(default=False)),
                ("suggested_category", models.CharField(blank=True, max_length=80)),
                ("suggested_label", models.CharField(blank=True, max_length=80)),
                ("confidence", models.FloatField(null=True)),
                ("unfamiliar", models.BooleanField(default=False)),
                ("tagged_by", models.IntegerField(default=0)),
                ("category", models.CharField(blank=True, max_length=80)),
                ("label", models.CharField(blank=True, max_length=80)),
                ("off_topic", models.BooleanField(default=False)),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Sorting",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("nameless", models.JSONField(default=list)),
                ("undiagnosed", models.JSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                ("name", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("count", models.BigIntegerField()),
                ("ends", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Template",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("title", models.CharField(max_length=80, unique=True, verbose_name="title")),
                (
                    "text",
                    models.TextField(
                        help_text="{farmer}, {plot}, {crop}, {problem} and {severity} are filled in on sending.",
                        max_length=4000,
                        verbose_name="text",
                    ),
                ),
            ],
            options={
                "ordering": ["title"],
            },
        ),
        migrations.CreateModel(
            name="User",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                (
                    "last_login",
                    models.DateTimeField(blank=True, null=True, verbose_name="last login"),
                ),
                (
                    "is_superuser",
                    models.BooleanField(
                        default=False,
                        help_text="Designates that this user has all permissions without explicitly assigning them.",
                        verbose_name="superuser status",
                    ),
                ),
                (
                    "username",
                    leafscout.service.models.fields.TermField(
                        default=leafscout.service.models.people.generate_username,
                        max_length=80,
                        unique=True,
                        verbose_name="username",
                    ),
                ),
                ("name", models.CharField(max_length=80, verbose_name="name")),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("farmer", "Farmer"),
                            ("expert", "Expert"),
                            ("administrator", "Administrator"),
                            ("lead", "Administrator and expert"),
                        ],
                        default="farmer",
                        max_length=16,
                        verbose_name="role",
                    ),
                ),
                (
                    "member",
                    models.CharField(blank=True, max_length=80, verbose_name="member number"),
                ),
                ("phone", models.CharField(blank=True, max_length=80, verbose_name="phone")),
                ("village", models.CharField(blank=True, max_length=80, verbose_name="village")),
                ("is_active", models.BooleanField(default=True, verbose_name="may sign in")),
                (
                    "groups",
                    models.ManyToManyField(
                        blank=True,
                        help_text="The groups this user belongs to. A user will get all permissions granted to each of their groups.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.group",
                        verbose_name="groups",
                    ),
                ),
                (
                    "user_permissions",
                    models.ManyToManyField(
                        blank=True,
                        help_text="Specific permissions for this user.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.permission",
                        verbose_name="user permissions",
                    ),
                ),
            ],
            options={
                "ordering": ["name", "pk"],
                "permissions": [
                    ("review", "Can review reports and confirm diagnoses"),
                    ("advise", "Can send advice and keep its lists"),
                    ("administer", "Can add people, import, and see every farmer"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Assignment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "expert",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "farmer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "unique_together": {("expert", "farmer")},
            },
        ),
        migrations.AddField(
            model_name="user",
            name="experts",
            field=models.ManyToManyField(
                blank=True,
                related_name="farmers",
                through="service.Assignment",
                through_fields=("farmer", "expert"),
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.CreateModel(
            name="Diagnosis",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("category", models.CharField(max_length=80)),
                ("label", models.CharField(max_length=80)),
            ],
            options={
                "ordering": ["category", "label"],
                "unique_together": {("category", "label")},
            },
        ),
        migrations.CreateModel(
            name="Farm",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=80, verbose_name="farm")),
                (
                    "farmer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="farms",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "unique_together": {("farmer", "name")},
            },
        ),
        migrations.CreateModel(
            name="Features",
            fields=[
                (
                    "photo",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="features",
                        serialize=False,
                        to="service.photo",
                    ),
                ),
                ("network", models.CharField(max_length=32)),
                ("vector", models.BinaryField()),
            ],
        ),
        migrations.AddField(
            model_name="photo",
            name="confirmed_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="photo",
            name="twin",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="copies",
                to="service.photo",
            ),
        ),
        migrations.CreateModel(
            name="Plot",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "latitude",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(-90),
                            django.core.validators.MaxValueValidator(90),
                        ],
                        verbose_name="latitude",
                    ),
                ),
                (
                    "longitude",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(-180),
                            django.core.validators.MaxValueValidator(180),
                        ],
                        verbose_name="longitude",
                    ),
                ),
                ("name", models.CharField(max_length=80, verbose_name="name")),
                (
                    "crop",
                    leafscout.service.models.fields.TermField(max_length=80, verbose_name="crop"),
                ),
                (
                    "stage",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("seedling", "Seedling"),
                            ("vegetative", "Growing leaves"),
                            ("flowering", "Flowering"),
                            ("fruiting", "Fruiting"),
                            ("ripening", "Ripening"),
                            ("dormant", "Dormant"),
                        ],
                        max_length=16,
                        verbose_name="growth stage",
                    ),
                ),
                (
                    "hectares",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(100000.0),
                        ],
                        verbose_name="hectares",
                    ),
                ),
                (
                    "season_start",
                    models.DateField(blank=True, null=True, verbose_name="season began"),
                ),
                (
                    "farm",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="plots",
                        to="service.farm",
                    ),
                ),
            ],
            options={
                "ordering": ["name", "pk"],
            },
        ),
        migrations.CreateModel(
            name="Camera",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=80, verbose_name="name")),
                ("followed", models.DateTimeField(null=True)),
                ("state", models.BinaryField(null=True)),
                (
                    "plot",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="cameras",
                        to="service.plot",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Product",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    leafscout.service.models.fields.TermField(
                        max_length=80, verbose_name="product"
                    ),
                ),
                (
                    "crop",
                    leafscout.service.models.fields.TermField(max_length=80, verbose_name="crop"),
                ),
                ("ingredient", models.CharField(max_length=80, verbose_name="active ingredient")),
                (
                    "interval_days",
                    models.IntegerField(
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000),
                        ],
                        verbose_name="pre-harvest interval (days)",
                    ),
                ),
            ],
            options={
                "ordering": ["crop", "name"],
                "unique_together": {("crop", "name")},
            },
        ),
        migrations.CreateModel(
            name="Report",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "latitude",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(-90),
                            django.core.validators.MaxValueValidator(90),
                        ],
                        verbose_name="latitude",
                    ),
                ),
                (
                    "longitude",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(-180),
                            django.core.validators.MaxValueValidator(180),
                        ],
                        verbose_name="longitude",
                    ),
                ),
                ("key", models.CharField(max_length=100)),
                ("fingerprint", models.CharField(max_length=64)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("problem", "Pest or disease"),
                            ("growth", "Growth"),
                            ("input", "Input applied"),
                            ("camera", "Camera event"),
                            ("archive", "Old photo"),
                        ],
                        max_length=16,
                    ),
                ),
                ("note", models.TextField(blank=True, max_length=4000, verbose_name="note")),
                ("guess", models.CharField(blank=True, max_length=80)),
                ("crop", models.CharField(blank=True, max_length=80)),
                (
                    "stage",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("seedling", "Seedling"),
                            ("vegetative", "Growing leaves"),
                            ("flowering", "Flowering"),
                            ("fruiting", "Fruiting"),
                            ("ripening", "Ripening"),
                            ("dormant", "Dormant"),
                        ],
                        max_length=16,
                        verbose_name="growth stage",
                    ),
                ),
                ("taken", models.DateTimeField(default=django.utils.timezone.now)),
                ("received", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("open", "Waiting for an expert"),
                            ("filed", "Filed"),
                            ("answered", "Answered"),
                            ("closed", "Closed"),
                        ],
                        default="open",
                        max_length=16,
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("waiting", "Being analysed"),
                            ("done", "Analysed"),
                            ("failed", "Could not be analysed"),
                        ],
                        default="waiting",
                        max_length=16,
                    ),
                ),
                ("category", models.CharField(blank=True, max_length=80)),
                ("problem", models.CharField(blank=True, max_length=80)),
                ("confirmed", models.BooleanField(default=False)),
                ("confidence", models.FloatField(null=True)),
                ("severity", models.FloatField(null=True)),
                ("priority", models.IntegerField(default=0)),
                ("week", models.DateField(null=True)),
                (
                    "author",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "farmer",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reports",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "plot",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reports",
                        to="service.plot",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="photo",
            name="report",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="photos",
                to="service.report",
            ),
        ),
        migrations.CreateModel(
            name="InputRecord",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "crop",
                    leafscout.service.models.fields.TermField(max_length=80, verbose_name="crop"),
                ),
                ("date", models.DateField(verbose_name="date applied")),
                ("product", models.CharField(max_length=80, verbose_name="product")),
                (
                    "ingredient",
                    models.CharField(blank=True, max_length=80, verbose_name="active ingredient"),
                ),
                ("dose", models.CharField(max_length=80, verbose_name="dose")),
                ("operator", models.CharField(max_length=80, verbose_name="applied by")),
                ("interval_days", models.IntegerField(null=True)),
                (
                    "reason",
                    models.TextField(
                        blank=True, max_length=4000, verbose_name="reason for the correction"
                    ),
                ),
                (
                    "withdrawn",
                    models.BooleanField(
                        default=False, verbose_name="nothing was applied: withdraw the entry"
                    ),
                ),
                ("recorded", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "author",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "corrects",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="correction",
                        to="service.inputrecord",
                    ),
                ),
                (
                    "plot",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="inputs",
                        to="service.plot",
                    ),
                ),
                (
                    "report",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="inputs",
                        to="service.report",
                    ),
                ),
            ],
            options={
                "ordering": ["date", "pk"],
            },
        ),
        migrations.CreateModel(
            name="Advisory",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=100)),
                ("text", models.TextField()),
                ("sent", models.DateTimeField(default=django.utils.timezone.now)),
                ("updated", models.DateTimeField(default=django.utils.timezone.now)),
                ("read", models.DateTimeField(null=True)),
                ("awaiting", models.BooleanField(default=False)),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "plot",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="advisories",
                        to="service.plot",
                    ),
                ),
                (
                    "report",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="advisories",
                        to="service.report",
                    ),
                ),
            ],
            options={
                "ordering": ["-updated", "-pk"],
            },
        ),
        migrations.CreateModel(
            name="TaggerVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                ("imported", models.BooleanField(default=False)),
                ("active", models.BooleanField(default=False)),
                ("pinned", models.BooleanField(default=False)),
                ("used", models.BooleanField(default=False)),
                ("classes", models.JSONField(default=list)),
                ("lessons", models.CharField(blank=True, max_length=64)),
                ("photos", models.IntegerField(default=0)),
                ("tested", models.IntegerField(default=0)),
                ("right", models.IntegerField(default=0)),
                ("rival_right", models.IntegerField(null=True)),
                ("lacks", models.JSONField(default=list)),
                ("answers", models.JSONField(default=dict)),
                ("content", models.BinaryField()),
            ],
            options={
                "ordering": ["-pk"],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("active", True)),
                        fields=("active",),
                        name="one_active_tagger",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Rule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "crop",
                    leafscout.service.models.fields.TermField(
                        blank=True, max_length=80, verbose_name="crop"
                    ),
                ),
                (
                    "stage",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("seedling", "Seedling"),
                            ("vegetative", "Growing leaves"),
                            ("flowering", "Flowering"),
                            ("fruiting", "Fruiting"),
                            ("ripening", "Ripening"),
                            ("dormant", "Dormant"),
                        ],
                        max_length=16,
                        verbose_name="growth stage",
                    ),
                ),
                (
                    "problem",
                    leafscout.service.models.fields.TermField(
                        blank=True, max_length=80, verbose_name="problem"
                    ),
                ),
                (
                    "least",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(100),
                        ],
                        verbose_name="severity from (%)",
                    ),
                ),
                (
                    "most",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(100),
                        ],
                        verbose_name="severity up to (%)",
                    ),
                ),
                (
                    "template",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        to="service.template",
                        verbose_name="template",
                    ),
                ),
            ],
            options={
                "ordering": ["crop", "problem", "least", "pk"],
            },
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                (
                    "use",
                    models.CharField(
                        choices=[
                            ("invitation", "Invitation"),
                            ("phone", "Phone"),
                            ("camera", "Camera"),
                        ],
                        max_length=16,
                    ),
                ),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "camera",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tokens",
                        to="service.camera",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tokens",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Frame",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("file", models.CharField(max_length=100)),
                ("name", models.CharField(max_length=255)),
                ("taken", models.DateTimeField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("waiting", "Being analysed"),
                            ("done", "Analysed"),
                            ("failed", "Could not be analysed"),
                        ],
                        default="waiting",
                        max_length=16,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("severity", models.FloatField(null=True)),
                (
                    "camera",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="frames",
                        to="service.camera",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["camera", "status", "taken"], name="next_frame")],
                "unique_together": {("camera", "file")},
            },
        ),
        migrations.CreateModel(
            name="Reply",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=100)),
                ("text", models.TextField()),
                ("sent", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "advisory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="replies",
                        to="service.advisory",
                    ),
                ),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
                "unique_together": {("advisory", "author", "key")},
            },
        ),
        migrations.AddIndex(
            model_name="report",
            index=models.Index(fields=["state", "-priority", "id", "farmer"], name="queue"),
        ),
        migrations.AddIndex(
            model_name="report",
            index=models.Index(fields=["plot", "-taken"], name="timeline"),
        ),
        migrations.AddIndex(
            model_name="report",
            index=models.Index(
                fields=["week", "crop", "problem", "confirmed", "farmer"], name="cases"
            ),
        ),
        migrations.AddConstraint(
            model_name="report",
            constraint=models.UniqueConstraint(fields=("farmer", "key"), name="one_report_a_key"),
        ),
        migrations.AddConstraint(
            model_name="report",
            constraint=models.UniqueConstraint(
                condition=models.Q(("farmer", None)), fields=("key",), name="one_old_photo_a_key"
            ),
        ),
        migrations.AddIndex(
            model_name="advisory",
            index=models.Index(fields=["-awaiting", "-updated", "-id"], name="conversations"),
        ),
        migrations.AlterUniqueTogether(
            name="advisory",
            unique_together={("plot", "key")},
        ),
        migrations.AddConstraint(
            model_name="rule",
            constraint=models.CheckConstraint(
                condition=models.Q(("least__lte", models.F("most"))),
                name="severity_range",
                violation_error_message="The range of severity ends before it begins.",
            ),
        ),
    ]
