from tests.runtime.conftest import clock, errors, project, puppets, worker_host  # noqa: F401
from tests.web.conftest import client  # noqa: F401
