"""The one repository of the stand-in for GitHub, as its API shows it."""

import re
from datetime import UTC, datetime
from itertools import count

from graphql import GraphQLError

from tests.support.repositories import git

HOST = "github.localhost"  # which gh reaches by plain HTTP
VIEWER = "me"


def connection(nodes):
    def page(_info, first=None, last=None, states=None, **_how):
        if not 1 <= (first or last or 0) <= 100:
            raise GraphQLError("You must provide a `first` or `last` value from 1 to 100.")
        found = [node for node in nodes if not states or node["state"] in states]
        more = {"hasNextPage": bool(first and len(found) > first)}
        return {"nodes": found[:first] if first else found[-last:], "pageInfo": more}

    return page


class Project:
    full_name = "acme/shop"
    url = f"http://{HOST}/{full_name}"

    def __init__(self, folder):
        self.bare = folder / f"{self.full_name}.git"
        self.bare.mkdir(parents=True)
        git(self.bare, "init", "--bare", "--initial-branch=main", "--template=")
        git(self.bare, "config", "user.name", "GitHub")
        git(self.bare, "config", "user.email", "github@example.com")
        self.rights = {VIEWER: "admin", "writer": "write", "reader": "read"}
        self.pulls, self.issues, self.logs = {}, {}, {}
        self.ids, self._numbers = count(1000), count(1)

    def tip(self, branch):
        return git(self.bare, "for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")

    def open_pull(self, branch, **more):
        number = next(self._numbers)
        self.pulls[number] = Pull(self, number, branch, **more)
        return self.pulls[number]

    def open_issue(self, title, body, author="reader"):
        number = next(self._numbers)
        about = {"number": number, "title": title, "url": f"{self.url}/issues/{number}"}
        self.issues[number] = self.said(author, body, __typename="Issue", comments=[], **about)
        return self.issues[number]

    def said(self, login, body, bot=False, **more):
        number = next(self.ids)
        return {
            "id": f"N_{number}",
            "url": f"{self.url}#{number}",
            "body": body,
            "author": {"__typename": "Bot" if bot else "User", "login": login},
            "authorAssociation": "MEMBER",  # which says nothing of what they may do
            "authorCanPushToRepository": not bot and self.rights.get(login) in ("admin", "write"),
            "viewerDidAuthor": login == VIEWER,
            "isMinimized": False,
            **more,
        }

    def rest(self, path):
        ours = f"/repos/{self.full_name}"
        if found := re.fullmatch(f"{ours}/collaborators/(.+)/permission", path):
            if self.rights[VIEWER] == "read":
                return (
                    403,
                    {},
                    {"message": "Must have push access to view collaborator permission."},
                )
            return 200, {}, {"permission": self.rights.get(found[1], "none")}
        if (found := re.fullmatch(rf"{ours}/actions/jobs/(\d+)/logs", path)) and found[
            1
        ] in self.logs:
            return 302, {"Location": f"http://logs.{HOST}/logs/{found[1]}"}, ""
        if found := re.fullmatch(r"/logs/(\d+)", path):
            return 200, {}, self.logs[found[1]]
        return 404, {}, {"message": "Not Found"}

    def root(self):
        def on(key, change):
            def mutate(_info, input):
                [pull] = [each for each in self.pulls.values() if each.owns(input[key])]
                change(pull, input)
                return {}

            return mutate

        return {
            "viewer": {"login": VIEWER},
            "repository": self._repository,
            "createPullRequest": self._create,
            "markPullRequestReadyForReview": on(
                "pullRequestId", lambda pull, _: setattr(pull, "draft", False)
            ),
            "updatePullRequest": on(
                "pullRequestId", lambda pull, given: setattr(pull, "body", given["body"])
            ),
            "mergePullRequest": on(
                "pullRequestId",
                lambda pull, given: pull.merge(given["mergeMethod"], given.get("expectedHeadOid")),
            ),
            "addComment": on("subjectId", lambda pull, given: pull.comment(VIEWER, given["body"])),
            "addPullRequestReviewThreadReply": on(
                "pullRequestReviewThreadId",
                lambda pull, given: pull.comment_on_line(
                    VIEWER, given["body"], given["pullRequestReviewThreadId"]
                ),
            ),
        }

    def _repository(self, _info, owner, name, **_how):
        if f"{owner}/{name}" != self.full_name:
            raise GraphQLError(f"Could not resolve to a Repository with the name '{owner}/{name}'.")
        return {
            "id": "R_1",
            "databaseId": 1,
            "name": name,
            "owner": {"__typename": "Organization", "id": "O_1", "login": owner},
            "url": self.url,
            "sshUrl": f"git@{HOST}:{self.full_name}.git",
            "viewerPermission": self.rights[VIEWER].upper(),
            "defaultBranchRef": {"name": "main"},
            **dict.fromkeys(["isPrivate", "hasIssuesEnabled", "hasWikiEnabled"], True),
            **dict.fromkeys(["squashMergeAllowed", "mergeCommitAllowed"], True),
            "rebaseMergeAllowed": False,
            "pullRequest": lambda _info, number: self._numbered(number, "a PullRequest"),
            "issueOrPullRequest": lambda _info, number: self._numbered(
                number, "an issue or pull request"
            ),
            "pullRequests": self._from_branch,
        }

    def _numbered(self, number, what):
        if number in self.pulls:
            return self.pulls[number].node()
        if number in self.issues and "issue" in what:
            return self.issues[number] | {"comments": connection(self.issues[number]["comments"])}
        raise GraphQLError(f"Could not resolve to {what} with the number of {number}.")

    def _from_branch(self, info, headRefName, **how):
        found = [pull.node() for pull in self.pulls.values() if pull.branch == headRefName]
        return connection(found[::-1])(info, **how)

    def _create(self, _info, input):
        branch, base = input["headRefName"], input["baseRefName"]
        if git(self.bare, "rev-list", "--count", f"{base}..{branch}") == "0":
            raise GraphQLError(f"No commits between {base} and {branch}")
        about = {name: input[name] for name in ("title", "body", "draft")}
        return {"pullRequest": self.open_pull(branch, base=base, **about).node()}


