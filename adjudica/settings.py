"""Settings, all read from the environment or from a `.env` file in the working directory."""

import os
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import environ
from dotenv import load_dotenv

from adjudica.config.home import data_folder, keep_private, secret_key
from adjudica.config.sign_on import check_sign_on
from labeller.errors import InvalidInput

try:
    load_dotenv(".env", encoding="utf-8-sig", interpolate=False)
except UnicodeDecodeError:
    raise InvalidInput("The file .env is not UTF-8. Save it again in that encoding.") from None
env = environ.Env()

PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates/ and static/ inside the package; a checkout keeps them beside it.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent

ADJUDICA_HOME = data_folder()
ADJUDICA_URL = env.str("ADJUDICA_URL", "").rstrip("/")

SECRET_KEY = env.str("ADJUDICA_SECRET_KEY", "") or secret_key(ADJUDICA_HOME)
DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *env.list("ADJUDICA_ALLOWED_HOSTS", default=[])]
if ADJUDICA_URL:
    ALLOWED_HOSTS.append(urlsplit(ADJUDICA_URL).hostname)
    CSRF_TRUSTED_ORIGINS = [ADJUDICA_URL]

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "labeller",
    "judging",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "adjudica.config.middleware.FragmentCacheMiddleware",
    "axes.middleware.AxesMiddleware",
    "adjudica.config.middleware.InvalidInputMiddleware",
    "adjudica.config.middleware.read_together",
]

ROOT_URLCONF = "adjudica.urls"

TEMPLATES = [
    {
        "BACKEND": "adjudica.config.templating.Templates",
        "NAME": "django",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "adjudica.pages.navigation.navigation",
            ],
            "builtins": [
                "django.templatetags.static",
                "django.contrib.humanize.templatetags.humanize",
                "labeller.templatetags.display",
            ],
        },
    }
]

if env.str("ADJUDICA_DATABASE_URL", ""):
    DATABASES = {"default": env.db_url("ADJUDICA_DATABASE_URL")}
else:
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ADJUDICA_HOME / "adjudica.sqlite3"}}
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["ENGINE"] = "adjudica.config.sqlite"
    DATABASES["default"]["OPTIONS"] = {
        # A deferred transaction that starts to write fails at once when another has written, whatever the timeout.
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON",
    }
    keep_private(Path(DATABASES["default"]["NAME"]))
else:
    DATABASES["default"].setdefault("OPTIONS", {}).setdefault("application_name", "adjudica")
DATABASES["default"].update(CONN_MAX_AGE=600, CONN_HEALTH_CHECKS=True)
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# Each process has its own, so nothing in them outlives an upgrade or a change of these settings.
CACHES = {
    "default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
    "pages": {
        "BACKEND": "django.core.cache.backends.locmem.LocMemCache",
        "LOCATION": "pages",
        "TIMEOUT": 24 * 3600,
        "OPTIONS": {"MAX_ENTRIES": 500},
    },
}

ADJUDICA_BROKER_URL = env.str("ADJUDICA_BROKER_URL", "")
ADJUDICA_CELERY_APP = "adjudica.celery.app"
ADJUDICA_IMPORTED_VERDICTS = "judging.recorded.undoing.ImportedVerdicts"

FILE_UPLOAD_PERMISSIONS = 0o600
FILE_UPLOAD_DIRECTORY_PERMISSIONS = 0o700
ADJUDICA_CACHE_SIZE = max(0, env.int("ADJUDICA_CACHE_SIZE", 200_000))
ADJUDICA_INBOX_DAYS = max(1, env.int("ADJUDICA_INBOX_DAYS", 14))
ADJUDICA_INBOX_BYTES = max(1, env.int("ADJUDICA_INBOX_BYTES", 500 * 2**20))
ADJUDICA_MODEL_HOST = env.str("ADJUDICA_MODEL_HOST", "") or "localhost"
ADJUDICA_OTLP_HEADERS = env.str("ADJUDICA_OTLP_HEADERS", "")
ADJUDICA_IMPORT_LIMITS = {
    limit: env.int(f"ADJUDICA_IMPORT_{limit.upper()}")
    for limit in (
        "file_bytes",
        "rows",
        "field_bytes",
        "depth",
        "unpacked_bytes",
        "expansion",
        "attachment_bytes",
        "pixels",
    )
    if env.str(f"ADJUDICA_IMPORT_{limit.upper()}", "")
}

