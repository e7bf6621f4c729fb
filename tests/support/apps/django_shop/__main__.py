"""Creates the shop in a new database and serves it. The arguments are the database and the port."""

import sys
from pathlib import Path
from wsgiref.simple_server import make_server

from django.conf import settings
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application

_CONTRIB = ("admin", "auth", "contenttypes", "sessions", "messages")
settings.configure(
    SECRET_KEY="only for tests",
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=f"{__package__}.views",
    INSTALLED_APPS=[*(f"django.contrib.{name}" for name in _CONTRIB), __package__],
    MIGRATION_MODULES=dict.fromkeys(_CONTRIB),
    DEFAULT_AUTO_FIELD="django.db.models.AutoField",
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": sys.argv[1],
            "OPTIONS": {"init_command": "PRAGMA synchronous = OFF"},
        }
    },
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "DIRS": [Path(__file__).parent],
            "APP_DIRS": True,
            "OPTIONS": {
                "context_processors": [
                    "django.template.context_processors.request",
                    "django.contrib.auth.context_processors.auth",
                    "django.contrib.messages.context_processors.messages",
                ]
            },
        }
    ],
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    LOGIN_URL="/login/",
    LOGIN_REDIRECT_URL="/account/",
    STATIC_URL="/static/",
)
application = get_wsgi_application()

from django.contrib.auth.signals import user_logged_in  # noqa: E402

from support.apps.django_shop.models import fill  # noqa: E402

# A login is then no change of the database.
user_logged_in.disconnect(dispatch_uid="update_last_login")
call_command("migrate", run_syncdb=True, verbosity=0)
fill()
make_server("127.0.0.1", int(sys.argv[2]), application).serve_forever()
