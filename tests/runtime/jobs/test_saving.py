"""A save among a worktree's other jobs."""

import pytest

from sessions_app import job_kinds
from sessions_app.actions.job_queue import add_job
from sessions_app.actions.jobs import NEVER
from sessions_app.actions.worktrees import saving
from sessions_app.git.browsing.reading import version_of
from sessions_app.models import HostJob, Operation, Worktree
from sessions_app.rules.refusals import Refusal
from tests.support.product import wait_until
from tests.support.repositories import write_files


def test_a_save_is_noticed_as_an_edit_and_its_text_is_stored_nowhere_else(project, worker):
    worktree, folder = project.new_worktree()
    worktree.repository.worktrees.filter(id=worktree.id).update(files_identity="as checked")

    def save(text, version):
        begun = saving.save_file(project.requester, worktree.id, "README.md", text, version)
        return saving.version_after(begun)

    def measured(added):
        worktree.refresh_from_db()
        return worktree.lines_added == added and worktree.files_identity

    version = save("Secret\n", version_of(b"Hello\n"))
    identity = wait_until(lambda: measured(1), "the first count")
    with pytest.raises(Refusal, match="has changed"):
        save("Secret too\n", version_of(b"Hello\n"))
    version = save("Secret\nand more\n", version)
    wait_until(lambda: measured(2) not in (False, identity), "results to be outdated")
    assert "Secret" not in str([*HostJob.objects.values(), *Operation.objects.values()])
    assert Operation.objects.filter(kind="save_file").count() == 3

    add_job(worktree=worktree, kind=job_kinds.REWIND, run_after=NEVER)
    with pytest.raises(Refusal, match="a rewind") as refused:
        save("Late\n", version)
    assert refused.value.code == "worktree_busy"
    project.remove(worktree, force=True)
    with pytest.raises(Refusal) as refused:
        save("Late\n", "")
    assert (refused.value.code, folder.exists()) == ("worktree_removed", False)


def test_an_edit_from_outside_changes_the_main_checkouts_count_of_lines(project):
    project.worker_host.start_worker({"folders": 0.05})
    main, _ = project.worker_host.repository.worktrees.get_or_create(path=str(project.folder))
    for lines in (1, 2):
        write_files(project.folder, {"mine": "line\n" * lines})
        counted = Worktree.objects.filter(id=main.id, lines_added=lines)
        wait_until(counted.exists, "the lines to be counted")
