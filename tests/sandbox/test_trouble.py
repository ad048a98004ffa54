"""Where the sandbox does not work, Orca says why and how to mend it, and runs nothing."""

import json
import shutil
import subprocess
import sys
import threading

import pytest

from sessions_app.actions.chats import controls, forking, prewarming
from sessions_app.actions.ledger import Requester
from sessions_app.actions.worktrees import starting
from sessions_app.git import links
from sessions_app.git.command import run_git
from sessions_app.git.errors import GitError
from sessions_app.git.untrusted import note_untrusted
from sessions_app.models import Chat, Host
from sessions_app.processes import sandbox_remedies
from sessions_app.processes.sandbox import sandbox_trouble
from sessions_app.processes.sandbox_trial import loopback_trouble
from sessions_app.rules.refusals import Refusal
from sessions_app.runtime.sandbox import agent_settings
from tests.support import records
from tests.support.providers.agents import CLAUDE
from tests.support.repositories import make_repository, write_script

BOTH = """
import json
from sessions_app.processes.sandbox import sandbox_trouble
from sessions_app.processes.sandbox_trial import loopback_trouble
print(json.dumps([sandbox_trouble(), loopback_trouble()]))
"""


def path_with(folder, *programs):
    (folder / "bin").mkdir()
    for name in programs:
        (folder / "bin" / name).symlink_to(shutil.which(name))
    return str(folder / "bin")


def test_a_host_with_all_it_needs_has_no_trouble():
    assert (sandbox_trouble(), loopback_trouble()) == ("", "")


def test_missing_programs_are_named_with_their_install_command(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", path_with(tmp_path, "bwrap"))
    assert sandbox_trouble() == ""  # so checks still run
    assert "nsenter is not installed. Run `sudo apt-get install util-linux`" in loopback_trouble()
    (tmp_path / "bin/bwrap").unlink()
    assert "Run `sudo apt-get install bubblewrap`. Then restart Orca." in sandbox_trouble()


def test_an_old_bubblewrap_and_an_nsenter_that_fails_are_found_by_trying(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", path_with(tmp_path, "bwrap"))
    write_script(tmp_path / "bin/nsenter", "echo 'nsenter: setns failed' >&2; exit 1")
    assert (sandbox_trouble(), "setns failed" in loopback_trouble()) == ("", True)
    (tmp_path / "bin/bwrap").unlink()
    write_script(tmp_path / "bin/bwrap", "echo 'bwrap: Unknown option --cap-drop' >&2; exit 1")
    assert "too old (bwrap: Unknown option --cap-drop)" in sandbox_trouble()


def test_without_a_mount_that_follows_no_link_git_touches_no_sandboxed_file(tmp_path, monkeypatch):
    note_untrusted(folder := make_repository(tmp_path / "shop"))
    monkeypatch.setattr(links, "_has_worked", threading.Event())
    monkeypatch.setenv("PATH", str(write_script(tmp_path / "bin/unshare", "exit 1").parent), ":")
    assert "util-linux 2.38" in loopback_trouble()
    with pytest.raises(GitError, match="follows no link"):
        run_git(folder, "add", "--all", write=True)


def test_with_user_namespaces_off_the_setting_is_named():
    # The limit belongs to this new namespace alone.
    off = 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"'
    apart = ["unshare", "--user", "--map-root-user", "sh", "-c", off, "-"]
    if subprocess.run([*apart, "true"], capture_output=True, check=False).returncode:
        pytest.skip("A namespace cannot set its own limits here.")
    printed = subprocess.check_output([*apart, sys.executable, "-c", BOTH])
    assert "`sudo sysctl -w user.max_user_namespaces=15000`" in json.loads(printed)[1]


@pytest.mark.parametrize(
    ("file", "remedy"),
    [
        ("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "unprivileged_userns=0"),
        (".dockerenv", "--security-opt seccomp=unconfined"),
    ],
)
def test_a_systems_restriction_brings_its_remedy(tmp_path, monkeypatch, file, remedy):
    monkeypatch.setattr(sandbox_remedies, "ROOT", tmp_path)
    assert remedy not in sandbox_remedies.explain("bwrap: Permission denied")
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text("1\n")
    assert remedy in sandbox_remedies.explain("bwrap: Permission denied")


def test_settings_that_are_a_link_cannot_be_guarded(tmp_path):
    (tmp_path / ".claude").symlink_to("shared")
    with pytest.raises(OSError, match=r"\.claude is a symbolic link"):
        agent_settings.require_no_links(tmp_path)


def test_macos_is_told_to_use_linux(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "Linux virtual machine" in sandbox_trouble()


def test_every_way_into_the_mode_is_refused(db, client):
    inside, outside = records.make_chat(permission_mode="sandbox"), records.make_chat()
    Host.objects.update(loopback_trouble="Install nsenter.")
    asker, place, mode = Requester(inside.creator), outside.worktree, {"permission_mode": "sandbox"}
    there = starting.Place(place.id)
    for way in (
        lambda: controls.create_chat(asker, place.id, "claude", mode),
        lambda: controls.update_chat(asker, outside.id, options=mode),
        lambda: forking.fork(asker, inside.id, None, None),
        lambda: starting.start_work(asker, place.repository_id, there, "claude", mode, "/task Go"),
    ):
        with pytest.raises(Refusal, match=r"does not work on laptop\. Install nsenter\."):
            way()
    place = type(place).objects.get(id=place.id)
    prewarming.warm(asker.user, place, "claude", "sandbox")
    assert Chat.objects.count() == 2
    assert (place.sandboxed, place.repository.can_run_checks) == (False, True)

    client.force_login(asker.user)
    for address in (outside.get_absolute_url(), f"/?worktree={place.id}"):
        page = client.get(address).text
        assert "Sandbox (unavailable)" in page
        assert "Install nsenter." in page
    assert client.get("/").context["offer"].usual["permission_mode"] == "ask"
    Host.objects.update(loopback_trouble="")
    offer = client.get("/").context["offer"]
    assert offer.usual["permission_mode"] == next(iter(offer.modes)) == "sandbox"


@pytest.mark.parametrize("agent", [CLAUDE], ids=["claude"])
def test_a_stored_chat_fails_to_start_and_never_runs_unconfined(
    agent_host, model, tmp_path, monkeypatch
):
    chat = agent_host.new_chat(permission_mode="sandbox")
    Host.objects.update(loopback_trouble="Install nsenter.")
    assert agent_host.finish(chat, "go") == "error"
    assert "does not work on" in chat.shown["error"]["message"]
    assert "Install nsenter." in chat.shown["error"]["message"]

    Host.objects.update(loopback_trouble="")  # and it went missing since the worker looked
    monkeypatch.setenv("PATH", path_with(tmp_path, "git", "chmod", "nsenter"))
    assert agent_host.finish(chat, "go") == "error"
    assert "install bubblewrap`" in chat.shown["error"]["message"]
    assert (chat.states, model.requests) == (["rejected", "rejected"], [])
    assert chat.row.wants_sandbox
