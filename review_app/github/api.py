"""One request to GitHub's API. `gh` holds the user's sign-in, so Orca never sees a token."""

import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from orca_web.platform.english import _
from orca_web.platform.text import storable
from sessions_app.git.command import run_gh
from sessions_app.git.errors import GitError

SECONDS = 60
RESERVE = 0.1  # of the hour's allowance, which the user's other tools share
ADDRESS = re.compile(r"https?://([\w.:-]+)/([\w.-]+)/([\w.-]+)(?:/(?:pull|issues)/([0-9]{1,9})\b)?")
RAW = "--allow-escape-sequences"  # newer versions of gh demand it, and older ones refuse it


@dataclass(frozen=True)
class Project:
    """A repository on GitHub."""

    host: str
    owner: str
    name: str

    def __str__(self) -> str:
        return f"{self.host}/{self.owner}/{self.name}"

    @classmethod
    def named(cls, text: str) -> Self:
        return cls(*text.split("/"))

    @property
    def path(self) -> str:
        return f"repos/{self.owner}/{self.name}"


class GitHubError(GitError):
    """GitHub has answered, and the message holds its own words."""

    def __init__(self, words: str, status: int = 200) -> None:
        super().__init__("github_refused", _("GitHub said: %(words)s") % {"words": words})
        self.status = status


class RateLimited(GitHubError):
    def __init__(self, words: str, until: float) -> None:
        super().__init__(words)
        self.code, self.until = "rate_limited", until  # a Unix time, or 0 if it has named none


@dataclass(frozen=True)
class Reply:
    status: int
    headers: dict[str, str]
    text: str

    @property
    def json(self) -> dict[str, Any]:
        with suppress(ValueError):
            if isinstance(found := json.loads(self.text), dict):
                return storable(found)
        return {}

    @property
    def spare_until(self) -> float:
        """When the allowance is renewed, if little is left of it. Otherwise 0."""
        left, limit, reset = (
            self._number(f"x-ratelimit-{n}") for n in ("remaining", "limit", "reset")
        )
        return reset if left <= limit * RESERVE else 0

    @property
    def retry_at(self) -> float:
        wait = self._number("retry-after")
        return time.time() + wait if wait else self.spare_until

    def _number(self, header: str) -> int:
        value = self.headers.get(header, "")
        return int(value) if value.isdecimal() else 0


def read_address(url: str) -> tuple[Project, int] | None:
    """That of a repository has the number 0."""
    found = ADDRESS.match(url.strip())
    return (Project(*found.groups()[:3]), int(found[4] or 0)) if found else None


def project_of(folder: str) -> Project:
    """The one that `gh` itself would choose among the remotes."""
    url = run_gh(folder, "repo", "view", "--json=url", "--jq=.url", seconds=SECONDS)
    if not (found := read_address(url)):
        raise GitError(
            "gh_failed", _("“gh” named no repository, but printed: %(url)s") % {"url": url[:200]}
        )
    return found[0]


def get(project: Project, path: str) -> Reply:
    try:
        return _request(project, f"{project.path}/{path}")
    except GitError as error:
        if RAW not in error.message:
            raise
    return _request(project, f"{project.path}/{path}", RAW)


def graphql(project: Project, query: str, **variables: object) -> Reply:
    """A part that is refused comes back as null beside the rest. See `data_of`."""
    preview = "--header=Accept: application/vnd.github.merge-info-preview+json"
    body = json.dumps({"query": query, "variables": variables})
    return _request(project, "graphql", preview, "--input=-", body=body)


def data_of(reply: Reply) -> dict[str, Any]:
    if reply.json.get("errors") or not reply.json.get("data"):
        raise GitHubError(complaint(reply))
    return dict(reply.json["data"])


def complaint(reply: Reply, about: str = "") -> str:
    """About one part of a query, or else all of it."""
    answer = reply.json
    errors = [each for each in answer.get("errors") or () if isinstance(each, dict)]
    errors = [each for each in errors if about in (each.get("path") or ())] or errors
    words = dict.fromkeys(filter(None, [each.get("message") for each in (answer, *errors)]))
    return " ".join(words)[:2000] or _("HTTP %(status)s, with no reason.") % {
        "status": reply.status
    }


def _request(project: Project, *arguments: str, body: str = "") -> Reply:
    asking, failure = ("api", "--include", f"--hostname={project.host}", *arguments), None
    try:
        printed = run_gh(None, *asking, stdin=body, seconds=SECONDS)
    except GitError as error:
        if not error.printed.startswith("HTTP/") or RAW in error.message:
            raise
        printed, failure = error.printed, error
    reply = _parsed(printed)
    if failure:
        words = complaint(reply)
        if reply.status == 429 or "retry-after" in reply.headers or "rate limit" in words.lower():
            raise RateLimited(words, reply.retry_at)
        if reply.status == 401:
            raise GitHubError(
                _("%(words)s. Run `gh auth login` on the repository's host.") % {"words": words},
                401,
            )
        if reply.status >= 400:
            raise GitHubError(words, reply.status)
        if not reply.json.get("errors"):
            raise failure  # the answer was cut short
    return reply


def _parsed(printed: str) -> Reply:
    head, *text = re.split(r"\r?\n\r?\n", printed, maxsplit=1)
    if not (status := re.match(r"HTTP/\S+ (\d+)", head)):
        raise GitError(
            "gh_failed",
            _("“gh” gave no answer of GitHub's, but: %(printed)s") % {"printed": printed[:200]},
        )
    fields = (line.partition(":") for line in head.splitlines()[1:])
    headers = {name.lower(): value.strip() for name, _colon, value in fields}
    return Reply(int(status[1]), headers, "".join(text))
