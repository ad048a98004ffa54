"""With a real worker and real git: forecasts follow the files, and removals lose nothing."""

import shutil

from review_app.board import forecasting
from review_app.models import Outlook, Overlap
from sessions_app.git import changes, command
from sessions_app.git.snapshots.store import Store
from sessions_app.models import HostJob, Worktree
from sessions_app.runtime.worker import folders
from tests.board.rows import groups, listed
from tests.support.product import wait_until
from tests.support.repositories import commit, contents, git, write_files


def wait_for(client, worktree, **facts):
    def holds():
        work = listed(client)[worktree.branch]
        return all(work[name] == value for name, value in facts.items())

    wait_until(holds, f"{worktree} to have {facts}")


def test_forecasts_follow_edits_and_the_base_and_then_git_rests(
    project, worker_host, client, monkeypatch
):
    monkeypatch.setattr(folders, "SHARE_OF_TIME", 1000)
    git(project.folder, "branch", "next")  # which is checked out nowhere
    (one, ours), (other, theirs) = project.new_worktree(), project.new_worktree()
    Worktree.objects.filter(id__in=[one.id, other.id]).update(base="next")
    worker_host.start_worker({"folders": 0.05})
    wait_for(client, one, group="idle", base="next")

    commit(ours, {"README.md": "Ours\n", "same.txt": "1"})
    write_files(theirs, {"README.md": "Theirs\n", "same.txt": "1"})
    for work, rival in ((one, other), (other, one)):
        overlap = {"worktree": str(rival.id), "files": ["README.md"]}
        wait_for(client, work, group="ready", conflicts=[], conflicts_with=[overlap])

    git(project.folder, "branch", "--force", "next", one.branch)
    wait_for(client, one, group="landed")
    wait_for(client, other, conflicts=["README.md"], conflicts_with=[], behind=1)
    write_files(ours, {"more.txt": "1"})
    wait_for(client, one, group="ready", uncommitted=True)

    looks, ran, stamps_of, run = [], [], folders._stamps_of, command.run_process
    monkeypatch.setattr(folders, "_stamps_of", lambda found: looks.append(1) or stamps_of(found))

    def let_it_look():
        looks.clear()
        wait_until(lambda: len(looks) > 5, "more looks")
        wait_until(lambda: not HostJob.objects.filter(kind="diff_stats"), "the measures to end")

    let_it_look()
    monkeypatch.setattr(
        command, "run_process", lambda *given, **how: ran.append(given) or run(*given, **how)
    )
    let_it_look()
    assert groups(client)
    assert [words for words, *_rest in ran if str(ours) in words or str(theirs) in words] == []


def test_a_forecast_outlasts_the_loss_of_the_stores_scratch(project, settings):
    def look_at(worktree):
        worktree.refresh_from_db()
        forecasting.look_ahead(worktree, changes.position(worktree.path, project.folder, ""), "new")

    (one, ours), (other, theirs) = project.new_worktree(), project.new_worktree()
    write_files(ours, {"README.md": "Ours\n"})
    look_at(one)
    for objects in Store(ours, settings.ORCA.data.stores).path.glob("scratch/??"):
        shutil.rmtree(objects)
    write_files(theirs, {"README.md": "Theirs\n"})
    look_at(other)
    assert [overlap.files for overlap in Overlap.objects.all()] == [["README.md"]] * 2

    git(theirs, "checkout", "--orphan", "unrelated")
    commit(theirs, {})
    look_at(other)
    assert ([each.pk for each in Outlook.objects.all()], Overlap.objects.count()) == ([one.id], 0)


def test_a_bulk_removal_loses_nothing_and_says_what_it_left(project, worker_host, client):
    names = ("squashed", "merged", "edited since", "open", "busy", "untouched")
    trees, paths = {}, {}
    for name in names:
        trees[name], paths[name] = project.new_worktree()
        if name != "untouched":
            commit(paths[name], {name: "1"})
    git(project.folder, "merge", "--squash", trees["squashed"].branch)
    commit(project.folder, {})
    git(project.folder, "merge", trees["merged"].branch, trees["edited since"].branch)
    worker_host.start_worker({"folders": 0.05})
    for name in names:
        wait_for(client, trees[name], base="main", landed=name in names[:3])
    agent = worker_host.new_chat(trees["busy"]).begin_turn()

    shown = client.get("/dialogs/board/remove?landed").context["chosen"]
    assert {work.id for work in shown} == {trees[name].id for name in names[:3]}
    write_files(paths["edited since"], {"late.txt": "unsaved"})
    posted = {"worktree": [work.id for work in shown], "delete_branches": "on", "op_id": "once"}
    for _time in range(2):
        report = client.post("/dialogs/board/remove?landed", posted)
        assert "Removed 2 worktrees." in report.text
        assert [title for title, _why in report.context["left"]] == [trees["edited since"].branch]

    body = {"worktrees": [trees[name].id for name in names[2:]], "delete_branches": True}
    answer = client.post("/api/v1/board/remove", body, "application/json").json()
    assert answer["removed"] == [str(trees[name].id) for name in ("open", "untouched")]
    assert {left["worktree"]: left["code"] for left in answer["left"]} == {
        str(trees["edited since"].id): "unsaved_work",
        str(trees["busy"].id): "chat_busy",
    }
    assert (agent.alive, contents(paths["edited since"])["late.txt"][0]) == (True, b"unsaved")
    assert [name for name in names if paths[name].exists()] == ["edited since", "busy"]
    assert {each.pk for each in Outlook.objects.all()} == {
        trees[n].id for n in ("edited since", "busy")
    }
    branches = git(project.folder, "branch", "--format=%(refname:short)").split()
    assert branches == ["main", *(trees[name].branch for name in names[2:])]