ADJUDICA_OIDC_ISSUER = env.str("ADJUDICA_OIDC_ISSUER", "").strip().rstrip("/")
ADJUDICA_OIDC_CLIENT_ID = env.str("ADJUDICA_OIDC_CLIENT_ID", "")
# Not through `env`, which takes a value that starts with a dollar for the name of another variable.
ADJUDICA_OIDC_CLIENT_SECRET = os.environ.get("ADJUDICA_OIDC_CLIENT_SECRET", "")
ADJUDICA_OIDC_SCOPES = (env.str("ADJUDICA_OIDC_SCOPES", "") or "profile email").replace(",", " ").split()
ADJUDICA_OIDC_ADMIN_GROUP = env.str("ADJUDICA_OIDC_ADMIN_GROUP", "")
ADJUDICA_OIDC_GROUPS_CLAIM = env.str("ADJUDICA_OIDC_GROUPS_CLAIM", "") or "groups"
_passwords = env.str("ADJUDICA_PASSWORDS", "").lower() or "on"
check_sign_on(
    issuer=ADJUDICA_OIDC_ISSUER,
    client_id=ADJUDICA_OIDC_CLIENT_ID,
    client_secret=ADJUDICA_OIDC_CLIENT_SECRET,
    passwords=_passwords,
)
ADJUDICA_PASSWORDS = _passwords == "on"

# A session names the backend that began it, which is how those begun by a password end when passwords are off.
ADJUDICA_PASSWORD_BACKEND = "adjudica.sessions.Accounts"
ADJUDICA_PASSWORDLESS_BACKEND = "adjudica.sessions.PasswordlessAccounts"
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    ADJUDICA_PASSWORD_BACKEND,
    ADJUDICA_PASSWORDLESS_BACKEND,
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
SESSION_ENGINE = "adjudica.sessions"
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "projects"
LOGOUT_REDIRECT_URL = "sign-in"

# Failures count for a name and an address together: a team behind one proxy shares its address.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_USERNAME_CALLABLE = "labeller.accounts.users.throttled_name"
AXES_FAILURE_LIMIT = 8
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_LOCKOUT_TEMPLATE = "accounts/locked_out.html"
AXES_DISABLE_ACCESS_LOG = True
AXES_VERBOSE = False

ADJUDICA_TRUSTED_PROXY = env.str("ADJUDICA_TRUSTED_PROXY", "") or "127.0.0.1"
ADJUDICA_HTTPS = urlsplit(ADJUDICA_URL).scheme == "https"
if ADJUDICA_HTTPS:
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_REDIRECT_EXEMPT = [r"^health/$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    # HSTS for subdomains, and browsers' preload list, bind other sites for months: they are the domain owner's choice.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'none'"],
        "script-src": ["'self'"],
        "style-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "media-src": ["'self'"],
        "connect-src": ["'self'"],
        "form-action": ["'self'"],
        "base-uri": ["'none'"],
        "frame-ancestors": ["'none'"],
    }
}

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["adjudica.api.common.protocol.BearerToken"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["adjudica.api.common.protocol.JsonBody"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "adjudica.api.common.protocol.OneFormat",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "adjudica.api.common.problems.problem",
    # Escaped, since UTF-8 cannot carry the half of an emoji that a user's text may hold.
    "UNICODE_JSON": False,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Adjudica API",
    "DESCRIPTION": "The whole loop, under the roles and blindness of the pages. Make a token on your account page.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SERVE_INCLUDE_SCHEMA": False,
    "PARSER_WHITELIST": ["adjudica.api.common.protocol.JsonBody"],
    "COMPONENT_SPLIT_PATCH": False,
    "POSTPROCESSING_HOOKS": [],
    "SORT_OPERATIONS": False,
    "SORT_OPERATION_PARAMETERS": False,
}

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True

LANGUAGE_CODE = "en-gb"
TIME_ZONE = env.str("ADJUDICA_TIME_ZONE", "UTC")
USE_I18N = False

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"level": "ERROR"}, "waitress.queue": {"level": "ERROR"}},
}
