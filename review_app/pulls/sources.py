"""Work whose first line names an issue or a pull request."""

import re
from functools import partial
from typing import Any
from uuid import uuid4

from orca_web.platform.english import _
from review_app import prompts
from review_app.github.api import read_address
from review_app.models import Issue
from review_app.pulls import kinds, store
from review_app.rules.pulls import quoted
from sessions_app.actions.job_queue import add_job, wait_for
from sessions_app.git.names import short_name
from sessions_app.models import HostJob, Repository, Worktree
from sessions_app.queries.hosts import require_worker
from sessions_app.rules.jobs import OPEN
from sessions_app.rules.messages import title_from
from sessions_app.rules.refusals import Refusal
from sessions_app.rules.worktrees import WhenDone
from sessions_app.supervision import Source

# Alone on its line or before a colon, so that "#1 priority is…" stays a sentence.
NAMED = re.compile(
    r"\s*(?:#([0-9]{1,9})|(https?://[^\s@]+?))(?:@([0-9a-f]{10,64}))?(?::(?=\s|$)|[ \t\r]*(?=\n|$))"
)


def source_of(repository: Repository, text: str) -> Source | None:
    """It waits for GitHub, so never call it in a transaction."""
    if not (named := NAMED.match(text)):
        return None
    project, number = read_address(named[2] or "") or ("", int(named[1] or 0))
    wanted = {"project": str(project), "number": number, "commit": named[3] or ""}
    if not (number and (found := _look_up(repository, wanted))):
        return None
    branch = found.get("branch", "")
    prompt = prompts.render(
        "numbered",
        words=text[named.end() :].strip(),
        number=number,
        is_pull=bool(branch),
        text=quoted(found["title"], found["body"]),
        comments=[(login, quoted(words)) for login, words in found["comments"]],
    )
    name = branch or f"{repository.branch_prefix}{number}-{short_name(found['title'])}"
    title = title_from(f"#{number} {found['title']}")
    return Source(prompt, title, name, bool(branch), partial(_attach, number, found))


def _look_up(repository: Repository, wanted: dict[str, object]) -> dict[str, Any]:
    require_worker(repository.host)
    arguments, key = wanted | {"repository": str(repository.id)}, f"look up {uuid4()}"
    job = add_job(host_id=repository.host_id, key=key, kind=kinds.LOOK_UP, arguments=arguments)
    ended = HostJob.objects.filter(id=job.id).exclude(state__in=OPEN)
    job = wait_for(ended, "job_running", _("GitHub has not answered yet."))
    ended.delete()
    if job.error:
        raise Refusal(job.error_code, job.error)
    return dict(job.result)


def _attach(number: int, found: dict[str, Any], worktree: Worktree) -> None:
    if "branch" not in found:
        Issue.objects.create(worktree=worktree, number=number, title=found["title"])
        return
    if worktree.branch != found["branch"]:
        raise Refusal(
            "branch_busy", _("#%(n)d already has a worktree. Work there.") % {"n": number}
        )
    worktree.base, worktree.from_fork = found["baseRefName"], found["foreign"]
    if worktree.from_fork:
        worktree.when_done = WhenDone.NOTHING
    elif worktree.when_done == WhenDone.LAND:  # it lands on GitHub
        worktree.when_done = WhenDone.REVIEW
    worktree.save(update_fields=["base", "from_fork", "when_done"])
    known = {
        "title": found["title"],
        "branch": found["headRefName"],
        "head_project": found["head_project"],
    }
    store.link(worktree, found["project"], number, **known)
    store.watch_soon(worktree.repository)
