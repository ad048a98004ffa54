"""The check that a user runs with no model, and what a repository can grant its checks."""

import socketserver
import sys
import threading
from dataclasses import replace

import pytest

from review_app import actions
from review_app.checks import lending
from review_app.serializers import serialize_check
from sessions_app.actions import jobs
from sessions_app.models import Host
from sessions_app.processes.sandbox import Sandbox
from tests.reviews.checked_chat import ONE_NODE
from tests.support.product import wait_until
from tests.support.refusals import refused
from tests.support.repositories import git, write_files

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs only on Linux")


def ask(chat, **how):
    return actions.run_check(chat.requester, chat.primary.chat.worktree_id, **how)


def check(chat, command=None, **how):
    chat.configure(check_command=command)
    ask(chat, **how)
    chat.finish_checks()
    return serialize_check(actions.latest_check(chat.primary.chat.worktree))


def test_a_success_is_reused_for_the_same_tree_and_command_and_for_no_other(checked_chat):
    with refused("no_check_command"):
        ask(checked_chat)
    first = check(checked_chat, "date +%N")
    assert (first["succeeded"], first["reused"], first["outdated"]) == (True, False, False)
    assert check(checked_chat) == first | {"reused": True}
    again = check(checked_chat, again=True)
    assert again["output"] != first["output"]

    checked_chat.set(review_verification=None)
    checked_chat.activate(ONE_NODE).submit()
    assert checked_chat.latest_review.repository_check.stdout == again["output"]
    checked_chat.write({"new": ""})
    assert not check(checked_chat)["reused"]
    assert not check(checked_chat, "date +%N; true")["reused"]


def test_a_failure_is_tried_on_the_base_and_is_not_held_against_a_later_run(checked_chat):
    checked_chat.write({"app.sh": "exit 1\n"})
    failed = check(checked_chat, "sh app.sh")
    assert (failed["succeeded"], failed["fails_on_base"]) == (False, False)
    assert check(checked_chat, "cat deps")["fails_on_base"] is True
    checked_chat.write({"deps": "installed"})
    assert check(checked_chat)["output"] == "installed"


def test_its_output_shows_as_it_runs_and_it_can_be_stopped_and_holds_up_no_commit(
    checked_chat, client
):
    checked_chat.configure(check_command="echo $((20 + 1)) '<b>'; sleep 600")
    asked, worktree = ask(checked_chat), checked_chat.primary.chat.worktree
    checked_chat.tick()
    client.force_login(checked_chat.requester.user)
    address = f"/dialogs/checks/{worktree.id}/{asked['number']}"
    wait_until(lambda: "21 &lt;b&gt;" in client.get(address).text, "its output")
    assert worktree.jobs.open().get().touches == {f"checks of {worktree.id}"}

    jobs.cancel(checked_chat.requester, asked["id"])
    checked_chat.finish_checks()
    assert (worktree.checks.get().state, jobs.find_job(asked["id"]).error_code) == (
        "cancelled",
    ) * 2
    assert "hx-trigger" not in client.get(address).text
    jobs.cancel(checked_chat.requester, ask(checked_chat)["id"])
    assert [each.state for each in worktree.checks.all()] == ["cancelled"] * 2


@pytest.mark.parametrize("sandboxed", [True, False])
def test_git_works_in_the_copy_and_changes_nothing_of_the_users(checked_chat, sandboxed):
    if not sandboxed:
        Host.objects.update(sandbox_trouble="None here.")
        checked_chat.configure(unsandboxed_checks=True)
    git(checked_chat.folder, "tag", "-a", "v1", "-m", "One")
    git(checked_chat.folder, "remote", "add", "origin", "https://me:hunter2@example.com/x")
    assert check(checked_chat, "git describe")["output"] == "v1\n"

    checked_chat.write({"new file": "x\n", ".env": "ignored\n"})
    before = git(checked_chat.folder, "for-each-ref"), git(checked_chat.folder, "count-objects")
    result = check(
        checked_chat,
        "git status --short\ngit diff --name-only v1\ngit remote\ngit fsck --no-dangling\n"
        "git commit -q --allow-empty -m More && git tag -d v1 >/dev/null",
    )
    assert (result["succeeded"], result["output"]) == (True, "new file\n")
    assert (
        git(checked_chat.folder, "for-each-ref"),
        git(checked_chat.folder, "count-objects"),
    ) == before


def test_a_granted_folder_can_be_read_and_never_changed(checked_chat, tmp_path, settings):
    write_files(tmp_path / "home", {".cache/tool/a": "cached\n", ".ssh/key": "secret\n"})
    environment = {**settings.ORCA.user_environment, "HOME": str(tmp_path / "home")}
    settings.ORCA = replace(settings.ORCA, user_environment=environment)
    command = "cat ~/.cache/tool/a; echo x > ~/.cache/tool/a || true; test ! -e ~/.ssh"
    assert not check(checked_chat, command)["succeeded"]

    checked_chat.configure(
        check_folders=["~/.cache/tool", "/no/such", str(settings.ORCA.data.path)]
    )
    result = check(checked_chat, f"{command}; test ! -e {settings.ORCA.data.stores}")
    assert (result["succeeded"], result["output"].startswith("cached\n")) == (True, True)
    assert "/no/such is granted to checks, but is not there" in result["output"]
    assert (tmp_path / "home/.cache/tool/a").read_text() == "cached\n"


def test_a_granted_port_can_be_reached_and_no_other(checked_chat):
    class Shouting(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(self.rfile.readline().upper())

    def talk(port):
        return f"exec 3<>/dev/tcp/127.0.0.1/{port}; echo hello >&3; cat <&3"

    with (
        socketserver.TCPServer(("127.0.0.1", 0), Shouting) as granted,
        socketserver.TCPServer(("127.0.0.1", 0), Shouting) as other,
    ):
        threading.Thread(target=granted.serve_forever, daemon=True).start()
        port = granted.server_address[1]
        checked_chat.configure(check_ports=[port])
        assert check(checked_chat, f"{talk(port)}; {talk(port)}")["output"] == "HELLO\n" * 2
        assert "refused" in check(checked_chat, talk(other.server_address[1]))["output"]
        granted.shutdown()
    wait_until(
        lambda: all(each.name != "ports" for each in threading.enumerate()), "the relay's end"
    )


def test_without_layers_a_tool_can_still_make_its_cache_in_node_modules(checked_chat, monkeypatch):
    checked_chat.write({"node_modules/two/index": "2\n", ".git/info/exclude": "node_modules\n"})
    (checked_chat.folder / "node_modules/linked").symlink_to("two")
    monkeypatch.setattr(lending, "MOST_FILES_IN_A_COPY", 1)
    real = Sandbox.arguments
    monkeypatch.setattr(Sandbox, "arguments", lambda box, *a: real(replace(box, layered=False), *a))
    command = (
        "mkdir node_modules/.vite-temp; cat node_modules/linked/index; ! rm node_modules/two/index"
    )
    result = check(checked_chat, command)
    assert (result["succeeded"], result["output"][:2]) == (True, "2\n")
    assert not (checked_chat.folder / "node_modules/.vite-temp").exists()
