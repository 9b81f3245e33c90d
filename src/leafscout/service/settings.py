"""Django's settings, from the ``LEAFSCOUT_*`` variables in ``docs/deployment.md``."""

import os
from pathlib import Path
from urllib.parse import urlsplit

import dj_database_url
import tzlocal
from django.utils.translation import to_language

from leafscout.service import limits
from leafscout.service.app import shell

_PACKAGE_DIRECTORY = Path(__file__).parent
_LOOPBACK_HOSTS = ["localhost", "127.0.0.1", "[::1]"]

DATA_DIRECTORY = Path(os.environ.get("LEAFSCOUT_FOLDER", "leafscout-data")).absolute()
PUBLIC_URL = os.environ.get("LEAFSCOUT_URL", "").rstrip("/")
HTTPS = PUBLIC_URL.startswith("https:")
SECRET_KEY = os.environ.get("LEAFSCOUT_SECRET_KEY", "")
ALLOWED_HOSTS = [*_LOOPBACK_HOSTS, *filter(None, [urlsplit(PUBLIC_URL).hostname])]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = HTTPS
SECURE_HSTS_SECONDS = 365 * 86400 if HTTPS else 0
SESSION_COOKIE_NAME = "leafscout_session"
CSRF_COOKIE_NAME = "leafscout_csrf"

_SQLITE_DATABASE = {
    "ENGINE": "django.db.backends.sqlite3",
    "NAME": DATA_DIRECTORY / "service.sqlite",
    "CONN_MAX_AGE": None,
    "OPTIONS": {
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON",
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
    },
}
_DATABASE_URL = os.environ.get("LEAFSCOUT_DATABASE_URL")
_SERVER_DATABASE = _DATABASE_URL and dj_database_url.parse(
    _DATABASE_URL, conn_max_age=600, conn_health_checks=True
)
DATABASES = {"default": _SERVER_DATABASE or _SQLITE_DATABASE}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

_DISK_STORAGE = {
    "BACKEND": "leafscout.service.runtime.storage.DurableStorage",
    "OPTIONS": {"location": DATA_DIRECTORY / "files", "allow_overwrite": True},
}
_BUCKET, _, _BUCKET_PREFIX = os.environ.get("LEAFSCOUT_BUCKET", "").partition("/")
_BUCKET_STORAGE = {
    "BACKEND": "storages.backends.s3.S3Storage",
    "OPTIONS": {"bucket_name": _BUCKET, "location": _BUCKET_PREFIX},
}
STORAGES = {"default": _BUCKET_STORAGE if _BUCKET else _DISK_STORAGE}
TASKS = {"default": {"BACKEND": "django_tasks_db.DatabaseBackend", "QUEUES": []}}

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django_tasks_db",
    "leafscout.service",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "leafscout.service.views.middleware.create_security_middleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "leafscout.service.views.middleware.create_account_middleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
ROOT_URLCONF = "leafscout.service.urls"
STATIC_URL = "/static/"
STATIC_ROOT = _PACKAGE_DIRECTORY / "static"
WHITENOISE_ROOT = shell.BUILD_DIRECTORY if shell.is_built() else None
WHITENOISE_INDEX_FILE = True
WHITENOISE_ADD_HEADERS_FUNCTION = shell.add_headers
WHITENOISE_MIMETYPES = {".webmanifest": "application/manifest+json"}
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["django.templatetags.i18n", "leafscout.service.views.template_tags"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "leafscout.service.views.context.get_local_names",
            ],
        },
    }
]

AUTH_USER_MODEL = "service.User"
AUTHENTICATION_BACKENDS = ["leafscout.service.access.RoleBackend"]
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
_VALIDATOR_MODULE = "django.contrib.auth.password_validation"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"{_VALIDATOR_MODULE}.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": f"{_VALIDATOR_MODULE}.CommonPasswordValidator"},
]

FILE_UPLOAD_HANDLERS = ["leafscout.service.views.uploads.ClosedFileUploadHandler"]
DATA_UPLOAD_MAX_NUMBER_FILES = limits.MAX_IMPORTED_PHOTOS
DATA_UPLOAD_MAX_NUMBER_FIELDS = 2 * limits.MAX_GROUPED_PHOTOS

TIME_ZONE = os.environ.get("LEAFSCOUT_TIME_ZONE") or tzlocal.get_localzone_name() or "UTC"
LANGUAGE_CODE = os.environ.get("LEAFSCOUT_LANGUAGE", "en")
LOCALE_PATHS = [DATA_DIRECTORY / "locale", _PACKAGE_DIRECTORY / "locale"]
_TRANSLATED_LANGUAGES = {
    to_language(path.parent.name)
    for directory in LOCALE_PATHS
    for path in directory.glob("*/LC_MESSAGES")
}
LANGUAGES = [(code, code) for code in sorted({"en", *_TRANSLATED_LANGUAGES})]

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "leafscout": {"propagate": False},  # commands print the library's warnings themselves
        "leafscout.service": {"handlers": ["stderr"], "propagate": False},
        "django.tasks": {"level": "WARNING"},
        "waitress.queue": {"level": "ERROR"},
    },
}
