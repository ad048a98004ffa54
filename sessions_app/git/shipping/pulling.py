from orca_web.platform.english import _
from sessions_app.git.errors import GitError
from sessions_app.git.refs import REMOTES, find_commit, merge_base
from sessions_app.git.shipping.fetching import upstream_of
from sessions_app.git.shipping.merging import move_forward, tip_of


def fast_forward(folder: str, branch: str) -> bool:
    """To its upstream as last fetched, with its checkout if it has one. Says whether it moved."""
    ours, upstream = tip_of(folder, branch), upstream_of(folder, branch)
    if not (theirs := upstream and find_commit(folder, upstream)):
        raise GitError(
            "no_upstream", _("“%(branch)s” follows no branch of a remote.") % {"branch": branch}
        )
    shared = merge_base(folder, ours, theirs)
    if shared not in (ours, theirs):
        raise GitError(
            "diverged",
            _(
                "“%(branch)s” and %(upstream)s each have commits that the other lacks, so "
                "nothing was changed. Merge or rebase in a terminal."
            )
            % {"branch": branch, "upstream": upstream.removeprefix(REMOTES)},
        )
    if shared != theirs:
        move_forward(folder, branch, ours, theirs)
    return shared != theirs
