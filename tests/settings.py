"""The product's settings, over a throwaway data folder for each test process."""

import atexit
import os
import shutil
import tempfile

_folder = tempfile.mkdtemp(prefix="orca-test-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
for _name in [name for name in os.environ if name.startswith("ORCA_")]:
    del os.environ[_name]
os.environ["ORCA_DATA_DIR"] = f"{_folder}/data"
os.environ["ORCA_WORKTREES_DIR"] = f"{_folder}/worktrees"
os.environ["ORCA_DATABASE_URL"] = os.environ.get("TEST_DATABASE_URL", "")

from orca_web.settings import *  # noqa: E402, F403
from orca_web.settings import DATABASES  # noqa: E402

if not os.environ["ORCA_DATABASE_URL"]:
    # On disk, since threads that share an in-memory database do not lock as processes do.
    DATABASES["default"]["TEST"] = {"NAME": f"{_folder}/test.sqlite3"}

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
