"""The site's settings, on a real database file in a scratch folder."""

import atexit
import os
import shutil
import tempfile

for name in [
    name for name in os.environ if name.startswith(("JUDGE_", "OPENAI_", "ADJUDICA_OIDC_", "ADJUDICA_PASSWORDS"))
]:
    del os.environ[name]
os.environ["ADJUDICA_HOME"] = tempfile.mkdtemp(prefix="adjudica-tests-")
os.environ["ADJUDICA_DATABASE_URL"] = os.environ.get("ADJUDICA_TEST_DATABASE_URL", "")
os.environ["ADJUDICA_BROKER_URL"] = ""
os.environ["ADJUDICA_URL"] = ""
# Tests start many processes, two at a time: none should compile the project again or spin a second thread for numpy.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ["OPENBLAS_NUM_THREADS"] = "1"
atexit.register(shutil.rmtree, os.environ["ADJUDICA_HOME"], ignore_errors=True)

from adjudica.settings import *  # noqa: E402, F403
from adjudica.settings import ADJUDICA_HOME, CACHES, DATABASES  # noqa: E402

if not os.environ["ADJUDICA_DATABASE_URL"]:
    DATABASES["default"]["TEST"] = {"NAME": str(ADJUDICA_HOME / "test.sqlite3")}
    # Only a power cut could tell. The processes that tests start keep the site's own setting.
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
DATABASES["default"]["CONN_MAX_AGE"] = 0
# Tests count a page's queries and read its context, so only those that ask for `remembering` get remembered pages.
CACHES["pages"] = {"BACKEND": "django.core.cache.backends.dummy.DummyCache"}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
