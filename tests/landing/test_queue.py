"""What lands, and what the check is run on."""

import pytest
from django.contrib.auth.models import User

from review_app.controller import landings
from review_app.controller.outdating import look_at_files
from review_app.models import Check
from sessions_app.models import Alert, Receiver, Worktree
from tests.landing.merge_queue import LOG, RENAMES, USES_THE_OLD_NAME
from tests.reviews.proof.calculator import ADDS, SUBTRACTS, TESTS
from tests.support.product import wait_until
from tests.support.refusals import refused
from tests.support.repositories import add_hook, commit, everything, git, write_files


def test_branches_that_wait_together_cost_one_run_and_move_the_base_once(queue):
    branches, moves = [queue.branch({f"{n}.txt": "1"}) for n in range(3)], _moves(queue)
    write_files(branches[0].folder, {"late.txt": "1"})
    write_files(branches[1].folder, {"later.txt": "1"})
    queue.land_together(*branches, commit=True, squash=True)

    landed = [each.wait_for("landed") for each in branches]
    assert (queue.runs, _moves(queue) - moves) == ([True], 1)
    assert git(queue.folder, "rev-list", "-3", "--reverse", "main").split() == [
        each.commit for each in landed
    ]
    assert landed[0].last_check.files["tree"] == git(queue.folder, "rev-parse", "main^{tree}")
    assert git(queue.folder, "ls-files", "late*").split() == ["late.txt", "later.txt"]
    assert git(queue.folder, "status", "--porcelain") == ""
    branches[0].land()
    assert branches[0].wait_for("cancelled").code == "nothing_to_merge"


def test_of_two_that_pass_alone_and_fail_together_only_the_later_is_held_back(queue):
    files = [RENAMES, {"a": "1"}, USES_THE_OLD_NAME, {"b": "1"}]
    renames, one, bad, other = branches = list(map(queue.branch, files))
    Receiver.objects.create(user=User.objects.get(username="ada"), format="json")
    queue.land_together(*branches)

    stopped = bad.wait_for("needs_user")
    assert (stopped.code, "add: not found" in stopped.last_check.stderr) == ("check_failed", True)
    assert "has no agent" in stopped.reason
    assert all(each.wait_for("landed").last_check.succeeded for each in (renames, one, other))
    assert not (queue.folder / "triple.sh").exists()

    bad.retry(despite_check=True)
    landed = bad.wait_for("landed")
    assert (landed.despite_check, landed.last_check, landed.user.username) == (True, None, "ada")
    told = Alert.objects.values_list("event", flat=True)
    assert sorted(told) == ["landed"] * 4 + ["not_landed"]


def test_a_plain_merge_is_refused_with_the_cause_and_changes_nothing(queue):
    conflicts, fails = queue.branch({LOG: "Theirs\n"}).give_an_agent(), queue.branch(SUBTRACTS)
    commit(queue.folder, {LOG: "Ours\n"})
    before = [everything(each) for each in (queue.folder, conflicts.folder)]
    with refused("conflict", LOG):
        conflicts.merge()
    with refused("check_failed", "once this is merged"):
        fails.merge()
    assert [everything(each) for each in (queue.folder, conflicts.folder)] == before
    assert len(conflicts.chat.messages) == 1

    commit(fails.folder, ADDS | {"new": "1"})
    assert fails.merge(squash=True)["commit"] == queue.tip
    with refused("nothing_to_merge"):
        fails.merge()


def test_a_broken_base_is_not_blamed_on_a_branch_and_its_mend_lands(queue):
    commit(queue.folder, SUBTRACTS)
    innocent, mend = queue.branch({"a": "1"}).give_an_agent(), queue.branch(ADDS)
    innocent.land()
    assert "without them too" in innocent.wait_for("needs_user").reason
    mend.land()
    mend.wait_for("landed")
    innocent.land()
    assert (innocent.wait_for("landed").rounds, innocent.worktree.landings.count()) == (0, 1)


@pytest.fixture
def gate(queue, tmp_path):
    """The setup command waits for as long as this file, which it writes, is there."""
    file, once = tmp_path / "gate", tmp_path / "once"
    waits = f"test -e {once} || {{ touch {once} {file}; while [ -e {file} ]; do sleep .02; done; }}"
    queue.configure(setup_command=waits)
    yield file
    file.unlink(missing_ok=True)


def test_a_base_that_moves_during_the_check_is_checked_again(queue, gate):
    branch = queue.branch(USES_THE_OLD_NAME)
    branch.land()
    wait_until(gate.exists, "the check")
    moved = commit(queue.folder, RENAMES)
    gate.unlink()
    assert (branch.wait_for("needs_user").code, queue.tip) == ("check_failed", moved)


def test_one_that_is_taken_out_during_the_check_is_left_behind(queue, gate):
    unwanted, wanted = queue.branch({"unwanted": "1"}), queue.branch({"wanted": "1"})
    queue.land_together(unwanted, wanted)
    wait_until(gate.exists, "the check")
    assert wanted.land() == wanted.landing.id
    commit(wanted.folder, {"afterwards": "1"})
    unwanted.take_out()
    wanted.wait_for("landed")
    assert git(queue.folder, "ls-files", "*wanted", "afterwards") == "wanted"
    with refused("not_cancellable"):
        wanted.take_out()


