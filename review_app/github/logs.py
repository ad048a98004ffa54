"""The log of a job in GitHub Actions."""

import re

from orca_web.platform.text import storable, without_escapes
from review_app.github import api
from review_app.github.api import Project

LONGEST = 12_000  # characters
TIME = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.M)


def end_of_log(project: Project, job: int) -> str:
    """Up to its last error. What follows that is the runner cleaning up."""
    log = api.get(project, f"actions/jobs/{job:d}/logs").text
    if (error := log.rfind("##[error]")) >= 0:
        log = log[:error] + log[error:].partition("\n")[0]
    log = TIME.sub("", without_escapes(log[-10 * LONGEST :])).replace("\r\n", "\n").strip()
    return storable(log if len(log) <= LONGEST else "…\n" + log[-LONGEST:].split("\n", 1)[-1])
