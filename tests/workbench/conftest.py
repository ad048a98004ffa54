from tests.runtime.conftest import clock, errors, project, puppets, worker_host  # noqa: F401
