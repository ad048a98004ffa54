"""Looking up the number that work is to begin from. A pull request also gets a local branch."""

from typing import Any

from orca_web.platform.database import give_back_connection
from orca_web.platform.english import _
from review_app.github import api, branches, issues, pulls
from review_app.github.api import Project
from sessions_app.actions import jobs
from sessions_app.actions.worktrees.repositories import find_repository
from sessions_app.rules.refusals import Refusal
from sessions_app.runtime.jobs.work import Work


def look_up(work: Work) -> None:
    folder = find_repository(work["repository"]).path
    give_back_connection()
    if work["project"] and not branches.remote_for(folder, work["project"]):
        return  # an address of something elsewhere, which is only text
    project = api.project_of(folder)
    if work["project"] and work["project"].lower() != str(project).lower():
        return
    found = issues.read(project, work["number"])
    if found["__typename"] == "PullRequest":
        found |= _make_branch(work, folder, project, found)
    jobs.finish(work.job, project=str(project), **found)


def _make_branch(work: Work, folder: str, project: Project, pull: dict[str, Any]) -> dict[str, Any]:
    number, head, source = work["number"], pull["headRefOid"], pulls.head_project(project, pull)
    if pull["state"] != "OPEN":
        raise Refusal("not_open", _("#%(n)d is no longer open.") % {"n": number})
    own_fork = pull["viewerDidAuthor"] and branches.remote_for(folder, source)
    foreign = pull["isCrossRepository"] and not own_fork
    if foreign and not (work["commit"] and head.startswith(work["commit"])):
        words = _(
            "#%(number)d comes from a fork. Its files can hold hooks and settings for git and for "
            "the agent, which would run with your rights. Read its changes on GitHub. If you trust "
            "them, write #%(number)d@%(head)s in place of the number."
        )
        raise Refusal("fork_not_trusted", words % {"number": number, "head": head[:12]})
    branch = f"pr-{number}" if foreign else pull["headRefName"]
    branches.fetch_pull(folder, str(project), number, work.context.stopping.is_set)
    branches.bring_to(folder, branch, head)
    return {"branch": branch, "foreign": foreign, "head_project": source}