class Pull:
    def __init__(self, project, number, branch, **more):
        self.project, self.number, self.branch = project, number, branch
        self.title, self.body, self.base, self.author = "A change", "", "main", VIEWER
        self.state, self.draft, self.merge_state = "OPEN", False, "CLEAN"
        self.fork, self.head = "", ""  # a fork's head is given, and must be in the bare repository
        self.merged = {}
        self.comments, self.reviews, self.threads, self.checks = [], [], {}, {}
        vars(self).update(more)
        self._pinned = ""
        self._follow_branch()

    def owns(self, node_id):
        return node_id == f"PR_{self.number}" or node_id in self.threads

    def comment(self, login, body, **more):
        self.comments.append(self.project.said(login, body, **more))
        return self.comments[-1]

    def review(self, login, state, body=""):
        self.reviews.append(self.project.said(login, body, state=state))

    def comment_on_line(self, login, body, thread=None, state="SUBMITTED"):
        """Returns its thread."""
        said = self.project.said(login, body, state=state, diffHunk="@@ -0,0 +1 @@\n+total = 1")
        thread = thread or f"T_{said['id']}"
        place = {"id": thread, "isResolved": False, "path": "cart.py", "line": 1, "comments": []}
        self.threads.setdefault(thread, place)["comments"].append(
            said | {"pullRequestReview": said}
        )
        return self.threads[thread]

    def run_check(self, name, conclusion, log=None):
        """A job of GitHub Actions, on the present head. With no conclusion it is still running."""
        number = next(self.project.ids)
        if log is not None:
            self.project.logs[str(number)] = "".join(
                f"2026-01-01T00:00:00.0000000Z {line}\n" for line in log.splitlines()
            )
        workflow = {"event": "pull_request", "workflow": {"name": "CI"}}
        self._report(
            __typename="CheckRun",
            id=f"CR_{number}",
            databaseId=number,
            name=name,
            conclusion=conclusion,
            detailsUrl=f"{self.project.url}/actions/runs/1/job/{number}",
            checkSuite={"app": {"slug": "github-actions"}, "workflowRun": workflow},
        )

    def set_status(self, context, state, **more):
        self._report(
            __typename="StatusContext",
            id=f"SC_{next(self.project.ids)}",
            context=context,
            state=state,
            **more,
        )

    def merge(self, method="SQUASH", expected=None):
        """As for an administrator, whom the base's rules do not stop."""
        bare = self.project.bare
        if self.draft:
            raise GraphQLError("Pull Request is still a draft")
        if self.state != "OPEN":
            raise GraphQLError("Pull Request is not mergeable")
        if expected not in (None, self._follow_branch()):
            raise GraphQLError("Head branch was modified. Review and try the merge again.")
        tree = git(bare, "merge-tree", "--write-tree", self.base, self.head)
        parents = ("-p", self.base, *(("-p", self.head) if method == "MERGE" else ()))
        made = git(bare, "commit-tree", *parents, "-m", f"{self.title} (#{self.number})", tree)
        git(bare, "update-ref", f"refs/heads/{self.base}", made)
        self.merged = {"mergeCommit": {"oid": made}, "mergedAt": f"{datetime.now(UTC):%FT%TZ}"}
        self.state = "MERGED"

    def node(self):
        head, fork = self._follow_branch(), self.fork or self.project.full_name
        checks = self.checks.get(head)
        failed = checks and any(each.get("conclusion") == "FAILURE" for each in checks)
        rollup = checks and {
            "state": "FAILURE" if failed else "SUCCESS",
            "contexts": connection(checks),
        }
        opinions = {
            each["author"]["login"]: each
            for each in self.reviews
            if each["state"] != "COMMENTED" and each["authorCanPushToRepository"]
        }
        threads = [
            each | {"comments": connection(each["comments"])} for each in self.threads.values()
        ]
        return self.project.said(self.author, self.body) | {
            "__typename": "PullRequest",
            "id": f"PR_{self.number}",
            "number": self.number,
            "url": f"{self.project.url}/pull/{self.number}",
            "title": self.title,
            "state": self.state,
            "isDraft": self.draft,
            "baseRefName": self.base,
            "headRefName": self.branch,
            "headRefOid": head,
            "isCrossRepository": bool(self.fork),
            "headRepository": {"nameWithOwner": fork},
            "headRepositoryOwner": {"__typename": "User", "id": "U_1", "login": fork.split("/")[0]},
            "mergeable": "CONFLICTING" if self.merge_state == "DIRTY" else "MERGEABLE",
            "mergeStateStatus": self.merge_state,
            "isMergeQueueEnabled": False,
            "latestOpinionatedReviews": connection(list(opinions.values())),
            "comments": connection(self.comments),
            "reviews": connection(self.reviews),
            "reviewThreads": connection(threads),
            "commits": connection([{"commit": {"oid": head, "statusCheckRollup": rollup}}]),
            **self.merged,
        }

    def _report(self, **check):
        self.checks.setdefault(self._follow_branch(), []).append(check)

    def _follow_branch(self):
        if self.state == "OPEN" and not self.fork:
            self.head = self.project.tip(self.branch) or self.head
        if self.head != self._pinned:
            git(self.project.bare, "update-ref", f"refs/pull/{self.number}/head", self.head)
            self._pinned = self.head
        return self.head
