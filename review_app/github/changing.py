"""What Orca changes on GitHub. Each takes the id of a node there."""

from review_app.github import api
from review_app.github.api import Project


def mark_ready(project: Project, pull: str) -> None:
    _mutate(project, "markPullRequestReadyForReview", pullRequestId=pull)


def merge(project: Project, pull: str, head: str, method: str) -> None:
    """GitHub refuses if the branch has moved on from `head`."""
    how = {"expectedHeadOid": head, "mergeMethod": method.upper()}
    _mutate(project, "mergePullRequest", pullRequestId=pull, **how)


def describe(project: Project, pull: str, body: str) -> None:
    _mutate(project, "updatePullRequest", pullRequestId=pull, body=body)


def reply(project: Project, pull: str, thread: str, to: str, text: str) -> None:
    """Its mark, which GitHub does not show, is how Orca knows it again."""
    body = f"{text}\n\n<!-- orca:reply {to} -->"
    if thread:
        _mutate(
            project, "addPullRequestReviewThreadReply", pullRequestReviewThreadId=thread, body=body
        )
    else:
        _mutate(project, "addComment", subjectId=pull, body=body)


def _mutate(project: Project, name: str, **given: str) -> None:
    kind = name[0].upper() + name[1:]
    query = f"mutation {kind}($input: {kind}Input!) {{ {name}(input: $input) {{ __typename }} }}"
    api.data_of(api.graphql(project, query, input=given))
