"""Looking into what Orca has stored of a repository."""

import re

from sessions_app.git.worktrees import saved_work
from tests.support.repositories import git


def stored(store, *command):
    """What git prints when it can read the store's objects, and the refs of its saved work."""

    def resolved(word):
        return re.sub(r"refs/orca/saved/[\w-]+", lambda ref: saved_work.find(store, ref[0]), word)

    return store.git(*map(resolved, command)).strip()


def collect_garbage(folder):
    """The most that a user can do to drop what their refs no longer hold."""
    git(folder, "reflog", "expire", "--expire=now", "--expire-unreachable=now", "--all")
    git(folder, "gc", "--quiet", "--prune=now")