def test_the_setup_command_installs_what_the_merged_files_declare(queue):
    commit(queue.folder, {"requirements.txt": "old\n"})
    install = "mkdir deps && cp requirements.txt deps && echo rewritten > README.md"
    check = "cmp requirements.txt deps/requirements.txt && grep Hello README.md"
    queue.configure(setup_command=install, check_command=check)
    stale, broken = queue.branch({"a": "1"}), queue.branch({"deps.sh": "1", ".gitignore": ""})
    write_files(stale.folder, {"deps/requirements.txt": "old\n"})
    commit(broken.folder, {"deps": "in the way"})
    commit(queue.folder, {"requirements.txt": "new\n"})
    queue.land_together(stale, broken)
    stale.wait_for("landed")
    failed = broken.wait_for("needs_user").last_check
    assert ("setup command" in failed.remark, "mkdir" in failed.stdout) == (True, True)


def test_with_no_setup_command_only_dependencies_that_match_are_borrowed(queue):
    commit(queue.folder, {"package.json": "{}", ".gitignore": "node_modules\n"})
    queue.configure(check_command=f"test -e node_modules/kit && {TESTS}")
    first, second = queue.branch({"package.json": '{"a": 1}'}), queue.branch({"b": "1"})
    for each in (first, second):
        write_files(each.folder, {"node_modules/kit": "1"})
    first.land()
    first.wait_for("landed")
    second.land()
    stopped = second.wait_for("needs_user")
    assert (stopped.code, "package.json" in stopped.reason) == ("dependencies_differ", True)


def test_what_is_in_the_way_of_one_branch_holds_up_no_other_and_loses_nothing(queue):
    queue.configure(check_command="")
    edited, refused_by_hook = queue.branch({"README.md": "New\n"}), queue.branch({"hooked": "1"})
    free, uncommitted = queue.branch({"free": "1"}), queue.branch()
    write_files(uncommitted.folder, {"draft": "1"})
    commit(queue.folder, {"meanwhile": "1"})
    write_files(queue.folder, {"README.md": "My edit\n"})
    add_hook(queue.folder, "commit-msg", f"! grep -q {refused_by_hook.name} $1 || ! echo Not so")
    queue.land_together(edited, refused_by_hook, free, uncommitted)

    assert free.wait_for("landed").last_check is None
    assert "README.md" in edited.wait_for("needs_user").reason
    assert "Not so" in refused_by_hook.wait_for("needs_user").reason
    assert uncommitted.wait_for("needs_user").code == "uncommitted"
    assert (queue.folder / "README.md").read_text() == "My edit\n"
    assert not Check.objects.exists()
    queue.project.remove(edited.worktree)
    assert edited.landing.state == "cancelled"


def test_a_rejected_push_is_fetched_and_checked_again_and_the_worktree_then_goes(queue, gate):
    colleague, branch = queue.add_remote(), queue.branch({"ours": "1"})
    queue.configure(push_after_landing=True, remove_after_landing=True)
    commit(queue.folder, {"unpushed": "1"})
    branch.land()
    wait_until(gate.exists, "the check")
    commit(colleague, {"theirs": "1"})
    git(colleague, "push")
    gate.unlink()

    assert branch.wait_for("landed").commit == queue.tip == git(queue.remote, "rev-parse", "main")
    assert queue.runs == [True, True]
    assert all((queue.folder / name).exists() for name in ("ours", "theirs", "unpushed"))
    wait_until(Worktree.objects.filter(id=branch.id, state="removed").exists, "the removal")
    assert git(queue.folder, "branch", "--list", branch.name) == ""


def test_a_push_that_the_remote_refuses_shows_its_reason_and_moves_nothing(queue):
    queue.add_remote()
    queue.configure(push_after_landing=True, check_command="")
    hook = queue.remote / "hooks" / "pre-receive"
    add_hook(queue.folder, "pre-receive", "echo This branch is protected; exit 1").rename(hook)
    branch, before = queue.branch({"a": "1"}), queue.tip
    branch.land()
    assert "This branch is protected" in branch.wait_for("needs_user").reason
    assert queue.tip == before
    hook.unlink()
    branch.retry()
    assert branch.wait_for("landed").commit == git(queue.remote, "rev-parse", "main")


def test_what_lands_by_itself_is_only_what_was_reviewed(queue):
    branch = queue.branch()
    write_files(branch.folder, {"reviewed": "1"})
    wishes = {"commit_message": "Work", "files_identity": look_at_files(branch.worktree).identity}
    write_files(branch.folder, {"slipped in": "1"})
    landings.add(branch.worktree, **wishes)
    assert branch.wait_for("needs_user").code == "files_changed"
    (branch.folder / "slipped in").unlink()
    landings.add(branch.worktree, **wishes)
    assert branch.wait_for("landed").base == "main"


def test_landing_the_base_itself_commits_nothing_to_it(queue):
    checkout, before = queue.repository.worktrees.get(path=queue.folder), queue.tip
    checkout.branch = "main"
    write_files(queue.folder, SUBTRACTS)
    landing = landings.add(checkout, commit_message="Work")
    wait_until(landing.row.filter(code="nothing_to_merge").exists, "the refusal")
    assert queue.tip == before


def test_a_branch_whose_base_was_deleted_lands_on_the_one_that_it_is_shown_against(queue):
    branch = queue.branch({"upper": "1"})
    Worktree.objects.filter(id=branch.id).update(base="lower")
    branch.land()
    landed = branch.wait_for("landed")
    assert (landed.base, landed.commit) == ("main", queue.tip)


def _moves(queue):
    return len(git(queue.folder, "reflog", "main").splitlines())
