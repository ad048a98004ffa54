"""Reading the issue or the pull request that work is to begin from."""

import re
from typing import Any

from review_app.github import api, pulls
from review_app.github.api import Project

LONGEST_TEXT, MOST_COMMENTS = 20_000, 20
UNSEEN = re.compile(r"<!--.*?(-->|\Z)", re.S)  # by the user, who read it on GitHub
QUERY = """
query Numbered($owner: String!, $name: String!, $number: Int!, $comments: Int!) {
  repository(owner: $owner, name: $name) { issueOrPullRequest(number: $number) {
    __typename
    ... on Issue {
      title body
      comments(last: $comments) { nodes { body isMinimized author { __typename login } } }
    }
    ... on PullRequest {
      title body state viewerDidAuthor baseRefName headRefName headRefOid
      isCrossRepository headRepository { nameWithOwner }
    }
  } }
}
"""


def read(project: Project, number: int) -> dict[str, Any]:
    """An issue's `comments` are only those of people who can write there."""
    which = {"owner": project.owner, "name": project.name, "number": number}
    reply = api.graphql(project, QUERY, comments=MOST_COMMENTS, **which)
    found = api.data_of(reply)["repository"]["issueOrPullRequest"]
    said = [
        (each["author"]["login"], _as_seen(each["body"]))
        for each in found.get("comments", {}).get("nodes", ())
        if each and not each["isMinimized"] and (each["author"] or {}).get("__typename") == "User"
    ]
    writers = {login for login in dict(said) if pulls.can_write(project, login)}
    comments = [(login, text) for login, text in said if login in writers]
    return {**found, "body": _as_seen(found["body"]), "comments": comments}


def _as_seen(text: str) -> str:
    return UNSEEN.sub("", text).strip()[:LONGEST_TEXT]
