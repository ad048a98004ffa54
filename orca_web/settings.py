import socket
import sys
from pathlib import Path
from typing import Any

import environ  # type: ignore[import-untyped]

import orca_web.celery  # noqa: F401 - so that the apps' tasks go through it
from orca_web.platform.allowed_hosts import allowed_hosts
from orca_web.platform.config import load_config
from orca_web.platform.data_folder import secret_name

ORCA = load_config()

# A wheel carries templates and static files inside the package; a checkout has them beside it.
_package = Path(__file__).parent
_assets = _package if (_package / "templates").is_dir() else _package.parent

SECRET_KEY = ORCA.secret_key or ORCA.data.secret_key()
ROOT_URLCONF = "orca_web.urls"
ASGI_APPLICATION = "orca_web.asgi.application"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
LANGUAGE_CODE = "en"
LANGUAGES = [
    ("en", "English"),
    ("zh-hans", "简体中文"),
    ("ja", "日本語"),
    ("ko", "한국어"),
    ("es", "Español"),
    ("fr", "Français"),
]
LOCALE_PATHS = [_package / "locale"]
FORMAT_MODULE_PATH = "orca_web.platform.formats"

INSTALLED_APPS = [
    "orca_web.access",  # first, so that its `runserver` replaces Django's
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "sessions_app",
    "review_app",
]

MIDDLEWARE = [
    "orca_web.platform.logs.request_scope",
    "orca_web.access.middleware.safe_headers",
    "django.middleware.security.SecurityMiddleware",
    "orca_web.access.middleware.require_known_host",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "orca_web.access.middleware.refuse_other_origins",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "orca_web.access.middleware.RequireAccess",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
]

ALLOWED_HOSTS = allowed_hosts(ORCA.bind_host, ORCA.public_url)
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword")
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "/"
CSRF_FAILURE_VIEW = "orca_web.access.refusals.csrf_failed"
CSRF_TRUSTED_ORIGINS = [ORCA.public_url] if ORCA.public_url else []
SECURE_REFERRER_POLICY = "same-origin"

# Cookies ignore ports, so Django's usual names would clash with other apps on localhost.
# With the prefix, a preview under the same domain cannot plant a cookie that passes for ours.
_prefix = "__Host-" if ORCA.preview_domain and ORCA.public_url.startswith("https://") else ""
SESSION_COOKIE_NAME = f"{_prefix}orca_session_{secret_name('cookies', SECRET_KEY)}"
CSRF_COOKIE_NAME = f"{_prefix}orca_csrf_{secret_name('cookies', SECRET_KEY)}"
LANGUAGE_COOKIE_NAME = "orca_language"
LANGUAGE_COOKIE_AGE = 365 * 24 * 60 * 60
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = ORCA.public_url.startswith("https://")
SESSION_COOKIE_AGE = 30 * 24 * 60 * 60

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": [
                "django.templatetags.i18n",
                "django.templatetags.static",
                "orca_web.platform.template_filters",
            ],
        },
    }
]

PROMPTS_DIR = _assets / "templates" / "prompts"

STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 0  # always revalidate, so an upgrade never runs yesterday's scripts

# The longest message, with every character escaped as a surrogate pair.
DATA_UPLOAD_MAX_MEMORY_SIZE = 13_000_000

_database: dict[str, Any] = (
    environ.Env.db_url_config(ORCA.database_url)
    if ORCA.database_url
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": ORCA.data.database}
)
if _database["ENGINE"].endswith("sqlite3"):
    _database["ENGINE"] = "orca_web.platform.sqlite"
    _database["CONN_MAX_AGE"] = None  # a new connection reads the whole schema again
    _database["OPTIONS"] = {
        "timeout": 20,
        # Each thread has a cache of its own, which any other's write empties.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA cache_size=-256;"
        " PRAGMA secure_delete=ON",
    }
else:
    _database["ENGINE"] = "orca_web.platform.postgres"
    _database["OPTIONS"] = {
        # Without these, a query across a dead link would hang for a quarter of an hour.
        "connect_timeout": 5,
        "keepalives_idle": 5,
        "keepalives_interval": 2,
        "keepalives_count": 3,
        "tcp_user_timeout": 10_000,
        # Or a host that is cut off in mid-transaction would keep its chats locked.
        "options": "-c idle_in_transaction_session_timeout=15s",
        **_database.get("OPTIONS", {}),
        # The pool's own waits between tries double, so it must give up soon and start afresh.
        "pool": {
            "min_size": 2,
            "max_size": 20,
            "max_idle": 60,
            "timeout": 5,
            "reconnect_timeout": 1,
        },
    }
DATABASES = {"default": _database}

REDIS_URL = ORCA.redis_url or f"unix://{ORCA.data.redis_socket}"

CHANNEL_LAYERS = {
    "default": {
        # Built on pub/sub: the core layer drops messages under load without saying so.
        "BACKEND": "sessions_app.channel_layer.ResilientChannelLayer",
        "CONFIG": {"url": REDIS_URL, "prefix": "orca"},
    }
}

CELERY_BROKER_URL = CELERY_RESULT_BACKEND = (
    REDIS_URL.replace("unix://", "redis+socket://").replace("?db=", "?virtual_host=")
    if REDIS_URL.startswith("unix://")
    else REDIS_URL
)
CELERY_ACCEPT_CONTENT = ["json"]
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False
CELERY_RESULT_EXPIRES = 60
CELERY_WORKER_CONSUMER = "orca_web.platform.broker:PromptConsumer"
# No task of ours is acknowledged late, but Celery warns at every outage unless this is set.
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = True
# No retries: a sender that slept between them would hold up wakes after Redis is back.
CELERY_BROKER_TRANSPORT_OPTIONS = {
    "socket_timeout": 5,
    "max_retries": 0,
    # A worker only waits to read, so nothing else would tell it that its link has died.
    "socket_keepalive": True,
    "socket_keepalive_options": {socket.TCP_KEEPIDLE: 5, socket.TCP_KEEPINTVL: 2}
    if sys.platform == "linux"
    else {},
}
CELERY_REDIS_SOCKET_TIMEOUT = 5
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False

_ours = ("orca_web", "sessions_app", "review_app")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "line": {
            "class": "orca_web.platform.logs.RedactingFormatter",
            "format": "%(asctime)s %(levelname)s %(name)s%(about)s: %(message)s",
        }
    },
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "line"}},
    "root": {"handlers": ["console"], "level": "ERROR" if ORCA.log_level == "ERROR" else "WARNING"},
    "loggers": {
        "django": {"level": "ERROR"},
        "psycopg.pool": {"level": "ERROR"},  # whoever wanted the connection reports an outage
        **{name: {"level": "INFO"} for name in _ours if ORCA.log_level == "INFO"},
    },
}
