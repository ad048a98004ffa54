"""Reading pull requests: any number of one repository's in one query."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from review_app.github import api
from review_app.github.api import GitHubError, Project
from review_app.rules.pulls import FeedbackKind, Result

Node = dict[str, Any]

MOST_AT_ONCE = 100  # GitHub refuses a query that could return half a million nodes
REPLY_MARK = re.compile(r"<!-- orca:reply (\S+) -->\s*\Z")
RESULTS = {
    **dict.fromkeys(["SUCCESS"], Result.PASSED),
    **dict.fromkeys(["NEUTRAL", "SKIPPED"], Result.SKIPPED),
    **dict.fromkeys(["FAILURE", "ERROR", "TIMED_OUT", "STARTUP_FAILURE"], Result.FAILED),
    **dict.fromkeys(["CANCELLED", "STALE", "ACTION_REQUIRED"], Result.FAILED),
}
MENDABLE = ("FAILURE", "ERROR", "TIMED_OUT", "STARTUP_FAILURE")  # by a change to the code
METHODS = {
    "squash": "squashMergeAllowed",
    "merge": "mergeCommitAllowed",
    "rebase": "rebaseMergeAllowed",
}

BRIEF = "number state headRefOid isCrossRepository headRepository { nameWithOwner }"
WHOLE = """
fragment said on Comment { id body viewerDidAuthor author { __typename login } }
fragment whole on PullRequest {
  id number url title body state isDraft viewerDidAuthor mergedAt mergeCommit { oid }
  baseRefName headRefName headRefOid isCrossRepository headRepository { nameWithOwner }
  mergeable mergeStateStatus isMergeQueueEnabled reviewDecision
  latestOpinionatedReviews(last: 30, writersOnly: true) { nodes { ...said state } }
  comments(last: 100) { nodes { ...said url isMinimized } }
  reviews(last: 100, states: [COMMENTED, CHANGES_REQUESTED]) {
    nodes { ...said url isMinimized authorCanPushToRepository }
  }
  reviewThreads(last: 100) { nodes {
    id isResolved path line originalLine
    comments(last: 20) { nodes {
      ...said url isMinimized state diffHunk pullRequestReview { authorCanPushToRepository }
    } }
  } }
  commits(last: 1) { nodes { commit { oid statusCheckRollup { state contexts(first: 100) {
    pageInfo { hasNextPage }
    nodes {
      __typename
      ... on StatusContext { id context state description targetUrl }
      ... on CheckRun {
        id databaseId name conclusion detailsUrl title summary
        checkSuite { app { slug } workflowRun { event workflow { name } } }
      }
    }
  } } } } }
}
"""


@dataclass(frozen=True)
class Remark:
    """A failed check, or what someone has said."""

    key: str
    kind: FeedbackKind
    author: str
    text: str
    url: str
    trusted: bool | None  # None until GitHub is asked whether the author can write there
    about: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Pull:
    facts: dict[str, Any]  # named as the model's fields are
    remarks: list[Remark]
    replied_to: set[str]  # the keys of the remarks that have our reply
    body: str
    is_ours: bool
    merge_commit: str


@dataclass
class Sight:
    pulls: dict[int, Pull] = field(default_factory=dict)
    refusals: dict[int, str] = field(default_factory=dict)
    by_branch: dict[str, list[Node]] = field(default_factory=dict)  # newest first, in brief
    spare_until: float = 0


def look(project: Project, numbers: Sequence[int], branches: Sequence[str] = ()) -> Sight:
    """The pull requests with these numbers, and those that come from branches of these names."""
    parts = [f"p{n:d}: pullRequest(number: {n:d}) {{ ...whole }}" for n in numbers[:MOST_AT_ONCE]]
    names = {f"b{index}": branch for index, branch in enumerate(branches)}
    newest = "first: 20, orderBy: {field: CREATED_AT, direction: DESC}"
    parts += [
        f"{b}: pullRequests(headRefName: ${b}, {newest}) {{ nodes {{ {BRIEF} }} }}" for b in names
    ]
    declared = ", ".join(f"${name}: String!" for name in ("owner", "name", *names))
    wanted = " ".join([*METHODS.values(), *parts])
    query = f"query Look({declared}) {{ repository(owner: $owner, name: $name) {{ {wanted} }} }}"
    query += WHOLE if numbers else ""
    reply = api.graphql(project, query, owner=project.owner, name=project.name, **names)
    answer = reply.json
    if not (found := (answer.get("data") or {}).get("repository")):
        raise GitHubError(api.complaint(reply))

    sight = look(project, numbers[MOST_AT_ONCE:]) if numbers[MOST_AT_ONCE:] else Sight()
    sight.spare_until = max(sight.spare_until, reply.spare_until)
    sight.by_branch = {branch: _nodes(found[name]) for name, branch in names.items()}
    methods = [method for method, allowed in METHODS.items() if found[allowed]]
    # A token that may not read checks gets null for them, which must not pass for "no checks".
    refused = {step for error in answer.get("errors", ()) for step in error.get("path") or ()}
    for number in numbers[:MOST_AT_ONCE]:
        if f"p{number}" in refused or not found[f"p{number}"]:
            sight.refusals[number] = api.complaint(reply, f"p{number}")
        else:
            sight.pulls[number] = _pull(project, found[f"p{number}"], methods)
    return sight


def look_at(project: Project, number: int) -> Pull:
    sight = look(project, [number])
    if number in sight.refusals:
        raise GitHubError(sight.refusals[number])
    return sight.pulls[number]


def can_write(project: Project, login: str) -> bool:
    """A member of the organisation, or a collaborator, may well be allowed only to read."""
    try:
        found = api.get(project, f"collaborators/{login}/permission").json
    except GitHubError as error:
        if error.status not in (403, 404):  # only those who can write there may ask
            raise
        return False
    return found.get("permission") in ("admin", "write")


def head_project(project: Project, node: Node) -> str:
    """Empty if it was a fork that has been deleted."""
    if not node["isCrossRepository"]:
        return str(project)
    return f"{project.host}/{fork['nameWithOwner']}" if (fork := node["headRepository"]) else ""


def _pull(project: Project, node: Node, methods: list[str]) -> Pull:
    checks, failures = _checks(node)
    said = list(_comments(node))
    marks = {
        remark.key: mark[1]
        for comment, remark in said
        if comment["viewerDidAuthor"] and (mark := REPLY_MARK.search(remark.text))
    }
    facts = {
        "project": str(project),
        "number": node["number"],
        "node_id": node["id"],
        "url": _link(node["url"]),
        "title": node["title"],
        "state": node["state"].lower(),
        "is_draft": node["isDraft"],
        "branch": node["headRefName"],
        "base": node["baseRefName"],
        "head": node["headRefOid"],
        "head_project": head_project(project, node),
        "checks": checks,
        "reviews": [
            {"author": _login(each), "state": each["state"].lower(), "text": each["body"][:1000]}
            for each in _nodes(node["latestOpinionatedReviews"])
        ],
        "decision": (node["reviewDecision"] or "").lower(),
        "has_conflicts": node["mergeable"] == "CONFLICTING",
        "merge_state": "queue" if node["isMergeQueueEnabled"] else node["mergeStateStatus"].lower(),
        "merge_methods": methods,
        "merged_at": node["mergedAt"],
    }
    # A review that only asks for changes has no decision where no rule requires one.
    states = {review["state"] for review in facts["reviews"]}
    facts["decision"] = facts["decision"] or next(
        (state for state in ("changes_requested", "approved") if state in states), ""
    )
    remarks = [
        remark
        for comment, remark in said
        if remark.text.strip() and remark.key not in marks and not comment["isMinimized"]
    ]
    remarks = [remark for remark in remarks if not remark.about.get("resolved")]
    merged_as = (node["mergeCommit"] or {}).get("oid", "")
    replied_to = set(marks.values())
    return Pull(
        facts, failures + remarks, replied_to, node["body"], node["viewerDidAuthor"], merged_as
    )


def _comments(node: Node) -> Iterator[tuple[Node, Remark]]:
    def said(
        each: Node, kind: FeedbackKind, trusted: bool | None, **about: Any
    ) -> tuple[Node, Remark]:
        # An app may have the same login as a person.
        trusted = trusted if (each["author"] or {}).get("__typename") == "User" else False
        return each, Remark(
            each["id"], kind, _login(each), each["body"], _link(each["url"]), trusted, about
        )

    writers = set()
    for review in _nodes(node["reviews"]):
        found = said(review, FeedbackKind.REVIEW, review["authorCanPushToRepository"])
        writers |= {found[1].author} if found[1].trusted else set()
        yield found
    for thread in _nodes(node["reviewThreads"]):
        place = {"path": thread["path"], "line": thread["line"] or thread["originalLine"]}
        place |= {"thread": thread["id"], "resolved": thread["isResolved"]}
        for each in _nodes(thread["comments"]):
            if each["state"] == "SUBMITTED":  # the user's own drafts are listed too
                trusted = (each["pullRequestReview"] or {}).get("authorCanPushToRepository")
                code = "\n".join(each["diffHunk"].splitlines()[-8:])[-2000:]
                yield said(each, FeedbackKind.THREAD, trusted, code=code, **place)
    for each in _nodes(node["comments"]):
        yield said(each, FeedbackKind.COMMENT, _login(each) in writers or None)


def _checks(node: Node) -> tuple[list[Node], list[Remark]]:
    heads = [
        e["commit"] for e in _nodes(node["commits"]) if e["commit"]["oid"] == node["headRefOid"]
    ]
    if not (rollup := heads and heads[0]["statusCheckRollup"]):
        return [], []
    latest: dict[object, Node] = {}  # a check that was run again is listed for each run
    for each in sorted(_nodes(rollup["contexts"]), key=lambda run: run.get("databaseId") or 0):
        workflow = (suite := each.get("checkSuite", {})).get("workflowRun") or {}
        name = each.get("context") or each["name"]
        name = f"{workflow['workflow']['name']} / {name}" if workflow else name
        app = (suite.get("app") or {}).get("slug")
        latest[name, app, workflow.get("event")] = each | {"name": name, "app": app}
    checks, failures = [], []
    for each in latest.values():
        ended, url = (
            each.get("state") or each["conclusion"],
            _link(each.get("targetUrl") or each.get("detailsUrl")),
        )
        checks.append(
            {"name": each["name"], "result": RESULTS.get(ended, Result.PENDING), "url": url}
        )
        if ended in MENDABLE:
            text = "\n".join(filter(None, map(each.get, ("description", "title", "summary"))))
            about = {"job": each["databaseId"]} if each["app"] == "github-actions" else {}
            key = f"{node['headRefOid']}:{each['id']}"
            failures.append(Remark(key, FeedbackKind.CHECK, each["name"], text, url, True, about))
    if rollup["contexts"]["pageInfo"]["hasNextPage"]:
        result = RESULTS.get(rollup["state"], Result.PENDING)
        checks.append({"name": "…", "result": result, "url": _link(node["url"] + "/checks")})
    return sorted(
        checks, key=lambda check: (check["result"] != Result.FAILED, check["name"])
    ), failures


def _nodes(connection: Node | None) -> list[Node]:
    return [node for node in (connection or {}).get("nodes") or () if node]


def _login(node: Node) -> str:
    return str((node["author"] or {}).get("login", "ghost"))


def _link(url: str | None) -> str:
    """Whoever reports a check chooses its address."""
    return url if url and url.startswith(("https://", "http://")) else ""
