"""The whole workbench on one machine. The fleet's test takes the same steps on another host."""

from tests.support.repositories import commit
from tests.workbench.vite_shop import FILES, work_in_two_worktrees


def test_a_user_runs_sees_comments_edits_and_tests_without_another_window(site, open_shell):
    commit(site.repository, FILES)
    work_in_two_worktrees(site, open_shell())
